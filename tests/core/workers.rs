//! Many threads in one manager: seats, deferred calls, assisted drains and real-time handles.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ebbpool::{PoolManager, PoolSource, Ref, ThreadBound, collect_thread_bound, stack};

use crate::support::{Graveyard, budgeted, impatient, on_drop, panic_message, patient, size, spin};

fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn what_threads_retire_goes_in_each_ones_order_and_is_reported_as_one_pool() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    // Retires two probes and autoreleases one object. Returns how many autoreleases the manager then has.
    let give = |first: u32| {
        let _attached = manager.attach();
        for id in first..first + 2 {
            manager.retire(Ref::new(graveyard.probe(id)));
        }
        Ref::autorelease(Ref::new(0));
        stack::entries()[0].len
    };

    assert_eq!(elsewhere(|| give(0)), 1);
    assert_eq!(give(2), 2);
    assert_eq!(elsewhere(|| give(4)), 3);

    let report = manager.end_frame();
    let [autoreleased, retired] = &report.pools[..] else { panic!("{report:?}") };
    assert!(!matches!(autoreleased.source, PoolSource::Retired));
    assert_eq!(autoreleased.released, 3);
    assert!(matches!(retired.source, PoolSource::Retired));
    assert_eq!(retired.released, 6);
    assert_eq!(graveyard.ids(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_thread_keeps_its_order_in_more_managers_than_it_remembers() {
    let worlds: [(PoolManager, Graveyard); 20] = Default::default();
    let holds = worlds.each_ref().map(|(manager, _)| manager.enter());

    for id in 0..3 {
        for (manager, graveyard) in &worlds {
            manager.retire(Ref::new(graveyard.probe(id)));
        }
    }
    for (hold, (_, graveyard)) in holds.into_iter().zip(&worlds) {
        assert_eq!(hold.end().released, 3);
        assert_eq!(graveyard.ids(), [0, 1, 2]);
    }
}

#[test]
fn a_handle_from_a_frame_keeps_a_manager_that_had_only_holds() {
    let frame = PoolManager::new().enter();
    let graveyard = Graveyard::default();

    frame.create(graveyard.probe(1));
    let second = elsewhere(|| frame.manager().enter());
    drop(frame);
    let manager = second.manager().clone();
    drop(second);
    manager.enter().create(graveyard.probe(2));
    assert_eq!(graveyard.count(), 0);

    let last = manager.enter();
    drop(manager);
    elsewhere(|| drop(last));
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn a_deferred_call_runs_in_its_turn_among_what_is_retired() {
    let manager = impatient();
    let graveyard = Graveyard::default();
    let held = manager.enter();
    let second = graveyard.probe(2);

    manager.retire(Ref::new(graveyard.probe(1)));
    manager.defer(move || drop(second));
    manager.defer(|| panic!("deferred"));
    manager.retire(Ref::new(graveyard.probe(3)));
    assert_eq!(manager.flush().held_back, 4);
    assert_eq!(graveyard.count(), 0);

    drop(held);
    assert_eq!(panic_message(|| manager.end_frame()), "deferred");

    let (sender, ran) = mpsc::channel();
    manager.defer(move || sender.send(()).unwrap());
    drop(manager);
    assert_eq!(graveyard.ids(), [1, 2, 3]);
    assert_eq!(ran.try_recv(), Ok(()));
}

#[test]
fn advance_assists_a_running_drain_only_once_garbage_piles_up_and_the_backlog_is_true() {
    let manager = PoolManager::new();
    let object = Ref::new(0);
    let batch = size(1500, 15);
    let (began, has_begun) = mpsc::channel();
    let (finish, may_finish) = mpsc::channel::<()>();
    let stalls_the_drain = on_drop(move || {
        _ = began.send(());
        _ = may_finish.recv();
    });
    manager.retire(Ref::new(stalls_the_drain));

    thread::scope(|scope| {
        scope.spawn(|| manager.advance());
        has_begun.recv().unwrap();

        let mut released = Vec::new();
        let mut backlogs = Vec::new();
        for _ in 0..4 {
            for _ in 0..batch {
                manager.retire(object.clone());
            }
            let report = manager.advance();
            released.push(report.released);
            backlogs.push(report.backlog);
        }
        drop(finish);

        // Three batches are enough for `advance` to assist. Each backlog includes the stalled object.
        assert_eq!(released, [0, 0, batch, batch]);
        assert_eq!(backlogs, [batch + 1, 2 * batch + 1, 2 * batch + 1, 2 * batch + 1]);
    });

    assert_eq!(manager.totals().backlog, 2 * batch);
    assert_eq!(manager.end_frame().released, 2 * batch);
}

#[test]
fn pools_pass_a_due_frame_once_they_pile_up_but_never_one_that_is_not_due() {
    for (max_held_frames, passed) in [(0, size(80_000, 400)), (9, 0)] {
        let manager = PoolManager::builder()
            .max_held_frames(max_held_frames)
            .barrier_timeout(Duration::MAX)
            .build();
        let held = manager.enter();
        let graveyard = Graveyard::default();

        held.create(graveyard.probe(1));
        manager.advance();
        manager.retire(Ref::new(graveyard.probe(2)));
        let run_frame = || {
            let frame = manager.enter();
            for n in 0..size(40_000, 200) {
                frame.create(n);
            }
            drop(frame);
            manager.advance().released
        };

        assert_eq!(run_frame(), 0);
        assert_eq!(run_frame(), passed);
        assert_eq!(graveyard.count(), 0);
    }
}

#[test]
fn a_budget_covers_what_is_sent_home_and_the_report_counts_it() {
    const SENT_HOME: usize = size(2000, 400);
    // A barrier destroys this many values whatever its budget. Here they take longer than the whole budget.
    const LEAST_COLLECTED: usize = 128;

    let manager = budgeted(Duration::from_millis(1));
    let graveyard = Graveyard::default();
    let slow = |id| {
        let probe = graveyard.probe(id);
        ThreadBound::new((on_drop(|| spin(Duration::from_micros(10))), probe))
    };
    let values = Vec::from_iter((0..SENT_HOME as u32).map(slow));
    elsewhere(|| drop(values));

    for _ in 0..3 {
        let before = graveyard.count();
        let report = manager.end_frame();

        assert_eq!(report.collected_thread_bound, LEAST_COLLECTED);
        assert_eq!(graveyard.count() - before, LEAST_COLLECTED);
        assert_eq!(report.backlog, SENT_HOME - graveyard.count());
        assert_eq!(report.released, 0);
        assert!(report.drain_time >= Duration::from_millis(1));
        assert!(!report.stretched);
    }

    assert_eq!(collect_thread_bound(), SENT_HOME - 3 * LEAST_COLLECTED);
    assert_eq!(manager.end_frame().backlog, 0);
    assert_eq!(graveyard.ids(), Vec::from_iter(0..SENT_HOME as u32));
}

#[test]
fn the_budget_for_what_is_sent_home_stretches_when_it_is_outrun() {
    let manager = budgeted(Duration::from_micros(100));
    let mut backlogs = vec![0];

    while backlogs.len() < 2 || backlogs[backlogs.len() - 1] > backlogs[backlogs.len() - 2] {
        assert!(backlogs.len() < 150, "it keeps growing: {backlogs:?}");
        let slow = |_| ThreadBound::new(on_drop(|| spin(Duration::from_micros(2))));
        let values = Vec::from_iter((0..300).map(slow));
        elsewhere(|| drop(values));
        backlogs.push(manager.end_frame().backlog);
    }
    assert!(backlogs.len() > 5, "{backlogs:?}");

    collect_thread_bound();
}

#[test]
fn a_realtime_handle_takes_exactly_its_capacity_between_barriers() {
    let manager = patient();
    let graveyard = Graveyard::default();
    for capacity in [0, 1, 5] {
        let mut handle = manager.realtime(capacity);
        for _ in 0..3 {
            let before = graveyard.count();
            let mut refused = Vec::new();
            for id in 0..7 {
                if let Err(object) = handle.try_retire(Ref::new(graveyard.probe(id))) {
                    refused.push(object);
                }
            }

            assert!(refused.iter().map(|object| object.id).eq(capacity as u32..7));
            assert_eq!(graveyard.count(), before);
            assert_eq!(manager.advance().released, capacity);
            assert!(graveyard.ids()[before..].iter().copied().eq(0..capacity as u32));
        }
    }
}

#[test]
fn what_a_realtime_handle_retires_waits_for_frames_and_outlasts_the_handle_or_the_manager() {
    let manager = impatient();
    let graveyard = Graveyard::default();
    let [mut first, mut second] = [2, 2].map(|capacity| manager.realtime(capacity));
    let held = manager.enter();

    first.try_retire(Ref::new(graveyard.probe(1))).unwrap();
    drop(first);
    assert_eq!(manager.flush().held_back, 1);
    assert_eq!(graveyard.count(), 0);

    drop(held);
    assert_eq!(manager.flush().released, 1);
    assert_eq!(graveyard.count(), 1);

    second.try_retire(Ref::new(graveyard.probe(2))).unwrap();
    drop(manager);
    second.try_retire(Ref::new(graveyard.probe(3))).unwrap();
    assert_eq!(graveyard.ids(), [1, 2]);

    drop(second);
    assert_eq!(graveyard.ids(), [1, 2, 3]);
}

#[test]
fn a_flush_destroys_the_cascades_that_an_assistants_budget_put_off() {
    let manager = budgeted(Duration::ZERO);
    let graveyard = Graveyard::default();
    let assistant = manager.clone();
    let families = size(5000, 50);
    // The flush's first destructor has another thread run a barrier, which assists with the second batch.
    let calls_assistant = on_drop(move || drop(elsewhere(|| assistant.advance())));
    elsewhere(|| manager.retire(Ref::new(calls_assistant)));
    elsewhere(|| {
        for _ in 0..families {
            let family = Vec::from_iter((0..20).map(|id| Ref::new(graveyard.probe(id))));
            manager.retire(Ref::new(family));
        }
    });

    assert_eq!(manager.flush().backlog, 0);
    assert_eq!(graveyard.count(), families * 20);
}

#[test]
fn a_flush_goes_back_for_a_batch_that_an_assistant_took_and_returned() {
    let manager = budgeted(Duration::ZERO);
    let graveyard = Graveyard::default();
    let (start, started) = mpsc::channel();
    let (take, taken) = mpsc::channel();
    let (pass, passed) = mpsc::channel();
    let (leave, left) = mpsc::channel();
    let tells_and_waits = |tell: mpsc::Sender<()>, wait: mpsc::Receiver<()>| {
        Ref::new(on_drop(move || {
            tell.send(()).unwrap();
            wait.recv().unwrap();
        }))
    };
    // The flush takes the first batch, the assistant the second, and the flush the third. The assistant runs out
    // of budget and leaves while the flush is still in the third.
    let count = size(5000, 50);
    elsewhere(|| manager.retire(tells_and_waits(start, taken)));
    elsewhere(|| {
        manager.retire(tells_and_waits(take, passed));
        for _ in 0..count {
            manager.retire(Ref::new(graveyard.probe(0)));
        }
    });
    elsewhere(|| manager.retire(tells_and_waits(pass, left)));
    let own = manager.clone();
    let assistant = thread::spawn(move || {
        started.recv().unwrap();
        own.advance();
        leave.send(()).unwrap();
    });

    assert_eq!(manager.flush().backlog, 0);
    assert_eq!(graveyard.count(), count);
    assistant.join().unwrap();
}

#[test]
fn a_holder_learns_who_closed_its_frame_after_later_frames_have_ended() {
    let manager = PoolManager::builder().max_held_frames(20).build();
    let frame = manager.enter();
    let late = frame.clone();
    let (_, line) = (frame.end(), line!());
    for _ in 0..10 {
        manager.enter().end();
    }

    assert_eq!(late.end().closed_at.map(|location| location.line()), Some(line));
}
