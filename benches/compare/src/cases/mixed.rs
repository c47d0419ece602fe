//! Four sizes interleaved, of which one object in 16 is kept for 8 frames.

use std::sync::Arc;

use ebbpool::{Frame, PoolManager, Ref};

use crate::harness::{Contender, race};
use crate::payload::Payload;

const GROUPS: u64 = 2500;
const KEPT_FRAMES: usize = 8;

type Lists<A, B, C, D> = (Vec<A>, Vec<B>, Vec<C>, Vec<D>);
type Arcs = Lists<Arc<Payload<2>>, Arc<Payload<6>>, Arc<Payload<12>>, Arc<Payload<24>>>;
type Refs = Lists<Ref<Payload<2>>, Ref<Payload<6>>, Ref<Payload<12>>, Ref<Payload<24>>>;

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

pub fn run() {
    let manager: PoolManager = PoolManager::new();
    let mut kept_refs: [Refs; KEPT_FRAMES] = Default::default();
    let pooled = || -> u64 {
        let (frame, mut sum): (Frame, u64) = (manager.enter(), 0);
        kept_refs.rotate_left(1);
        clear(&mut kept_refs[0]);
        for group in 0..GROUPS {
            each_size!(kept_refs[0], |index, kept| {
                let object = frame.create(Payload::new(group));
                sum += object.read();
                if is_kept(group, index) {
                    kept.push(object.retain());
                }
            });
        }
        frame.end();
        sum
    };
    let (mut kept_arcs, mut frame): ([Arcs; KEPT_FRAMES], Arcs) = Default::default();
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
                let object = Arc::new(Payload::new(group));
                sum += object.read();
                choices[usize::from(is_kept(group, index))].push(object);
            });
        }
        clear(&mut frame);
        sum
    };
    race("Mixed", GROUPS * 4, [Contender::new("ebbpool", pooled), Contender::new("Arc", counted)]);
}
