//! The stack of scenes, and how scenes die.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use ebbpool::director::{Context, Director, Scene, Tick};
use ebbpool::scene::Node;
use ebbpool::{Frame, PoolManager, Ref};

use crate::support::{Graveyard, OnDrop, Probe, budgeted, panic_message, wait_until};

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

pub struct Logged {
    id: usize,
    log: Log,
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

/// Each of `scenes` scenes entered and exited by turns, was used only in between, and died once.
#[track_caller]
fn assert_paired(lines: &[String], scenes: usize) {
    let (mut running, mut dead): (Option<&str>, Vec<&str>) = (None, Vec::new());
    for (hook, id) in lines.iter().filter_map(|line| line.split_once(' ')) {
        let is_right: bool = match hook {
            "enter" => running.replace(id).is_none(),
            "exit" => running.take() == Some(id),
            "drop" => running != Some(id),
            _ => running == Some(id),
        };
        assert!(is_right && !dead.contains(&id), "{hook} {id} in {lines:?}");
        dead.extend((hook == "drop").then_some(id));
    }
    assert_eq!((running, dead.len()), (None, scenes), "{lines:?}");
}

#[test]
fn for_every_short_sequence_enters_and_exits_pair_up_and_each_scene_dies_once() {
    const CALLS: usize = 6;
    let manager = PoolManager::new();
    for sequence in 0..CALLS.pow(5) {
        let (log, mut director): (Log, Director) = (Log::default(), Director::new(&manager));
        let (mut stack, mut made, mut had_scenes, mut is_over) = (Vec::new(), 0, false, false);
        let mut lines: Vec<String> = Vec::new();
        for call in (0..5).map(|place| sequence / CALLS.pow(place) % CALLS).chain([5]) {
            match call {
                0 => (director.run_with_scene(log.scene(made)), stack.clear()).0,
                1 => (director.replace_scene(log.scene(made)), stack.pop()).0,
                2 => director.push_scene(log.scene(made)),
                3 => (director.pop_scene(), stack.pop()).0,
                4 => (director.pop_to_root_scene(), stack.truncate(1)).0,
                _ => {
                    assert_eq!(matches!(director.tick(), Tick::Ended), is_over);
                    let new: Vec<String> = log.take();
                    let drawn =
                        new.iter().find_map(|line| line.strip_prefix("draw ")?.parse().ok());
                    assert_eq!(drawn, stack.last().copied().filter(|_| !is_over));
                    is_over |= had_scenes && stack.is_empty();
                    lines.extend(new);
                }
            }
            if call < 3 {
                stack.push(made);
                (made, had_scenes) = (made + 1, true);
            }
        }
        drop(director);
        lines.extend(log.take());
        assert_paired(&lines, made);
    }
}

#[test]
fn a_loop_is_posted_functions_update_switch_draw_and_barrier() {
    let (log, mut director): (Log, Director) = (Log::default(), Director::new(&PoolManager::new()));
    director.run_with_scene(log.scene(1));
    director.tick();
    director.replace_scene(log.scene(2));
    let inner: Log = log.clone();
    director.post(move |_| inner.add("posted"));
    director.tick();
    let expected = ["posted", "update 1", "exit 1", "enter 2", "draw 2", "drop 1"];
    assert_eq!(log.take()[2..], expected);
}

#[test]
fn a_replaced_scene_outlives_each_frame_that_drew_it() {
    let manager = PoolManager::builder().max_held_frames(5).build();
    let (log, mut director): (Log, Director) = (Log::default(), Director::new(&manager));
    director.run_with_scene(log.scene(1));
    let in_flight: Frame = manager.enter();
    director.tick();
    director.replace_scene(log.scene(2));
    (0..3).for_each(|_| _ = director.tick());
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

fn level(graveyard: &Graveyard, context: &Rc<()>) -> Level {
    let root: Ref<Node<Probe>> = Node::new(graveyard.probe(0));
    (1..5000).try_for_each(|id| root.add_child(&Node::new(graveyard.probe(id)))).unwrap();
    Level { _root: root, _context: context.clone() }
}

#[test]
fn a_replaced_level_dies_over_many_frames() {
    let (graveyard, context): (Graveyard, Rc<()>) = Default::default();
    let mut director = Director::new(&budgeted(Duration::ZERO));
    director.run_with_scene(level(&graveyard, &context));
    director.tick();
    director.replace_scene(Log::default().scene(0));
    let frames: usize =
        (0..100_000).take_while(|_| (director.tick(), graveyard.count() < 5000).1).count();
    assert!((10..100_000).contains(&frames), "{frames}");
    assert_eq!(Rc::strong_count(&context), 1);
}

#[test]
fn ending_drops_everything_whatever_the_budget() {
    let (graveyard, context): (Graveyard, Rc<()>) = Default::default();
    #[cfg(feature = "leak-detection")]
    let checkpoint = ebbpool::LeakCheckpoint::new();
    let mut director = Director::new(&budgeted(Duration::ZERO));
    (0..3).for_each(|_| director.push_scene(level(&graveyard, &context)));
    director.pop_scene();
    director.tick();
    director.push_scene(level(&graveyard, &context));
    let never_run: Level = level(&graveyard, &context);
    director.post(move |_| unreachable!("{:p}", &never_run));
    director.end();
    director.run();
    assert_eq!((graveyard.count(), Rc::strong_count(&context)), (25_000, 1));
    director.push_scene(level(&graveyard, &context));
    assert_eq!((graveyard.count(), director.has_ended()), (30_000, true));
    #[cfg(feature = "leak-detection")]
    assert!(checkpoint.report().is_empty(), "{}", checkpoint.report());
}

#[test]
fn ending_drops_every_pending_request_though_each_panics() {
    let (log, graveyard): (Log, Graveyard) = Default::default();
    let mut director = Director::new(&PoolManager::new());
    for id in 0..2 {
        let bomb: OnDrop = graveyard.bomb(id);
        director.post(move |_| drop(bomb));
        director.push_scene(Logged { id: id as usize, log: log.clone(), panics_in: "drop" });
    }
    director.end();
    assert_eq!(panic_message(|| director.tick()), "bomb 0");
    assert_eq!((graveyard.count(), log.take().len()), (2, 2));
}

#[test]
fn ending_waits_for_frames_in_flight_though_a_destructor_panics() {
    let manager = PoolManager::builder().max_held_frames(8).barrier_timeout(Duration::MAX).build();
    let (log, mut director): (Log, Director) = (Log::default(), Director::new(&manager));
    director.run_with_scene(log.scene(1));
    let older: Frame = manager.enter();
    older.create(Graveyard::default().bomb(1));
    director.tick();
    let in_flight: Frame = manager.enter();
    director.tick();
    drop(older);
    let renderer: thread::JoinHandle<()> = thread::spawn(move || {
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
        let (log, mut director): (Log, Director) = (Log::default(), Director::new(&manager));
        let mut faulty: Logged = log.scene(1);
        faulty.panics_in = hook;
        director.run_with_scene(faulty);
        let message: String = panic_message(|| {
            director.tick();
            director.replace_scene(log.scene(2));
            director.tick();
        });
        assert_eq!((message.as_str(), ebbpool::stack::depth()), (hook, 0));
        director.run_with_scene(log.scene(3));
        assert!(matches!(director.tick(), Tick::Ran(report) if report.stragglers.is_empty()));
        drop(director);
        assert_paired(&log.take(), if matches!(hook, "enter" | "draw") { 2 } else { 3 });
    }
}
