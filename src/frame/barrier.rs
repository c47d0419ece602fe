//! The barrier: close the open frame, wait for those that are due, drain, and report.

use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::budget::{Meter, Progress};
use super::drain::{self, Kind};
use super::queue::{Queue, Selection, Wanted};
use super::report::{FrameReport, Straggler, Totals};
use super::service::Service;
use super::worker::Worker;
use super::{decay, mail};
use crate::raw::sync::{MutexGuard, Ordering};
use crate::raw::{Closed, Status, destroy, stack};

/// The frame that a call to `Frame::end` is for, and that call's line.
pub(super) type EndOf = (u64, &'static Location<'static>);

/// Runs a barrier. With `only`, it closes no frame but that one.
pub(super) fn run(service: &Arc<Service>, kind: Kind, end_of: Option<EndOf>) -> FrameReport {
    let only: Option<u64> = end_of.map(|(frame, _)| frame);
    let mut report: FrameReport = FrameReport::default();
    destroy::resuming_panic(|| {
        #[cfg(feature = "tracing")]
        let span = super::spans::enter(|| {
            tracing::info_span!("barrier", ?kind, frame = tracing::field::Empty)
        });
        let budget: Option<Duration> = kind.budget(service);
        let (mut status, mut left_at_home): (Option<Status>, usize) = (None, 0);
        if !stack::is_draining() {
            if let Some(closed) = drain::close(service, only, &mut report) {
                // Only another holder of the frame can ask who closed it.
                if closed.has_holds && end_of.is_some() {
                    service.queue.lock().last_early_end = end_of;
                }
                status = wait_and_drain(service, kind, closed, &mut report);
            }
            left_at_home = mail::collect(service, budget, &mut report);
        }
        let status: Option<Status> = status.filter(|_| report.collected_thread_bound == 0);
        let status: Status = status.unwrap_or_else(|| service.epochs.status());
        if !report.closed {
            report.frame = only.unwrap_or(status.open_frame);
            let early: Option<EndOf> = service.queue.lock().last_early_end;
            report.closed_at =
                early.filter(|(frame, _)| Some(*frame) == only).map(|(_, line)| line);
        }
        finish(service, status, budget, &mut report);
        report.backlog += left_at_home;
        #[cfg(feature = "tracing")]
        span.record("frame", report.frame);
    });
    report
}

/// Returns where the manager then stands, if that is known.
#[inline]
fn wait_and_drain(
    service: &Arc<Service>,
    kind: Kind,
    closed: Closed,
    report: &mut FrameReport,
) -> Option<Status> {
    if kind == Kind::EndFrame && closed.has_holds {
        service.epochs.wait_for_holds(closed.frame, &mut report.wait_time);
    }
    let mut queue: MutexGuard<'_, Queue> = service.queue.lock();
    if closed.quiet.is_some() && queue.is_idle() && kind != Kind::Flush {
        queue.note_found(&service.epochs, report.released);
        if let Some(budget) = service.settings.drain_budget {
            queue.stretch.record(budget, Progress::Cleared(Duration::ZERO));
        }
        return closed.quiet;
    }
    let used_heap: bool = closed.quiet.is_some_and(|status| status.used_heap);
    let status: Option<Status> = drain::run(service, kind, queue, report);
    status.map(|status| Status { used_heap: status.used_heap | used_heap, ..status })
}

/// Looks after what is spare, and fills in the rest of the report.
#[inline]
fn finish(service: &Service, status: Status, budget: Option<Duration>, report: &mut FrameReport) {
    let mut queue: MutexGuard<'_, Queue> = service.queue.lock();
    if report.closed {
        if let Some(drains) = queue.upkeep.count(status.used_heap) {
            queue.age(drains);
            drop(queue);
            let (shelved_bytes, has_surplus): (usize, bool) =
                decay::run(service, drains, budget, report);
            queue = service.queue.lock();
            (queue.shelved_bytes, queue.upkeep.has_surplus) = (shelved_bytes, has_surplus);
        }
        queue.totals.spare_bytes = queue.shelved_bytes + status.in_idle_pools.spare_bytes;
    }
    (report.backlog, report.held_back) = (queue.backlog(), status.held_back);
    let totals: &mut Totals = &mut queue.totals;
    totals.add(report);
    (report.spare_bytes, report.high_water) = (totals.spare_bytes, totals.high_water);
    if !status.stragglers.is_empty() {
        report.stragglers = status.stragglers.into_iter().map(Straggler::at).collect();
        if !mem::replace(&mut queue.has_warned_of_straggler, true) {
            drop(queue);
            log::warn!(
                "{}, past the barrier's timeout, and nothing retired since can be released: \
                 drop that `Frame` sooner, or raise `max_held_frames` or `barrier_timeout`. This is \
                 logged once; `FrameReport::stragglers` lists every such hold",
                report.stragglers[0]
            );
        }
    }
}

/// Releases all that a manager has, if no handle and no hold is left. No drain is running then.
///
/// It makes no span, since this is often a thread-local's destructor, where subscribers may panic.
pub(super) fn shut_down_if_unused(service: &Service) {
    let is_unowned = || -> bool { service.handles.load(Ordering::Relaxed) == 0 };
    // Ending it can run destructors too, whose panics must wait for the rest.
    destroy::nested(|| {
        let Some(batches) = service.epochs.shut_down(is_unowned) else { return };
        let (mut worker, mut queue): (Worker, MutexGuard<'_, Queue>) =
            (Worker::default(), service.queue.lock());
        batches.into_iter().for_each(|batch| queue.add(batch));
        worker.take_dead(&mut queue);
        let mut selection: Selection = queue.select(Wanted::Any);
        drop(queue);
        worker.work(service, Meter::new(Duration::ZERO, None), &mut selection);
        service.epochs.take_back(&mut worker.finished);
        service.epochs.free_spares();
        let _emptied: Queue = mem::take(&mut service.queue.lock());
    });
}
