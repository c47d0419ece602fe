//! The loop that releases batches and runs destructors, on one thread.
//!
//! When an object is destroyed, so are the objects that only it kept alive. Those are its **cascade**. With no
//! budget, a cascade is destroyed at once, by recursion. Under a budget, its objects go to a `DeadQueue`, so that the
//! drain can stop between any two destructors. The work is done in short runs called **strides**, and the clock is
//! read after each stride.

use super::budget::{self, Meter};
use super::queue::{Queue, Queued, Selection};
use super::report::{FrameReport, PoolReport};
use super::service::{Locks, Service};
use crate::raw::destroy::{self, DeadQueue, Drain};
use crate::raw::{Batch, Tally, stack};

/// How many strides of cascades may follow each stride of counts. It is enough for objects with a few children
/// each to be destroyed as they are released, while they are in the cache.
const CASCADE_STRIDES: usize = 4;
/// How many of a cascade's destructors run between two calls to [`budget::settle_allocator`]. Merging that many
/// freed blocks takes glibc about 10 microseconds.
const DESTRUCTORS_PER_SETTLING: usize = 1024;

/// One thread's part in a drain.
#[derive(Default)]
pub(super) struct Worker {
    dead: DeadQueue,
    current: Option<Queued>,
    /// What this worker has released from `current`, and not yet reported.
    released: Tally,
    finished: Vec<Batch>,
    reports: Vec<PoolReport>,
    /// How many counts and dead objects this worker has taken from the queue since it last handed back.
    taken: usize,
    /// Whether the budget ran out before this worker finished its batches and their cascades.
    pub(super) was_cut_short: bool,
}

impl Worker {
    /// The leader's worker, which also takes over the cascades that earlier barriers left.
    pub(super) fn leading(queue: &mut Queue) -> Self {
        let (dead, finished) = (queue.take_dead(), std::mem::take(&mut queue.spare_list));
        Self { taken: dead.len(), dead, finished, ..Self::default() }
    }

    /// Takes over the cascades that assistants have left since this worker began.
    pub(super) fn take_cascades(&mut self, queue: &mut Queue) {
        let mut dead: DeadQueue = queue.take_dead();
        self.taken += dead.len();
        self.dead.append(&mut dead);
    }

    /// Returns this worker's lists to the queue, so that the next leader reuses their capacity.
    pub(super) fn stop_leading(mut self, queue: &mut Queue) {
        queue.put_back(self.taken, None, &mut self.dead);
        queue.spare_list = self.finished;
    }

    /// Takes a batch from the queue, unless this worker already has one. Returns whether it now has one.
    pub(super) fn take_batch(&mut self, queue: &mut Queue, selection: &mut Selection) -> bool {
        if self.current.is_none() {
            self.current = queue.take(selection);
            self.taken += self.current.as_ref().map_or(0, |queued| queued.batch.len());
        }
        self.current.is_some()
    }

    pub(super) fn has_work(&self) -> bool {
        self.current.is_some() || self.dead.len() > 0
    }

    /// Releases batches, then the cascades that earlier barriers left, until the meter stops it.
    pub(super) fn work(&mut self, service: &Service, meter: Meter, selection: &mut Selection) {
        let mut dead: DeadQueue = std::mem::take(&mut self.dead);
        self.was_cut_short = !in_strides(service, meter, &mut dead, |drain, most| {
            self.release_stride(service, selection, drain, most)
        });
        self.dead = dead;
        self.report_current();
    }

    /// Releases up to `most` counts from one batch. Returns false if no batch was left.
    fn release_stride(
        &mut self,
        service: &Service,
        selection: &mut Selection,
        drain: &Drain,
        most: usize,
    ) -> bool {
        if self.current.is_none() && !selection.is_spent() {
            self.take_batch(&mut service.state.lock().queue, selection);
        }
        let Some(Queued { batch, .. }) = &mut self.current else { return false };
        self.released += batch.release(drain, most);
        if batch.len() == 0 {
            self.report_current();
            self.finished.extend(self.current.take().map(|queued| queued.batch));
        }
        true
    }

    fn report_current(&mut self) {
        let released: Tally = std::mem::take(&mut self.released);
        if let Some(Queued { batch, .. }) = self.current.as_ref().filter(|_| released.objects > 0) {
            PoolReport::new(batch.frame(), batch.source(), released).add_to(&mut self.reports);
        }
    }

    /// Prepares the fully drained pools for their next frame. Call this with no lock held.
    pub(super) fn recycle_finished(&mut self) {
        // Survivors that were destroyed in this drain must be unpinned first, or their pages would still look pinned.
        destroy::flush_unpins();
        self.finished.iter_mut().for_each(Batch::recycle);
    }

    /// Returns finished batches to the manager and unfinished work to the queue, and adds this worker's figures to
    /// `report`.
    pub(super) fn hand_back(&mut self, locks: &mut Locks<'_>, report: &mut FrameReport) {
        self.finished.drain(..).for_each(|batch| locks.epochs.reuse(batch));
        let taken: usize = std::mem::take(&mut self.taken);
        locks.state.queue.put_back(taken, self.current.take(), &mut self.dead);
        report.add_pools(std::mem::take(&mut self.reports));
    }
}

/// Calls `stride` until it returns false, and destroys the cascades that result. Then destroys the objects that were
/// already in `dead`. Stops early if the meter runs out, and leaves the undestroyed objects in `dead`.
///
/// Returns true if the strides and their own cascades were finished, even if older objects remain in `dead`.
pub(super) fn in_strides(
    service: &Service,
    mut meter: Meter,
    dead: &mut DeadQueue,
    mut stride: impl FnMut(&Drain, usize) -> bool,
) -> bool {
    let (is_bounded, left_over): (bool, usize) = (meter.is_bounded(), dead.len());
    let (mut caught_up, mut destroyed): (bool, usize) = (false, 0);

    // Destroys queued objects until only `floor` are left, for at most `strides` strides. Returns `None` if the time
    // is up.
    let mut destroy_down_to = |floor: usize, strides: usize, meter: &mut Meter| -> Option<()> {
        for _ in (0..strides).take_while(|_| destroy::queued() > floor) {
            for _ in (0..meter.stride()).take_while(|_| destroy::queued() > floor) {
                destroy::destroy_next_queued();
                destroyed += 1;
                if destroyed.is_multiple_of(DESTRUCTORS_PER_SETTLING) {
                    budget::settle_allocator();
                }
            }
            meter.has_time().then_some(())?;
        }
        Some(())
    };

    Drain::run(|drain| {
        stack::draining(&service.epochs, || {
            if !is_bounded {
                while stride(drain, usize::MAX) {}
                caught_up = true;
                return dead.for_each(drop);
            }
            dead.collecting(|| -> Option<()> {
                // Alternate between releasing counts and destroying cascades. Otherwise a few large cascades could
                // delay a stream of cheap counts, which would look like garbage outrunning the budget.
                while destroy::keeping_order(|| stride(drain, meter.stride())) {
                    meter.has_time().then_some(())?;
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
