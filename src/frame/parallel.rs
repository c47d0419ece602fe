//! Shares a large drain among rayon's workers, a batch at a time.
//!
//! The leader spawns rayon jobs, called **helpers**, and releases batches itself too. When the leader finishes, it
//! **closes** the shared drain, and waits, with no timeout, for the helpers that have started. A helper that starts
//! later finds the drain closed, and returns. A helper is not an assistant, which is another thread's barrier.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::budget::Meter;
use super::inner::ManagerInner;
use super::queue::{BatchQueue, Selection, WantedBatches};
use super::worker::DrainWorker;
use crate::raw::destroy;
use crate::raw::panic::Panic;
use crate::raw::sync::{self, Condvar, Mutex, MutexGuard};

/// Waking a helper takes some microseconds. So helpers are woken only if they would get this many counts, at a few
/// nanoseconds each, or `WORTHWHILE_TIME` of work, as estimated from the last drain.
const WORTHWHILE_COUNTS: usize = if sync::MODELLED {
    1
} else if sync::SMALL {
    25
} else {
    4096
};
const WORTHWHILE_TIME: Duration = Duration::from_micros(100);
/// Limits the helpers that are spawned but not started, so that they cannot pile up while rayon's threads are busy.
const MOST_UNSTARTED_PER_THREAD: usize = 4;

/// Returns the order in which to take batches, and how many helpers are worth waking.
pub(super) fn plan(queue: &mut BatchQueue, time_per_count: Duration) -> (WantedBatches, usize) {
    let lens = queue.lens_to_visit();
    let batches: usize = lens.len();
    let (sum, longest) = lens.fold((0, 0), |(sum, longest), len| (sum + len, len.max(longest)));
    // The barrier's own thread can release the longest batch, so only the other batches are work for helpers.
    let for_helpers: usize = sum - longest;
    let is_worthwhile: bool = for_helpers >= WORTHWHILE_COUNTS
        || time_per_count.saturating_mul(for_helpers as u32) >= WORTHWHILE_TIME;
    if is_worthwhile { (WantedBatches::OwnFirst, batches - 1) } else { (WantedBatches::Any, 0) }
}

struct Helpers {
    /// `None` once the shared drain is closed.
    manager: Option<Arc<ManagerInner>>,
    /// How many helpers have started and not yet finished.
    helping: usize,
    done: Vec<(DrainWorker, Option<Panic>)>,
}

struct SharedDrain {
    helpers: Mutex<Helpers>,
    helper_done: Condvar,
}

impl SharedDrain {
    fn help(&self, meter: Meter, mut selection: Selection) {
        let mut helpers: MutexGuard<'_, Helpers> = self.helpers.lock();
        let Some(manager) = helpers.manager.clone() else { return };
        helpers.helping += 1;
        drop(helpers);

        let mut worker = DrainWorker::default();
        let panic: Option<Panic> = destroy::returning_panic(|| {
            #[cfg(feature = "tracing")]
            let _span = super::spans::enter(|| tracing::info_span!("drain", helper = true));
            worker.work(&manager, meter, &mut selection);
            destroy::flush_unpins();
        });
        drop(manager);
        let mut helpers: MutexGuard<'_, Helpers> = self.helpers.lock();
        helpers.done.push((worker, panic));
        helpers.helping -= 1;
        self.helper_done.notify_all();
    }
}

/// Runs [`DrainWorker::work`] with up to `most` helpers. Returns the `DrainWorker` of each helper that took part.
pub(super) fn share(
    manager: &Arc<ManagerInner>,
    worker: &mut DrainWorker,
    meter: Meter,
    mut selection: Selection,
    most: usize,
) -> Vec<DrainWorker> {
    let unstarted: usize = Arc::strong_count(&manager.unstarted_helpers) - 1;
    let room: usize = (sync::worker_count() * MOST_UNSTARTED_PER_THREAD).saturating_sub(unstarted);
    let helpers = Helpers { manager: Some(manager.clone()), helping: 0, done: Vec::new() };
    let job =
        Arc::new(SharedDrain { helpers: Mutex::new(helpers), helper_done: Condvar::default() });

    for _ in 0..sync::worker_count().min(most).min(room) {
        let job: Arc<SharedDrain> = job.clone();
        let ticket: Arc<()> = manager.unstarted_helpers.clone();
        sync::spawn(move || {
            drop(ticket);
            job.help(meter, selection);
        });
    }

    worker.work(manager, meter, &mut selection);

    let mut helpers: MutexGuard<'_, Helpers> = job.helpers.lock();
    helpers.manager = None;
    while helpers.helping > 0 {
        helpers = job.helper_done.wait(helpers, Duration::MAX);
    }
    let done: Vec<(DrainWorker, Option<Panic>)> = mem::take(&mut helpers.done);
    drop(helpers);

    let mut workers: Vec<DrainWorker> = Vec::with_capacity(done.len());
    for (helper, panic) in done {
        worker.was_cut_short |= helper.was_cut_short;
        workers.push(helper);
        if let Some(panic) = panic {
            destroy::keep_panic(panic);
        }
    }
    workers
}
