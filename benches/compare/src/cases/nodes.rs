//! Building, traversing and clearing a scene graph, at two sizes and in two shapes; and changing one as it runs.

use std::process::Command;
use std::sync::{Arc, RwLock, Weak};
use std::time::Duration;

use ebbpool::Ref;
use ebbpool::scene::Node;

use super::turnover;
use crate::harness::{Contender, emit, quantile, race, rounds, time};

trait Tree: Clone {
    fn new(data: u64) -> Self;
    fn add(&self, child: &Self);
    fn sum(&self) -> u64;
    fn clear(&self);
}

impl Tree for Ref<Node<u64>> {
    fn new(data: u64) -> Self {
        Node::new(data)
    }

    fn add(&self, child: &Self) {
        self.add_child(child).expect("it is new");
    }

    fn sum(&self) -> u64 {
        let mut sum: u64 = 0;
        self.visit(|node| sum += node.data());
        sum
    }

    fn clear(&self) {
        self.remove_all_children();
    }
}

struct Locked {
    data: u64,
    parent: Weak<RwLock<Locked>>,
    children: Vec<Arc<RwLock<Locked>>>,
}

/// Like `Node`, it keeps its path on the heap, and retains each child so as to unlock its parent.
impl Tree for Arc<RwLock<Locked>> {
    fn new(data: u64) -> Self {
        Arc::new(RwLock::new(Locked { data, parent: Weak::new(), children: Vec::new() }))
    }

    fn add(&self, child: &Self) {
        child.write().unwrap().parent = Arc::downgrade(self);
        self.write().unwrap().children.push(child.clone());
    }

    fn sum(&self) -> u64 {
        let (mut sum, mut waiting): (u64, Vec<Self>) = (0, vec![self.clone()]);
        while let Some(node) = waiting.pop() {
            let node = node.read().unwrap();
            sum += node.data;
            waiting.extend(node.children.iter().rev().cloned());
        }
        sum
    }

    fn clear(&self) {
        let mut waiting: Vec<Self> = vec![self.clone()];
        while let Some(node) = waiting.pop() {
            let mut node = node.write().unwrap();
            node.parent = Weak::new();
            waiting.extend(node.children.drain(..).rev());
        }
    }
}

/// The fastest way through a locked tree, for one that is known to be shallow.
fn sum_under_locks(node: &RwLock<Locked>) -> u64 {
    let node = node.read().unwrap();
    node.data + node.children.iter().map(|child| sum_under_locks(child)).sum::<u64>()
}

fn phases<T: Tree>(nodes: u64, is_deep: bool, sum: fn(&T) -> u64) -> [f64; 3] {
    let root = T::new(0);
    let build: Duration = time(|| {
        let mut parent: T = root.clone();
        for data in 1..nodes {
            let child = T::new(data);
            parent.add(&child);
            if is_deep {
                parent = child;
            }
        }
    });
    // A game traverses its tree in every frame, so the pass that is timed is not the first.
    let pass = || time(|| assert_eq!(sum(&root), nodes * (nodes - 1) / 2));
    let traverse: Duration = [pass(), pass(), pass()][2];
    [build, traverse, time(|| root.clear())].map(|time| time.as_secs_f64() * 1e9 / nodes as f64)
}

const CONTENDERS: [&str; 3] = ["ebbpool", "Arc<RwLock>", "the same, recursing under its locks"];
/// Tells a child process which contender to measure, with how many nodes, and whether it is deep.
const CHILD: &str = "EBBPOOL_BENCH_TREE";

/// Each measurement has a process of its own, since the last tree's frees would scatter the next.
fn in_child(task: (usize, u64, bool)) -> [f64; 3] {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("nodes").env(CHILD, serde_json::to_string(&task).unwrap());
    serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
}

pub fn run() {
    type Peer = Arc<RwLock<Locked>>;
    if let Ok(task) = std::env::var(CHILD) {
        let times: [f64; 3] = match serde_json::from_str(&task).unwrap() {
            (0, nodes, is_deep) => phases::<Ref<Node<u64>>>(nodes, is_deep, Tree::sum),
            (1, nodes, is_deep) => phases::<Peer>(nodes, is_deep, Tree::sum),
            (_, nodes, is_deep) => phases::<Peer>(nodes, is_deep, |root| sum_under_locks(root)),
        };
        return println!("{times:?}");
    }
    for (shape, is_deep) in [("Wide", false), ("Deep", true)] {
        let contenders: &[&str] = &CONTENDERS[..if is_deep { 2 } else { 3 }];
        let sizes: [(&str, u64); 2] = [("100,000", 100_000), ("1,000,000", 1_000_000)];
        let measure = |(_, nodes): (&str, u64)| -> Vec<[f64; 3]> {
            (0..contenders.len()).map(|index| in_child((index, nodes, is_deep))).collect()
        };
        let samples: Vec<[Vec<[f64; 3]>; 2]> =
            (0..rounds(11)).map(|_| sizes.map(measure)).collect();
        for (phase, name) in ["build", "traverse", "clear"].into_iter().enumerate() {
            for (size, (nodes, _)) in sizes.into_iter().enumerate() {
                let figures = contenders.iter().enumerate().map(|(index, contender)| {
                    let times = samples.iter().map(|round| round[size][index][phase]);
                    (*contender, quantile(&Vec::from_iter(times), 0.5))
                });
                let shown: usize = if name == "traverse" { 3 } else { 2 };
                emit(
                    &format!("{shape} tree of {nodes}, {name}"),
                    "ns",
                    figures.take(shown),
                    Vec::new(),
                );
            }
        }
    }
}

/// The time to add one node and remove another.
pub fn come_and_go() {
    let (mut nodes, mut arcs) = (turnover::with_nodes(), turnover::with_arcs());
    for _ in 0..rounds(turnover::WARM_UP_FRAMES) {
        nodes();
        arcs();
    }
    let contenders = [Contender::new("ebbpool", nodes), Contender::new("Arc<RwLock>", arcs)];
    race("Nodes come and go", turnover::PER_FRAME as u64, contenders);
}

/// Adds children with random z-orders, and reads the first child after each. Both contenders add 10,000 in all.
pub fn by_z_order() {
    let fill = |children: u32| {
        let (parent, mut random) = (Node::new(()), fastrand::Rng::with_seed(1));
        for _ in 0..children {
            parent.add_child_with_z(&Node::new(()), random.i32(..)).expect("it is new");
            std::hint::black_box(parent.first_child());
        }
    };
    let contenders = [
        Contender::new("ebbpool", || fill(10_000)),
        Contender::new("among 1,000", || (0..10).for_each(|_| fill(1000))),
    ];
    race("Add by z-order and read, among 10,000", 10_000, contenders);
}
