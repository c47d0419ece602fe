//! The stack of scenes, and how scenes die.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use ebbpool::director::{Context, Director, Scene, Tick};
use ebbpool::scene::Node;
use ebbpool::{PoolManager, Ref};

use crate::support::{Graveyard, Probe, budgeted, panic_message, wait_until};

/// What the scenes of one test have been told. It is not `Send`, so neither are they.
#[derive(Clone, Default)]
pub struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    pub fn scene(&self, id: usize) -> Logged {
        Logged { id, log: self.clone(), panics_in: "" }
    }

    pub fn add(&self, line: impl Into<String>) {
        self.0.borrow_mut().push(line.into());
    }

    pub fn take(&self) -> Vec<String> {
        self.0.take()
    }
}

/// A scene that logs each hook, and its own drop, as `hook id`.
pub struct Logged {
    id: usize,
    log: Log,
    /// The hook that panics, the first time that it runs. Empty if none does.
    panics_in: &'static str,
}

impl Logged {
    fn record(&mut self, hook: &str) {
        self.log.add(format!("{hook} {}", self.id));
        if self.panics_in == hook {
            panic!("{}", std::mem::take(&mut self.panics_in));
        }
    }
}

impl Scene for Logged {
    fn enter(&mut self, _: &Context<'_>) {
        self.record("enter");
    }

    fn update(&mut self, _: &Context<'_>, _: Duration) {
        self.record("update");
    }

    fn draw(&mut self, _: &Context<'_>) {
        self.record("draw");
    }

    fn exit(&mut self, _: &Context<'_>) {
        self.record("exit");
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        self.record("drop");
    }
}

/// Checks that enters and exits alternate, that a scene is used only in between, and that `scenes` scenes died,
/// once each.
#[track_caller]
fn assert_paired(lines: &[String], scenes: usize) {
    let mut running = None;
    let mut dead = Vec::new();
    for (hook, id) in lines.iter().filter_map(|line| line.split_once(' ')) {
        let is_right = match hook {
            "enter" => running.replace(id).is_none(),
            "exit" => running.take() == Some(id),
            "drop" => running != Some(id),
            _ => running == Some(id),
        };
        assert!(is_right, "{hook} {id} in {lines:?}");
        assert!(!dead.contains(&id), "{hook} {id} in {lines:?}");
        if hook == "drop" {
            dead.push(id);
        }
    }
    assert_eq!(running, None, "{lines:?}");
    assert_eq!(dead.len(), scenes, "{lines:?}");
}

#[derive(Clone, Copy)]
enum Call {
    RunWithScene,
    Replace,
    Push,
    Pop,
    PopToRoot,
    Tick,
}

#[test]
fn for_every_short_sequence_enters_and_exits_pair_up_and_each_scene_dies_once() {
    const CALLS: [Call; 6] =
        [Call::RunWithScene, Call::Replace, Call::Push, Call::Pop, Call::PopToRoot, Call::Tick];
    const LENGTH: u32 = 5;

    let manager = PoolManager::new();
    for sequence in 0..CALLS.len().pow(LENGTH) {
        let log = Log::default();
        let mut director = Director::new(&manager);
        // The ids of the scenes that should be on the director's stack.
        let mut stack = Vec::new();
        let mut made = 0;
        let mut is_over = false;
        let mut lines = Vec::new();

        // Each digit of `sequence`, in base 6, picks a call. A tick ends every sequence.
        let calls = (0..LENGTH).map(|place| CALLS[sequence / CALLS.len().pow(place) % CALLS.len()]);
        for call in calls.chain([Call::Tick]) {
            match call {
                Call::RunWithScene => {
                    director.run_with_scene(log.scene(made));
                    stack.clear();
                }
                Call::Replace => {
                    director.replace_scene(log.scene(made));
                    stack.pop();
                }
                Call::Push => director.push_scene(log.scene(made)),
                Call::Pop => {
                    director.pop_scene();
                    stack.pop();
                }
                Call::PopToRoot => {
                    director.pop_to_root_scene();
                    stack.truncate(1);
                }
                Call::Tick => {
                    assert_eq!(matches!(director.tick(), Tick::Ended), is_over);
                    let new = log.take();
                    let drawn =
                        new.iter().find_map(|line| line.strip_prefix("draw ")?.parse().ok());
                    let top = if is_over { None } else { stack.last().copied() };
                    assert_eq!(drawn, top);
                    is_over |= made > 0 && stack.is_empty();
                    lines.extend(new);
                }
            }
            if matches!(call, Call::RunWithScene | Call::Replace | Call::Push) {
                stack.push(made);
                made += 1;
            }
        }

        drop(director);
        lines.extend(log.take());
        assert_paired(&lines, made);
    }
}

#[test]
fn a_loop_is_posted_functions_update_switch_draw_and_barrier() {
    let log = Log::default();
    let mut director = Director::new(&PoolManager::new());
    director.run_with_scene(log.scene(1));
    director.tick();

    director.replace_scene(log.scene(2));
    let inner = log.clone();
    director.post(move |_| inner.add("posted"));
    director.tick();

    // The first two lines are from the first loop.
    let expected = ["posted", "update 1", "exit 1", "enter 2", "draw 2", "drop 1"];
    assert_eq!(log.take()[2..], expected);
}

#[test]
fn a_replaced_scene_outlives_each_frame_that_drew_it() {
    let manager = PoolManager::builder().max_held_frames(5).build();
    let log = Log::default();
    let mut director = Director::new(&manager);
    director.run_with_scene(log.scene(1));
    let in_flight = manager.enter();
    director.tick();

    director.replace_scene(log.scene(2));
    for _ in 0..3 {
        director.tick();
    }
    assert!(!log.take().contains(&"drop 1".into()));

    drop(in_flight);
    director.tick();
    assert!(log.take().contains(&"drop 1".into()));
}

struct Level {
    _root: Ref<Node<Probe>>,
    _context: Rc<()>,
}

impl Scene for Level {}

/// A scene that owns 5,000 probes in a tree of nodes, and a clone of `context`.
fn level(graveyard: &Graveyard, context: &Rc<()>) -> Level {
    let root = Node::new(graveyard.probe(0));
    for id in 1..5000 {
        root.add_child(&Node::new(graveyard.probe(id))).unwrap();
    }
    Level { _root: root, _context: context.clone() }
}

#[test]
fn a_replaced_level_dies_over_many_frames() {
    let graveyard = Graveyard::default();
    let context = Rc::new(());
    let mut director = Director::new(&budgeted(Duration::ZERO));
    director.run_with_scene(level(&graveyard, &context));
    director.tick();

    director.replace_scene(Log::default().scene(0));
    let mut frames = 0;
    while frames < 100_000 {
        director.tick();
        if graveyard.count() >= 5000 {
            break;
        }
        frames += 1;
    }

    assert!((10..100_000).contains(&frames), "{frames}");
    assert_eq!(Rc::strong_count(&context), 1);
}

#[test]
fn ending_drops_everything_whatever_the_budget() {
    let graveyard = Graveyard::default();
    let context = Rc::new(());
    #[cfg(feature = "leak-detection")]
    let checkpoint = ebbpool::LeakCheckpoint::new();
    let mut director = Director::new(&budgeted(Duration::ZERO));
    for _ in 0..3 {
        director.push_scene(level(&graveyard, &context));
    }
    director.pop_scene();
    director.tick();
    director.push_scene(level(&graveyard, &context));
    let never_run = level(&graveyard, &context);
    director.post(move |_| unreachable!("{:p}", &never_run));

    // Five levels have been made so far.
    director.end();
    director.run();
    assert_eq!(graveyard.count(), 25_000);
    assert_eq!(Rc::strong_count(&context), 1);

    // A scene that is pushed after the end is dropped at once.
    director.push_scene(level(&graveyard, &context));
    assert_eq!(graveyard.count(), 30_000);
    assert!(director.has_ended());
    #[cfg(feature = "leak-detection")]
    assert!(checkpoint.report().is_empty(), "{}", checkpoint.report());
}

#[test]
fn ending_drops_every_pending_request_though_each_panics() {
    let log = Log::default();
    let graveyard = Graveyard::default();
    let mut director = Director::new(&PoolManager::new());
    for id in 0..2 {
        let bomb = graveyard.bomb(id);
        director.post(move |_| drop(bomb));
        director.push_scene(Logged { id: id as usize, log: log.clone(), panics_in: "drop" });
    }

    director.end();

    assert_eq!(panic_message(|| director.tick()), "bomb 0");
    assert_eq!(graveyard.count(), 2);
    assert_eq!(log.take().len(), 2);
}

#[test]
fn ending_waits_for_frames_in_flight_though_a_destructor_panics() {
    let manager = PoolManager::builder().max_held_frames(8).barrier_timeout(Duration::MAX).build();
    let log = Log::default();
    let mut director = Director::new(&manager);
    director.run_with_scene(log.scene(1));
    let older = manager.enter();
    older.create(Graveyard::default().bomb(1));
    director.tick();
    let in_flight = manager.enter();
    director.tick();
    drop(older);

    // The renderer holds its frame until eight further frames have ended.
    let renderer = thread::spawn(move || {
        wait_until(|| in_flight.manager().totals().frames > in_flight.number() + 8);
    });

    assert_eq!(panic_message(|| drop(director)), "bomb 1");
    assert_eq!(log.take().last().unwrap(), "drop 1");
    renderer.join().unwrap();
}

#[test]
fn after_a_panic_in_any_hook_the_director_and_its_manager_carry_on() {
    for hook in ["enter", "update", "draw", "exit", "drop"] {
        let manager = PoolManager::new();
        let log = Log::default();
        let mut director = Director::new(&manager);
        let mut faulty = log.scene(1);
        faulty.panics_in = hook;
        director.run_with_scene(faulty);

        let message = panic_message(|| {
            director.tick();
            director.replace_scene(log.scene(2));
            director.tick();
        });
        assert_eq!(message, hook);
        assert_eq!(ebbpool::stack::depth(), 0);

        director.run_with_scene(log.scene(3));
        assert!(matches!(director.tick(), Tick::Ran(report) if report.stragglers.is_empty()));

        // A panic in `enter` or `draw` comes in the first tick, before scene 2 is made.
        drop(director);
        assert_paired(&log.take(), if matches!(hook, "enter" | "draw") { 2 } else { 3 });
    }
}
