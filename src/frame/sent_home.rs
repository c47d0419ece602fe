//! Destroys the `ThreadBound` values that other threads have sent back to the barrier's thread.
//!
//! Such a value may be destroyed only at its **home**, the thread that made it. If another thread drops the value, it
//! is **sent home**: it is put in the home thread's **mailbox**. To **collect** is to destroy the values in the
//! mailbox.

use std::time::Duration;

use super::budget::{DrainProgress, Meter, Stretch};
use super::inner::ManagerInner;
use super::report::FrameReport;
use super::worker;
use crate::clock;
use crate::raw::destroy::DeadQueue;
use crate::raw::thread_bound::{self, MailboxBacklog};

/// Each barrier destroys up to this many values even if its budget is spent, so that the few values of a usual frame
/// are never delayed.
const LEAST_COLLECTED: usize = 128;

/// Whether any value is waiting in this thread's mailbox.
#[inline]
pub(super) fn has_values() -> bool {
    thread_bound::mailbox_status().0 > 0
}

/// Destroys the values that were sent home to this thread, in the part of `budget` that the barrier's drain has left.
/// The mailbox has its own `Stretch`, apart from the manager's. Returns how many values it had to leave.
pub(super) fn collect(
    manager: &ManagerInner,
    budget: Option<Duration>,
    report: &mut FrameReport,
) -> usize {
    let (waiting, before): (usize, MailboxBacklog) = thread_bound::mailbox_status();
    if waiting == 0 {
        return 0;
    }

    let start: Duration = clock::now();
    let mut stretch = Stretch { level: before.stretch_level };
    let allowance: Option<Duration> = budget.map(|budget| stretch.allowance(budget));
    let meter = Meter::new(start, allowance.map(|all| all.saturating_sub(report.drain_time)));

    let mut dead = DeadQueue::default();
    let mut destroyed: usize = 0;
    worker::in_strides(manager, meter, &mut dead, |_, stride| {
        let most: usize = if destroyed == 0 { stride.max(LEAST_COLLECTED) } else { stride };
        let in_stride: usize = thread_bound::destroy_sent_home(most.min(waiting - destroyed));
        destroyed += in_stride;
        in_stride > 0
    });
    // The values' cascades may be destroyed on any thread, so leave the unfinished ones to a later leader.
    if dead.len() > 0 {
        manager.state.lock().queue.put_back(0, None, &mut dead);
    }

    let left: usize = waiting - destroyed;
    let elapsed: Duration = clock::now().saturating_sub(start);
    if let Some(budget) = budget {
        stretch.record(budget, DrainProgress::of(left > 0, left < before.len, elapsed));
        thread_bound::store_backlog(MailboxBacklog { len: left, stretch_level: stretch.level });
    }

    report.collected_thread_bound += destroyed;
    report.drain_time += elapsed;
    report.stretched |= allowance > budget;
    left
}
