//! A thread's seat and its real-time queue against the barrier that collects them.

use ebbpool_loom::{Borrowed, PoolManager, Ref};
use loom::thread;

use crate::barrier::race;
use crate::witness::{Deaths, model};

fn advance_twice(manager: &PoolManager, _: &Deaths) {
    for _ in 0..2 {
        manager.advance();
    }
}

#[test]
fn a_threads_first_and_last_use_against_the_barrier() {
    race(PoolManager::new, 2, advance_twice, |manager, deaths| {
        for _ in 0..2 {
            manager.retire(Ref::new(deaths.witness(1)));
        }
    });
}

#[test]
fn a_hold_from_a_seat_and_its_clone_against_a_close() {
    race(PoolManager::new, 2, advance_twice, |manager, deaths| {
        drop(manager.enter());
        let first = manager.enter();
        let key = first.insert(deaths.witness(1));
        let second = first.clone();
        drop(first);
        let retired = Ref::new(deaths.witness(2));
        manager.retire(retired);
        assert_eq!(second.get(key).unwrap().read(), 1);
        assert_eq!(deaths.count(), 0);
    });
}

#[test]
fn a_plain_pool_is_rewound_only_once_its_thread_has_let_go() {
    race(PoolManager::new, 0, advance_twice, |manager, _| {
        for number in 0..2 {
            let frame = manager.enter();
            let [first, second]: [Borrowed<'_, u8>; 2] = [number, 9].map(|it| frame.create(it));
            assert_eq!(*first, number);
            assert_eq!(*second, 9);
        }
    });
}

#[test]
fn the_last_handle_goes_as_a_hold_makes_others() {
    model(|| {
        let manager = PoolManager::new();
        let deaths = Deaths::default();
        let frame = manager.enter();
        let theirs = deaths.clone();
        let thread = thread::spawn(move || {
            let second = frame.manager().enter();
            drop(frame);
            let manager = second.manager().clone();
            drop(second);
            manager.retire(Ref::new(theirs.witness(1)));
            assert_eq!(theirs.count(), 0);
        });

        drop(manager);
        thread.join().unwrap();

        assert_eq!(deaths.count(), 1);
    });
}

/// Under loom, three waiting counts are enough to make another barrier assist.
#[test]
fn a_barrier_that_is_assisted_still_returns_with_what_came_before_it_dead() {
    fn retire_and_end(manager: &PoolManager, _: &Deaths) {
        let own = Deaths::default();
        let frame = manager.enter();
        frame.create(own.witness(1));
        for _ in 0..3 {
            manager.retire(Ref::new(own.witness(1)));
        }
        drop(frame);
        manager.end_frame();
        assert_eq!(own.count(), 4);
    }

    race(PoolManager::new, 0, retire_and_end, |manager, _| _ = manager.advance());
}

#[test]
fn a_realtime_queue_wraps_round_as_a_barrier_empties_it() {
    model(|| {
        let manager = PoolManager::new();
        let deaths = Deaths::default();
        let mut handle = manager.realtime(1);
        let mut second = Ref::new(deaths.witness(2));

        assert!(handle.try_retire(Ref::new(deaths.witness(1))).is_ok());

        let thread = thread::spawn(move || {
            while let Err(refused) = handle.try_retire(second) {
                second = refused;
                thread::yield_now();
            }
            handle
        });
        manager.advance();
        let _handle = thread.join().unwrap();
        manager.advance();
        assert_eq!(deaths.count(), 2);
    });
}

#[test]
fn a_realtime_handle_goes_as_a_barrier_empties_it() {
    model(|| {
        let manager = PoolManager::new();
        let deaths = Deaths::default();
        let mut handle = manager.realtime(1);
        let object = Ref::new(deaths.witness(1));
        let thread = thread::spawn(move || assert!(handle.try_retire(object).is_ok()));
        let early = manager.advance().released;

        thread.join().unwrap();
        assert_eq!(early + manager.advance().released, 1);
        assert_eq!(deaths.count(), 1);
    });
}
