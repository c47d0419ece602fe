//! A block that one thread frees and another reuses.
//!
//! loom's allocator fails a model that leaks a block or frees it twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ebbpool_loom::Ref;
use loom::thread;

use crate::witness::{Deaths, Witness, model};

/// Under loom, only blocks of about this size are reused, and each free list holds one.
struct Large(Option<Arc<Witness>>, #[expect(dead_code)] [u8; 4096]);

impl Drop for Large {
    fn drop(&mut self) {
        if let Some(witness) = &self.0 {
            witness.read();
        }
    }
}

fn large(witness: Option<Arc<Witness>>) -> Ref<Large> {
    Ref::new(Large(witness, [0; 4096]))
}

#[test]
fn a_block_passes_through_the_depot_only_after_its_destructor() {
    let reuses: Arc<AtomicUsize> = Arc::default();
    let counted = reuses.clone();

    model(move || {
        let mut witness = Arc::new(Deaths::default().witness(1));
        let watched = large(Some(witness.clone()));
        let other = large(None);
        let address = Ref::as_ptr(&watched).addr();
        // The depot takes a block only after it has turned one away and then been asked for one.
        drop([large(None), large(None)]);
        let _asked_for = [large(None), large(None)];
        // The second drop pushes the first block out of the free list, and into the depot.
        let dropper = thread::spawn(move || drop((watched, other)));

        let made = [large(None), large(None)];
        if made.iter().any(|object| Ref::as_ptr(object).addr() == address) {
            counted.fetch_add(1, Ordering::Relaxed);
            Arc::get_mut(&mut witness).unwrap().write(2);
        }
        dropper.join().unwrap();
    });
    assert!(reuses.load(Ordering::Relaxed) > 0, "the block was never reused");
}
