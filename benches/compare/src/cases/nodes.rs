//! Building, traversing and clearing a scene graph, at two sizes and in two shapes.

use std::sync::{Arc, RwLock, Weak};
use std::time::Duration;

use ebbpool::Ref;
use ebbpool::scene::Node;

use crate::harness::{emit, quantile, rounds, time};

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
    let root: T = T::new(0);
    let build: Duration = time(|| {
        let mut parent: T = root.clone();
        for data in 1..nodes {
            let child: T = T::new(data);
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

pub fn run() {
    type Peer = Arc<RwLock<Locked>>;
    for (shape, is_deep) in [("Wide", false), ("Deep", true)] {
        let contenders: [(&str, &dyn Fn(u64) -> [f64; 3]); 3] = [
            ("ebbpool", &|nodes| phases::<Ref<Node<u64>>>(nodes, is_deep, Tree::sum)),
            ("Arc<RwLock>", &|nodes| phases::<Peer>(nodes, is_deep, Tree::sum)),
            ("the same, recursing under its locks", &|nodes| {
                phases::<Peer>(nodes, is_deep, |root| sum_under_locks(root))
            }),
        ];
        let contenders = &contenders[..if is_deep { 2 } else { 3 }];
        let sizes: [(&str, u64); 2] = [("100,000", 100_000), ("1,000,000", 1_000_000)];
        let round = |_| sizes.map(|size| Vec::from_iter(contenders.iter().map(|run| run.1(size.1))));
        let samples: Vec<[Vec<[f64; 3]>; 2]> = (0..rounds(11)).map(round).collect();
        for (phase, name) in ["build", "traverse", "clear"].into_iter().enumerate() {
            for (size, (nodes, _)) in sizes.into_iter().enumerate() {
                let figures = contenders.iter().enumerate().map(|(index, contender)| {
                    let times = samples.iter().map(|round| round[size][index][phase]);
                    (contender.0, quantile(&Vec::from_iter(times), 0.5))
                });
                let shown: usize = if name == "traverse" { 3 } else { 2 };
                emit(&format!("{shape} tree of {nodes}, {name}"), "ns", figures.take(shown), Vec::new());
            }
        }
    }
}
