//! The barrier: the call that closes a frame and releases what is no longer in use.
//!
//! `end_frame`, `advance` and `flush` are its three kinds. `Frame::end` drops its hold, and then runs an `end_frame` if
//! its frame is still open. All three kinds run the same steps, in [`Barrier::run`]:
//!
//! 1. **Close** the open frame and open the next. First, the frame adopts any [strays], which are counts
//!    that were autoreleased with no pool to take them.
//! 2. **Wait** until each frame that is due has no hold or is overdue. Only `end_frame` and `Frame::end` do this.
//! 3. **Gather** into the [queue](super::queue) the batches that no hold can reach. A batch stays blocked there while
//!    an earlier frame is held, until `deadlines` lets it pass that frame. A pool whose objects have no destructor and
//!    were never shared may skip the queue, and be reset at once: see `Barrier::gather`.
//! 4. **Drain** the queue, if it is this barrier's [turn](super::turn), or if the barrier that has the turn needs an
//!    assistant. Every kind but `advance` first waits for the turn, for at most `barrier_timeout`.
//! 5. Destroy the `ThreadBound` values that were [sent home](sent_home): those that this thread created and another
//!    thread dropped.
//! 6. **Report**, and now and then free surplus memory (see [decay]).
//!
//! The steps hand [`Locks`], which is the barrier lock and the manager's lock, from one to the next. A step that waits
//! or runs destructors drops both locks and takes them again, so a barrier with nothing to destroy usually takes them
//! only once.
//!
//! These are the calls that lead from `Frame::end` to a destructor:
//!
//! ```text
//! Barrier::run
//! ├─ close                         moves each seat's holds and lists to the ledger
//! ├─ wait_for_holds                the end of a frame's last hold makes its pools ready
//! └─ gather_and_drain
//!    ├─ gather                     moves the ready batches to the queue, and admits those that need not wait
//!    └─ drain                      takes the turn
//!       └─ drain_once              works out the time allowed, and selects the batches
//!          └─ release              drops both locks
//!             └─ DrainWorker::work
//!                └─ Batch::release releases counts, and destroys each object that has none left
//! ```

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::budget::{DrainProgress, Meter};
use super::closers::EndCall;
use super::inner::{Locks, ManagerInner};
use super::queue::{BatchQueue, Selection, WantedBatches};
use super::report::FrameReport;
use super::turn::{DrainOutcome, DrainRole, DrainTurn};
use super::worker::DrainWorker;
use super::{decay, parallel, sent_home, strays};
use crate::clock;
use crate::raw::sync::Ordering;
use crate::raw::{destroy, stack};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum BarrierKind {
    EndFrame,
    Advance,
    Flush,
}

/// Runs a barrier. `end` is `Some` only for a call from `Frame::end`. If that call's frame is already closed, the
/// barrier skips steps 1 to 4.
pub(super) fn run(
    manager: &Arc<ManagerInner>,
    kind: BarrierKind,
    end: Option<EndCall>,
) -> FrameReport {
    let budget: Option<Duration> =
        if kind == BarrierKind::Flush { None } else { manager.settings.drain_budget };
    let mut report = FrameReport::default();
    destroy::resuming_panic(|| {
        #[cfg(feature = "tracing")]
        let span = super::spans::enter(|| {
            tracing::info_span!("barrier", ?kind, frame = tracing::field::Empty)
        });
        Barrier { manager, kind, budget, report: &mut report }.run(end);
        #[cfg(feature = "tracing")]
        span.record("frame", report.frame);
    });
    report
}

/// One run of the barrier.
struct Barrier<'a> {
    manager: &'a Arc<ManagerInner>,
    kind: BarrierKind,
    budget: Option<Duration>,
    report: &'a mut FrameReport,
}

impl<'a> Barrier<'a> {
    #[inline]
    fn run(&mut self, end: Option<EndCall>) {
        // A barrier that is called from inside a drain, for example by a destructor, closes nothing and drains nothing.
        // It only returns a report.
        let is_inside_drain: bool = stack::is_draining();
        let mut locks: Locks<'a> = self.manager.lock();

        if !is_inside_drain && end.is_none_or(|end| end.frame == locks.epochs.open_frame()) {
            self.close(&mut locks);
            if locks.epochs.is_any_closed_frame_held() {
                if let Some(end) = end {
                    locks.state.closers.add(end, &locks.epochs);
                }
                locks = self.wait_for_holds(locks);
            }
            locks = self.gather_and_drain(locks);
        } else {
            self.report.frame = end.map_or(locks.epochs.open_frame(), |end| end.frame);
            self.report.closed_at = end.and_then(|end| locks.state.closers.location_of(end.frame));
        }

        let mut left_in_mailbox: usize = 0;
        if !is_inside_drain && sent_home::has_values() {
            drop(locks);
            left_in_mailbox = sent_home::collect(self.manager, self.budget, self.report);
            locks = self.manager.lock();
        }
        self.finish(locks);
        self.report.backlog += left_in_mailbox;
    }

    #[inline]
    fn close(&mut self, locks: &mut Locks<'a>) {
        self.report.frame = locks.epochs.open_frame();
        self.report.closed = true;
        if strays::exist() {
            strays::move_to(&mut locks.epochs);
        }
        locks.epochs.close_frame();
        locks.state.deadlines.note_close(&locks.epochs, &self.manager.settings);
    }

    /// Waits for the frames that were due when this barrier closed its frame, until each has no hold or is overdue.
    /// Frames that fall due later do not extend the wait.
    #[inline(never)]
    fn wait_for_holds(&mut self, mut locks: Locks<'a>) -> Locks<'a> {
        let end_of_due: u64 = locks.state.deadlines.first_not_due();
        while self.kind == BarrierKind::EndFrame
            && let Some((frame, time_left)) =
                locks.state.deadlines.oldest_not_overdue(&locks.epochs)
            && frame < end_of_due
        {
            let start: Duration = clock::now();
            drop(locks.state);
            locks.epochs.wait_for_a_hold_to_end(time_left);
            locks = self.manager.lock();
            self.report.wait_time += clock::now().saturating_sub(start);
        }
        locks
    }

    /// Waits for other threads' drains until `is_busy` returns false, or for at most `barrier_timeout`.
    fn wait_for_drains(
        &mut self,
        locks: Locks<'a>,
        is_busy: impl Fn(&DrainTurn) -> bool,
    ) -> Locks<'a> {
        if !is_busy(&locks.state.turn) {
            return locks;
        }
        let Locks { mut state, epochs } = locks;
        drop(epochs);

        let start: Duration = clock::now();
        let timeout: Duration = self.manager.settings.barrier_timeout;
        let mut waited = Duration::ZERO;
        while is_busy(&state.turn) && waited < timeout {
            state = self.manager.drain_ended.wait(state, timeout - waited);
            waited = clock::now().saturating_sub(start);
        }
        self.report.wait_time += waited;
        Locks { state, epochs: self.manager.epochs.lock() }
    }

    /// Moves the batches that no hold can reach into the queue.
    ///
    /// If no closed frame is held, a pool of the frame that has just closed may skip the queue. If its objects have no
    /// destructor and were never shared, it is *rewound* here, under the locks: it is reset without visiting them.
    #[inline]
    fn gather(&mut self, Locks { state, epochs }: &mut Locks<'a>) {
        let may_rewind: bool = !epochs.is_any_closed_frame_held();
        while let Some(mut batch) = epochs.pop_ready() {
            let is_newest: bool = batch.frame() == self.report.frame;
            if may_rewind
                && is_newest
                && let Some(released) = batch.try_rewind()
            {
                self.report.add_pool(batch.frame(), batch.source(), released);
                epochs.reuse(batch);
            } else {
                state.queue.add(batch);
            }
        }

        if state.queue.has_blocked() {
            let is_overloaded: bool = state.queue.is_overloaded();
            let limit: u64 = state.deadlines.first_blocking_frame(epochs, is_overloaded);
            state.queue.admit_before(limit);
        }
    }

    /// Gathers the ready batches, and drains if there is anything to do. Every kind of barrier but `advance` first
    /// waits for another thread's turn to end.
    #[inline]
    fn gather_and_drain(&mut self, mut locks: Locks<'a>) -> Locks<'a> {
        self.gather(&mut locks);
        if self.kind != BarrierKind::Advance && locks.state.turn.is_taken() {
            locks = self.wait_for_drains(locks, |turn| turn.is_taken());
            self.gather(&mut locks);
        }

        let state = &mut *locks.state;
        let found: usize = state.queue.backlog() + self.report.released;
        state.totals.high_water = state.totals.high_water.max(found);
        self.manager.gauge.reset(found);

        if state.queue.has_work()
            || state.turn.is_anyone_draining()
            || self.kind == BarrierKind::Flush
        {
            return self.drain(locks);
        }
        if let Some(budget) = self.budget {
            state.turn.stretch.record(budget, DrainProgress::Cleared(Duration::ZERO));
        }
        locks
    }

    /// Drains as the leader if the turn is free. Otherwise drains as an assistant if the leader needs one, or returns
    /// at once.
    #[inline(never)]
    fn drain(&mut self, mut locks: Locks<'a>) -> Locks<'a> {
        let state = &mut *locks.state;
        let Some(role) = state.turn.take_role(&mut state.queue) else { return locks };
        let is_leader: bool = matches!(role, DrainRole::Leader { .. });
        let mut worker: DrainWorker =
            if is_leader { DrainWorker::leading(&mut state.queue) } else { DrainWorker::default() };
        // So far, the report counts only the pools that `gather` rewound. They are no part of this drain's outcome.
        let rewound: usize = self.report.released;

        locks = if is_leader && self.kind == BarrierKind::Flush {
            self.flush(locks, &mut worker)
        } else {
            self.drain_once(locks, &mut worker, role)
        };

        let state = &mut *locks.state;
        let outcome = DrainOutcome {
            released: self.report.released - rewound,
            time: self.report.drain_time,
            caught_up: !worker.was_cut_short,
        };
        state.turn.end_role(role, outcome, &state.queue, &self.manager.settings);
        self.manager.drain_ended.notify_all();
        if is_leader {
            worker.stop_leading(&mut state.queue);
        }
        if is_leader && self.kind == BarrierKind::EndFrame {
            locks = self.wait_for_assistants(locks);
        }
        locks
    }

    /// Drains the batches that are in the queue now, as far as the budget allows.
    fn drain_once(
        &mut self,
        mut locks: Locks<'a>,
        worker: &mut DrainWorker,
        role: DrainRole,
    ) -> Locks<'a> {
        let state = &mut *locks.state;
        let allowance = self.budget.map(|budget| state.turn.stretch.allowance(budget));
        let (wanted, helpers): (WantedBatches, usize) = match role {
            DrainRole::Assistant(_) => (WantedBatches::WhileAssistantsNeeded, 0),
            DrainRole::Leader { .. } if !self.manager.settings.parallel_drain => {
                (WantedBatches::Any, 0)
            }
            DrainRole::Leader { .. } => parallel::plan(&mut state.queue, state.turn.time_per_count),
        };

        let mut selection: Selection = state.queue.select(wanted);
        worker.take_batch(&mut state.queue, &mut selection);
        self.report.stretched = allowance > self.budget && worker.has_work();
        self.release(locks, worker, &mut selection, allowance, helpers)
    }

    /// Releases the selected batches with the locks dropped. Then retakes the locks, and returns the finished batches
    /// to the manager and the unfinished work to the queue.
    fn release(
        &mut self,
        locks: Locks<'a>,
        worker: &mut DrainWorker,
        selection: &mut Selection,
        allowance: Option<Duration>,
        most_helpers: usize,
    ) -> Locks<'a> {
        if !worker.has_work() {
            return locks;
        }
        let _pending: usize = locks.state.queue.backlog();
        drop(locks);

        let start: Duration = clock::now();
        let mut helpers: Vec<DrainWorker> = Vec::new();
        // Even if a tracing subscriber panics, the work is handed back and the turn is given up.
        destroy::catching(|| {
            #[cfg(feature = "tracing")]
            let _span = super::spans::enter(|| tracing::info_span!("drain", pending = _pending));
            let meter = Meter::new(start, allowance);
            if most_helpers == 0 {
                worker.work(self.manager, meter, selection);
            } else {
                helpers = parallel::share(self.manager, worker, meter, *selection, most_helpers);
            }
        });

        helpers.iter_mut().for_each(DrainWorker::recycle_finished);
        worker.recycle_finished();
        self.report.drain_time += clock::now().saturating_sub(start);

        let mut locks: Locks<'a> = self.manager.lock();
        for helper in &mut helpers {
            helper.hand_back(&mut locks, self.report);
        }
        worker.hand_back(&mut locks, self.report);
        locks
    }

    /// Drains in rounds, with no budget. Destructors may add counts to the open frame, so a round closes that frame too
    /// if this thread has put anything in it. Later rounds take only the batches of frames up to the one that this call
    /// first closed, and the batches that this thread filled. So other threads cannot prolong the flush.
    fn flush(&mut self, mut locks: Locks<'a>, worker: &mut DrainWorker) -> Locks<'a> {
        let first_frame: u64 = self.report.frame;
        let mut selection: Selection = locks.state.queue.select(WantedBatches::Any);
        worker.take_batch(&mut locks.state.queue, &mut selection);
        let mut had_batch = true;
        loop {
            drop(self.release(locks, worker, &mut selection, None, 0));
            destroy::catching(|| _ = sent_home::collect(self.manager, None, self.report));
            locks = self.manager.lock();
            if locks.epochs.has_own_counts() {
                self.close(&mut locks);
            }

            // An assistant puts back the batches and cascades that it had no budget for. So once no assistant is
            // running, all the remaining work is in the queue.
            locks.state.turn.refuses_assistants = true;
            locks = self.wait_for_assistants(locks);
            locks.state.turn.refuses_assistants = false;

            self.gather(&mut locks);
            let queue: &mut BatchQueue = &mut locks.state.queue;
            selection = queue.select(WantedBatches::OwnOrUpTo(first_frame));
            let has_batch: bool = worker.take_batch(queue, &mut selection);
            // Cascades do not record their frame. So stop taking them after two rounds in a row with no batch, or other
            // threads could prolong the flush by leaving more.
            if had_batch || has_batch {
                worker.take_cascades(queue);
            }
            had_batch = has_batch;
            if !worker.has_work() {
                return locks;
            }
        }
    }

    /// Waits for the assistants that are running now, for at most `barrier_timeout`. They may have taken batches that
    /// this barrier would otherwise have released before it returned.
    fn wait_for_assistants(&mut self, locks: Locks<'a>) -> Locks<'a> {
        let Some(newest) = locks.state.turn.newest_assistant() else { return locks };
        self.wait_for_drains(locks, |turn| turn.has_assistant_up_to(newest))
    }

    /// Frees surplus memory if it is time to, and fills in the rest of the report. The first time that the manager has
    /// a straggler (a hold on an overdue frame), also logs a warning.
    #[inline]
    fn finish(&mut self, mut locks: Locks<'a>) {
        let report: &mut FrameReport = self.report;
        if report.closed {
            locks = decay::count_barrier(self.manager, locks, self.budget, report);
        }

        let Locks { state, epochs } = &mut locks;
        report.backlog = state.queue.backlog();
        report.held_back = epochs.held_back();
        state.totals.add(report);
        report.spare_bytes = state.totals.spare_bytes;
        report.high_water = state.totals.high_water;
        if !epochs.is_any_closed_frame_held() {
            return;
        }

        report.stragglers = state.deadlines.stragglers(epochs);
        if let Some(first) = report.stragglers.first()
            && !state.has_warned_of_straggler
        {
            state.has_warned_of_straggler = true;
            drop(locks);
            log::warn!(
                "{first}, past the barrier's timeout, and nothing retired since can be released: \
                 drop that `Frame` sooner, or raise `max_held_frames` or `barrier_timeout`. This is \
                 logged once; `FrameReport::stragglers` lists such holds"
            );
        }
    }
}

/// Shuts the manager down and releases all its counts, if it has no handle and no hold left. No barrier can be
/// running in that case.
///
/// This function opens no tracing span, since it often runs in a thread-local's destructor, where subscribers may
/// panic.
pub(super) fn shut_down_if_unused(manager: &ManagerInner) {
    let is_unowned = || -> bool { manager.handles.load(Ordering::Relaxed) == 0 };
    // Shutting down can itself run destructors. `nested` delays their panics until everything else is released.
    destroy::nested(|| {
        let Some(batches) = manager.epochs.shut_down(is_unowned) else { return };
        let mut state = manager.state.lock();
        for batch in batches {
            state.queue.add(batch);
        }
        state.queue.admit_before(u64::MAX);
        let mut worker = DrainWorker::leading(&mut state.queue);
        let mut selection: Selection = state.queue.select(WantedBatches::Any);
        drop(state);

        worker.work(manager, Meter::new(Duration::ZERO, None), &mut selection);
        worker.recycle_finished();
        drop(worker);
        manager.epochs.heap().clear();
        let _emptied = mem::take(&mut *manager.state.lock());
    });
}
