//! The threads that load.
//!
//! The workers form their own rayon pool. A frame's `par_iter` therefore never queues behind a decode, and a
//! loader's `par_iter` runs on the workers.
//!
//! Loads are not rayon jobs, because a worker that is blocked in a `join` could steal a load that needs the asset
//! that the same worker is making. Instead, each thread runs one long rayon job, which takes loads from the queue.
//!
//! When a worker must sleep, a **stand-in** thread from a second pool sleeps in its place. Rayon lets a thread that
//! waits for another pool run its own pool's jobs, so the worker can still help with other loaders' parallel work.

use std::io;
use std::sync::{Arc, Barrier, OnceLock};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::guarded::catching;
use super::job;
use super::loader::Loaders;
use super::shared::{LoadHost, Shared, Signal};
use super::state::{Job, State};
use super::waiting::become_worker_of;
use crate::{collect_thread_bound, remaining_thread_bound};

const BASE_STACK: usize = 4 << 20;
/// Extra stack per level of dependencies, since a dependency's loader may be called inside the loader that needs
/// it.
const STACK_PER_DEPTH: usize = 128 << 10;

/// The longest that a thread which has outlived its service sleeps between checks for `ThreadBound` values.
const LONGEST_NAP: Duration = Duration::from_millis(250);

/// What a worker does next.
enum Task {
    Load(Job),
    DestroyThreadBound,
    Sleep,
    Stop,
}

struct Worker {
    shared: Arc<Shared>,
    loaders: Arc<Loaders>,
    stand_ins: ThreadPool,
}

impl LoadHost for Worker {
    fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    fn sleep_while(&self, signal: Signal, must_wait: &(dyn Fn(&State) -> bool + Sync)) {
        self.stand_ins.install(|| self.shared.sleep_while(signal, must_wait));
    }

    fn run(&self, job: Job) {
        job::run(self, &self.loaders, job);
    }
}

impl Worker {
    fn serve(&self) {
        become_worker_of(&self.shared);
        let mut seen_round: u64 = 0;
        let mut was_loading = false;
        loop {
            let task: Task = self.shared.change(|state| {
                state.budget.active_workers -= usize::from(was_loading);
                let task: Task = if state.is_closed {
                    Task::Stop
                } else if seen_round != state.destruction_round {
                    seen_round = state.destruction_round;
                    Task::DestroyThreadBound
                } else {
                    state.claim_next().map_or(Task::Sleep, Task::Load)
                };
                was_loading = matches!(task, Task::Load(_));
                state.budget.active_workers += usize::from(was_loading);
                task
            });
            match task {
                Task::Load(job) => self.run(job),
                Task::DestroyThreadBound => _ = catching(collect_thread_bound),
                Task::Sleep => self.sleep_while(Signal::Work, &|state| {
                    !state.has_work() && state.destruction_round == seen_round
                }),
                Task::Stop => return,
            }
        }
    }
}

/// Keeps a thread alive after its service has gone, for as long as assets still have `ThreadBound` values that its
/// loaders made. No other thread could destroy those.
fn linger() {
    let mut nap = Duration::from_millis(1);
    while remaining_thread_bound() > 0 {
        thread::sleep(nap);
        nap = (nap * 2).min(LONGEST_NAP);
        _ = catching(collect_thread_bound);
    }
}

struct WorkerThread {
    handle: JoinHandle<()>,
    /// Set once the thread has let go of the service: whether the thread will [`linger`].
    will_linger: Arc<OnceLock<bool>>,
}

pub(super) struct Workers {
    threads: Vec<WorkerThread>,
    pub(super) count: usize,
}

impl Workers {
    /// Starts `count` workers, or rayon's default number if `count` is 0.
    pub(super) fn start(
        shared: &Arc<Shared>,
        loaders: &Arc<Loaders>,
        count: usize,
    ) -> io::Result<Self> {
        let mut workers = Self { threads: Vec::new(), count };
        let nesting: usize = STACK_PER_DEPTH.saturating_mul(shared.limits.max_dependency_depth);
        let pool: ThreadPool = workers.spawn("load", BASE_STACK.saturating_add(nesting))?;
        workers.count = pool.current_num_threads();
        let worker = Worker {
            shared: shared.clone(),
            loaders: loaders.clone(),
            stand_ins: workers.spawn("wait", 256 << 10)?,
        };
        // No loader runs until each thread has its long job, so no thread can steal a long job inside a `join`.
        let all_started = Barrier::new(workers.count);
        pool.spawn_broadcast(move |_| {
            all_started.wait();
            worker.serve();
        });
        Ok(workers)
    }

    fn spawn(&mut self, role: &str, stack_size: usize) -> io::Result<ThreadPool> {
        ThreadPoolBuilder::new()
            .num_threads(self.count)
            .spawn_handler(|worker| {
                let name = format!("ebbpool-{role}-{}", worker.index());
                let builder = thread::Builder::new().name(name);
                let will_linger: Arc<OnceLock<bool>> = Arc::default();
                let answer: Arc<OnceLock<bool>> = will_linger.clone();
                let handle: JoinHandle<()> = builder.stack_size(stack_size).spawn(move || {
                    worker.run();
                    _ = catching(collect_thread_bound);
                    _ = answer.set(remaining_thread_bound() > 0);
                    linger();
                })?;
                self.threads.push(WorkerThread { handle, will_linger });
                Ok(())
            })
            .build()
            .map_err(io::Error::other)
    }

    /// Stops the workers, and waits until their running loads are over.
    pub(super) fn stop(&mut self, shared: &Shared) {
        shared.change(|state| {
            state.is_closed = true;
            state.must_wake_blocked = true;
        });
        // If the last `Assets` was dropped on a worker, such as by a loader, that worker must not wait for itself.
        let current: ThreadId = thread::current().id();
        if self.threads.iter().any(|worker| worker.handle.thread().id() == current) {
            return;
        }

        // No worker may still share the state when the service is dropped, or the cache would be retired too late
        // for a `flush` that follows.
        for WorkerThread { handle, will_linger } in self.threads.drain(..) {
            if !will_linger.wait() {
                // rayon aborts rather than let a worker unwind, so there is no error to pass on.
                _ = handle.join();
            }
        }
    }

    /// Lets go of threads that do not exist in this process, because it is the child of a fork.
    pub(super) fn forget(&mut self) {
        self.threads.drain(..).for_each(std::mem::forget);
    }
}
