//! What a budget and a parallel drain do to a frame's time.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use ebbpool::{Frame, PoolManager, Ref};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::harness::{Contender, emit, quantile, race, rounds, time};
use crate::payload::{Payload, Value};

/// Its destructor does some microseconds of arithmetic.
struct Costly(u64);

impl Drop for Costly {
    fn drop(&mut self) {
        (0..2000).fold(self.0, |state, _| black_box(state.wrapping_mul(31) ^ 7));
    }
}

/// Only the barrier is timed. Two workers fill a pool each.
fn race_barriers<T: Send + Sync + 'static>(case: &str, each: u64, make: fn(u64) -> T) {
    let workers: ThreadPool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let barrier = |name: &'static str, is_parallel: bool| -> Contender<'static> {
        let manager = PoolManager::builder().parallel_drain(is_parallel).build();
        Contender::self_timed(name, move || {
            let frame: Frame = manager.enter();
            rayon::broadcast(|_| (0..each).for_each(|n| _ = frame.create(make(n))));
            time(|| frame.end())
        })
    };
    workers
        .install(|| race(case, each * 2, [barrier("ebbpool", true), barrier("one thread", false)]));
}

pub fn parallel_drain() {
    race_barriers("parallel_drain, large and costly", 5000, Costly);
    race_barriers("parallel_drain, small", 50, <Payload>::new);
}

/// 1,111,111 nodes, ten to a parent.
const TREE_DEPTH: u32 = 6;
const BUDGET: Duration = Duration::from_micros(500);
const FRAMES: usize = 520;
const DROP_FRAME: usize = 20;
const FRAME_OBJECTS: u64 = 1000;

macro_rules! tree {
    ($node:ident, $link:ident) => {
        #[expect(dead_code)]
        struct $node(Payload, Vec<$link<$node>>);

        impl $node {
            fn build(depth: u32) -> $link<Self> {
                let children = (0..if depth > 0 { 10 } else { 0 }).map(|_| Self::build(depth - 1));
                $link::new(Self(Payload::new(0), children.collect()))
            }
        }
    };
}

tree!(RefNode, Ref);
tree!(ArcNode, Arc);

/// Each frame's milliseconds. `frame` gets the tree in the one that is to drop it.
fn frame_times<T>(tree: T, mut frame: impl FnMut(Option<T>)) -> Vec<f64> {
    let mut tree: Option<T> = Some(tree);
    (0..FRAMES)
        .map(|number| time(|| frame(tree.take_if(|_| number == DROP_FRAME))).as_secs_f64() * 1e3)
        .collect()
}

pub fn teardown() {
    let mut runs: [Vec<Vec<f64>>; 2] = Default::default();
    let mut frames_to_clear: Vec<f64> = Vec::new();
    for _ in 0..rounds(7) {
        let manager = PoolManager::builder().drain_budget(BUDGET).build();
        let mut busy_frames: u32 = 1;
        runs[0].push(frame_times(RefNode::build(TREE_DEPTH), |tree| {
            let frame: Frame = manager.enter();
            (0..FRAME_OBJECTS).for_each(|n| _ = frame.create(<Payload>::new(n)).read());
            tree.into_iter().for_each(|tree| manager.retire(tree));
            busy_frames += u32::from(frame.end().backlog > 0);
        }));
        frames_to_clear.push(f64::from(busy_frames));
        let mut list: Vec<Arc<Payload>> = Vec::new();
        runs[1].push(frame_times(ArcNode::build(TREE_DEPTH), |tree| {
            list.extend(
                (0..FRAME_OBJECTS)
                    .map(|n| Arc::new(Payload::new(n)))
                    .inspect(|object| _ = object.read()),
            );
            drop(tree);
            list.clear();
        }));
    }
    let worst = |times: &Vec<f64>| -> f64 { quantile(times, 1.0) };
    runs.iter_mut().for_each(|runs| runs.sort_by(|a, b| worst(a).total_cmp(&worst(b))));
    let names: [&'static str; 2] = ["ebbpool", "Arc"];
    let medians: [Vec<f64>; 2] = runs.each_ref().map(|runs| runs[runs.len() / 2].clone());
    emit(
        "Teardown, worst frame",
        "ms",
        names.into_iter().zip(medians.each_ref().map(worst)),
        medians.to_vec(),
    );
    let highest: [f64; 2] = runs.each_ref().map(|runs| worst(&runs[runs.len() - 1]));
    emit("Teardown, worst frame of all rounds", "ms", names.into_iter().zip(highest), Vec::new());
    emit(
        "Teardown, until the tree is gone",
        "frames",
        [("ebbpool", quantile(&frames_to_clear, 1.0))],
        Vec::new(),
    );
}
