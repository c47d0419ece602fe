//! Frames, holds, and the three kinds of barrier.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ebbpool::{Deferred, Frame, PoolManager, PoolSource, Ref};

use crate::guards::autoreleaser;
use crate::support::{Graveyard, OnDrop, impatient, on_drop, patient, wait_until};

#[test]
fn a_worker_that_stalls_through_three_barriers_keeps_its_object() {
    let manager = impatient();
    let graveyard = Graveyard::default();
    let (created, has_created) = mpsc::channel();
    let (resume, may_resume) = mpsc::channel();
    let workers_manager = manager.clone();
    let probe = graveyard.probe(0);
    let work = move || {
        let (frame, line) = (workers_manager.enter(), line!());
        let object = frame.create(probe);
        created.send(line).unwrap();
        may_resume.recv().unwrap();
        object.id
    };
    let worker = thread::Builder::new().name("stalled".into()).spawn(work).unwrap();
    let line = has_created.recv().unwrap();

    for id in 1..=3 {
        let report = manager.end_frame();
        let [straggler] = &report.stragglers[..] else { panic!("{report:?}") };
        assert_eq!(straggler.frame, 0);
        assert_eq!(straggler.location.line(), line);
        assert_eq!(straggler.thread.name(), Some("stalled"));
        manager.enter().create(graveyard.probe(id));
    }
    assert_eq!(graveyard.ids(), [1, 2]);

    resume.send(()).unwrap();
    assert_eq!(worker.join().unwrap(), 0);
    assert!(manager.end_frame().stragglers.is_empty());
    assert_eq!(graveyard.ids(), [1, 2, 0, 3]);
}

#[test]
fn a_straggler_is_waited_for_once_and_each_of_its_holds_is_reported() {
    let timeout = Duration::from_millis(20);
    let manager = PoolManager::builder().barrier_timeout(timeout).build();
    let (first, first_line) = (manager.enter(), line!());
    assert!(manager.end_frame().wait_time >= timeout / 2);

    let (_second, second_line) = (first.clone(), line!());
    let report = manager.end_frame();

    assert_eq!(report.wait_time, Duration::ZERO);
    let lines = Vec::from_iter(report.stragglers.iter().map(|hold| hold.location.line()));
    assert_eq!(lines, [first_line, second_line]);
}

#[test]
fn a_report_lists_only_the_oldest_hundred_stragglers() {
    let manager = impatient();
    let mut held = Vec::new();

    for _ in 0..110 {
        held.push(manager.enter());
        manager.advance();
    }
    assert!(manager.advance().stragglers.iter().map(|hold| hold.frame).eq(0..100));

    drop(held);
    assert!(manager.advance().stragglers.is_empty());
}

#[test]
fn a_manager_is_not_idle_once_any_thread_has_entered_its_open_frame() {
    let manager = PoolManager::new();
    // The thread that ran the last barrier enters without the manager's lock.
    manager.enter().end();
    assert!(manager.is_idle());
    drop(manager.enter());
    assert!(!manager.is_idle());

    manager.end_frame();
    thread::scope(|scope| scope.spawn(|| drop(manager.enter())).join().unwrap());
    // Use enough further threads that the manager examines the exited thread's seat, in order to drop it.
    let slot = ebbpool::Slot::new(&manager, Ref::new(0));
    for _ in 0..9 {
        thread::scope(|scope| scope.spawn(|| slot.load_ref()).join().unwrap());
    }
    assert!(!manager.is_idle());
}

#[test]
fn what_is_retired_never_passes_a_straggler() {
    let manager = impatient();
    let graveyard = Graveyard::default();

    manager.retire(Ref::new(graveyard.probe(0)));
    manager.advance();
    let held = manager.enter();
    for id in 1..=3 {
        manager.retire(Ref::new(graveyard.probe(id)));
        assert_eq!(manager.end_frame().held_back, id as usize);
    }
    assert_eq!(manager.flush().held_back, 3);
    assert_eq!(graveyard.ids(), [0]);

    drop(held);
    assert_eq!(manager.totals().held_back, 0);
    assert_eq!(manager.end_frame().released, 3);
    assert_eq!(graveyard.ids(), [0, 1, 2, 3]);
}

#[test]
fn the_barrier_releases_a_sleeping_or_finished_threads_garbage() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let (pooled, has_pooled) = mpsc::channel::<()>();
    let (wake, sleep) = mpsc::channel::<()>();
    let fill = || {
        let _attached = manager.attach();
        manager.enter().create(graveyard.probe(1));
        Ref::autorelease(Ref::new(graveyard.probe(2)));
    };

    thread::scope(|scope| {
        scope.spawn(fill).join().unwrap();
        scope.spawn(move || {
            fill();
            _ = pooled.send(());
            _ = sleep.recv();
        });
        has_pooled.recv().unwrap();
        let released = manager.end_frame().released;
        drop(wake);
        assert_eq!(released, 4);
        assert_eq!(graveyard.count(), 4);
    });
}

#[test]
fn the_barrier_opens_the_next_frame_at_once_and_waits_for_clones() {
    let manager = patient();
    let graveyard = Graveyard::default();
    let frame = manager.enter();
    let clone = frame.clone();
    let probe = graveyard.probe(1);
    let worker = thread::spawn(move || {
        wait_until(|| clone.manager().enter().number() == 1);
        clone.create(probe);
        clone.end()
    });
    let report = frame.end();

    assert_eq!(report.frame, 0);
    assert!(report.closed);
    assert_eq!(report.released, 1);
    assert_eq!(graveyard.count(), 1);

    let workers_report = worker.join().unwrap();
    assert_eq!(workers_report.frame, 0);
    assert!(!workers_report.closed);
    assert_eq!(workers_report.released, 0);
}

#[test]
fn frames_that_are_not_due_are_not_waited_for_and_stop_the_drain() {
    let manager = PoolManager::builder().max_held_frames(2).barrier_timeout(Duration::ZERO).build();
    let graveyard = Graveyard::default();
    let in_flight = manager.enter();
    let mut stragglers = Vec::new();
    let mut released = Vec::new();

    for id in 0..3 {
        let frame = manager.enter();
        frame.create(graveyard.probe(id));
        let report = frame.end();
        stragglers.push(report.stragglers.len());
        released.push(report.released);
    }
    // The held frame falls due at the third barrier, and only then do later pools pass it.
    assert_eq!(stragglers, [0, 0, 1]);
    assert_eq!(released, [0, 0, 2]);
    assert_eq!(in_flight.end().released, 0);
    assert_eq!(graveyard.ids(), [1, 2]);
}

#[test]
fn frames_let_go_out_of_order_drain_oldest_first() {
    let manager = patient();
    let graveyard = Graveyard::default();
    let hold = |id: u32| -> Frame {
        let frame = manager.enter();
        frame.create(graveyard.probe(id));
        assert_eq!(manager.advance().released, 0);
        frame
    };
    let [first, second, third] = [0, 1, 2].map(hold);

    drop((third, first, second));
    assert_eq!(manager.advance().frame, 3);
    assert_eq!(graveyard.ids(), [0, 1, 2]);
}

#[test]
fn one_thread_can_work_in_many_frames_at_once() {
    let frames: Vec<Frame> = (0..6).map(|_| PoolManager::new().enter()).collect();
    for width in 1..=6 {
        for frame in frames[..width].iter().chain(frames[..width].iter().rev()) {
            assert!(frame.pool().contains(frame.create(0)));
        }
    }
    // A frame got two objects in each round that was wide enough to reach it.
    let released = Vec::from_iter(frames.into_iter().map(|frame| frame.end().released));

    assert_eq!(released, [12, 10, 8, 6, 4, 2]);
}

#[test]
fn what_a_destructor_autoreleases_in_a_barrier_belongs_to_the_next_frame() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let unrelated = ebbpool::AutoreleasePool::default();

    manager.enter().create(autoreleaser(&graveyard, 1));
    assert_eq!(manager.end_frame().released, 1);
    assert_eq!(graveyard.count(), 0);
    assert_eq!(unrelated.len(), 0);
    assert_eq!(manager.end_frame().released, 1);
    assert_eq!(graveyard.count(), 1);
}

#[test]
fn a_barrier_inside_any_drain_closes_nothing() {
    let manager = patient();
    let other = patient();
    let (sender, closed) = mpsc::channel::<bool>();
    let barriers = || -> OnDrop {
        let manager = manager.clone();
        let sender = sender.clone();
        on_drop(move || {
            // The end of this inner drain must not count as the end of the outer drain.
            ebbpool::AutoreleasePool::new().create(0);
            let reports =
                [manager.end_frame(), manager.advance(), manager.flush(), manager.enter().end()];
            sender.send(reports.iter().any(|report| report.closed)).unwrap();
        })
    };

    ebbpool::AutoreleasePool::new().create(barriers());
    other.retire(Ref::new(barriers()));
    other.end_frame();
    manager.retire(Ref::new(barriers()));
    manager.end_frame();

    assert_eq!(Vec::from_iter(closed.try_iter()), [false; 3]);
    assert_eq!(manager.totals().frames, 1);
}

#[test]
fn a_drain_that_is_running_is_left_alone_or_waited_for_until_the_timeout() {
    let timeout = Duration::from_millis(10);
    let manager = PoolManager::builder().barrier_timeout(timeout).build();
    let (began, has_begun) = mpsc::channel::<()>();
    let (finish, may_finish) = mpsc::channel::<()>();

    manager.retire(Ref::new(on_drop(move || {
        _ = began.send(());
        _ = may_finish.recv();
    })));
    thread::scope(|scope| {
        scope.spawn(|| manager.end_frame());
        has_begun.recv().unwrap();
        manager.retire(Ref::new(0));
        let advanced = manager.advance();
        let ended = manager.end_frame();
        let flushed = manager.flush();
        drop(finish);

        for report in [&advanced, &ended, &flushed] {
            assert!(report.closed);
            assert_eq!(report.released, 0);
        }
        assert!(advanced.wait_time < timeout);
        assert!(ended.wait_time >= timeout);
        assert!(flushed.wait_time >= timeout);
    });

    assert_eq!(manager.end_frame().released, 1);
}

#[test]
fn flush_follows_what_its_own_destructors_add_by_every_route() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let deferred = Deferred::new(&manager, autoreleaser(&graveyard, 1));
    let handle = manager.clone();

    manager.retire(Ref::new(on_drop(move || _ = handle.enter().create(deferred))));
    let report = manager.flush();

    assert_eq!(report.released, 4);
    assert_eq!(report.frame, 3);
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn another_thread_cannot_keep_a_flush_going() {
    /// Dies by adding to the flush, and by having another thread retire a new provoker.
    fn provoker(manager: &PoolManager, is_over: &'static AtomicBool) -> OnDrop {
        let manager = manager.clone();
        on_drop(move || {
            if !is_over.load(Ordering::Relaxed) {
                Ref::autorelease(Ref::new(0));
                thread::spawn(move || manager.retire(Ref::new(provoker(&manager, is_over))))
                    .join()
                    .unwrap();
            }
        })
    }

    static IS_OVER: AtomicBool = AtomicBool::new(false);

    let manager = PoolManager::new();

    manager.retire(Ref::new(provoker(&manager, &IS_OVER)));
    assert_eq!(manager.flush().released, 2);

    IS_OVER.store(true, Ordering::Relaxed);
    assert_eq!(manager.end_frame().released, 1);
}

#[test]
fn the_last_handle_of_any_kind_releases_everything() {
    type MakeHandle = fn(&PoolManager) -> Box<dyn std::any::Any>;

    let handles: [MakeHandle; 4] = [
        |manager| Box::new(manager.clone()),
        |manager| Box::new(manager.enter()),
        |manager| Box::new(manager.attach()),
        |manager| Box::new(ebbpool::Publication::new(manager)),
    ];
    for make in handles {
        let manager = PoolManager::new();
        let graveyard = Graveyard::default();

        manager.enter().create(autoreleaser(&graveyard, 1));
        manager.retire(Ref::new(Deferred::new(&manager, graveyard.probe(2))));
        let survivor = Deferred::new(&manager, graveyard.probe(3));
        let handle: Box<dyn std::any::Any> = make(&manager);
        drop(manager);
        assert_eq!(graveyard.count(), 0);

        drop(handle);
        drop(survivor);
        assert_eq!(graveyard.ids(), [1, 2, 3]);
    }
}

#[test]
fn a_deferred_value_dies_at_a_barrier_unless_it_is_assigned_over_or_taken() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let mut value = Deferred::new(&manager, graveyard.probe(1));

    *value = graveyard.probe(2);
    drop(value);
    drop(Deferred::into_inner(Deferred::new(&manager, graveyard.probe(3))));

    assert_eq!(graveyard.ids(), [1, 3]);
    assert_eq!(manager.end_frame().released, 1);
    assert_eq!(graveyard.ids(), [1, 3, 2]);
}

#[test]
fn a_report_gives_objects_and_bytes_for_each_pool_and_totals_add_up() {
    // Each size includes a header of 16 bytes.
    const POOLED_BYTES: usize = 3 * (16 + 48);
    const RETIRED_BYTES: usize = 16 + 8;

    let manager = PoolManager::new();
    let frame = manager.enter();
    let emit = || {
        for _ in 0..3 {
            frame.create([0_u8; 48]);
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().name("emitter".into()).spawn_scoped(scope, emit).unwrap();
    });
    manager.retire(Ref::new(0_u64));

    let report = frame.end();
    let [pooled, retired] = &report.pools[..] else { panic!("{report:?}") };
    let PoolSource::Thread { thread, .. } = &pooled.source else { panic!("{report:?}") };
    assert_eq!(thread.name(), Some("emitter"));
    assert_eq!(pooled.released, 3);
    assert_eq!(pooled.released_bytes, POOLED_BYTES);
    assert_eq!(retired.released, 1);
    assert_eq!(retired.released_bytes, RETIRED_BYTES);
    assert!(report.spare_bytes >= POOLED_BYTES);

    manager.retire(Ref::new(0_u64));
    let second = manager.end_frame();
    let totals = manager.totals();
    assert_eq!(totals.frames, 2);
    assert_eq!(totals.released, 5);
    assert_eq!(totals.released_bytes, (POOLED_BYTES + 2 * RETIRED_BYTES) as u64);
    assert_eq!(totals.high_water, 4);
    assert_eq!(totals.drain_time, report.drain_time + second.drain_time);
}
