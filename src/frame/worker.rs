//! The loop that releases batches and runs destructors, on one thread.
//!
//! When an object is destroyed, so are the objects that only it kept alive. Those are its **cascade**. With no budget,
//! a cascade is destroyed at once, by recursion as far as the stack allows. Under a budget, its objects go to a
//! `DeadQueue`, so that the drain can stop between any two destructors. The work is done in short runs called
//! **strides**, and the clock is read after each stride.

use std::ops::ControlFlow;

use super::budget::{self, Meter};
use super::inner::{Locks, ManagerInner};
use super::queue::{BatchQueue, QueuedBatch, Selection};
use super::report::{FrameReport, PoolReport};
use crate::raw::destroy::{self, DeadQueue, Drain};
use crate::raw::{Batch, Tally, stack};

/// After each stride that releases counts, at most this many strides destroy cascades. That is enough for objects with
/// a few children each to be destroyed as they are released, while they are in the CPU's cache.
const CASCADE_STRIDES: usize = 4;
/// How many of a cascade's destructors run between two calls to [`budget::settle_allocator`]. Merging that many
/// freed blocks takes glibc about 10 microseconds.
const DESTRUCTORS_PER_SETTLING: usize = 1024;

/// One thread's part in a drain. The leader, each assistant and each helper has its own. It is not itself a thread.
#[derive(Default)]
pub(super) struct DrainWorker {
    dead: DeadQueue,
    current: Option<QueuedBatch>,
    /// What this worker has released from `current`, and not yet reported.
    released: Tally,
    finished: Vec<Batch>,
    reports: Vec<PoolReport>,
    /// How many counts and dead objects this worker has taken from the queue since it last handed back.
    taken_from_queue: usize,
    /// Whether the budget ran out before this worker finished its batches and their cascades.
    pub(super) was_cut_short: bool,
}

impl DrainWorker {
    /// The leader's worker, which also takes over the cascades that earlier barriers left.
    pub(super) fn leading(queue: &mut BatchQueue) -> Self {
        let dead: DeadQueue = queue.take_dead();
        let finished: Vec<Batch> = std::mem::take(&mut queue.spare_list);
        Self { taken_from_queue: dead.len(), dead, finished, ..Self::default() }
    }

    /// Takes over the cascades that assistants have left since this worker began.
    pub(super) fn take_cascades(&mut self, queue: &mut BatchQueue) {
        let mut dead: DeadQueue = queue.take_dead();
        self.taken_from_queue += dead.len();
        self.dead.append(&mut dead);
    }

    /// Returns this worker's lists to the queue, so that the next leader reuses their capacity.
    pub(super) fn stop_leading(mut self, queue: &mut BatchQueue) {
        queue.put_back(self.taken_from_queue, None, &mut self.dead);
        queue.spare_list = self.finished;
    }

    /// Takes a batch from the queue, unless this worker already has one. Returns whether it now has one.
    pub(super) fn take_batch(&mut self, queue: &mut BatchQueue, selection: &mut Selection) -> bool {
        if self.current.is_none() {
            self.current = queue.take(selection);
            self.taken_from_queue += self.current.as_ref().map_or(0, |queued| queued.batch.len());
        }
        self.current.is_some()
    }

    pub(super) fn has_work(&self) -> bool {
        self.current.is_some() || self.dead.len() > 0
    }

    /// Releases batches, then the cascades that earlier barriers left, until the meter stops it.
    pub(super) fn work(&mut self, manager: &ManagerInner, meter: Meter, selection: &mut Selection) {
        let mut dead: DeadQueue = std::mem::take(&mut self.dead);
        self.was_cut_short = !in_strides(manager, meter, &mut dead, |drain, most| {
            self.release_stride(manager, selection, drain, most)
        });
        self.dead = dead;
        self.report_current();
    }

    /// Releases up to `most` counts from one batch. Returns false if no batch was left.
    fn release_stride(
        &mut self,
        manager: &ManagerInner,
        selection: &mut Selection,
        drain: &Drain,
        most: usize,
    ) -> bool {
        if self.current.is_none() && !selection.is_spent() {
            self.take_batch(&mut manager.state.lock().queue, selection);
        }
        let Some(QueuedBatch { batch, .. }) = &mut self.current else { return false };
        self.released += batch.release(drain, most);
        if batch.len() == 0 {
            self.report_current();
            if let Some(queued) = self.current.take() {
                self.finished.push(queued.batch);
            }
        }
        true
    }

    fn report_current(&mut self) {
        let released: Tally = std::mem::take(&mut self.released);
        if released.objects > 0
            && let Some(QueuedBatch { batch, .. }) = &self.current
        {
            PoolReport::new(batch.frame(), batch.source(), released).add_to(&mut self.reports);
        }
    }

    /// Prepares the fully drained pools for their next frame. Call this with no lock held.
    pub(super) fn recycle_finished(&mut self) {
        // A survivor is an object that outlived its pool's drain, and pins part of a page. Those that were destroyed in
        // this drain must be unpinned first, or their pages would still look pinned.
        destroy::flush_unpins();
        self.finished.iter_mut().for_each(Batch::recycle);
    }

    /// Returns finished batches to the manager and unfinished work to the queue, and adds this worker's figures to
    /// `report`.
    pub(super) fn hand_back(&mut self, locks: &mut Locks<'_>, report: &mut FrameReport) {
        for batch in self.finished.drain(..) {
            locks.epochs.reuse(batch);
        }
        let taken_from_queue: usize = std::mem::take(&mut self.taken_from_queue);
        locks.state.queue.put_back(taken_from_queue, self.current.take(), &mut self.dead);
        report.add_pools(std::mem::take(&mut self.reports));
    }
}

/// Calls `stride` until it returns false, and destroys the cascades that result. Then destroys the objects that were
/// already in `dead`. Stops early if the meter runs out, and leaves the undestroyed objects in `dead`.
///
/// `stride` is given the most counts that it should release, and returns false if it had nothing left to release.
///
/// Returns true if the strides and their own cascades were finished, even if older objects remain in `dead`.
pub(super) fn in_strides(
    manager: &ManagerInner,
    mut meter: Meter,
    dead: &mut DeadQueue,
    mut stride: impl FnMut(&Drain, usize) -> bool,
) -> bool {
    let is_bounded: bool = meter.is_bounded();
    // `dead` is last in, first out. So the objects that earlier drains left stay at the bottom, and destroying down to
    // this length destroys only this drain's own cascades.
    let left_over: usize = dead.len();
    let mut caught_up = false;
    let mut destroyed: usize = 0;

    // Destroys queued objects until only `floor` are left, for at most `strides` strides. Returns `Break` if the time
    // is up.
    let mut destroy_down_to =
        |floor: usize, strides: usize, meter: &mut Meter| -> ControlFlow<()> {
            for _ in 0..strides {
                if destroy::queued() <= floor {
                    break;
                }
                for _ in 0..meter.stride() {
                    if destroy::queued() <= floor {
                        break;
                    }
                    destroy::destroy_next_queued();
                    destroyed += 1;
                    if destroyed.is_multiple_of(DESTRUCTORS_PER_SETTLING) {
                        budget::settle_allocator();
                    }
                }
                if !meter.has_time() {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        };

    Drain::run(|drain| {
        stack::draining(&manager.epochs, || {
            if !is_bounded {
                while stride(drain, usize::MAX) {}
                caught_up = true;
                // Iterating over the queue destroys its objects.
                dead.for_each(drop);
                return;
            }

            let _ = dead.collecting(|| -> ControlFlow<()> {
                // Alternate between releasing counts and destroying cascades. Otherwise a few large cascades could
                // delay a stream of cheap counts, which would look like garbage outrunning the budget.
                while destroy::keeping_order(|| stride(drain, meter.stride())) {
                    if !meter.has_time() {
                        return ControlFlow::Break(());
                    }
                    destroy_down_to(left_over, CASCADE_STRIDES, &mut meter)?;
                }
                destroy_down_to(left_over, usize::MAX, &mut meter)?;
                caught_up = true;
                destroy_down_to(0, usize::MAX, &mut meter)
            });
        });
    });
    caught_up
}
