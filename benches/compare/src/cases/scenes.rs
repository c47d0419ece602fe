//! A frame's work on a scene: drawing it with a transform and culling, and running its jobs.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use ebbpool::scene::{Node, Schedule, Scheduler};
use ebbpool::{Frame, PoolManager, Ref};

use crate::harness::{Contender, race};

const DELTA: Duration = Duration::from_micros(16_667);
const FAN_OUT: u64 = 10;
const LEVELS: u32 = 4;

/// Its children are kept in order of z.
struct Locked(u64, Vec<(i32, Arc<RwLock<Locked>>)>);

/// Every seventh position is off the screen.
fn place(offset: u64, parent: &u64) -> Option<u64> {
    Some(parent + offset).filter(|x| x % 7 != 0)
}

fn trees(offset: u64, levels: u32) -> (Ref<Node<u64>>, Arc<RwLock<Locked>>) {
    let node: Ref<Node<u64>> = Node::new(offset);
    let mut children: Vec<(i32, Arc<RwLock<Locked>>)> = Vec::new();
    for index in (0..FAN_OUT).filter(|_| levels > 0) {
        let ((child, locked), z_order) = (trees(index, levels - 1), index as i32 - 3);
        node.add_child_with_z(&child, z_order).expect("it is new");
        children.push((z_order, locked));
    }
    (node, Arc::new(RwLock::new(Locked(offset, children))))
}

fn draw_locked(node: &RwLock<Locked>, parent: u64, digest: &mut u64) {
    let node = node.read().unwrap();
    let Some(x) = place(node.0, &parent) else { return };
    let (behind, in_front) = node.1.split_at(node.1.partition_point(|(z_order, _)| *z_order < 0));
    behind.iter().for_each(|(_, child)| draw_locked(child, x, digest));
    *digest = digest.rotate_left(1) ^ x;
    in_front.iter().for_each(|(_, child)| draw_locked(child, x, digest));
}

fn drawing() {
    let (root, locked): (Ref<Node<u64>>, Arc<RwLock<Locked>>) = trees(1, LEVELS);
    let ours = || -> u64 {
        let mut digest: u64 = 0;
        root.visit_with(
            0,
            |node, x| place(*node.data(), x),
            |_, x| digest = digest.rotate_left(1) ^ x,
        );
        digest
    };
    let theirs = || -> u64 {
        let mut digest: u64 = 0;
        draw_locked(&locked, 0, &mut digest);
        digest
    };
    assert_eq!(ours(), theirs());
    race(
        "visit_with",
        (0..=LEVELS).map(|level| FAN_OUT.pow(level)).sum(),
        [
            Contender::new("ebbpool", ours),
            Contender::new("Arc<RwLock>, recursing under its locks", theirs),
        ],
    );
}

fn waiting_timers(frame: &Frame) {
    const RUNS: u64 = 1000;
    let with = |name: &'static str, timers: u64| -> Contender<'_> {
        let scheduler = Scheduler::new();
        for timer in 0..timers {
            scheduler
                .add(Schedule::once(Duration::from_secs((1 << 40) + timer)), |_| unreachable!());
        }
        Contender::new(name, move || (0..RUNS).for_each(|_| scheduler.run(frame, DELTA)))
    };
    race(
        "A run with 100,000 timers waiting",
        RUNS,
        [with("ebbpool", 100_000), with("with 10", 10)],
    );
}

fn every_frame(frame: &Frame) {
    const JOBS: u64 = 10_000;
    let (calls, root): (Rc<Cell<u64>>, Ref<Node<u64>>) = (Rc::default(), Node::new(0));
    root.enter(|_, _| ());
    let count = || {
        let calls: Rc<Cell<u64>> = calls.clone();
        move || calls.set(calls.get() + 1)
    };
    let (free, owned): (Scheduler, Scheduler) = Default::default();
    let mut bare: Vec<Box<dyn FnMut()>> = Vec::new();
    for job in 0..JOBS {
        let (node, first, second) = (Node::new(job), count(), count());
        root.add_child(&node).expect("it is new");
        free.add(Schedule::every_frame(), move |_| first());
        owned.add_for(&node, Schedule::every_frame(), move |_, _| second());
        bare.push(Box::new(count()));
    }
    race(
        "A job of every frame",
        JOBS,
        [
            Contender::new("ebbpool", || free.run(frame, DELTA)),
            Contender::new("belonging to a node", || owned.run(frame, DELTA)),
            Contender::new("a Vec of closures", || bare.iter_mut().for_each(|job| job())),
        ],
    );
}

pub fn run() {
    let frame: Frame = PoolManager::new().enter();
    drawing();
    waiting_timers(&frame);
    every_frame(&frame);
}
