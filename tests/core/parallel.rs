//! `parallel_drain`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::thread::{self, ThreadId};

use ebbpool::{Frame, PoolManager, Ref};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::support::{Graveyard, on_drop, panic_message, size};

const LARGE: u32 = size(5000, 30);

fn manager() -> PoolManager {
    PoolManager::builder().parallel_drain(true).build()
}

/// A barrier shares its drain with the rayon pool that it runs in.
fn workers(count: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(count).build().unwrap()
}

/// Fills two threads' pools: `first` begins each, and `len` probes follow.
fn fill(frame: &Frame, graveyard: &Graveyard, len: u32, first: impl Fn(&Frame) + Sync) {
    thread::scope(|scope| {
        for base in [0, len] {
            let first = &first;
            scope.spawn(move || {
                first(frame);
                for id in base..base + len {
                    frame.create(graveyard.probe(id));
                }
            });
        }
    });
}

#[test]
fn two_pools_drain_at_the_same_time_and_each_in_order() {
    let manager = manager();
    let graveyard = Graveyard::default();
    let frame = manager.enter();
    let meeting = Arc::new(Barrier::new(2));

    fill(&frame, &graveyard, LARGE, |frame| {
        let meeting = meeting.clone();
        frame.create(on_drop(move || {
            // This returns only once both pools are draining.
            let is_leader = meeting.wait().is_leader();
            Ref::autorelease(Ref::new(is_leader));
        }));
    });
    assert_eq!(workers(2).install(|| frame.end()).released, 2 * LARGE as usize + 2);

    // The first pool has the ids below `LARGE`, and the second has the rest.
    let (low, high): (Vec<u32>, Vec<u32>) = graveyard.ids().iter().partition(|&&id| id < LARGE);
    assert_eq!([low, high].concat(), Vec::from_iter(0..2 * LARGE));
    assert_eq!(manager.end_frame().released, 2, "a helper autoreleases into the manager too");
}

#[test]
fn the_barrier_never_waits_for_a_worker_to_start() {
    let frame = manager().enter();
    let graveyard = Graveyard::default();

    fill(&frame, &graveyard, LARGE, |_| ());
    assert_eq!(workers(1).install(|| frame.end()).released, 2 * LARGE as usize);
}

#[test]
fn a_helpers_panic_resumes_on_the_barriers_caller() {
    let frame = manager().enter();
    let graveyard = Graveyard::default();
    let workers = workers(2);
    let meeting = Arc::new(Barrier::new(2));
    let message = workers.install(|| {
        let caller = thread::current().id();
        fill(&frame, &graveyard, LARGE, |frame| {
            let meeting = meeting.clone();
            frame.create(on_drop(move || {
                meeting.wait();
                assert!(thread::current().id() == caller, "on the helper");
            }));
        });
        panic_message(|| frame.end())
    });

    assert_eq!(&*message, "on the helper");
    assert_eq!(graveyard.count(), 2 * LARGE as usize);
}

#[test]
fn a_small_frame_stays_on_the_barriers_thread() {
    let frame = manager().enter();
    let graveyard = Graveyard::default();
    let (sender, threads) = mpsc::channel::<ThreadId>();

    fill(&frame, &graveyard, size(50, 5), |frame| {
        let sender = sender.clone();
        frame.create(on_drop(move || {
            // Time enough for a helper, if one had been asked.
            thread::sleep(std::time::Duration::from_millis(20));
            sender.send(thread::current().id()).unwrap();
        }));
    });
    frame.end();

    assert_eq!(Vec::from_iter(threads.try_iter()), [thread::current().id(); 2]);
}

#[test]
fn a_helper_that_runs_inside_a_destructor_does_not_lose_an_earlier_panic() {
    let frame = manager().enter();
    let graveyard = Graveyard::default();
    let is_first = Arc::new(AtomicBool::new(true));

    fill(&frame, &graveyard, LARGE, |frame| {
        let is_first = is_first.clone();
        frame.create(on_drop(move || {
            if is_first.swap(false, Ordering::Relaxed) {
                panic!("first");
            }
        }));
        // The only worker is the barrier's, so the helper's job runs here.
        frame.create(on_drop(|| _ = rayon::yield_now()));
    });
    assert_eq!(workers(1).install(|| panic_message(|| frame.end())), "first");
    assert_eq!(graveyard.count(), 2 * LARGE as usize);
}

#[test]
fn a_few_objects_are_shared_out_once_their_destructors_have_proved_slow() {
    let manager = manager();
    let graveyard = Graveyard::default();
    let workers = workers(2);
    let frame = manager.enter();
    frame.create(on_drop(|| crate::support::spin(std::time::Duration::from_millis(1))));
    frame.end();

    // Each pool's destructor waits for the other's, so the barrier ends only if a helper takes one.
    let frame = manager.enter();
    let (arrived, arrivals) = mpsc::channel();
    let count = Arc::new(std::sync::atomic::AtomicUsize::new(0));
    fill(&frame, &graveyard, 0, |frame| {
        let count = count.clone();
        let arrived = arrived.clone();
        frame.create(on_drop(move || {
            count.fetch_add(1, Ordering::Relaxed);
            crate::support::wait_until(|| count.load(Ordering::Relaxed) == 2);
            arrived.send(thread::current().id()).unwrap();
        }));
    });
    workers.install(|| frame.end());
    assert_ne!(arrivals.recv(), arrivals.recv());
}
