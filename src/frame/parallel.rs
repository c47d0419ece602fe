//! Shares a large drain among rayon's workers, a batch at a time.
//!
//! The barrier's thread works through the batches too. When it runs out it closes the job, and
//! waits only for helpers that have begun. One that starts later finds the job closed.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::budget::Meter;
use super::queue::{Queue, Selection};
use super::service::Service;
use super::worker::Worker;
use crate::raw::panic::Panic;
use crate::raw::sync::{self, Condvar, Mutex, MutexGuard};
use crate::raw::{Batch, destroy};

/// Waking a worker takes some microseconds, so it must be left this many counts, or this much time.
const WORTHWHILE_COUNTS: usize = if sync::MODELLED { 1 } else { 4096 };
const WORTHWHILE_TIME: Duration = Duration::from_micros(100);
/// If the workers are never free, the jobs that wait for them must not pile up.
const UNSTARTED_PER_WORKER: usize = 4;

/// How many batches there are to spare for helpers, if that is worth their while.
pub(super) fn batches_to_share(queue: &Queue) -> usize {
    let lens = queue.batches().map(Batch::costly_len);
    let (sum, longest) = lens.fold((0, 0), |(sum, longest), len| (sum + len, len.max(longest)));
    let for_helpers: usize = sum - longest;
    let is_worthwhile: bool = for_helpers >= WORTHWHILE_COUNTS
        || queue.entry_time.saturating_mul(for_helpers as u32) >= WORTHWHILE_TIME;
    if is_worthwhile { queue.batches().len() - 1 } else { 0 }
}

struct Board {
    /// `None` once the job is closed.
    service: Option<Arc<Service>>,
    helping: usize,
    done: Vec<(Worker, bool, Option<Panic>)>,
}

struct Job {
    board: Mutex<Board>,
    helper_done: Condvar,
}

impl Job {
    fn help(&self, meter: Meter, mut selection: Selection) {
        let mut board: MutexGuard<'_, Board> = self.board.lock();
        let Some(service) = board.service.clone() else { return };
        board.helping += 1;
        drop(board);
        let (mut worker, mut caught_up): (Worker, bool) = (Worker::default(), false);
        let panic: Option<Panic> = destroy::returning_panic(|| {
            #[cfg(feature = "tracing")]
            let _span = super::spans::enter(|| tracing::info_span!("drain", helper = true));
            caught_up = worker.work(&service, meter, &mut selection);
            destroy::flush_unpins();
        });
        drop(service);
        let mut board: MutexGuard<'_, Board> = self.board.lock();
        board.done.push((worker, caught_up, panic));
        board.helping -= 1;
        self.helper_done.notify_all();
    }
}

/// [`Worker::work`], with up to `most` helpers, whose workers it adds to `helpers`.
pub(super) fn share(
    service: &Arc<Service>,
    (meter, mut selection): (Meter, Selection),
    most: usize,
    worker: &mut Worker,
    helpers: &mut Vec<Worker>,
) -> bool {
    let unstarted: usize = Arc::strong_count(&service.helper_tickets) - 1;
    let room: usize = (sync::worker_count() * UNSTARTED_PER_WORKER).saturating_sub(unstarted);
    let board: Board = Board { service: Some(service.clone()), helping: 0, done: Vec::new() };
    let job: Arc<Job> = Arc::new(Job { board: Mutex::new(board), helper_done: Condvar::default() });
    for _ in 0..sync::worker_count().min(most).min(room) {
        let (job, ticket): (Arc<Job>, Arc<()>) = (job.clone(), service.helper_tickets.clone());
        sync::spawn(move || {
            drop(ticket);
            job.help(meter, selection);
        });
    }
    let mut all_caught_up: bool = worker.work(service, meter, &mut selection);

    let mut board: MutexGuard<'_, Board> = job.board.lock();
    board.service = None;
    while board.helping > 0 {
        board = job.helper_done.wait(board, Duration::MAX);
    }
    let done: Vec<(Worker, bool, Option<Panic>)> = mem::take(&mut board.done);
    drop(board);
    for (helper, caught_up, panic) in done {
        helpers.push(helper);
        all_caught_up &= caught_up;
        panic.into_iter().for_each(destroy::keep_panic);
    }
    all_caught_up
}
