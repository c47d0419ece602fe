//! The loop that releases batches and destroys their cascades, on one thread.

use super::budget::{self, Meter};
use super::queue::{Queue, Queued, Selection};
use super::report::{FrameReport, PoolReport};
use super::service::Service;
use crate::raw::destroy::{self, DeadQueue, Drain};
use crate::raw::{Batch, Tally, stack};

/// How many strides of cascades may follow each stride of counts.
const CASCADE_STRIDES: usize = 4;
/// How many of a cascade's destructors run between two calls to settle the allocator.
const SETTLE_STRIDE: usize = 1024;

/// One thread's part in a drain.
#[derive(Default)]
pub(super) struct Worker {
    pub(super) dead: DeadQueue,
    current: Option<Queued>,
    /// What it has released of the current batch.
    released: Tally,
    pub(super) finished: Vec<Batch>,
    pub(super) reports: Vec<PoolReport>,
    /// What it has taken from the queue.
    taken: usize,
}

impl Worker {
    /// Takes over the cascades that earlier barriers left.
    pub(super) fn take_dead(&mut self, queue: &mut Queue) {
        self.dead = queue.take_dead();
        self.taken += self.dead.len();
    }

    /// Takes a batch, unless it has one. False if there is none to be had.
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
    /// True if it got through the batches and their own cascades.
    pub(super) fn work(
        &mut self,
        service: &Service,
        meter: Meter,
        selection: &mut Selection,
    ) -> bool {
        let mut dead: DeadQueue = std::mem::take(&mut self.dead);
        let caught_up: bool = in_strides(service, meter, &mut dead, |drain, most| {
            self.release_stride(service, selection, drain, most)
        });
        self.dead = dead;
        self.report_current();
        caught_up
    }

    /// Releases up to `most` counts. False if none was left.
    fn release_stride(
        &mut self,
        service: &Service,
        selection: &mut Selection,
        drain: &Drain,
        most: usize,
    ) -> bool {
        if self.current.is_none() && !selection.is_spent() {
            self.take_batch(&mut service.queue.lock(), selection);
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

    /// Gives the queue what it has not done, and the report what it has.
    pub(super) fn settle(&mut self, queue: &mut Queue, report: &mut FrameReport) {
        queue.put_back(std::mem::take(&mut self.taken), self.current.take(), &mut self.dead);
        report.add_pools(std::mem::take(&mut self.reports));
    }
}

/// Calls `stride` until it has no more to do, and destroys the cascades of that and those that are in
/// `dead`, until the meter stops it. True if it got through the strides and their own cascades.
pub(super) fn in_strides(
    service: &Service,
    mut meter: Meter,
    dead: &mut DeadQueue,
    mut stride: impl FnMut(&Drain, usize) -> bool,
) -> bool {
    let (is_bounded, left_over): (bool, usize) = (meter.is_bounded(), dead.len());
    let (mut caught_up, mut destroyed): (bool, usize) = (false, 0);
    // Works until `floor` are left, or for so many strides. `None` if the time is up.
    let mut destroy_down_to = |floor: usize, strides: usize, meter: &mut Meter| -> Option<()> {
        for _ in (0..strides).take_while(|_| destroy::queued() > floor) {
            for _ in (0..meter.stride()).take_while(|_| destroy::queued() > floor) {
                destroy::destroy_next_queued();
                destroyed += 1;
                if destroyed.is_multiple_of(SETTLE_STRIDE) {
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
                // Cascades take turns with the counts, so that a few large ones cannot keep a stream
                // of cheap counts waiting, which would look like garbage outrunning the budget.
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
