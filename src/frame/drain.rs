//! One manager's drain: what it has yet to release, and how each barrier's share of it went.

#![deny(unsafe_code)]

use std::collections::VecDeque;
use std::time::Duration;

use super::batch::{Batch, shrink_if_sparse};
use super::budget::{self, Meter, Progress, Stretch};
use super::parallel;
use super::report::FrameReport;
use super::shared::Shared;
use super::worker::Worker;
use crate::clock;
use crate::sync::Arc;

/// How many spare blocks are freed between two readings of the clock.
const SHED_STRIDE: usize = 256;
/// The room for waiting destructors that is kept between cascades.
const KEPT_DOOMED: usize = 1024;

/// There is one for each manager, so having it is the turn to drain.
pub(super) struct Drain {
    /// Oldest first.
    pub(super) waiting: VecDeque<Batch>,
    pub(super) worker: Worker,
    /// What other threads added while a flush ran, left for the next barrier.
    pub(super) passed_over: Vec<Batch>,
    /// The entries in `waiting`.
    pending: usize,
    /// How many of those came since the last run.
    arrived: usize,
    stretch: Stretch,
    /// What an entry cost in the last drain.
    entry_time: Duration,
    /// Each helper has a clone until it starts.
    helper_tickets: std::sync::Arc<()>,
}

impl Drain {
    pub(super) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            worker: Worker::new(),
            passed_over: Vec::new(),
            pending: 0,
            arrived: 0,
            stretch: Stretch::default(),
            entry_time: Duration::ZERO,
            helper_tickets: std::sync::Arc::default(),
        }
    }

    pub(super) fn add(&mut self, batch: Batch) {
        self.pending += batch.entries.len();
        self.arrived += batch.entries.len();
        self.waiting.push_back(batch);
    }

    pub(super) fn backlog(&self) -> usize {
        self.pending + self.worker.doomed.len()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.worker.doomed.len() == 0
    }

    /// Drains within `budget`, and adds what it did to `report`. Finished batches stay in
    /// `worker.touched`, for their pools to be reused.
    pub(super) fn run(
        &mut self,
        shared: &Arc<Shared>,
        budget: Option<Duration>,
        may_share: bool,
        report: &mut FrameReport,
    ) {
        if self.is_idle() && !self.worker.review_spares(shared, report) {
            if let Some(budget) = budget {
                self.stretch.record(budget, Progress::Cleared(Duration::ZERO));
            }
            return;
        }
        #[cfg(feature = "tracing")]
        let _span = tracing::info_span!("drain", pending = self.backlog()).entered();
        let start: Duration = clock::now();
        let allowance: Option<Duration> = budget.map(|budget| self.stretch.allowance(budget));
        let meter: Meter = Meter::new(start, allowance);
        let (was_idle, arrived): (bool, usize) =
            (self.is_idle(), std::mem::take(&mut self.arrived));
        let (mut caught_up, mut released): (bool, usize) = (true, 0);
        if !was_idle {
            caught_up = self.release(shared, meter, may_share);
            released = self.account(report);
        }
        if was_idle || self.worker.review_spares(shared, report) {
            shed_spares(shared, meter, report);
        }
        let taken: Duration = clock::now().saturating_sub(start);
        report.drain_time += taken;
        report.stretched = allowance > budget;
        if let Ok(released @ 1..) = u32::try_from(released) {
            self.entry_time = taken / released;
        }
        if let Some(budget) = budget {
            let progress: Progress = if self.backlog() == 0 {
                Progress::Cleared(taken)
            } else if caught_up || arrived == 0 || released > arrived {
                Progress::Gaining
            } else {
                Progress::Losing
            };
            self.stretch.record(budget, progress);
        }
    }

    fn release(&mut self, shared: &Arc<Shared>, meter: Meter, may_share: bool) -> bool {
        shared.depot.lock().set_limits(&self.worker.bins);
        if may_share && parallel::is_worthwhile(&self.waiting, self.entry_time) {
            parallel::share(
                shared,
                meter,
                &self.helper_tickets,
                &mut self.waiting,
                &mut self.worker,
            )
        } else {
            self.worker.work(shared, meter, || self.waiting.pop_front())
        }
    }

    /// Reports the batches that were worked on, and puts unfinished ones back. Returns the count.
    fn account(&mut self, report: &mut FrameReport) -> usize {
        let before: usize = report.released;
        for pool in self.worker.touched.iter_mut().filter_map(Batch::take_report) {
            report.released += pool.released;
            report.released_bytes = report.released_bytes.saturating_add(pool.released_bytes);
            report.pools.push(pool);
        }
        for batch in self.worker.touched.extract_if(.., |batch| !batch.entries.is_empty()) {
            let place: usize = self.waiting.partition_point(|waiting| waiting.frame < batch.frame);
            self.waiting.insert(place, batch);
        }
        self.worker.doomed.shrink_if_empty(KEPT_DOOMED);
        shrink_if_sparse(&mut self.waiting);
        self.pending -= report.released - before;
        report.released - before
    }
}

/// Frees spare blocks in short turns of the lock, since other threads may be drawing from it.
fn shed_spares(shared: &Shared, mut meter: Meter, report: &mut FrameReport) {
    while shared.depot.lock().shed(SHED_STRIDE) && meter.has_time() {
        budget::settle_allocator();
    }
    report.spare_bytes = shared.depot.lock().spare_bytes();
}
