//! Threads that fill one `SharedPool` at once.

use ebbpool_loom::{Ref, SharedPool};
use loom::thread;

use crate::witness::{Deaths, model};

#[test]
fn two_threads_add_their_lanes_at_once() {
    model(|| {
        let pool = Ref::new(SharedPool::new());
        let deaths = Deaths::default();
        let shared = pool.clone();
        let witness = deaths.witness(1);
        let thread = thread::spawn(move || assert_eq!(shared.create(witness).read(), 1));

        assert_eq!(pool.alloc(pool.create(deaths.witness(2))).read(), 2);

        // Whichever thread is last drains both lanes.
        drop(pool);
        thread.join().unwrap();
        assert_eq!(deaths.count(), 2);
    });
}

#[test]
fn a_survivor_dies_as_its_lane_drains_and_is_used_again() {
    model(|| {
        let mut pool = SharedPool::new();
        let deaths = Deaths::default();
        let survivor = pool.create(deaths.witness(1)).retain();
        let thread = thread::spawn(move || assert_eq!(survivor.read(), 1));

        pool.clear();
        assert_eq!(SharedPool::new().create(deaths.witness(2)).read(), 2);

        thread.join().unwrap();
        assert_eq!(deaths.count(), 2);
    });
}
