//! The barrier against everything that can run beside it.

use std::time::Duration;

use ebbpool_loom::{Deferred, Frame, PoolManager, Ref};
use loom::thread;

use crate::witness::{Deaths, model};

/// Runs `here` and `there` on two threads. Then a flush must leave `objects` dead.
pub fn race(
    build: fn() -> PoolManager,
    objects: usize,
    here: fn(&PoolManager, &Deaths),
    there: fn(&PoolManager, &Deaths),
) {
    model(move || {
        let manager = build();
        let deaths = Deaths::default();
        let their_manager = manager.clone();
        let their_deaths = deaths.clone();

        let thread = thread::spawn(move || there(&their_manager, &their_deaths));
        here(&manager, &deaths);
        thread.join().unwrap();
        manager.flush();
        assert_eq!(deaths.count(), objects);
    });
}

/// loom's clock stands still, so only a timeout of zero ever passes.
pub fn impatient() -> PoolManager {
    PoolManager::builder().barrier_timeout(Duration::ZERO).build()
}

fn end_frame(manager: &PoolManager, _: &Deaths) {
    assert!(manager.end_frame().closed);
}

fn use_frame(frame: &Frame, deaths: &Deaths) {
    let object = frame.create(deaths.witness(1));
    assert_eq!(object.read(), 1);
}

fn enter_and_create(manager: &PoolManager, deaths: &Deaths) {
    use_frame(&manager.enter(), deaths);
}

fn create_and_end(manager: &PoolManager, deaths: &Deaths) {
    let frame = manager.enter();
    use_frame(&frame, deaths);
    frame.end();
}

#[test]
fn autorelease_against_the_barrier() {
    race(PoolManager::new, 1, end_frame, |manager, deaths| {
        let _attached = manager.attach();
        let object = Ref::new(deaths.witness(1));
        Ref::autorelease(object.clone());
        assert_eq!(object.read(), 1);
    });
}

#[test]
fn enter_against_the_barrier() {
    race(PoolManager::new, 1, end_frame, enter_and_create);
}

#[test]
fn enter_against_a_barrier_that_never_waits() {
    race(PoolManager::new, 1, |manager, _| assert!(manager.advance().closed), enter_and_create);
}

#[test]
fn a_straggler_keeps_its_pool_while_later_ones_drain() {
    let two_frames = |manager: &PoolManager, deaths: &Deaths| {
        create_and_end(manager, deaths);
        create_and_end(manager, deaths);
    };
    race(impatient, 3, two_frames, enter_and_create);
}

#[test]
fn two_barriers_at_once() {
    race(PoolManager::new, 2, create_and_end, create_and_end);
}

#[test]
fn two_barriers_each_return_with_what_came_before_them_dead() {
    fn retire_and_end(manager: &PoolManager, _: &Deaths) {
        let own = Deaths::default();
        manager.retire(Ref::new(own.witness(1)));
        manager.end_frame();
        assert_eq!(own.count(), 1);
    }

    race(PoolManager::new, 0, retire_and_end, retire_and_end);
}

#[test]
fn flush_against_the_barrier() {
    race(PoolManager::new, 2, create_and_end, |manager, deaths| {
        manager.retire(Ref::new(deaths.witness(1)));
        manager.flush();
    });
}

#[test]
fn a_deferred_drop_against_the_barrier() {
    race(PoolManager::new, 1, end_frame, |manager, deaths| {
        let frame = manager.enter();
        let mut value = Deferred::new(manager, deaths.witness(1));
        value.write(2);
        drop(value);
        assert_eq!(manager.totals().released, 0);
        assert_eq!(deaths.count(), 0);
        drop(frame);
    });
}

#[test]
fn one_of_two_holds_runs_the_barrier_and_drains_both_pools() {
    model(|| {
        let deaths = Deaths::default();
        let frame = PoolManager::new().enter();
        let their_frame = frame.clone();
        let their_deaths = deaths.clone();
        let thread = thread::spawn(move || {
            use_frame(&their_frame, &their_deaths);
            their_frame.end()
        });

        use_frame(&frame, &deaths);
        let mut outcomes =
            [frame.end(), thread.join().unwrap()].map(|report| (report.closed, report.released));
        outcomes.sort_unstable();

        assert_eq!(outcomes, [(false, 0), (true, 2)]);
    });
}

#[test]
fn a_key_crosses_to_a_thread_that_is_frames_behind() {
    model(|| {
        let manager = PoolManager::builder().max_held_frames(1).build();
        let deaths = Deaths::default();
        let frame = manager.enter();
        let key = frame.key(Ref::borrowed(&Ref::new(deaths.witness(1))));
        let held = frame.clone();
        let renderer = thread::spawn(move || held.get(key).unwrap().read());

        frame.end();
        manager.end_frame();

        assert_eq!(deaths.count(), 1);
        assert_eq!(renderer.join().unwrap(), 1);
    });
}
