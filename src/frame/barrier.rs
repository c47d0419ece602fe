//! The barrier: close the open frame, wait for those that are due, and drain.

#![deny(unsafe_code)]

use std::time::Duration;

use super::batch::{Batch, KEPT_BATCHES};
use super::drain::Drain;
use super::frame::Hold;
use super::ledger::Ledger;
use super::report::{FrameReport, Totals};
use super::shared::{Shared, State};
use crate::clock;
use crate::object::cascade;
use crate::pool::stack;
use crate::sync::{Arc, MutexGuard, thread_id};
use crate::thread_bound::Mail;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    EndFrame,
    Advance,
    Flush,
}

/// Runs a barrier. With a `hold`, it lets that go first, and closes only that frame.
pub(super) fn run(shared: &Arc<Shared>, kind: Kind, hold: Option<&mut Hold>) -> FrameReport {
    let mut barrier: Barrier<'_> = Barrier { shared, report: FrameReport::default(), drain: None };
    let is_nested: bool = stack::is_draining();
    cascade::resuming_panics(|| {
        #[cfg(feature = "tracing")]
        let span = tracing::info_span!("barrier", ?kind, frame = tracing::field::Empty).entered();
        let mut state: MutexGuard<'_, State> = shared.lock();
        barrier.report.frame = state.ledger.open.number;
        if let Some(hold) = hold {
            barrier.report.frame = hold.number;
            hold.let_go(shared, &mut state);
        }
        if !is_nested && barrier.report.frame == state.ledger.open.number {
            barrier.close_and_drain(state, kind);
        } else {
            drop(state);
        }
        if !is_nested {
            barrier.collect_mail();
        }
        barrier.finish();
        #[cfg(feature = "tracing")]
        span.record("frame", barrier.report.frame);
    });
    std::mem::take(&mut barrier.report)
}

/// Releases all that a manager has, as its last handle goes. No frame is held, and no drain runs.
pub(super) fn shut_down(shared: &Arc<Shared>) {
    let mut drain: Box<Drain> = take_everything(shared);
    cascade::gathering_panics(|| {
        drain.run(shared, None, false, &mut FrameReport::default());
        shared.depot.lock().clear();
    });
}

fn take_everything(shared: &Shared) -> Box<Drain> {
    let mut state: MutexGuard<'_, State> = shared.lock();
    state.is_alive = false;
    state.ledger.close(0);
    let mut drain: Box<Drain> = state.drain.take().expect("a drain runs only through a handle");
    gather_all(&mut drain, &mut state);
    // Slots can keep `shared` for a long time, so its memory goes now.
    state.ledger = Ledger::new();
    drain
}

fn gather_all(drain: &mut Drain, state: &mut State) {
    for batch in std::mem::take(&mut drain.passed_over) {
        drain.add(batch);
    }
    gather(drain, state, |_| true);
}

/// Gives the drain each `wanted` batch that no hold can reach.
fn gather(drain: &mut Drain, state: &mut State, wanted: impl Fn(&Batch) -> bool) {
    while let Some(batch) = state.ledger.next_ready() {
        if wanted(&batch) {
            drain.add(batch);
        } else {
            drain.passed_over.push(batch);
        }
    }
    state.totals.high_water = state.totals.high_water.max(drain.backlog());
}

struct Barrier<'a> {
    shared: &'a Arc<Shared>,
    report: FrameReport,
    /// The turn to drain, while this barrier has it.
    drain: Option<Box<Drain>>,
}

impl<'a> Barrier<'a> {
    fn close(&mut self, state: &mut State) {
        self.report.frame = state.ledger.close(self.shared.settings.max_held_frames);
        self.report.closed = true;
    }

    fn close_and_drain(&mut self, mut state: MutexGuard<'a, State>, kind: Kind) {
        self.close(&mut state);
        if kind == Kind::EndFrame {
            state = self.wait_for_holds(state);
        }
        if kind != Kind::Advance {
            state = self.wait_for_turn(state);
        }
        self.mark_stragglers(&mut state);
        self.drain = state.drain.take();
        let Some(drain) = &mut self.drain else {
            drop(state);
            return self.shared.gauge.reset(0);
        };
        gather_all(drain, &mut state);
        if kind == Kind::Flush {
            state.ledger.flusher = Some(thread_id());
        }
        drop(state);
        self.shared.gauge.reset(drain.backlog());
        if kind == Kind::Flush {
            self.flush();
        } else {
            let settings = &self.shared.settings;
            drain.run(
                self.shared,
                settings.drain_budget,
                settings.parallel_drain,
                &mut self.report,
            );
        }
    }

    fn mark_stragglers(&self, state: &mut State) {
        state.ledger.time_left(0, self.shared.settings.barrier_timeout);
    }

    /// Waits only for what this barrier made due, so that later ones cannot keep it waiting.
    fn wait_for_holds(&mut self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let timeout: Duration = self.shared.settings.barrier_timeout;
        let due: Option<u64> = self.report.frame.checked_sub(self.shared.settings.max_held_frames);
        self.wait(state, |state, _| state.ledger.time_left(due?, timeout))
    }

    fn wait_for_turn(&mut self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let timeout: Duration = self.shared.settings.barrier_timeout;
        self.wait(state, |state, waited| {
            (state.drain.is_none() && waited < timeout).then(|| timeout - waited)
        })
    }

    /// Waits for as long as `time_left` says, given the time waited so far.
    fn wait(
        &mut self,
        mut state: MutexGuard<'a, State>,
        time_left: impl Fn(&mut State, Duration) -> Option<Duration>,
    ) -> MutexGuard<'a, State> {
        let mut start: Option<Duration> = None;
        let mut waited: Duration = Duration::ZERO;
        while let Some(left) = time_left(&mut state, waited) {
            let start: Duration = *start.get_or_insert_with(clock::now);
            state = self.shared.wait(state, left);
            waited = clock::now().saturating_sub(start);
        }
        self.report.wait_time += waited;
        state
    }

    /// Drains round after round. After the first, it takes only what was there before the call and
    /// what its own destructors added, so other threads cannot keep it going.
    fn flush(&mut self) {
        let first: u64 = self.report.frame;
        loop {
            let Some(drain) = &mut self.drain else { return };
            drain.run(self.shared, None, false, &mut self.report);
            self.collect_mail();
            let mut state: MutexGuard<'_, State> = self.shared.lock();
            if state.ledger.has_flushers_counts() {
                self.close(&mut state);
            }
            self.mark_stragglers(&mut state);
            let Some(drain) = &mut self.drain else { return };
            keep_pools(drain, &mut state);
            gather(drain, &mut state, |batch| batch.frame <= first || batch.is_flushers);
            if drain.is_idle() {
                return;
            }
        }
    }

    fn collect_mail(&self) {
        let mail: Mail = Mail::fetch();
        if mail.len() > 0 {
            stack::draining(&**self.shared, || mail.destroy());
        }
    }

    /// Gives back the turn to drain.
    fn end_turn(&mut self, state: &mut State) {
        if let Some(mut drain) = self.drain.take() {
            keep_pools(&mut drain, state);
            state.totals.backlog = drain.backlog();
            state.totals.spare_bytes = self.report.spare_bytes;
            state.ledger.flusher = None;
            state.drain = Some(drain);
            self.shared.wake(state);
        }
    }

    fn finish(&mut self) {
        let mut state: MutexGuard<'_, State> = self.shared.lock();
        self.end_turn(&mut state);
        self.mark_stragglers(&mut state);
        let report: &mut FrameReport = &mut self.report;
        let totals: &mut Totals = &mut state.totals;
        totals.released += report.released as u64;
        totals.released_bytes = totals.released_bytes.saturating_add(report.released_bytes as u64);
        totals.wait_time += report.wait_time;
        totals.drain_time += report.drain_time;
        report.backlog = totals.backlog;
        report.spare_bytes = totals.spare_bytes;
        report.high_water = totals.high_water;
        report.held_back = state.ledger.held_back();
        report.stragglers = state.ledger.stragglers();
        if let Some(straggler) = report.stragglers.first()
            && !std::mem::replace(&mut state.has_warned_of_straggler, true)
        {
            drop(state);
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
        if self.drain.is_some() {
            self.end_turn(&mut self.shared.lock());
        }
    }
}

fn keep_pools(drain: &mut Drain, state: &mut State) {
    drain.worker.touched.drain(..).for_each(|batch| state.ledger.reuse(batch));
    drain.worker.touched.shrink_to(KEPT_BATCHES * 2);
}
