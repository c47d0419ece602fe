//! The barrier: close the open frame, wait for those that are due, and drain.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::budget::{Meter, Progress};
use super::queue::{Queue, Selection, Wanted};
use super::report::{FrameReport, Straggler, Totals};
use super::service::Service;
use super::worker::Worker;
use super::{mail, parallel};
use crate::clock;
use crate::raw::{Batch, Census, Epochs, Status, destroy, stack};
use crate::sync::{MutexGuard, Ordering, unique_id};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    EndFrame,
    Advance,
    Flush,
}

/// Runs a barrier. With `only`, it closes no frame but that one.
pub(super) fn run(service: &Arc<Service>, kind: Kind, only: Option<u64>) -> FrameReport {
    let mut barrier: Barrier<'_> = Barrier::new(service);
    let is_nested: bool = stack::is_draining();
    destroy::resuming_panic(|| {
        #[cfg(feature = "tracing")]
        let span = tracing::info_span!("barrier", ?kind, frame = tracing::field::Empty).entered();
        if !is_nested {
            barrier.close_and_drain(kind, only);
            barrier.collect_mail(kind);
        }
        barrier.finish(only);
        #[cfg(feature = "tracing")]
        span.record("frame", barrier.report.frame);
    });
    mem::take(&mut barrier.report)
}

/// Releases all that a manager has, if no handle and no hold is left. No drain is running then.
///
/// It makes no span, since this is often a thread-local's destructor, where subscribers may panic.
pub(super) fn shut_down_if_unused(service: &Service) {
    let is_unowned = || -> bool { service.handles.load(Ordering::Relaxed) == 0 };
    let Some(batches) = service.epochs.shut_down(is_unowned) else { return };
    let (mut worker, mut queue): (Worker, MutexGuard<'_, Queue>) =
        (Worker::default(), service.queue.lock());
    batches.into_iter().for_each(|batch| queue.add(batch));
    worker.take_dead(&mut queue);
    let mut selection: Selection = queue.select(Wanted::Any);
    drop(queue);
    destroy::nested(|| {
        worker.work(service, Meter::new(Duration::ZERO, None), &mut selection);
        service.epochs.take_back(&mut worker.finished, false);
        service.epochs.free_spares();
        let _emptied: Queue = mem::take(&mut service.queue.lock());
    });
}

/// The right to take batches from the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Turn,
    Assistant(u64),
}

struct Barrier<'a> {
    service: &'a Arc<Service>,
    epochs: &'a Epochs,
    report: FrameReport,
    role: Option<Role>,
    worker: Worker,
    /// Where the manager stood after the drain, unless user code has run since.
    status: Option<Status>,
    census: Option<Census>,
    /// What the stretch of the budget has yet to hear of.
    outcome: Option<Outcome>,
    left_at_home: usize,
}

/// How a turn went.
struct Outcome {
    arrived: usize,
    caught_up: bool,
}

impl<'a> Barrier<'a> {
    fn new(service: &'a Arc<Service>) -> Self {
        let (report, worker): (FrameReport, Worker) = Default::default();
        let epochs: &Epochs = &service.epochs;
        Self {
            service,
            epochs,
            report,
            role: None,
            worker,
            status: None,
            census: None,
            outcome: None,
            left_at_home: 0,
        }
    }

    fn close_and_drain(&mut self, kind: Kind, only: Option<u64>) {
        let Some(closed) = self.epochs.close(only) else { return };
        (self.report.frame, self.report.closed) = (closed.frame, true);
        if kind == Kind::EndFrame && closed.has_holds {
            self.epochs.wait_for_holds(closed.frame, &mut self.report.wait_time);
        }
        let mut queue: MutexGuard<'_, Queue> = self.service.queue.lock();
        if kind != Kind::Advance {
            queue = self.wait_while(queue, |queue| queue.is_turn_taken);
        }
        queue.gather(self.epochs);
        self.epochs.gauge().reset(queue.backlog());
        if !queue.is_turn_taken {
            (queue.is_turn_taken, self.role) = (true, Some(Role::Turn));
            self.worker.finished = mem::take(&mut queue.spare_list);
        } else if queue.has_pile() {
            let number: u64 = unique_id();
            queue.assistants.push(number);
            self.role = Some(Role::Assistant(number));
        } else {
            return;
        }
        if kind == Kind::Flush && self.role == Some(Role::Turn) {
            self.flush(queue);
        } else {
            self.drain(queue, kind);
        }
    }

    /// Waits for other threads' drains, for at most the timeout.
    fn wait_while(
        &mut self,
        queue: MutexGuard<'a, Queue>,
        is_busy: impl Fn(&Queue) -> bool,
    ) -> MutexGuard<'a, Queue> {
        let timeout: Duration = self.service.settings.barrier_timeout;
        self.service.drain_ended.wait_while(queue, &mut self.report.wait_time, |queue, waited| {
            (is_busy(queue) && waited < timeout).then(|| timeout - waited)
        })
    }

    /// Waits for those that are assisting now, since they may have batches from before this barrier.
    fn wait_for_assistants(&mut self, queue: MutexGuard<'a, Queue>) -> MutexGuard<'a, Queue> {
        let last: Option<u64> = queue.assistants.last().copied();
        self.wait_while(queue, |queue| queue.assistants.first().is_some_and(|&it| Some(it) <= last))
    }

    fn drain(&mut self, mut queue: MutexGuard<'a, Queue>, kind: Kind) {
        let (settings, has_turn) = (&self.service.settings, self.role == Some(Role::Turn));
        let budget: Option<Duration> = self.budget(kind);
        let allowance: Option<Duration> = budget.map(|budget| queue.stretch.allowance(budget));
        let may_share: bool = has_turn && settings.parallel_drain;
        let to_share: usize = if may_share { parallel::batches_to_share(&queue) } else { 0 };
        let mut selection: Selection = queue.select(match (has_turn, to_share) {
            (true, 0) => Wanted::Any,
            (true, _) => Wanted::OwnFirst,
            (false, _) => Wanted::Excess,
        });
        if has_turn {
            self.worker.take_dead(&mut queue);
            self.outcome =
                Some(Outcome { arrived: mem::take(&mut queue.arrived), caught_up: true });
        }
        self.worker.take_batch(&mut queue, &mut selection);
        let (_pending, is_assisted): (usize, bool) =
            (queue.backlog(), !queue.assistants.is_empty());
        drop(queue);

        let start: Option<Duration> = self.worker.has_work().then(clock::now);
        if let Some(start) = start {
            #[cfg(feature = "tracing")]
            let _span = tracing::info_span!("drain", pending = _pending).entered();
            let caught_up: bool = self.release((Meter::new(start, allowance), selection), to_share);
            self.outcome.iter_mut().for_each(|outcome| outcome.caught_up = caught_up);
            self.report.stretched = allowance > budget;
        }
        self.recycle(start, allowance);
        if kind != Kind::Advance && has_turn && (is_assisted || start.is_some()) {
            drop(self.wait_for_assistants(self.service.queue.lock()));
        }
    }

    /// True if it got through the batches and their own cascades.
    fn release(&mut self, (meter, mut selection): (Meter, Selection), to_share: usize) -> bool {
        if to_share == 0 {
            return self.worker.work(self.service, meter, &mut selection);
        }
        let mut helpers: Vec<Worker> = Vec::new();
        let caught_up: bool = parallel::share(
            self.service,
            (meter, selection),
            to_share,
            &mut self.worker,
            &mut helpers,
        );
        let mut queue: MutexGuard<'_, Queue> = self.service.queue.lock();
        for helper in &mut helpers {
            helper.settle(&mut queue, &mut self.report);
            self.worker.finished.append(&mut helper.finished);
        }
        caught_up
    }

    /// Gives the finished batches back for reuse, and frees what is surplus while there is time. The
    /// drain began at `start`, if it had anything to do.
    fn recycle(&mut self, mut start: Option<Duration>, allowance: Option<Duration>) {
        let has_turn: bool = self.role == Some(Role::Turn);
        self.status = Some(self.epochs.take_back(&mut self.worker.finished, has_turn));
        if has_turn {
            let (census, has_surplus): (Census, bool) = self.epochs.heap().age(1);
            self.census = Some(census);
            if has_surplus {
                let mut meter: Meter = Meter::new(*start.get_or_insert_with(clock::now), allowance);
                while self.epochs.heap().shed() && meter.has_time() {}
                self.census = Some(self.epochs.heap().census());
            }
        }
        if let Some(start) = start {
            self.report.drain_time += clock::now().saturating_sub(start);
        }
    }

    /// Drains round after round. After the first, it takes only what was there before the call and
    /// what its own destructors added, so other threads cannot keep it going.
    fn flush(&mut self, mut queue: MutexGuard<'a, Queue>) {
        let mut selection: Selection = queue.select(Wanted::Any);
        let first: u64 = self.report.frame;
        self.outcome = Some(Outcome { arrived: mem::take(&mut queue.arrived), caught_up: true });
        self.worker.take_dead(&mut queue);
        self.worker.take_batch(&mut queue, &mut selection);
        loop {
            let _pending: usize = queue.backlog();
            drop(queue);
            if self.worker.has_work() {
                #[cfg(feature = "tracing")]
                let _span = tracing::info_span!("drain", pending = _pending).entered();
                let start: Duration = clock::now();
                self.worker.work(self.service, Meter::new(start, None), &mut selection);
                self.epochs.take_back(&mut self.worker.finished, false);
                self.report.drain_time += clock::now().saturating_sub(start);
            }
            mail::collect(self.service, None, &mut self.report);
            if self.epochs.has_own_counts()
                && let Some(closed) = self.epochs.close(None)
            {
                self.report.frame = closed.frame;
            }
            queue = self.service.queue.lock();
            self.worker.settle(&mut queue, &mut self.report);
            if !queue.assistants.is_empty() {
                queue = self.wait_for_assistants(queue);
                // They may have put back what their budgets left.
                selection = queue.select(Wanted::Any);
            }
            queue.gather(self.epochs);
            queue.extend(&mut selection);
            selection.wanted = Wanted::OwnOrUpTo(first);
            if !self.worker.take_batch(&mut queue, &mut selection) {
                drop(queue);
                return self.recycle(None, None);
            }
        }
    }

    /// Gives the queue what this barrier has not done, and gives up its role.
    fn stand_down(&mut self, queue: &mut Queue) {
        let Some(role) = self.role.take() else { return };
        self.worker.settle(queue, &mut self.report);
        match role {
            Role::Assistant(number) => queue.assistants.retain(|&other| other != number),
            Role::Turn => {
                queue.is_turn_taken = false;
                queue.spare_list = mem::take::<Vec<Batch>>(&mut self.worker.finished);
                queue.age();
            }
        }
        if let Some(Outcome { arrived, caught_up }) = self.outcome.take() {
            let FrameReport { released, drain_time, .. } = self.report;
            if let Ok(released @ 1..) = u32::try_from(released) {
                queue.entry_time = drain_time / released;
            }
            if let Some(budget) = self.service.settings.drain_budget {
                let is_gaining: bool = caught_up || arrived == 0 || released > arrived;
                queue.stretch.record(budget, Progress::of(queue.backlog(), is_gaining, drain_time));
            }
        }
        self.service.drain_ended.notify_all();
    }

    /// A flush that had the turn has done this at each round.
    fn collect_mail(&mut self, kind: Kind) {
        if kind != Kind::Flush || self.role != Some(Role::Turn) {
            let budget: Option<Duration> = self.budget(kind);
            self.left_at_home = mail::collect(self.service, budget, &mut self.report);
            self.status.take_if(|_| self.report.collected_thread_bound > 0);
        }
    }

    fn budget(&self, kind: Kind) -> Option<Duration> {
        self.service.settings.drain_budget.filter(|_| kind != Kind::Flush)
    }

    fn finish(&mut self, only: Option<u64>) {
        let status: Status = self.status.take().unwrap_or_else(|| self.epochs.status());
        let mut queue: MutexGuard<'_, Queue> = self.service.queue.lock();
        self.stand_down(&mut queue);
        let (report, backlog): (&mut FrameReport, usize) = (&mut self.report, queue.backlog());
        let totals: &mut Totals = &mut queue.totals;
        totals.add(report);
        if let Some(census) = self.census {
            totals.spare_bytes = census.spare_bytes + status.idle_pages.1;
        }
        if !report.closed {
            report.frame = only.unwrap_or(status.open_frame);
        }
        (report.spare_bytes, report.high_water) = (totals.spare_bytes, totals.high_water);
        (report.backlog, report.held_back) = (backlog + self.left_at_home, status.held_back);
        report.stragglers = status.stragglers.into_iter().map(Straggler::at).collect();
        if let Some(straggler) = report.stragglers.first()
            && !mem::replace(&mut queue.has_warned_of_straggler, true)
        {
            drop(queue);
            log::warn!(
                "{straggler}, past the barrier's timeout, and nothing retired since can be released: \
                 drop that `Frame` sooner, or raise `max_held_frames` or `barrier_timeout`. This is \
                 logged once; `FrameReport::stragglers` lists every such hold"
            );
        }
    }
}

impl Drop for Barrier<'_> {
    /// A tracing subscriber that panics must not cost the manager its drain.
    fn drop(&mut self) {
        if self.role.is_some() {
            self.stand_down(&mut self.service.queue.lock());
        }
    }
}
