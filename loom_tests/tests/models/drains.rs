//! Drains that are cut short, shared, or run by the last handle.

use std::time::Duration;

use ebbpool_loom::{Deferred, PoolManager, Ref};
use loom::thread;

use crate::barrier::race;
use crate::witness::{Deaths, Witness, model};

type Link<Next> = Ref<(Witness, Next)>;

/// Three links, which is more than a drain under loom destroys by recursion.
fn chain(deaths: &Deaths) -> Link<Link<Ref<Witness>>> {
    let tail = Ref::new(deaths.witness(3));
    Ref::new((deaths.witness(1), Ref::new((deaths.witness(2), tail))))
}

/// Leaves two batches in the open frame.
fn fill(manager: &PoolManager, deaths: &Deaths) {
    let _attached = manager.attach();
    Ref::autorelease(chain(deaths));
    manager.retire(chain(deaths));
}

#[test]
fn a_backlog_passes_from_one_threads_barrier_to_anothers() {
    fn retire_and_advance(manager: &PoolManager, deaths: &Deaths) {
        manager.retire(chain(deaths));
        manager.advance();
    }

    let build = || PoolManager::builder().drain_budget(Duration::ZERO).build();
    race(build, 6, retire_and_advance, retire_and_advance);
}

#[test]
fn a_parallel_drain_is_over_when_the_barrier_returns() {
    model(|| {
        let manager = PoolManager::builder().parallel_drain(true).build();
        let deaths = Deaths::default();

        fill(&manager, &deaths);
        let report = manager.end_frame();

        assert_eq!(report.released, 2);
        assert_eq!(report.backlog, 0);
        assert_eq!(deaths.count(), 6);
    });
}

#[test]
fn a_parallel_drain_under_a_budget_keeps_what_its_helper_left() {
    model(|| {
        let manager =
            PoolManager::builder().parallel_drain(true).drain_budget(Duration::ZERO).build();
        let deaths = Deaths::default();

        fill(&manager, &deaths);
        assert_eq!(manager.end_frame().backlog, 2);

        manager.flush();
        assert_eq!(deaths.count(), 6);
    });
}

#[test]
fn a_deferred_drop_against_the_end_of_its_manager() {
    model(|| {
        let manager = PoolManager::new();
        let deaths = Deaths::default();
        let value = Deferred::new(&manager, deaths.witness(1));
        // Keeps the manager's shared state, whose own drop would release a value left behind.
        let _survivor = Deferred::new(&manager, ());
        let thread = thread::spawn(move || assert_eq!(value.read(), 1));

        drop(manager);
        thread.join().unwrap();

        assert_eq!(deaths.count(), 1);
    });
}

#[test]
fn whichever_handle_goes_last_releases_every_pool() {
    model(|| {
        let deaths = Deaths::default();
        let frame = PoolManager::new().enter();
        let their_frame = frame.clone();
        let their_deaths = deaths.clone();
        let thread = thread::spawn(move || their_frame.create(their_deaths.witness(1)).read());

        assert_eq!(frame.create(deaths.witness(2)).read(), 2);

        drop(frame);
        assert_eq!(thread.join().unwrap(), 1);
        assert_eq!(deaths.count(), 2);
    });
}
