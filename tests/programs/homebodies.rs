//! Random programs in which `ThreadBound` values die away from home, and their threads exit.
//!
//! A value outlasts its manager's flush in just two ways. Its home was gone, so it is leaked and
//! counted, with all that it owns. Or it died as its home exited, with an empty stack, and so what it
//! autoreleased waits in the global manager.

use std::sync::Arc;
use std::thread;

use ebbpool::{PoolManager, Ref, ThreadBound, leaked_thread_bound};

/// Has a clone of one `Arc`, and its heir has a clone of another. So the `Arc`s count the values and heirs that
/// are alive.
struct Homebody {
    _alive: Arc<()>,
    heir: Option<Ref<Arc<()>>>,
}

impl Drop for Homebody {
    fn drop(&mut self) {
        if let Some(heir) = self.heir.take() {
            Ref::autorelease(heir);
        }
    }
}

#[test]
fn a_value_that_is_left_alive_was_forgotten_and_counted_or_waits_in_the_global_manager() {
    // Until the global manager exists, its counts go to any manager's barrier, including those of other tests.
    let global = PoolManager::global();
    let mut all_leaked = 0;
    let mut all_in_global = 0;

    for seed in 0..crate::support::size(200, 8) {
        let manager = PoolManager::new();
        let values = Arc::new(());
        let heirs = Arc::new(());
        let leaked_before = leaked_thread_bound();
        let live = |number: u64| {
            let mut random = fastrand::Rng::with_seed(seed * 3 + number);
            let _attached = manager.attach();
            for _ in 0..random.u32(1..40) {
                let heir = Some(Ref::new(heirs.clone()));
                let bound = ThreadBound::new(Homebody { _alive: values.clone(), heir });
                match random.u32(..5) {
                    0 => _ = manager.enter().create(bound),
                    1 => manager.retire(Ref::new(bound)),
                    2 => Ref::autorelease(Ref::new(bound)),
                    3 => thread::spawn(move || drop(bound)).join().unwrap(),
                    _ => _ = manager.advance(),
                }
            }
        };

        // A scope by itself does not wait for its threads' locals to be destroyed. A join does.
        thread::scope(|scope| {
            [0, 1, 2].map(|it| scope.spawn(move || live(it))).map(|it| it.join().unwrap())
        });
        manager.flush();
        let leaked = leaked_thread_bound() - leaked_before;
        let in_global = global.flush().released;
        assert_eq!(Arc::strong_count(&values) - 1, leaked, "seed {seed}");
        assert_eq!(Arc::strong_count(&heirs) - 1, leaked, "seed {seed}");

        all_leaked += leaked;
        all_in_global += in_global;
    }
    assert!((all_leaked > 0 && all_in_global > 0) || crate::support::IS_SMALL);
}
