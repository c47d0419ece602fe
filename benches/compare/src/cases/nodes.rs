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

/// It keeps its path on the heap too, or the deep tree would overflow the stack.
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
    let traverse: Duration = time(|| assert_eq!(sum(&root), nodes * (nodes - 1) / 2));
    [build, traverse, time(|| root.clear())].map(|time| time.as_secs_f64() * 1e9 / nodes as f64)
}

pub fn run() {
    for (shape, is_deep) in [("Wide", false), ("Deep", true)] {
        let locked_sum: fn(&Arc<RwLock<Locked>>) -> u64 =
            if is_deep { Tree::sum } else { |root| sum_under_locks(root) };
        let contenders: [(&str, &dyn Fn() -> [f64; 3]); 4] = [
            ("ebbpool, 1,000,000", &|| phases::<Ref<Node<u64>>>(1_000_000, is_deep, Tree::sum)),
            ("ebbpool, 100,000", &|| phases::<Ref<Node<u64>>>(100_000, is_deep, Tree::sum)),
            ("Arc<RwLock>, 1,000,000", &|| phases(1_000_000, is_deep, locked_sum)),
            ("Arc<RwLock>, 100,000", &|| phases(100_000, is_deep, locked_sum)),
        ];
        let samples: Vec<[[f64; 3]; 4]> =
            (0..rounds(11)).map(|_| contenders.map(|(_, run)| run())).collect();
        for (phase, name) in ["build", "traverse", "clear"].into_iter().enumerate() {
            let median = |index: usize| -> f64 {
                quantile(&Vec::from_iter(samples.iter().map(|round| round[index][phase])), 0.5)
            };
            let figures = (0..4).map(|index| (contenders[index].0, median(index)));
            emit(&format!("{shape} nodes, {name}"), "ns", figures, Vec::new());
        }
    }
}
