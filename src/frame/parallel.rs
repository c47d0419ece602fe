//! Shares a large drain among rayon's workers, a batch at a time.
//!
//! The barrier's thread works through the batches too. When it runs out it closes the job, and
//! waits only for helpers that have begun. One that starts later finds the job closed.

#![deny(unsafe_code)]

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use super::batch::Batch;
use super::budget::Meter;
use super::shared::Shared;
use super::worker::Worker;
use crate::object::cascade::{self, Panic};
use crate::sync::{self, Arc, Condvar, Mutex, MutexGuard};

/// Waking a worker takes some microseconds, so it must be left this many entries, or this much time.
const WORTHWHILE_ENTRIES: usize = if sync::MODELLED { 1 } else { 4096 };
const WORTHWHILE_TIME: Duration = Duration::from_micros(100);
/// If the workers are never free, the jobs that wait for them must not pile up.
const UNSTARTED_PER_WORKER: usize = 4;

pub(super) fn is_worthwhile(batches: &VecDeque<Batch>, entry_time: Duration) -> bool {
    let lens = batches.iter().map(|batch| batch.entries.len());
    let for_helpers: usize = lens.clone().sum::<usize>() - lens.max().unwrap_or(0);
    for_helpers >= WORTHWHILE_ENTRIES
        || entry_time.saturating_mul(for_helpers as u32) >= WORTHWHILE_TIME
}

struct Board {
    /// `None` once the job is closed.
    manager: Option<Arc<Shared>>,
    batches: VecDeque<Batch>,
    helping: usize,
    done: Vec<(Worker, bool, Option<Panic>)>,
}

struct Job {
    board: Mutex<Board>,
    helper_done: Condvar,
}

impl Job {
    fn next_batch(&self) -> Option<Batch> {
        self.board.lock().batches.pop_front()
    }

    fn help(&self, meter: Meter) {
        let mut board: MutexGuard<'_, Board> = self.board.lock();
        let Some(shared) = board.manager.clone().filter(|_| !board.batches.is_empty()) else {
            return;
        };
        board.helping += 1;
        drop(board);
        let mut worker: Worker = Worker::new();
        let mut caught_up: bool = false;
        let panic: Option<Panic> = cascade::returning_panic(|| {
            #[cfg(feature = "tracing")]
            let _span = tracing::info_span!("drain", helper = true).entered();
            shared.depot.lock().set_limits(&worker.bins);
            caught_up = worker.work(&shared, meter, || self.next_batch());
            shared.depot.lock().take_back(&worker.bins);
        });
        drop(shared);
        let mut board: MutexGuard<'_, Board> = self.board.lock();
        board.done.push((worker, caught_up, panic));
        board.helping -= 1;
        self.helper_done.notify_all();
    }
}

/// [`Worker::work`], with help. What the helpers touched or left over ends up in `worker`.
pub(super) fn share(
    shared: &Arc<Shared>,
    meter: Meter,
    tickets: &std::sync::Arc<()>,
    batches: &mut VecDeque<Batch>,
    worker: &mut Worker,
) -> bool {
    let unstarted: usize = std::sync::Arc::strong_count(tickets) - 1;
    let room: usize = (sync::worker_count() * UNSTARTED_PER_WORKER).saturating_sub(unstarted);
    let helpers: usize = sync::worker_count().min(batches.len() - 1).min(room);
    let board: Board = Board {
        manager: Some(Arc::clone(shared)),
        batches: mem::take(batches),
        helping: 0,
        done: Vec::new(),
    };
    let job: Arc<Job> = Arc::new(Job { board: Mutex::new(board), helper_done: Condvar::new() });
    for _ in 0..helpers {
        let job: Arc<Job> = Arc::clone(&job);
        let ticket: std::sync::Arc<()> = tickets.clone();
        sync::spawn(move || {
            drop(ticket);
            job.help(meter);
        });
    }
    let mut all_caught_up: bool = worker.work(shared, meter, || job.next_batch());

    let mut board: MutexGuard<'_, Board> = job.board.lock();
    board.manager = None;
    *batches = mem::take(&mut board.batches);
    while board.helping > 0 {
        board = job.helper_done.wait(board, Duration::MAX);
    }
    let done: Vec<(Worker, bool, Option<Panic>)> = mem::take(&mut board.done);
    drop(board);
    for (mut helper, caught_up, panic) in done {
        worker.touched.append(&mut helper.touched);
        worker.doomed.append(&mut helper.doomed);
        all_caught_up &= caught_up;
        if let Some(panic) = panic {
            cascade::keep_panic(panic);
        }
    }
    all_caught_up
}
