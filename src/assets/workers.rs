//! The threads that load.

use std::io;
use std::thread::{self, JoinHandle, ThreadId};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// A rayon pool apart from the global one, so a frame's `par_iter` never queues behind a decode.
///
/// Dropping it runs what is queued, then joins the threads.
pub(super) struct Workers {
    // Dropped first, which tells the threads to exit.
    pool: ThreadPool,
    _threads: JoinOnDrop,
}

struct JoinOnDrop(Vec<JoinHandle<()>>);

impl Workers {
    /// Starts `count` threads, or rayon's default number if `count` is 0.
    pub(super) fn start(count: usize) -> io::Result<Self> {
        let mut threads: JoinOnDrop = JoinOnDrop(Vec::new());
        let pool: ThreadPool = ThreadPoolBuilder::new()
            .num_threads(count)
            .spawn_handler(|worker| {
                let name: String = format!("ebbpool-load-{}", worker.index());
                let thread: JoinHandle<()> =
                    thread::Builder::new().name(name).spawn(|| worker.run())?;
                threads.0.push(thread);
                Ok(())
            })
            .build()
            .map_err(io::Error::other)?;
        Ok(Self { pool, _threads: threads })
    }

    pub(super) fn count(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub(super) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.pool.spawn_fifo(job);
    }
}

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // No worker exits until every job is over, so a job that waited here would wait for itself.
        let current: ThreadId = thread::current().id();
        if self.0.iter().any(|worker| worker.thread().id() == current) {
            return;
        }
        for worker in self.0.drain(..) {
            // rayon aborts rather than let a worker unwind, so there is no error to pass on.
            let _ = worker.join();
        }
    }
}
