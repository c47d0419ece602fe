//! A binary tree that is built, summed and dropped each frame.

use std::sync::Arc;

use ebbpool::{Frame, Key, Pool, PoolManager, Ref};

use crate::harness::{Contender, race};
use crate::payload::{Payload, Plain, Value};

const DEPTH: u64 = 12;
const NODES: u64 = (2 << DEPTH) - 1;

macro_rules! tree {
    ($node:ident, $value:ident, $link:ident, $context:ident: $type:ty, |$new:ident| $make:expr, |$old:ident| $follow:expr) => {
        struct $node($value, Option<[$link<$node>; 2]>);

        impl $node {
            #[allow(clippy::only_used_in_recursion)]
            fn build($context: &$type, depth: u64) -> $link<Self> {
                let children = (depth > 0)
                    .then(|| [Self::build($context, depth - 1), Self::build($context, depth - 1)]);
                let $new: Self = Self($value::new(depth), children);
                $make
            }

            #[allow(clippy::only_used_in_recursion)]
            fn sum($context: &$type, $old: &$link<Self>) -> u64 {
                let node: &Self = &$follow;
                let below = |[left, right]: &[$link<Self>; 2]| {
                    Self::sum($context, left) + Self::sum($context, right)
                };
                node.0.read() + node.1.as_ref().map_or(0, below)
            }
        }
    };
}

tree!(ByKey, Payload, Key, frame: Frame, |node| frame.insert(node), |link| frame.get(*link).unwrap());
tree!(ByRef, Payload, Ref, pool: Pool, |node| Ref::new_in(node, pool), |link| link);
tree!(Retained, Payload, Ref, pool: Pool, |node| pool.create(node).retain(), |link| link);
tree!(PlainByKey, Plain, Key, frame: Frame, |node| frame.insert(node), |link| frame.get(*link).unwrap());
tree!(PlainByArc, Plain, Arc, nothing: (), |node| Arc::new(node), |link| link);
tree!(ByArc, Payload, Arc, nothing: (), |node| Arc::new(node), |link| link);

fn pooled(name: &'static str, round: fn(&Frame) -> u64) -> Contender<'static> {
    let manager = PoolManager::new();
    Contender::new(name, move || {
        let frame: Frame = manager.enter();
        (round(&frame), frame.end())
    })
}

pub fn run() {
    let arcs = || Contender::new("Arc", || ByArc::sum(&(), &ByArc::build(&(), DEPTH)));
    race(
        "Tree by Key",
        NODES,
        [
            pooled("ebbpool", |frame| PlainByKey::sum(frame, &PlainByKey::build(frame, DEPTH))),
            Contender::new("Arc", || PlainByArc::sum(&(), &PlainByArc::build(&(), DEPTH))),
        ],
    );
    race(
        "Tree by Key, with a destructor",
        NODES,
        [pooled("ebbpool", |frame| ByKey::sum(frame, &ByKey::build(frame, DEPTH))), arcs()],
    );
    let made_in_pool = pooled("ebbpool", |frame| {
        let root: Ref<ByRef> = ByRef::build(frame.pool(), DEPTH);
        let sum: u64 = ByRef::sum(frame.pool(), &root);
        frame.autorelease(root);
        sum
    });
    let retained = pooled("ebbpool, by create and retain", |frame| {
        Retained::sum(frame.pool(), &Retained::build(frame.pool(), DEPTH))
    });
    race("Tree by Ref", NODES, [made_in_pool, arcs(), retained]);
}
