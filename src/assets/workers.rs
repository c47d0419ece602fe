//! The threads that load.
//!
//! They are a rayon pool of their own, so a frame's `par_iter` never queues behind a decode, and a
//! loader's own `par_iter` runs on them. Loads are not rayon's jobs, though: a worker that is blocked
//! in a `join` would steal one that needs the very asset that it is making. Each thread runs one long
//! job instead, which takes loads from the queue. When it must sleep, it has a thread of a second
//! pool sleep in its place, since rayon lets a thread that waits for another pool help its own.

use std::io;
use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle, ThreadId};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::context::Host;
use super::guarded::catching;
use super::job;
use super::loader::Loaders;
use super::shared::{Locked, Shared, Signal};
use super::state::{Job, State};
use crate::collect_thread_bound;

const BASE_STACK: usize = 4 << 20;
/// A dependency may run on top of the load that needs it.
const STACK_PER_DEPTH: usize = 128 << 10;

struct Worker {
    shared: Arc<Shared>,
    loaders: Arc<Loaders>,
    stand_ins: ThreadPool,
}

impl Host for Worker {
    fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    fn sleep_while(&self, signal: Signal, must_wait: &(dyn Fn(&State) -> bool + Sync)) {
        self.stand_ins.install(|| self.shared.sleep_while(signal, must_wait));
    }

    fn run(&self, job: Job) -> Locked<'_> {
        job::run(self, &self.loaders, job)
    }
}

impl Worker {
    fn serve(&self) {
        let (mut state, mut mail_rounds): (Locked<'_>, u64) = (self.shared.lock(), 0);
        while !state.is_closed {
            if mail_rounds != state.mail_rounds {
                mail_rounds = state.mail_rounds;
                drop(state);
                _ = catching(collect_thread_bound);
                state = self.shared.lock();
            } else if let Some(job) = state.claim_next() {
                state.budget.active_workers += 1;
                drop(state);
                state = self.run(job);
                state.budget.active_workers -= 1;
            } else {
                drop(state);
                self.sleep_while(Signal::Work, &|state| {
                    !state.has_work() && state.mail_rounds == mail_rounds
                });
                state = self.shared.lock();
            }
        }
    }
}

/// Dropping it stops the threads, once their running loads are over.
pub(super) struct Workers {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    pub(super) count: usize,
}

impl Workers {
    /// Starts `count` workers, or rayon's default number if `count` is 0.
    pub(super) fn start(
        shared: &Arc<Shared>,
        loaders: &Arc<Loaders>,
        count: usize,
    ) -> io::Result<Self> {
        let mut workers: Self = Self { shared: shared.clone(), threads: Vec::new(), count };
        let nesting: usize = STACK_PER_DEPTH.saturating_mul(shared.limits.max_dependency_depth);
        let pool: ThreadPool = workers.spawn("load", BASE_STACK.saturating_add(nesting))?;
        workers.count = pool.current_num_threads();
        let worker: Worker = Worker {
            shared: shared.clone(),
            loaders: loaders.clone(),
            stand_ins: workers.spawn("wait", 256 << 10)?,
        };
        // No loader runs until each thread has its long job, so none steals that inside a `join`.
        let all_started: Barrier = Barrier::new(workers.count);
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
                let name: String = format!("ebbpool-{role}-{}", worker.index());
                let builder: thread::Builder = thread::Builder::new().name(name);
                self.threads.push(builder.stack_size(stack_size).spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .map_err(io::Error::other)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let mut state: Locked<'_> = self.shared.lock();
        (state.is_closed, state.has_news) = (true, true);
        drop(state);
        // No worker exits until every job is over, so a job that waited here would wait for itself.
        let current: ThreadId = thread::current().id();
        if self.threads.iter().all(|worker| worker.thread().id() != current) {
            // rayon aborts rather than let a worker unwind, so there is no error to pass on.
            self.threads.drain(..).for_each(|worker| _ = worker.join());
        }
    }
}
