//! What ebbpool asks of the allocator, as a counting one sees it.

#![cfg(not(any(ebbpool_asan, feature = "leak-detection")))]

mod blocks;
#[path = "../support/counting.rs"]
mod counting;
mod idle_threads;
mod reuse;
#[cfg(feature = "allocator-api2")]
mod scratch;
mod shared_pools;
mod survivors;
mod workers;
#[path = "../support/workloads.rs"]
mod workloads;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

const KIB: isize = 1 << 10;
const MIB: isize = 1 << 20;

/// The counters are the whole process's, so the tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);

    // Any manager's barriers free what earlier tests left for reuse. That must not count as this test's calls.
    on_new_thread(|| {
        let manager = ebbpool::PoolManager::new();
        for _ in 0..1000 {
            drop(manager.end_frame());
        }
    });
    turn
}

fn bytes() -> isize {
    counting::BYTES.load(Relaxed)
}

/// The allocator calls that `work` makes on this thread.
fn calls_of(work: impl FnOnce()) -> usize {
    let before = counting::OWN_CALLS.get();
    work();
    counting::OWN_CALLS.get() - before
}

/// How far the bytes in use rose while `work` ran.
fn peak_of(work: impl FnOnce()) -> isize {
    let before = bytes();
    counting::PEAK_BYTES.store(before, Relaxed);
    work();
    counting::PEAK_BYTES.load(Relaxed) - before
}

/// Runs `work` on a thread that has kept nothing yet, and waits until that thread has exited.
fn on_new_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let result = std::thread::scope(|scope| scope.spawn(work).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
