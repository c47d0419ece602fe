//! Frames, holds, and the three kinds of barrier.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ebbpool::{Borrowed, Deferred, Frame, FrameReport, PoolManager, PoolSource, Ref, Totals};

use crate::guards::autoreleaser;
use crate::support::{Graveyard, OnDrop, Probe, impatient, on_drop, patient, wait_until};

#[test]
fn a_worker_that_stalls_through_three_barriers_keeps_its_object() {
    let (manager, graveyard): (PoolManager, Graveyard) = (impatient(), Graveyard::default());
    let ((created, has_created), (resume, may_resume)) =
        (mpsc::channel::<u32>(), mpsc::channel::<()>());
    let theirs: (PoolManager, Probe) = (manager.clone(), graveyard.probe(0));
    let work = move || {
        let (frame, line): (Frame, u32) = (theirs.0.enter(), line!());
        let object: Borrowed<'_, Probe> = frame.create(theirs.1);
        created.send(line).unwrap();
        may_resume.recv().unwrap();
        object.id
    };
    let worker: JoinHandle<u32> =
        thread::Builder::new().name("stalled".into()).spawn(work).unwrap();
    let line: u32 = has_created.recv().unwrap();
    for id in 1..=3 {
        let report: FrameReport = manager.end_frame();
        let [straggler] = &report.stragglers[..] else { panic!("{report:?}") };
        assert_eq!(
            (straggler.frame, straggler.location.line(), straggler.thread.name()),
            (0, line, Some("stalled"))
        );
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
    let (first, line): (Frame, u32) = (manager.enter(), line!());
    assert!(manager.end_frame().wait_time >= timeout / 2);
    let _second: Frame = first.clone();
    let report: FrameReport = manager.end_frame();
    assert_eq!(report.wait_time, Duration::ZERO);
    assert_eq!(
        Vec::from_iter(report.stragglers.iter().map(|hold| hold.location.line())),
        [line, line + 2]
    );
}

#[test]
fn a_report_lists_only_the_oldest_hundred_stragglers() {
    let manager = impatient();
    let held = Vec::from_iter((0..110).map(|_| (manager.enter(), manager.advance()).0));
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
    // Enough later threads that the seat of the one that exited is looked at, to be dropped.
    let slot = ebbpool::Slot::new(&manager, Ref::new(0));
    (0..9).for_each(|_| _ = thread::scope(|scope| scope.spawn(|| slot.load_ref()).join()));
    assert!(!manager.is_idle());
}

#[test]
fn what_is_retired_never_passes_a_straggler() {
    let (manager, graveyard): (PoolManager, Graveyard) = (impatient(), Graveyard::default());
    manager.retire(Ref::new(graveyard.probe(0)));
    manager.advance();
    let held: Frame = manager.enter();
    for id in 1..=3 {
        manager.retire(Ref::new(graveyard.probe(id)));
        assert_eq!(manager.end_frame().held_back, id as usize);
    }
    assert_eq!((manager.flush().held_back, graveyard.ids()), (3, vec![0]));
    drop(held);
    assert_eq!(manager.totals().held_back, 0);
    assert_eq!((manager.end_frame().released, graveyard.ids()), (3, vec![0, 1, 2, 3]));
}

#[test]
fn the_barrier_releases_a_sleeping_or_finished_threads_garbage() {
    let (manager, graveyard): (PoolManager, Graveyard) = Default::default();
    let ((pooled, has_pooled), (wake, sleep)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
    let fill = || {
        let _attached = manager.attach();
        manager.enter().create(graveyard.probe(1));
        Ref::autorelease(Ref::new(graveyard.probe(2)));
    };
    thread::scope(|scope| {
        scope.spawn(fill).join().unwrap();
        scope.spawn(move || (fill(), pooled.send(()), sleep.recv()));
        has_pooled.recv().unwrap();
        let released: usize = manager.end_frame().released;
        drop(wake);
        assert_eq!((released, graveyard.count()), (4, 4));
    });
}

#[test]
fn the_barrier_opens_the_next_frame_at_once_and_waits_for_clones() {
    let (manager, graveyard): (PoolManager, Graveyard) = (patient(), Graveyard::default());
    let frame: Frame = manager.enter();
    let (clone, probe): (Frame, Probe) = (frame.clone(), graveyard.probe(1));
    let worker: JoinHandle<FrameReport> = thread::spawn(move || {
        wait_until(|| clone.manager().enter().number() == 1);
        clone.create(probe);
        clone.end()
    });
    let outcome = |report: FrameReport| (report.frame, report.closed, report.released);
    assert_eq!((outcome(frame.end()), graveyard.count()), ((0, true, 1), 1));
    assert_eq!(outcome(worker.join().unwrap()), (0, false, 0));
}

#[test]
fn frames_that_are_not_due_are_not_waited_for_and_stop_the_drain() {
    let manager = PoolManager::builder().max_held_frames(2).barrier_timeout(Duration::ZERO).build();
    let graveyard = Graveyard::default();
    let in_flight: Frame = manager.enter();
    let mut seen: Vec<(usize, usize)> = Vec::new();
    for id in 0..3 {
        let frame: Frame = manager.enter();
        frame.create(graveyard.probe(id));
        let report: FrameReport = frame.end();
        seen.push((report.stragglers.len(), report.released));
    }
    assert_eq!(seen, [(0, 0), (0, 0), (1, 2)]);
    assert_eq!((in_flight.end().released, graveyard.ids()), (0, vec![1, 2]));
}

#[test]
fn frames_let_go_out_of_order_drain_oldest_first() {
    let (manager, graveyard): (PoolManager, Graveyard) = (patient(), Graveyard::default());
    let hold = |id: u32| -> Frame {
        let frame: Frame = manager.enter();
        frame.create(graveyard.probe(id));
        assert_eq!(manager.advance().released, 0);
        frame
    };
    let [first, second, third]: [Frame; 3] = [0, 1, 2].map(hold);
    drop((third, first, second));
    assert_eq!((manager.advance().frame, graveyard.ids()), (3, vec![0, 1, 2]));
}

#[test]
fn one_thread_can_work_in_many_frames_at_once() {
    let frames: Vec<Frame> = (0..6).map(|_| PoolManager::new().enter()).collect();
    for width in 1..=6 {
        for frame in frames[..width].iter().chain(frames[..width].iter().rev()) {
            assert!(frame.pool().contains(frame.create(0)));
        }
    }
    assert_eq!(
        Vec::from_iter(frames.into_iter().map(|frame| frame.end().released)),
        [12, 10, 8, 6, 4, 2]
    );
}

#[test]
fn what_a_destructor_autoreleases_in_a_barrier_belongs_to_the_next_frame() {
    let (manager, graveyard): (PoolManager, Graveyard) = Default::default();
    let unrelated: ebbpool::AutoreleasePool = Default::default();
    manager.enter().create(autoreleaser(&graveyard, 1));
    assert_eq!((manager.end_frame().released, graveyard.count(), unrelated.len()), (1, 0, 0));
    assert_eq!((manager.end_frame().released, graveyard.count()), (1, 1));
}

#[test]
fn a_barrier_inside_any_drain_closes_nothing() {
    let (manager, other): (PoolManager, PoolManager) = (patient(), patient());
    let (sender, closed) = mpsc::channel::<bool>();
    let barriers = || -> OnDrop {
        let (manager, sender) = (manager.clone(), sender.clone());
        on_drop(move || {
            // A drain that ends inside this one does not end this one.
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
    assert_eq!((Vec::from_iter(closed.try_iter()), manager.totals().frames), (vec![false; 3], 1));
}

#[test]
fn a_drain_that_is_running_is_left_alone_or_waited_for_until_the_timeout() {
    let timeout = Duration::from_millis(10);
    let manager = PoolManager::builder().barrier_timeout(timeout).build();
    let ((began, has_begun), (finish, may_finish)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
    manager.retire(Ref::new(on_drop(move || _ = (began.send(()), may_finish.recv()))));
    thread::scope(|scope| {
        scope.spawn(|| manager.end_frame());
        has_begun.recv().unwrap();
        manager.retire(Ref::new(0));
        let reports: [FrameReport; 3] = [manager.advance(), manager.end_frame(), manager.flush()];
        drop(finish);
        assert_eq!(
            reports.map(|report| (report.closed, report.released, report.wait_time >= timeout)),
            [(true, 0, false), (true, 0, true), (true, 0, true)]
        );
    });
    assert_eq!(manager.end_frame().released, 1);
}

#[test]
fn flush_follows_what_its_own_destructors_add_by_every_route() {
    let (manager, graveyard): (PoolManager, Graveyard) = Default::default();
    let deferred: Deferred<OnDrop> = Deferred::new(&manager, autoreleaser(&graveyard, 1));
    let handle: PoolManager = manager.clone();
    manager.retire(Ref::new(on_drop(move || _ = handle.enter().create(deferred))));
    let report: FrameReport = manager.flush();
    assert_eq!((report.released, report.frame, graveyard.ids()), (4, 3, vec![1]));
}

#[test]
fn another_thread_cannot_keep_a_flush_going() {
    /// Dies by adding to the flush, and by having another thread retire its like.
    fn provoker(manager: &PoolManager, is_over: &'static AtomicBool) -> OnDrop {
        let manager: PoolManager = manager.clone();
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
        let (manager, graveyard): (PoolManager, Graveyard) = Default::default();
        manager.enter().create(autoreleaser(&graveyard, 1));
        manager.retire(Ref::new(Deferred::new(&manager, graveyard.probe(2))));
        let survivor: Deferred<Probe> = Deferred::new(&manager, graveyard.probe(3));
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
    let (manager, graveyard): (PoolManager, Graveyard) = Default::default();
    let mut value: Deferred<Probe> = Deferred::new(&manager, graveyard.probe(1));
    *value = graveyard.probe(2);
    drop(value);
    drop(Deferred::into_inner(Deferred::new(&manager, graveyard.probe(3))));
    assert_eq!(graveyard.ids(), [1, 3]);
    assert_eq!((manager.end_frame().released, graveyard.ids()), (1, vec![1, 3, 2]));
}

#[test]
fn a_report_gives_objects_and_bytes_for_each_pool_and_totals_add_up() {
    let manager = PoolManager::new();
    let frame: Frame = manager.enter();
    let work = || (0..3).for_each(|_| _ = frame.create([0_u8; 48]));
    thread::scope(|scope| {
        thread::Builder::new().name("emitter".into()).spawn_scoped(scope, work).map(drop).unwrap()
    });
    manager.retire(Ref::new(0_u64));
    let report: FrameReport = frame.end();
    let [pooled, retired] = &report.pools[..] else { panic!("{report:?}") };
    assert!(
        matches!(&pooled.source, PoolSource::Thread { thread, .. } if thread.name() == Some("emitter"))
    );
    assert_eq!(
        [pooled, retired].map(|pool| (pool.released, pool.released_bytes)),
        [(3, 3 * 64), (1, 24)]
    );
    assert!(report.spare_bytes >= 3 * 64);
    manager.retire(Ref::new(0_u64));
    let second: FrameReport = manager.end_frame();
    let totals: Totals = manager.totals();
    assert_eq!(
        (totals.frames, totals.released, totals.released_bytes, totals.high_water),
        (2, 5, 240, 4)
    );
    assert_eq!(totals.drain_time, report.drain_time + second.drain_time);
}
