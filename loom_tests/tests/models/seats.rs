//! A thread's seat and its real-time queue against the barrier that collects them.

use ebbpool_loom::{Borrowed, Frame, PoolManager, RealtimeHandle, Ref};
use loom::thread::{self, JoinHandle};

use crate::barrier::race;
use crate::witness::{Deaths, Witness, model};

fn advance_twice(manager: &PoolManager, _: &Deaths) {
    (0..2).for_each(|_| _ = manager.advance());
}

#[test]
fn a_threads_first_and_last_use_against_the_barrier() {
    race(PoolManager::new, 2, advance_twice, |manager, deaths| {
        (0..2).for_each(|_| manager.retire(Ref::new(deaths.witness(1))));
    });
}

#[test]
fn a_hold_from_a_seat_and_its_clone_against_a_close() {
    race(PoolManager::new, 2, advance_twice, |manager, deaths| {
        drop(manager.enter());
        let first: Frame = manager.enter();
        let key = first.insert(deaths.witness(1));
        let second: Frame = first.clone();
        drop(first);
        let retired: Ref<Witness> = Ref::new(deaths.witness(2));
        manager.retire(retired);
        assert_eq!((second.get(key).unwrap().read(), deaths.count()), (1, 0));
    });
}

#[test]
fn a_plain_pool_is_rewound_only_once_its_thread_has_let_go() {
    race(PoolManager::new, 0, advance_twice, |manager, _| {
        for number in 0..2 {
            let frame: Frame = manager.enter();
            let [first, second]: [Borrowed<'_, u8>; 2] = [number, 9].map(|it| frame.create(it));
            assert_eq!((*first, *second), (number, 9));
        }
    });
}

#[test]
fn the_last_handle_goes_as_a_hold_makes_others() {
    model(|| {
        let (manager, deaths): (PoolManager, Deaths) = Default::default();
        let (frame, theirs): (Frame, Deaths) = (manager.enter(), deaths.clone());
        let thread: JoinHandle<()> = thread::spawn(move || {
            let second: Frame = frame.manager().enter();
            drop(frame);
            let manager: PoolManager = second.manager().clone();
            drop(second);
            manager.retire(Ref::new(theirs.witness(1)));
            assert_eq!(theirs.count(), 0);
        });
        drop(manager);
        thread.join().unwrap();
        assert_eq!(deaths.count(), 1);
    });
}

/// Under loom, three counts are a pile.
#[test]
fn a_barrier_that_is_assisted_still_returns_with_what_came_before_it_dead() {
    fn retire_and_end(manager: &PoolManager, _: &Deaths) {
        let own = Deaths::default();
        let frame: Frame = manager.enter();
        frame.create(own.witness(1));
        (0..3).for_each(|_| manager.retire(Ref::new(own.witness(1))));
        drop(frame);
        manager.end_frame();
        assert_eq!(own.count(), 4);
    }
    race(PoolManager::new, 0, retire_and_end, |manager, _| _ = manager.advance());
}

#[test]
fn a_realtime_queue_wraps_round_as_a_barrier_empties_it() {
    model(|| {
        let (manager, deaths): (PoolManager, Deaths) = Default::default();
        let (mut handle, mut second) = (manager.realtime(1), Ref::new(deaths.witness(2)));
        assert!(handle.try_retire(Ref::new(deaths.witness(1))).is_ok());
        let thread: JoinHandle<RealtimeHandle> = thread::spawn(move || {
            while let Err(refused) = handle.try_retire(second) {
                second = refused;
                thread::yield_now();
            }
            handle
        });
        manager.advance();
        let _handle: RealtimeHandle = thread.join().unwrap();
        manager.advance();
        assert_eq!(deaths.count(), 2);
    });
}

#[test]
fn a_realtime_handle_goes_as_a_barrier_empties_it() {
    model(|| {
        let (manager, deaths): (PoolManager, Deaths) = Default::default();
        let (mut handle, object) = (manager.realtime(1), Ref::new(deaths.witness(1)));
        let thread: JoinHandle<()> =
            thread::spawn(move || assert!(handle.try_retire(object).is_ok()));
        let early: usize = manager.advance().released;
        thread.join().unwrap();
        assert_eq!((early + manager.advance().released, deaths.count()), (1, 1));
    });
}
