//! Scenes over scenes, and what the director tells of them.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use ebbpool::director::{Clock, Context, Director, DirectorBuilder, ManualClock, Scene, Tick};
use ebbpool::scene::{Node, Schedule};
use ebbpool::{Deferred, PoolManager, Ref};

use crate::support::{Graveyard, budgeted, wait_until};
use crate::switches::Log;

const SECOND: Duration = Duration::from_secs(1);

/// What a layer allows the scene below it to do.
#[derive(Clone, Copy)]
enum Below {
    Hidden,
    Drawn,
    DrawnAndUpdated,
}

/// A scene that logs each hook as `name:what`, and takes three seconds to enter.
///
/// `what` is the delta in seconds for an update, the reason for an exit, the result for `receive`, and otherwise the
/// name of the hook.
#[derive(Clone)]
struct Layer {
    name: &'static str,
    log: Log,
    clock: ManualClock,
    below: Below,
}

impl Layer {
    fn say(&self, what: impl std::fmt::Display) {
        self.log.add(format!("{}:{what}", self.name));
    }
}

impl Scene for Layer {
    fn enter(&mut self, _: &Context<'_>) {
        self.clock.advance(3 * SECOND);
        self.say("enter");
    }

    fn update(&mut self, _: &Context<'_>, delta: Duration) {
        self.say(delta.as_secs());
    }

    fn draw(&mut self, _: &Context<'_>) {
        self.say("draw");
    }

    fn exit(&mut self, context: &Context<'_>) {
        self.say(format!("{:?}", context.exit_reason().unwrap()));
    }

    fn cleanup(&mut self, _: &Context<'_>) {
        self.say("cleanup");
    }

    fn receive(&mut self, _: &Context<'_>, result: Box<dyn Any>) {
        self.say(result.downcast::<&str>().unwrap());
    }

    fn draws_below(&self) -> bool {
        matches!(self.below, Below::Drawn | Below::DrawnAndUpdated)
    }

    fn updates_below(&self) -> bool {
        matches!(self.below, Below::DrawnAndUpdated)
    }
}

struct Rig {
    director: Director,
    log: Log,
    clock: ManualClock,
}

impl Rig {
    /// A director whose first scene, `game`, has entered.
    fn new(set: impl FnOnce(DirectorBuilder) -> DirectorBuilder) -> Self {
        let log = Log::default();
        let clock = ManualClock::default();
        let director = set(Director::builder(&PoolManager::new()).clock(clock.clone())).build();
        let mut rig = Self { director, log, clock };

        rig.push("game", Below::Hidden);
        rig.tick();
        rig
    }

    fn push(&self, name: &'static str, below: Below) {
        let layer = Layer { name, log: self.log.clone(), clock: self.clock.clone(), below };
        self.director.push_scene(Box::new(layer));
    }

    /// Runs one loop a second later, and returns what was logged.
    fn tick(&mut self) -> String {
        self.clock.advance(SECOND);
        self.director.tick();
        self.log.take().join(" ")
    }
}

#[test]
fn a_menu_lets_the_game_be_drawn_and_hands_it_a_result_and_no_time_is_lost_to_entering() {
    let mut rig = Rig::new(|builder| builder);

    rig.push("menu", Below::Drawn);
    assert_eq!(rig.tick(), "game:1 game:Covered menu:enter game:draw menu:draw");

    rig.director.pop_scene_with("resume");
    assert_eq!(rig.tick(), "menu:1 menu:Removed menu:cleanup game:enter game:resume game:draw");
}

#[test]
fn a_hud_lets_the_game_run_and_a_pause_can_spare_it() {
    let mut rig = Rig::new(|builder| builder);
    let log = rig.log.clone();
    rig.director.scheduler().add(Schedule::every_frame(), move |_| log.add("job"));

    rig.push("hud", Below::DrawnAndUpdated);
    assert_eq!(rig.tick(), "game:1 job hud:enter game:draw hud:draw");
    assert_eq!(rig.tick(), "game:1 hud:1 job game:draw hud:draw");

    rig.director.pause_except_top();
    assert_eq!(rig.tick(), "hud:1 game:draw hud:draw");
    assert!(rig.director.is_paused());

    rig.director.pause();
    assert_eq!(rig.tick(), "game:draw hud:draw");

    rig.director.end();
    assert_eq!(rig.tick(), "hud:Removed hud:cleanup game:Removed game:cleanup");
}

#[test]
fn a_scene_that_is_removed_while_covered_is_cleaned_up_and_none_is_drawn_before_it_enters() {
    let mut rig = Rig::new(|builder| builder);

    rig.push("a", Below::Hidden);
    rig.push("b", Below::Drawn);
    assert_eq!(rig.tick(), "game:1 game:Covered a:enter a:Covered b:enter a:draw b:draw");

    rig.director.pop_to_root_scene();
    assert_eq!(rig.tick(), "b:1 b:Removed b:cleanup a:cleanup game:enter game:draw");
}

#[test]
fn a_stall_is_capped_only_if_asked() {
    for (most, expected) in [(None, "game:10 game:draw"), (Some(2 * SECOND), "game:2 game:draw")] {
        let mut rig = Rig::new(|builder| match most {
            Some(most) => builder.max_delta(most),
            None => builder,
        });

        rig.clock.advance(9 * SECOND);
        assert_eq!(rig.tick(), expected);
    }
}

#[test]
fn the_hook_runs_in_each_frame_with_the_last_report_and_the_interval_can_change() {
    let clock = ManualClock::default();
    let log = Log::default();
    let now = clock.clone();
    let seen = log.clone();
    let hook = move |context: &Context<'_>| {
        let released = context.last_report().map(|report| report.released);
        seen.add(format!("{} {released:?}", now.now().as_secs()));

        context.frame().create(0);
        context.set_interval(context.interval() * 2);
        if context.frame().number() == 2 {
            context.end();
        }
    };
    let mut director = Director::builder(&PoolManager::new())
        .clock(clock)
        .interval(SECOND)
        .each_frame(hook)
        .build();

    director.pause();
    director.run();

    // Each line has the time in seconds, and how many objects the last barrier released.
    assert_eq!(log.take(), ["0 None", "2 Some(1)", "6 Some(1)"]);
}

/// A scene that does nothing but own a value.
struct Owner<T>(#[allow(dead_code)] T);

impl<T: 'static> Scene for Owner<T> {}

#[test]
fn the_program_is_told_once_a_removed_scene_and_all_that_it_owned_are_gone() {
    let manager = budgeted(Duration::ZERO);
    let graveyard = Graveyard::default();
    let root = Node::new(None);
    let mut director = Director::new(&manager);
    let child = |id| Node::new(Some(Deferred::new(&manager, graveyard.probe(id))));
    for id in 0..5000 {
        root.add_child(&child(id)).unwrap();
    }
    director.run_with_scene(Owner(root));
    director.tick();

    let dead = graveyard.clone();
    // How many nodes had died when the program was told.
    let told = Rc::new(Cell::new(None));
    let count = told.clone();
    director.replace_scene(Owner(()));
    director.post_when_scenes_are_gone(move |_| count.set(Some(dead.count())));
    wait_until(|| {
        director.tick();
        told.get().is_some()
    });

    assert_eq!(told.get(), Some(5000));
}

#[test]
fn retired_objects_are_released_while_the_director_is_stopped() {
    let manager = PoolManager::new();
    let graveyard = Graveyard::default();
    let mut director = Director::new(&manager);
    director.stop();

    manager.retire(Ref::new(graveyard.probe(0)));
    assert!(matches!(director.tick(), Tick::Stopped));
    assert_eq!(graveyard.count(), 1);

    // `run` releases them too.
    let handle = director.handle();
    let stream = std::thread::spawn(move || {
        let _end = crate::support::on_drop(move || handle.end());
        for id in 1..3 {
            manager.retire(Ref::new(graveyard.probe(id)));
            wait_until(|| graveyard.count() > id as usize);
        }
    });
    director.run();
    stream.join().unwrap();
}

#[test]
fn the_end_drops_a_scene_that_keeps_its_manager_though_a_frame_is_held() {
    let manager = PoolManager::builder().max_held_frames(2).barrier_timeout(Duration::MAX).build();
    let mut director = Director::new(&manager);
    let graveyard = Graveyard::default();
    director.run_with_scene(Owner((
        manager.clone(),
        graveyard.probe(0),
        Ref::new(graveyard.probe(1)),
    )));
    let held = manager.enter();
    director.tick();

    director.end();
    assert!(matches!(director.tick(), Tick::Ended));
    assert_eq!(graveyard.ids(), [0, 1]);
    drop(held);
}

/// Logs `name:place:interpolation` each time that it draws. The place is `top` or `below`.
struct Onlooker(&'static str, Log);

impl Scene for Onlooker {
    fn draw(&mut self, context: &Context<'_>) {
        let place = if context.is_on_top() { "top" } else { "below" };
        self.1.add(format!("{}:{place}:{}", self.0, context.interpolation()));
    }

    fn draws_below(&self) -> bool {
        true
    }
}

#[test]
fn the_end_of_drawing_comes_after_the_last_scene_and_before_the_barrier() {
    let log = Log::default();
    let graveyard = Graveyard::default();
    let submitted = log.clone();
    let observed = log.clone();
    let probes = graveyard.clone();
    let dead = graveyard.clone();
    // Each frame makes one probe, and the other two hooks log how many probes have died.
    let mut director = Director::builder(&PoolManager::new())
        .each_frame(move |context| _ = context.frame().create(probes.probe(0)))
        .after_draw(move |_| submitted.add(format!("submit:{}", dead.count())))
        .on_frame(move |_, _| observed.add(format!("observe:{}", graveyard.count())))
        .build();
    director.pause();
    for name in ["level", "menu"] {
        director.push_scene(Onlooker(name, log.clone()));
    }

    director.tick();
    assert_eq!(log.take(), ["level:below:1", "menu:top:1", "submit:0", "observe:1"]);

    director.pop_scene();
    director.tick();
    assert_eq!(log.take(), ["level:top:1", "submit:1", "observe:2"]);
}

#[test]
fn interpolation_stands_still_for_a_scene_until_it_is_updated_again() {
    let clock = ManualClock::default();
    let log = Log::default();
    let builder = Director::builder(&PoolManager::new()).clock(clock.clone());
    let mut director = builder.fixed_step(4 * SECOND, 5).build();
    let handle = director.local_handle();
    let mut tick = |seconds: u32| {
        clock.advance(seconds * SECOND);
        director.tick();
        log.take().join(" ")
    };

    // The interpolation is the part of a four-second step that is left over.
    handle.push_scene(Onlooker("level", log.clone()));
    tick(0);
    assert_eq!(tick(5), "level:top:0.25");

    handle.push_scene(Onlooker("menu", log.clone()));
    assert_eq!(tick(1), "level:below:0.5 menu:top:1");
    assert_eq!(tick(5), "level:below:0.5 menu:top:0.75");
    assert_eq!(tick(1), "level:below:0.5 menu:top:0");

    handle.pop_scene();
    assert_eq!(tick(1), "level:top:0.5");
    assert_eq!(tick(2), "level:top:0.5");
    assert_eq!(tick(2), "level:top:0.25");
}

#[test]
fn a_scenes_destructor_can_wait_for_an_object_that_it_released() {
    /// A real scene would join the thread that has the receiver, which ends when the channel closes.
    struct Joiner {
        sender: Option<Ref<Sender<()>>>,
        receiver: Receiver<()>,
        log: Log,
    }

    impl Scene for Joiner {}

    impl Drop for Joiner {
        fn drop(&mut self) {
            self.sender = None;
            self.log.add(format!("{:?}", self.receiver.try_recv()));
        }
    }

    let log = Log::default();
    let joiner = || {
        let (sender, receiver) = mpsc::channel();
        Joiner { sender: Some(Ref::new(sender)), receiver, log: log.clone() }
    };

    let mut director = Director::new(&PoolManager::new());
    for _ in 0..2 {
        director.replace_scene(joiner());
        director.tick();
    }
    assert_eq!(log.take(), ["Err(Disconnected)"]);
    drop(director);

    let mut director = Director::new(&budgeted(Duration::ZERO));
    director.push_scene(joiner());
    director.tick();
    drop(director);
    // One line comes from the last scene of each director.
    assert_eq!(log.take(), ["Err(Disconnected)"; 2]);
}
