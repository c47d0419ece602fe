//! Jobs.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use ebbpool::scene::{JobHandle, Node, Schedule, Scheduler, Turn};
use ebbpool::{PoolManager, Ref};

use crate::support::{Graveyard, panic_message};
use crate::switches::Log;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[derive(Default)]
struct Rig {
    scheduler: Scheduler,
    log: Log,
}

impl Rig {
    /// A job that logs its name and then its delta in milliseconds, as in `t10`.
    fn job(&self, name: &'static str) -> impl Fn(&Turn<'_>) + use<> {
        let log = self.log.clone();
        move |turn| log.add(format!("{name}{}", turn.delta().as_millis()))
    }

    fn add(&self, name: &'static str, schedule: Schedule) -> JobHandle {
        self.scheduler.add(schedule, self.job(name))
    }

    fn add_for(&self, node: &Node<u8>, name: &'static str, schedule: Schedule) -> JobHandle {
        let job = self.job(name);
        self.scheduler.add_for(node, schedule, move |_, turn| job(turn))
    }

    /// Runs the scheduler once with this delta, and returns what was logged.
    fn run(&self, millis: u64) -> String {
        self.scheduler.run(&PoolManager::new().enter(), ms(millis));
        self.log.take().join(" ")
    }
}

/// A root that has entered, and its child.
fn running_pair() -> [Ref<Node<u8>>; 2] {
    let [root, child] = [0, 1].map(Node::new);
    root.enter(|_, _| ());
    root.add_child(&child).unwrap();
    [root, child]
}

#[test]
fn jobs_of_every_frame_go_by_priority_and_then_timers_by_their_times() {
    let rig = Rig::default();
    rig.add("volley", Schedule::every(ms(10)).delay(ms(25)).times(3));
    rig.add("once", Schedule::once(ms(40)));
    rig.add("never", Schedule::every_frame().times(0));
    for (name, priority) in [("b", 0), ("c", 0), ("a", -1)] {
        rig.add(name, Schedule::every_frame().priority(priority).times(2));
    }
    rig.add("late", Schedule::every_frame().delay(ms(50)).times(2));

    assert_eq!(rig.run(24), "a24 b24 c24");
    assert_eq!(rig.run(30), "a30 b30 c30 volley25 volley10 once40 volley10 late50");
    assert_eq!(rig.run(99), "late99");
    assert_eq!(rig.run(99), "");
    assert!(rig.scheduler.jobs().is_empty());
}

#[test]
fn a_timer_does_not_drift_and_catches_up_within_a_bound() {
    let rig = Rig::default();
    rig.add("t", Schedule::every(ms(10)));
    let calls_in = |millis| rig.run(millis).matches('t').count();

    // 100 runs of 7 ms are 70 intervals.
    assert_eq!((0..100).map(|_| calls_in(7)).sum::<usize>(), 70);

    // One run makes at most 100 calls, and the rest are not made up later.
    assert_eq!(calls_in(1_000_000), 100);
    assert_eq!(calls_in(9), 0);
    assert_eq!(calls_in(1), 1);

    rig.scheduler.run(&PoolManager::new().enter(), Duration::MAX);
    rig.log.take();
    assert_eq!(rig.run(9), "");
    assert_eq!(rig.run(1), "t10");
}

#[test]
fn a_pause_and_the_time_scale_act_on_a_jobs_clock() {
    let rig = Rig::default();
    let timer = rig.add("t", Schedule::once(ms(30)));
    let frames = rig.add("f", Schedule::every_frame());

    rig.scheduler.set_time_scale(0.5);
    assert_eq!(rig.run(40), "f20");

    timer.pause();
    frames.pause();
    assert_eq!(rig.run(500), "");

    timer.resume();
    frames.resume();
    assert_eq!(rig.run(18), "f9");
    assert_eq!(rig.run(2), "f1 t30");
}

#[test]
fn a_time_scale_that_is_not_finite_panics() {
    let rig = Rig::default();

    assert!(panic_message(|| rig.scheduler.set_time_scale(f64::NAN)).contains("finite"));
}

#[test]
fn jobs_may_add_cancel_and_panic_with_nothing_lost_or_run_twice() {
    let rig = Rig::default();
    let victim = Rc::new(OnceCell::<JobHandle>::new());
    let victims_handle = victim.clone();
    let added = RefCell::new(Some(rig.job("added")));
    // This job cancels itself and the victim, adds a job, calls `run` from inside the run, and panics.
    rig.scheduler.add(Schedule::every_frame(), move |turn| {
        assert!(turn.job().cancel());
        assert!(victims_handle.get().unwrap().cancel());
        turn.scheduler().add(Schedule::once(ms(0)), added.take().unwrap());
        turn.scheduler().run(turn.frame(), ms(99));
        panic!("job");
    });
    victim.get_or_init(|| rig.add("victim", Schedule::every_frame()));
    rig.scheduler.add(Schedule::once(ms(1)), |_| panic!("timer"));
    rig.add("t", Schedule::every(ms(5)));

    assert_eq!(panic_message(|| rig.run(5)), "job");
    assert_eq!(rig.log.take().join(" "), "t5");

    assert_eq!(rig.run(5), "added5 t5");
    assert_eq!(rig.run(5), "t5");
}

#[test]
fn a_nodes_job_stands_still_while_the_node_is_out_of_the_scene() {
    let rig = Rig::default();
    let [root, child] = running_pair();
    rig.add_for(&child, "f", Schedule::every_frame());
    rig.add_for(&child, "t", Schedule::once(ms(30)));
    assert_eq!(rig.run(20), "f20");
    assert_eq!(Ref::strong_count(&child), 2);

    child.remove_from_parent();
    assert_eq!(rig.run(500), "");

    std::thread::scope(|scope| _ = scope.spawn(|| root.add_child(&child)));
    assert_eq!(rig.run(9), "f9");
    assert_eq!(rig.run(1), "f1 t30");

    drop(root);
    assert_eq!(rig.run(1), "");
}

#[test]
fn a_nodes_job_ends_when_it_is_cleaned_up_or_dies_even_while_paused() {
    let rig = Rig::default();
    let graveyard = Graveyard::default();
    let [root, child] = running_pair();
    let loose = Node::new(2);
    let jobs = [&child, &loose].map(|node| {
        let probe = graveyard.probe(0);
        rig.scheduler.add_for(node, Schedule::once(ms(900)), move |_, _| drop(probe.clone()))
    });
    rig.run(1);
    assert_eq!(rig.scheduler.jobs_of(&child).len(), 1);

    root.cleanup();
    drop(loose);
    assert!(jobs.iter().all(|job| !job.is_scheduled()));
    assert!(rig.scheduler.jobs_of(&child).is_empty());

    rig.run(1);
    assert_eq!(graveyard.count(), 2);
}

#[test]
fn a_node_that_changes_parent_in_mid_frame_is_updated_exactly_once() {
    // The priorities of the jobs that remove the child and add it again. The child's own job has priority 0.
    for (leaves_at, returns_at) in [(-2, -1), (-1, 1), (1, 2)] {
        let rig = Rig::default();
        let [root, child] = running_pair();
        let other = Node::new(2);
        root.add_child(&other).unwrap();
        rig.add_for(&child, "f", Schedule::every_frame());
        rig.add_for(&child, "t", Schedule::every(ms(5)));
        let leaving = child.clone();
        let returning = child.clone();
        rig.scheduler.add(Schedule::every_frame().priority(leaves_at), move |_| {
            _ = leaving.remove_from_parent()
        });
        rig.scheduler.add(Schedule::every_frame().priority(returns_at), move |_| {
            other.add_child(&returning).unwrap()
        });

        for _ in 0..3 {
            assert_eq!(rig.run(5).matches(['f', 't']).count(), 2);
        }
    }
}

#[test]
fn dropping_the_scheduler_drops_a_job_that_holds_its_own_handle() {
    let scheduler = Scheduler::new();
    let graveyard = Graveyard::default();
    let own = Rc::new(OnceCell::new());
    let held = (own.clone(), graveyard.probe(0));
    own.get_or_init(|| scheduler.add(Schedule::every_frame(), move |_| drop(held.clone())));

    drop(scheduler);

    assert_eq!(graveyard.count(), 1);
    assert!(!own.get().unwrap().cancel());
}

#[test]
fn a_paused_job_is_dropped_with_its_node_even_with_no_run() {
    let scheduler = Scheduler::new();
    let graveyard = Graveyard::default();
    let [_root, child] = running_pair();
    let probe = graveyard.probe(0);
    scheduler.add_for(&child, Schedule::every_frame(), move |_, _| drop(probe.clone())).pause();

    child.cleanup();
    scheduler.drop_ended();

    assert_eq!(graveyard.count(), 1);
}

#[test]
fn a_cleanup_reaches_a_descendant_that_an_exit_notice_removes() {
    let rig = Rig::default();
    let [root, branch, leaf] = [0, 1, 2].map(Node::new);
    root.add_child(&branch).unwrap();
    branch.add_child(&leaf).unwrap();
    root.enter(|node, event| {
        if event == ebbpool::scene::Lifecycle::Exit {
            node.remove_all_children();
        }
    });
    let job = rig.add_for(&leaf, "f", Schedule::every_frame());

    branch.cleanup();

    assert!(!job.is_scheduled());
}

#[test]
fn the_time_left_counts_down_stands_still_in_a_pause_and_ends_with_the_job() {
    let rig = Rig::default();
    let timer = rig.add("t", Schedule::every(ms(10)).delay(ms(30)).times(2));
    assert_eq!(timer.time_left(), Some(ms(30)));

    rig.run(12);
    timer.pause();
    rig.run(500);
    assert_eq!(timer.time_left(), Some(ms(18)));

    timer.resume();
    assert_eq!(rig.run(21), "t30");
    assert_eq!(timer.time_left(), Some(ms(7)));
    assert_eq!(rig.run(7), "t10");
    assert_eq!(timer.time_left(), None);
}

#[test]
fn a_new_interval_counts_from_the_last_call_and_causes_no_burst() {
    let rig = Rig::default();
    let timer = rig.add("t", Schedule::every(ms(100)));
    rig.run(60);

    timer.set_interval(ms(80));
    assert_eq!(rig.run(19), "");
    assert_eq!(rig.run(1), "t80");
    assert_eq!(rig.run(70), "");

    timer.set_interval(ms(5));
    assert_eq!(rig.run(1), "t5");
    assert_eq!(rig.run(4), "t5");

    timer.set_interval(Duration::ZERO);
    assert_eq!(rig.run(33), "t33");

    timer.pause();
    timer.set_interval(ms(9));
    timer.resume();
    assert_eq!(rig.run(8), "");
    assert_eq!(rig.run(1), "t9");
    timer.cancel();

    let delayed = rig.add("d", Schedule::every(ms(10)).delay(ms(50)));
    delayed.set_interval(ms(20));
    assert_eq!(rig.run(70), "d50 d20");
    assert_eq!(delayed.interval(), ms(20));
}

#[test]
fn a_job_can_change_its_own_interval_or_anothers_during_a_run() {
    let rig = Rig::default();
    let other = Rc::new(OnceCell::<JobHandle>::new());
    let log = rig.job("t");
    let slowed = other.clone();
    rig.scheduler.add(Schedule::every(ms(40)).times(3), move |turn| {
        log(turn);
        turn.job().set_interval(turn.delta() / 2);
    });
    rig.scheduler.add(Schedule::every_frame(), move |_| slowed.get().unwrap().set_interval(ms(90)));
    other.get_or_init(|| rig.add("f", Schedule::every_frame()));

    assert_eq!(rig.run(70), "t40 t20 t10");
    assert_eq!(rig.run(90), "f90");
}

#[test]
fn a_job_can_ignore_the_time_scale_and_keeps_its_place_in_time() {
    let rig = Rig::default();
    rig.scheduler.set_time_scale(0.5);
    rig.add("scaled", Schedule::once(ms(20)));
    for time in [30, 50, 70] {
        rig.add("real", Schedule::once(ms(time)).ignore_time_scale());
    }
    rig.add("f", Schedule::every_frame().ignore_time_scale());

    // The scaled timer is due after 40 ms of real time.
    assert_eq!(rig.run(60), "f60 real30 scaled20 real50");

    rig.scheduler.set_time_scale(0.0);
    assert_eq!(rig.run(10), "f10 real70");
}

#[test]
#[expect(clippy::mutable_key_type, reason = "a handle's hash never changes")]
fn handles_are_equal_only_if_they_are_to_the_same_job() {
    let rig = Rig::default();
    let other = Rig::default();
    let jobs = [&rig, &rig, &other].map(|rig| rig.add("f", Schedule::every_frame()));

    let set = std::collections::HashSet::from(jobs.clone());
    assert_eq!(set.len(), 3);
    assert_eq!(rig.scheduler.jobs().as_slice(), &jobs[..2]);

    assert!(jobs[0].cancel());
    assert!(set.contains(&jobs[0]));
}
