//! The loop that releases batches and destroys their cascades, on one thread.

#![deny(unsafe_code)]

use super::batch::Batch;
use super::budget::{self, Meter};
use super::report::FrameReport;
use super::shared::Shared;
use crate::object::cascade::DoomedQueue;
use crate::object::{Bins, Drainer, Tally};
use crate::pool::{Depot, stack};
use crate::sync::MutexGuard;

/// How many strides of cascades may follow each stride of entries.
const CASCADE_STRIDES: usize = 4;
/// How many of a cascade's destructors run between two calls to settle the allocator.
const SETTLE_STRIDE: usize = 1024;

/// One thread's part in a drain.
pub(super) struct Worker {
    pub(super) bins: Bins,
    pub(super) doomed: DoomedQueue,
    /// The batches that it has worked on. Only the last can be unfinished.
    pub(super) touched: Vec<Batch>,
}

impl Worker {
    pub(super) fn new() -> Self {
        Self { bins: Bins::new(), doomed: DoomedQueue::default(), touched: Vec::new() }
    }

    /// Releases batches, then the cascades that earlier barriers left, until the meter stops it.
    /// True if it got through the batches and their own cascades.
    pub(super) fn work(
        &mut self,
        shared: &Shared,
        mut meter: Meter,
        mut next: impl FnMut() -> Option<Batch>,
    ) -> bool {
        let Self { bins, doomed, touched } = self;
        let is_bounded: bool = meter.is_bounded();
        let left_over: usize = doomed.len();
        let mut caught_up: bool = false;
        let mut cascades: Cascades<'_> = Cascades { doomed, destroyed: 0 };
        let mut work = |drainer: &Drainer<'_>| -> Option<()> {
            // Cascades take turns with the entries, so that a few large ones cannot keep a stream
            // of cheap entries waiting, which would look like garbage outrunning the budget.
            while doomed
                .keeping_order(|| release_stride(drainer, touched, meter.stride(), &mut next))
            {
                meter.has_time().then_some(())?;
                cascades.destroy_down_to(left_over, CASCADE_STRIDES, &mut meter)?;
            }
            cascades.destroy_down_to(left_over, usize::MAX, &mut meter)?;
            caught_up = true;
            cascades.destroy_down_to(0, usize::MAX, &mut meter)
        };
        Drainer::run(bins, |drainer| {
            stack::draining(shared, || {
                if is_bounded { doomed.collecting(|| work(drainer)) } else { work(drainer) }
            });
        });
        caught_up
    }

    /// Hands its blocks and its pools' back, and ages the spares. True if some should be freed.
    pub(super) fn review_spares(&mut self, shared: &Shared, report: &mut FrameReport) -> bool {
        let mut depot: MutexGuard<'_, Depot> = shared.depot.lock();
        for (pool, _) in self.touched.iter_mut().filter_map(|batch| batch.pool.as_mut()) {
            pool.return_blocks(&mut depot);
        }
        depot.take_back(&self.bins);
        report.spare_bytes = depot.spare_bytes();
        depot.review(1)
    }
}

/// Releases up to `most` entries. False if none was left.
fn release_stride(
    drainer: &Drainer<'_>,
    touched: &mut Vec<Batch>,
    most: usize,
    next: &mut impl FnMut() -> Option<Batch>,
) -> bool {
    loop {
        if let Some(batch) = touched.last_mut().filter(|batch| !batch.entries.is_empty()) {
            let run: Tally = drainer.release(&mut batch.entries, most);
            batch.released += run;
            return true;
        }
        let Some(mut batch) = next() else { return false };
        batch.free_versions();
        touched.push(batch);
    }
}

struct Cascades<'a> {
    doomed: &'a DoomedQueue,
    destroyed: usize,
}

impl Cascades<'_> {
    /// Works until `floor` are left, or for so many strides. `None` if the time is up.
    fn destroy_down_to(&mut self, floor: usize, strides: usize, meter: &mut Meter) -> Option<()> {
        for _ in (0..strides).take_while(|_| self.doomed.len() > floor) {
            for _ in (0..meter.stride()).take_while(|_| self.doomed.len() > floor) {
                self.doomed.destroy_next();
                self.destroyed += 1;
                if self.destroyed.is_multiple_of(SETTLE_STRIDE) {
                    budget::settle_allocator();
                }
            }
            meter.has_time().then_some(())?;
        }
        Some(())
    }
}
