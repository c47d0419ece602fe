//! One barrier's part in draining: it takes the turn, or assists whoever has it, or leaves it to them.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::budget::{Meter, Progress};
use super::queue::{Queue, Selection, Wanted};
use super::report::FrameReport;
use super::service::Service;
use super::worker::Worker;
use super::{mail, parallel};
use crate::clock;
use crate::raw::sync::{MutexGuard, unique_id};
use crate::raw::{Closed, Source, Status};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    EndFrame,
    Advance,
    Flush,
}

impl Kind {
    pub(super) fn budget(self, service: &Service) -> Option<Duration> {
        service.settings.drain_budget.filter(|_| self != Self::Flush)
    }
}

/// Closes the open frame, unless `only` names another, and reports that.
#[inline]
pub(super) fn close(
    service: &Service,
    only: Option<u64>,
    report: &mut FrameReport,
) -> Option<Closed> {
    let rewound =
        |frame, thread: &_, released| report.add_pool(frame, Source::Pool(thread), released);
    let closed: Closed = service.epochs.close(only, rewound)?;
    (report.frame, report.closed) = (closed.frame, true);
    Some(closed)
}

/// Releases what is ready. Returns where the manager then stands, if it drained.
#[inline(never)]
pub(super) fn run<'a>(
    service: &'a Arc<Service>,
    kind: Kind,
    mut queue: MutexGuard<'a, Queue>,
    report: &'a mut FrameReport,
) -> Option<Status> {
    if kind != Kind::Advance && queue.is_turn_taken {
        queue = wait_while(service, queue, report, |queue| queue.is_turn_taken);
    }
    queue.gather(&service.epochs);
    queue.note_found(&service.epochs, report.released);
    let mut worker: Worker = Worker::default();
    let role: Role = if !queue.is_turn_taken {
        queue.is_turn_taken = true;
        worker.finished = mem::take(&mut queue.spare_list);
        worker.take_dead(&mut queue);
        Role::Turn { arrived: mem::take(&mut queue.arrived) }
    } else if queue.has_pile() {
        let number: u64 = unique_id();
        queue.assistants.push(number);
        Role::Assistant(number)
    } else {
        return None;
    };
    let rewound: usize = report.released;
    let mut drainer: Drainer<'_> =
        Drainer { service, kind, role, worker, report, rewound, caught_up: true };
    let has_turn: bool = matches!(role, Role::Turn { .. });
    Some(if kind == Kind::Flush && has_turn { drainer.flush(queue) } else { drainer.drain(queue) })
}

/// Waits for other threads' drains, for at most the timeout.
fn wait_while<'a>(
    service: &Service,
    queue: MutexGuard<'a, Queue>,
    report: &mut FrameReport,
    is_busy: impl Fn(&Queue) -> bool,
) -> MutexGuard<'a, Queue> {
    let timeout: Duration = service.settings.barrier_timeout;
    service.drain_ended.wait_while(queue, &mut report.wait_time, |queue, waited| {
        (is_busy(queue) && waited < timeout).then(|| timeout - waited)
    })
}

/// The right to take batches from the queue.
#[derive(Clone, Copy)]
enum Role {
    /// With how many counts had come since the last turn.
    Turn {
        arrived: usize,
    },
    Assistant(u64),
}

/// Dropping it gives up its role, so that a tracing subscriber that panics costs the manager nothing.
struct Drainer<'a> {
    service: &'a Arc<Service>,
    kind: Kind,
    role: Role,
    worker: Worker,
    report: &'a mut FrameReport,
    /// What the report counted before the drain.
    rewound: usize,
    /// Whether it got through the batches and their own cascades.
    caught_up: bool,
}

impl<'a> Drainer<'a> {
    fn drain(&mut self, mut queue: MutexGuard<'a, Queue>) -> Status {
        let has_turn: bool = matches!(self.role, Role::Turn { .. });
        let budget: Option<Duration> = self.kind.budget(self.service);
        let allowance: Option<Duration> = budget.map(|budget| queue.stretch.allowance(budget));
        let may_share: bool = has_turn && self.service.settings.parallel_drain;
        let to_share: usize = if may_share { parallel::batches_to_share(&queue) } else { 0 };
        let mut selection: Selection = queue.select(match (has_turn, to_share) {
            (true, 0) => Wanted::Any,
            (true, _) => Wanted::OwnFirst,
            (false, _) => Wanted::Excess,
        });
        self.worker.take_batch(&mut queue, &mut selection);
        self.report.stretched = allowance > budget && self.worker.has_work();
        self.release(queue, &mut selection, allowance, to_share)
    }

    /// Works through the selection, with up to so many helpers, and gives back what is finished.
    fn release(
        &mut self,
        queue: MutexGuard<'a, Queue>,
        selection: &mut Selection,
        allowance: Option<Duration>,
        most_helpers: usize,
    ) -> Status {
        let _pending: usize = queue.backlog();
        drop(queue);
        if !self.worker.has_work() {
            return self.service.epochs.take_back(&mut self.worker.finished);
        }
        #[cfg(feature = "tracing")]
        let _span = super::spans::enter(|| tracing::info_span!("drain", pending = _pending));
        let start: Duration = clock::now();
        let meter: Meter = Meter::new(start, allowance);
        if most_helpers == 0 {
            self.caught_up = self.worker.work(self.service, meter, selection);
        } else {
            let mut helpers: Vec<Worker> = Vec::new();
            let job: (Meter, Selection) = (meter, *selection);
            self.caught_up =
                parallel::share(self.service, job, most_helpers, &mut self.worker, &mut helpers);
            let mut queue: MutexGuard<'_, Queue> = self.service.queue.lock();
            for helper in &mut helpers {
                helper.settle(&mut queue, self.report);
                self.worker.finished.append(&mut helper.finished);
            }
        }
        let status: Status = self.service.epochs.take_back(&mut self.worker.finished);
        self.report.drain_time += clock::now().saturating_sub(start);
        status
    }

    /// Drains round after round. After the first, it takes only what was there before the call and
    /// what its own destructors added, so other threads cannot keep it going.
    fn flush(&mut self, mut queue: MutexGuard<'a, Queue>) -> Status {
        let (first, mut used_heap): (u64, bool) = (self.report.frame, false);
        let mut selection: Selection = queue.select(Wanted::Any);
        self.worker.take_batch(&mut queue, &mut selection);
        loop {
            used_heap |= self.release(queue, &mut selection, None, 0).used_heap;
            mail::collect(self.service, None, self.report);
            if self.service.epochs.has_own_counts() {
                close(self.service, None, self.report);
            }
            queue = self.service.queue.lock();
            self.worker.settle(&mut queue, self.report);
            if !queue.assistants.is_empty() {
                queue = self.wait_for_assistants(queue);
                // They may have put back what their budgets left.
                selection = queue.select(Wanted::Any);
            }
            queue.gather(&self.service.epochs);
            queue.extend(&mut selection);
            selection.wanted = Wanted::OwnOrUpTo(first);
            if !self.worker.take_batch(&mut queue, &mut selection) {
                return Status { used_heap, ..self.service.epochs.status() };
            }
        }
    }

    /// Waits for those that are assisting now, since they may have batches from before this barrier.
    fn wait_for_assistants(&mut self, queue: MutexGuard<'a, Queue>) -> MutexGuard<'a, Queue> {
        let last: Option<u64> = queue.assistants.last().copied();
        let is_busy = |queue: &Queue| queue.assistants.first().is_some_and(|&it| Some(it) <= last);
        wait_while(self.service, queue, self.report, is_busy)
    }
}

impl Drop for Drainer<'_> {
    fn drop(&mut self) {
        let mut queue: MutexGuard<'_, Queue> = self.service.queue.lock();
        self.worker.settle(&mut queue, self.report);
        self.service.drain_ended.notify_all();
        let arrived: usize = match self.role {
            Role::Turn { arrived } => arrived,
            Role::Assistant(number) => return queue.assistants.retain(|&other| other != number),
        };
        queue.is_turn_taken = false;
        queue.spare_list = mem::take(&mut self.worker.finished);
        let (released, taken) = (self.report.released - self.rewound, self.report.drain_time);
        if self.service.settings.parallel_drain
            && let Ok(released @ 1..) = u32::try_from(released)
        {
            queue.entry_time = taken / released;
        }
        if let Some(budget) = self.service.settings.drain_budget {
            let is_gaining: bool = self.caught_up || arrived == 0 || released > arrived;
            // A batch with no count still has pages or versions to give back.
            let left: usize = queue.backlog().max(queue.batches().len());
            let progress: Progress = Progress::of(left, is_gaining, taken);
            queue.stretch.record(budget, progress);
        }
        if self.kind == Kind::EndFrame && !queue.assistants.is_empty() {
            drop(self.wait_for_assistants(queue));
        }
    }
}
