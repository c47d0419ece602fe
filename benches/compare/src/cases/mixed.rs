//! Four sizes interleaved, of which one object in 16 is kept for 8 frames.

use std::ops::Deref;
use std::sync::Arc;

use ebbpool::{Frame, PoolManager, Ref};

use crate::harness::{Contender, race};
use crate::payload::{Payload, Plain, Value};

const GROUPS: u64 = 2500;
const KEPT_FRAMES: usize = 8;

type Kept<V> = multitude::Arc<V>;
type Lists<A, B, C, D> = (Vec<A>, Vec<B>, Vec<C>, Vec<D>);

fn clear<A, B, C, D>(lists: &mut Lists<A, B, C, D>) {
    lists.0.clear();
    lists.1.clear();
    lists.2.clear();
    lists.3.clear();
}

/// Runs `$body` once for each size, with `$list` as that size's list.
macro_rules! each_size {
    ($lists:expr, |$index:ident, $list:ident| $body:block) => {
        each_size!($lists, $index, $list, $body, 0 1 2 3)
    };
    ($lists:expr, $index:ident, $list:ident, $body:block, $($field:tt)*) => {{$(
        let ($index, $list) = ($field, &mut $lists.$field);
        $body
    )*}};
}

/// Every fourth group keeps one of its four objects, each size in turn.
fn is_kept(group: u64, index: u64) -> bool {
    group % 16 == index * 4
}

#[allow(clippy::type_complexity)]
fn race_sizes<A: Value, B: Value, C: Value, D: Value>(case: &str) {
    let manager = PoolManager::new();
    let mut kept_refs: [Lists<Ref<A>, Ref<B>, Ref<C>, Ref<D>>; KEPT_FRAMES] = Default::default();
    let pooled = || -> u64 {
        let (frame, mut sum): (Frame, u64) = (manager.enter(), 0);
        kept_refs.rotate_left(1);
        clear(&mut kept_refs[0]);
        for group in 0..GROUPS {
            each_size!(kept_refs[0], |index, kept| {
                let object = frame.create(new_for(kept, group));
                sum += object.read();
                if is_kept(group, index) {
                    kept.push(object.retain());
                }
            });
        }
        frame.end();
        sum
    };
    let mut kept_arcs: [Lists<Arc<A>, Arc<B>, Arc<C>, Arc<D>>; KEPT_FRAMES] = Default::default();
    let mut frame: Lists<Arc<A>, Arc<B>, Arc<C>, Arc<D>> = Default::default();
    let counted = || -> u64 {
        let mut sum: u64 = 0;
        kept_arcs.rotate_left(1);
        clear(&mut kept_arcs[0]);
        for group in 0..GROUPS {
            // What is kept needs no second count: it just goes to the longer-lived list.
            let mut lists = (
                [&mut frame.0, &mut kept_arcs[0].0],
                [&mut frame.1, &mut kept_arcs[0].1],
                [&mut frame.2, &mut kept_arcs[0].2],
                [&mut frame.3, &mut kept_arcs[0].3],
            );
            each_size!(lists, |index, choices| {
                let object = Arc::new(new_for(choices[0], group));
                sum += object.read();
                choices[usize::from(is_kept(group, index))].push(object);
            });
        }
        clear(&mut frame);
        sum
    };
    // multitude's user says beforehand which objects are kept. The others die at once, with no list.
    let mut arena = multitude::Arena::new();
    let mut kept: [Lists<Kept<A>, Kept<B>, Kept<C>, Kept<D>>; KEPT_FRAMES] = Default::default();
    let arenas = || -> u64 {
        let mut sum: u64 = 0;
        kept.rotate_left(1);
        clear(&mut kept[0]);
        for group in 0..GROUPS {
            each_size!(kept[0], |index, list| {
                if is_kept(group, index) {
                    let object = arena.alloc_arc(new_for(list, group));
                    sum += object.read();
                    list.push(object);
                } else {
                    sum += arena.alloc(new_for(list, group)).read();
                }
            });
        }
        arena.reset();
        sum
    };
    race(
        case,
        GROUPS * 4,
        [
            Contender::new("ebbpool", pooled),
            Contender::new("Arc", counted),
            Contender::new("multitude", arenas),
        ],
    );
}

/// A value of the size that the list is for.
#[inline(always)]
fn new_for<V: Value>(_: &[impl Deref<Target = V>], seed: u64) -> V {
    V::new(seed)
}

pub fn run() {
    race_sizes::<Plain<2>, Plain<6>, Plain<12>, Plain<24>>("One in 16 kept");
    race_sizes::<Payload<2>, Payload<6>, Payload<12>, Payload<24>>(
        "One in 16 kept, with a destructor",
    );
}
