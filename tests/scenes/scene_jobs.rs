//! Jobs that belong to a scene, and jobs that switch scenes.

use std::time::Duration;

use ebbpool::PoolManager;
use ebbpool::director::{Context, Director, DueJob, ManualClock, Scene};
use ebbpool::scene::{Node, Schedule, Scheduler};

use crate::support::{Graveyard, panic_message};
use crate::switches::Log;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

type Setup = Box<dyn FnOnce(&mut Screen, &Context<'_>)>;

/// A scene that logs `name:gone` when it is cleaned up.
struct Screen {
    name: &'static str,
    log: Log,
    /// Runs when the scene first enters.
    setup: Option<Setup>,
    /// A scheduler that the scene runs itself.
    own: Scheduler,
}

impl Screen {
    /// Adds a scene job that logs the scene's name and then the job's delta in milliseconds, as in `level50`.
    fn log_on(context: &Context<'_>, schedule: Schedule) {
        context.add_scene_job(schedule, |screen: &mut Self, _, turn| {
            screen.log.add(format!("{}{}", screen.name, turn.delta().as_millis()));
        });
    }
}

impl Scene for Screen {
    fn enter(&mut self, context: &Context<'_>) {
        if let Some(setup) = self.setup.take() {
            setup(self, context);
        }
    }

    fn update(&mut self, context: &Context<'_>, delta: Duration) {
        self.own.run(context.frame(), delta);
    }

    fn cleanup(&mut self, _: &Context<'_>) {
        self.log.add(format!("{}:gone", self.name));
    }
}

struct Rig {
    director: Director,
    clock: ManualClock,
    log: Log,
}

impl Rig {
    fn new() -> Self {
        let clock = ManualClock::new();
        let director = Director::builder(&PoolManager::new()).clock(clock.clone()).build();
        Self { director, clock, log: Log::default() }
    }

    fn screen(
        &self,
        name: &'static str,
        setup: impl FnOnce(&mut Screen, &Context<'_>) + 'static,
    ) -> Screen {
        Screen { name, log: self.log.clone(), setup: Some(Box::new(setup)), own: Scheduler::new() }
    }

    /// Pushes a `Screen`, and runs the loop in which it enters.
    fn push(
        &mut self,
        name: &'static str,
        setup: impl FnOnce(&mut Screen, &Context<'_>) + 'static,
    ) {
        self.director.push_scene(self.screen(name, setup));
        self.tick(0);
    }

    /// Advances the clock, runs one loop, and returns what was logged.
    fn tick(&mut self, millis: u64) -> String {
        self.clock.advance(ms(millis));
        self.director.tick();
        self.log.take().join(" ")
    }
}

#[test]
fn a_scenes_job_stands_still_while_the_scene_is_covered_or_paused() {
    let mut rig = Rig::new();
    rig.push("level", |_, context| Screen::log_on(context, Schedule::every(ms(50))));
    assert_eq!(rig.tick(70), "level50");

    rig.push("menu", |_, context| Screen::log_on(context, Schedule::every_frame()));
    assert_eq!(rig.tick(500), "menu500");

    rig.director.pause();
    rig.director.pop_scene();
    assert_eq!(rig.tick(500), "menu:gone");
    assert_eq!(rig.tick(500), "");

    // The first loop after a pause has a delta of zero, and the level's timer has 30 ms left.
    rig.director.resume();
    assert_eq!(rig.tick(500), "");
    assert_eq!(rig.tick(29), "");
    assert_eq!(rig.tick(1), "level50");
}

#[test]
fn a_scenes_jobs_end_when_it_leaves_the_stack_even_if_it_was_covered() {
    let mut rig = Rig::new();
    let graveyard = Graveyard::default();
    let probe = graveyard.probe(0);
    rig.push("level", move |_, context| {
        context.add_scene_job(Schedule::every_frame(), move |_: &mut Screen, _, _| _ = &probe);
    });

    rig.push("menu", |_, _| ());
    assert_eq!(graveyard.count(), 0);

    rig.director.run_with_scene(rig.screen("title", |_, _| ()));
    assert_eq!(rig.tick(1), "menu:gone level:gone");
    assert_eq!(graveyard.count(), 1);
}

#[test]
fn a_scenes_job_can_add_another_and_follows_the_directors_time_scale() {
    let mut rig = Rig::new();
    rig.director.scheduler().set_time_scale(0.5);
    rig.push("level", |_, context| {
        context.add_scene_job(Schedule::once(ms(10)), |screen: &mut Screen, context, _| {
            screen.name = "renamed";
            Screen::log_on(context, Schedule::every_frame());
            Screen::log_on(context, Schedule::every_frame().ignore_time_scale());
        });
    });

    // At half speed, the timer of 10 ms is due after 20 ms.
    assert_eq!(rig.tick(18), "");
    assert_eq!(rig.tick(2), "");
    assert_eq!(rig.tick(8), "renamed4 renamed8");
}

#[test]
fn a_job_reaches_a_scene_that_is_boxed_or_wrapped() {
    struct Wrapper(Box<dyn Scene>);

    impl Scene for Wrapper {
        fn enter(&mut self, context: &Context<'_>) {
            self.0.enter(context);
        }

        fn run_job(&mut self, job: &mut DueJob<'_>) {
            self.0.run_job(job);
        }
    }

    let mut rig = Rig::new();
    let inner = rig.screen("inner", |_, context| Screen::log_on(context, Schedule::every_frame()));
    rig.director.push_scene(Box::new(Wrapper(Box::new(inner))));

    assert_eq!(rig.tick(0), "");
    assert_eq!(rig.tick(5), "inner5");
}

#[test]
fn a_job_for_the_wrong_type_or_for_no_scene_panics_with_the_reason() {
    let mut rig = Rig::new();
    rig.push("level", |_, context| {
        context.add_scene_job(Schedule::every_frame(), |_: &mut crate::switches::Logged, _, _| ());
    });

    assert!(panic_message(|| rig.tick(1)).contains("switches::Logged`, but the scene"));
    assert_eq!(rig.tick(1), "");

    rig.director.post(|context| Screen::log_on(context, Schedule::every_frame()));
    assert!(panic_message(|| rig.tick(1)).contains("a scene's hook"));
}

#[test]
fn a_pause_that_spares_the_top_scene_runs_all_of_that_scenes_jobs_and_no_others() {
    /// Adds a scene job, and a job on the director's scheduler that adds the timer `name:shared`.
    fn add_jobs(screen: &mut Screen, context: &Context<'_>) {
        let name = screen.name;
        let log = screen.log.clone();
        let often = Schedule::every(ms(10));
        Screen::log_on(context, often);
        context.scheduler().add(Schedule::once(ms(0)), move |turn| {
            let log = log.clone();
            turn.scheduler().add(often, move |_| log.add(format!("{name}:shared")));
        });
    }

    let mut rig = Rig::new();
    let log = rig.log.clone();
    rig.push("level", add_jobs);
    rig.director.scheduler().add(Schedule::every(ms(10)), move |_| log.add("free"));
    assert_eq!(rig.tick(0), "");
    assert_eq!(rig.tick(4), "");

    rig.director.pause_except_top();
    rig.push("menu", add_jobs);
    assert_eq!(rig.tick(0), "");
    assert_eq!(rig.tick(10), "menu10 menu:shared");

    // The level's timers and the free one have stood still, with 6 ms left.
    rig.director.pop_scene();
    rig.director.resume();
    assert_eq!(rig.tick(0), "menu:gone");
    assert_eq!(rig.tick(5), "");
    assert_eq!(rig.tick(1), "level10 free level:shared");
}

#[test]
fn timers_that_catch_up_pop_their_scene_once() {
    const OFTEN: Schedule = Schedule::every(ms(50));
    fn on_the_scene(_: &mut Screen, context: &Context<'_>) {
        context.add_scene_job(OFTEN, |_: &mut Screen, context, _| context.pop_scene());
    }
    fn on_the_director(_: &mut Screen, context: &Context<'_>) {
        let director = context.local_handle();
        context.scheduler().add(OFTEN, move |_| director.pop_scene());
    }
    fn on_its_own_scheduler(screen: &mut Screen, context: &Context<'_>) {
        let director = context.handle();
        screen.own.add(OFTEN, move |_| director.pop_scene());
    }
    fn with_a_later_timer_on_a_node(screen: &mut Screen, context: &Context<'_>) {
        on_the_scene(screen, context);
        let root = Node::new(());
        let director = context.local_handle();
        root.enter(|_, _| ());
        context
            .scheduler()
            .add_for(&root, Schedule::once(ms(80)), move |_, _| director.pop_scene());
        context.add_scene_job(Schedule::every_frame(), move |_: &mut Screen, _, _| _ = &root);
    }

    for setup in [on_the_scene, on_the_director, on_its_own_scheduler, with_a_later_timer_on_a_node]
    {
        let mut rig = Rig::new();
        rig.push("menu", |_, _| ());
        rig.push("level", setup);

        assert_eq!(rig.tick(100), "level:gone");
        assert_eq!(rig.tick(16), "");
    }
}

#[test]
fn a_timer_that_a_switch_puts_off_loses_no_call_even_if_every_loop_switches() {
    let mut rig = Rig::new();
    let log = rig.log.clone();
    let director = rig.director.local_handle();
    rig.push("root", |_, _| ());
    rig.director.scheduler().add(Schedule::every_frame(), move |_| director.pop_to_root_scene());
    rig.director.scheduler().add(Schedule::every(ms(10)), move |_| log.add("t"));

    assert_eq!(rig.tick(20), "");
    assert_eq!(rig.tick(10), "t t");
    assert_eq!(rig.tick(0), "t");
}

#[test]
fn a_nodes_job_on_the_scenes_scheduler_stands_still_and_ends_with_the_scene() {
    let mut rig = Rig::new();
    let root = Node::new(());
    let log = rig.log.clone();
    let node = root.clone();
    let (sender, handles) = std::sync::mpsc::channel();
    root.enter(|_, _| ());
    rig.push("level", move |_, context| {
        let jobs: &Scheduler = context.scene_scheduler();
        sender
            .send(jobs.add_for(&node, Schedule::every_frame(), move |_, _| log.add("node")))
            .unwrap();
    });
    assert_eq!(rig.tick(1), "node");

    rig.push("menu", |_, _| ());
    assert_eq!(rig.tick(1), "");

    rig.director.run_with_scene(rig.screen("title", |_, _| ()));
    rig.tick(1);
    assert!(root.is_running());
    assert!(!handles.recv().unwrap().is_scheduled());
}
