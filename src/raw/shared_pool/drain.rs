//! Releases what the lanes of a `SharedPool` hold, either all at once or a few objects at a time under a budget.
//!
//! Small lanes that hold only unshared objects with no destructor are *rewound*: reused without visiting any
//! object. Otherwise `Draining` takes each lane in turn, walks its objects, recycles it, and trims the heap.

use std::sync::Arc;

use super::lane::Lane;
use super::lanes::TakenLanes;
use crate::raw::destroy::{self, Drain};
use crate::raw::heap::unmanaged::{Excess, UnmanagedHeap};
use crate::raw::pool::{Pool, Walk};
use crate::raw::stack;
use crate::raw::sync::Singleton;
use crate::raw::thread::IncrementalDrop;

/// How many counts one step releases under a budget. The destructors are queued, and each is a separate step.
const COUNTS_PER_STEP: usize = 16;

/// The most memory that a lane may hold and still be rewound at once. A larger lane frees its memory step by step
/// under a budget, even if it needs no walk.
const MOST_REWOUND_AT_ONCE: usize = 1 << 20;

/// Releases everything before returning, as an `AutoreleasePool` does, and then resumes the first panic of any
/// destructor.
#[inline]
pub(super) fn now(lanes: TakenLanes) {
    if let Err(lanes) = try_rewind(lanes) {
        destroy::resuming_panic(|| walk(lanes));
    }
}

/// Releases everything as dropping a `Ref` would: immediately, unless the stack is deep or a budgeted drain is
/// running, in which case the work is queued.
#[inline]
pub(super) fn as_destructor(lanes: TakenLanes) {
    match try_rewind(lanes) {
        Ok(()) => {}
        Err(lanes) if destroy::can_destroy_now() => walk(lanes),
        Err(lanes) => destroy::incrementally(Box::new(Draining::new(lanes))),
    }
}

/// Recycles the lanes if all are small and hold no count that a drain must visit. Otherwise returns them unchanged.
#[inline]
fn try_rewind(lanes: TakenLanes) -> Result<(), TakenLanes> {
    let is_trivial = |pool: &Pool| -> bool {
        pool.bytes_held() <= MOST_REWOUND_AT_ONCE
            && pool.arena.unshared_plain_objects(usize::MAX).is_some()
    };
    if !lanes.pools().all(is_trivial) {
        return Err(lanes);
    }
    for lane in lanes {
        // SAFETY: no thread can use the lane, and it has only unshared plain objects.
        if let Some(heap) = unsafe { lane.recycle() } {
            heap.trim(1);
        }
    }
    Ok(())
}

#[inline(never)]
fn walk(lanes: TakenLanes) {
    let mut draining = Draining::new(lanes);
    Drain::run(|drain| stack::as_drain(|| while draining.step(drain, usize::MAX) {}));
}

enum DrainStage {
    NextLane,
    Walking(Box<Lane>, Walk),
    /// Freeing the memory that the heap may not keep.
    Trimming(Singleton<Arc<UnmanagedHeap>>, Excess),
}

/// A drain of a `SharedPool`'s lanes that can be paused between steps.
struct Draining {
    lanes: TakenLanes,
    stage: DrainStage,
}

// SAFETY: a walk points only into its lane's pages, and every object in those pages is `Send`.
unsafe impl Send for Draining {}

impl Draining {
    fn new(lanes: TakenLanes) -> Self {
        Self { lanes, stage: DrainStage::NextLane }
    }

    /// Releases up to `most` counts, or does one other small piece of work. Returns false if no work was left.
    fn step(&mut self, drain: &Drain, most: usize) -> bool {
        self.stage = match std::mem::replace(&mut self.stage, DrainStage::NextLane) {
            DrainStage::NextLane => {
                let Some(lane) = self.lanes.next() else { return false };
                // SAFETY: no thread can use the lane or anything that it lent, and no `Key` refers to a lane.
                let walk: Walk = unsafe { lane.pool.begin_walk() };
                DrainStage::Walking(lane, walk)
            }
            DrainStage::Walking(lane, mut walk) if walk.len() > 0 => {
                // SAFETY: the lane is recycled only when its walk is over.
                unsafe { walk.release(drain, most) };
                DrainStage::Walking(lane, walk)
            }
            DrainStage::Walking(lane, walk) => {
                destroy::flush_unpins();
                lane.pool.end_walk(walk);
                // SAFETY: the lane's walk is over, and no destructor could reach the lane to add to it.
                let Some(heap) = (unsafe { lane.recycle() }) else { return true };
                let excess: Excess = heap.count_drains(1);
                DrainStage::Trimming(heap, excess)
            }
            DrainStage::Trimming(heap, excess) if heap.free_one(excess) => {
                DrainStage::Trimming(heap, excess)
            }
            DrainStage::Trimming(..) => DrainStage::NextLane,
        };
        true
    }
}

impl IncrementalDrop for Draining {
    fn destroy_next(&mut self) -> bool {
        self.step(&Drain::queueing(), COUNTS_PER_STEP)
    }
}
