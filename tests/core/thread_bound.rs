//! Values that die at home.

use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ebbpool::{
    AutoreleasePool, Deferred, Frame, PoolManager, Ref, ThreadBound, collect_thread_bound,
    leaked_thread_bound,
};

use crate::guards::autoreleaser;
use crate::support::{Graveyard, OnDrop, Probe, budgeted, on_drop, panic_message};

fn drop_elsewhere(value: impl Send + 'static) {
    thread::spawn(move || drop(value)).join().unwrap();
}

#[test]
fn only_its_own_thread_gets_at_the_value() {
    let mut bound: ThreadBound<Rc<u8>> = ThreadBound::new(Rc::new(1));
    let away = move || {
        assert!(bound.get().is_none());
        assert!(bound.get_mut().is_none());
        bound.try_into_inner().unwrap_err()
    };
    assert_eq!(*thread::spawn(away).join().unwrap().try_into_inner().unwrap(), 1);
}

#[test]
fn every_barrier_and_any_frames_end_destroys_what_was_sent_home_whatever_the_budget() {
    let ways: [fn(&PoolManager, Frame); 5] = [
        |manager, _| _ = manager.end_frame(),
        |manager, _| _ = manager.advance(),
        |manager, _| _ = manager.flush(),
        |_, closed| assert!(!closed.end().closed),
        |_, _| assert_eq!(collect_thread_bound(), 100),
    ];
    for collect in ways {
        let manager =
            PoolManager::builder().drain_budget(Duration::ZERO).max_held_frames(9).build();
        let closed = manager.enter();
        let context = Rc::new(());

        manager.advance();
        drop_elsewhere(Vec::from_iter((0..100).map(|_| ThreadBound::new(context.clone()))));
        assert_eq!(Rc::strong_count(&context), 101);

        collect(&manager, closed);
        assert_eq!(Rc::strong_count(&context), 1);
    }
}

#[test]
fn another_threads_barrier_sends_a_value_home() {
    let manager = budgeted(Duration::MAX);
    let context = Rc::new(());

    manager.retire(Ref::new(ThreadBound::new(context.clone())));
    assert_eq!(thread::spawn(move || manager.end_frame().released).join().unwrap(), 1);
    assert_eq!(Rc::strong_count(&context), 2);
    assert_eq!(collect_thread_bound(), 1);
    assert_eq!(Rc::strong_count(&context), 1);
}

#[test]
fn a_panic_at_home_loses_no_other_value_and_at_exit_does_not_abort() {
    let graveyard = Graveyard::default();
    let bombs = |ids: [u32; 2]| -> [ThreadBound<OnDrop>; 2] {
        ids.map(|id| ThreadBound::new(graveyard.bomb(id)))
    };

    drop_elsewhere(bombs([1, 2]));
    assert_eq!(panic_message(collect_thread_bound), "bomb 1");

    thread::scope(|scope| scope.spawn(|| drop_elsewhere(bombs([3, 4]))).join().unwrap());
    assert_eq!(graveyard.ids(), [1, 2, 3, 4]);
}

/// No other test in this program adds to `leaked_thread_bound`.
#[test]
fn a_value_whose_thread_is_gone_is_forgotten_and_counted() {
    let graveyard = Graveyard::default();
    let probe = graveyard.probe(1);
    let (sender, orphans) = mpsc::channel::<ThreadBound<Probe>>();

    thread::spawn(move || sender.send(ThreadBound::new(probe)).unwrap()).join().unwrap();
    assert_eq!(leaked_thread_bound(), 0);

    drop_elsewhere(orphans.recv().unwrap());
    assert_eq!(leaked_thread_bound(), 1);
    assert_eq!(graveyard.count(), 0);
}

#[test]
fn a_barrier_inside_a_drain_leaves_what_was_sent_home() {
    let manager = PoolManager::new();
    let context = Rc::new(());

    drop_elsewhere(ThreadBound::new(context.clone()));
    AutoreleasePool::new().create(on_drop(move || _ = manager.end_frame()));

    assert_eq!(Rc::strong_count(&context), 2);
    assert_eq!(collect_thread_bound(), 1);
}

#[test]
fn what_is_autoreleased_at_home_in_a_barrier_belongs_to_that_managers_next_frame() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let unrelated = AutoreleasePool::new();

    drop_elsewhere(ThreadBound::new(autoreleaser(&graveyard, 1)));
    manager.end_frame();

    assert_eq!(unrelated.len(), 0);
    assert_eq!(graveyard.count(), 0);
    assert_eq!(manager.end_frame().released, 1);
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn flush_follows_what_a_value_sent_home_retires() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();

    drop_elsewhere(ThreadBound::new(Deferred::new(&manager, graveyard.probe(1))));
    assert_eq!(manager.flush().released, 1);
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn a_value_in_a_thread_local_is_still_at_home_as_its_thread_exits() {
    thread_local! {
        static KEPT: std::cell::Cell<Option<OnDrop>> = const { std::cell::Cell::new(None) };
    }

    for is_set_first in [false, true] {
        let graveyard = Graveyard::default();
        let probe = graveyard.probe(1);
        let work = move || {
            if is_set_first {
                KEPT.set(None);
            }
            let bound = ThreadBound::new(probe);
            KEPT.set(Some(on_drop(move || drop(bound.try_into_inner().ok()))));
        };

        thread::spawn(work).join().unwrap();
        assert_eq!(graveyard.ids(), [1]);
    }
}
