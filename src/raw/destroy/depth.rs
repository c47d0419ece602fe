//! Tracks how deeply destructors are nested on a thread, and stores the first panic until they have all finished.
//!
//! `ThreadState::depth` is the sum of three things:
//!
//! - The nesting level: 1 for each running call of `nested`, which wraps a destructor, and `DRAIN_DEPTH` for each
//!   running call of `Drain::run`.
//! - `DEEP_DRAIN`, while a drain that began at the depth limit is destroying an object.
//! - `QUEUEING`, while a dead queue is open.
//!
//! `DEEP_DRAIN` and `QUEUEING` are larger than `MAX_DEPTH`, so either one stops dead objects from being destroyed
//! immediately.

use super::free::flush_unpins;
use crate::raw::panic::{OnExit, Panic, catch};
use crate::raw::sync;
use crate::raw::thread::{self, ThreadState};

/// The depth at which dead objects start to be queued. This many levels must fit in a 64 KiB stack, and a debug
/// build's stack frames are several times as large as a release build's.
pub(super) const MAX_DEPTH: u32 = match (sync::MODELLED, cfg!(debug_assertions)) {
    (true, _) => 3,
    (false, true) => 12,
    (false, false) => 32,
};
/// A drain takes about as much stack as this many destructors.
pub(super) const DRAIN_DEPTH: u32 = if sync::MODELLED { 1 } else { 4 };
/// Added to the depth while a drain that began at the depth limit destroys an object, so that nested drains can
/// detect that they are inside such a drain.
pub(super) const DEEP_DRAIN: u32 = 1 << 20;
/// A flag that is set in the depth while a dead queue is open. One comparison with `MAX_DEPTH` then tests both for
/// a deep stack and for an open queue.
pub(super) const QUEUEING: u32 = 1 << 31;

#[inline(always)]
pub(super) fn depth() -> u32 {
    thread::with(|thread| thread.depth.get())
}

/// Whether a destructor or a drain is running on this thread.
#[inline(always)]
pub(in crate::raw) fn is_running() -> bool {
    depth() != 0
}

/// Whether an object that dies now may be destroyed immediately: the depth is below the limit, and no queue is
/// open.
#[inline(always)]
pub(in crate::raw) fn can_destroy_now() -> bool {
    depth() < MAX_DEPTH
}

/// Runs `work` one level deeper. If this is the outermost level, then afterwards it flushes the thread's unpins, and
/// resumes the first panic that was [stored](catching) meanwhile.
#[inline(always)]
pub(crate) fn nested<R>(work: impl FnOnce() -> R) -> R {
    deeper(1, work)
}

/// Like [`nested`], but adds `levels` to the depth.
#[inline(always)]
pub(super) fn deeper<R>(levels: u32, work: impl FnOnce() -> R) -> R {
    thread::with(|thread| thread.depth.set(thread.depth.get() + levels));
    let _leave = OnExit(|| {
        let leave = |thread: &ThreadState| -> bool {
            thread.depth.set(thread.depth.get().saturating_sub(levels));
            thread.has_deferred_work.get() && thread.depth.get() == 0
        };
        if thread::with(leave) {
            finish_deferred_work();
        }
    });
    work()
}

/// Finishes the work that was deferred to the outermost level: writes pending unpins, and resumes the stored panic.
#[cold]
fn finish_deferred_work() {
    flush_unpins();
    thread::with(|thread| thread.has_deferred_work.set(false));
    if let Some(panic) = thread::with(|thread| thread.first_panic.take()) {
        panic.resume();
    }
}

/// Runs a destructor. If it panics, the panic is stored to be resumed later. Call this within [`nested`].
#[inline(always)]
pub(crate) fn catching(destructor: impl FnOnce()) {
    if let Err(panic) = catch(destructor) {
        keep_panic(panic);
    }
}

/// Stores `panic` to be resumed later, unless an earlier panic is already stored or is unwinding this thread.
#[cold]
pub(crate) fn keep_panic(panic: Panic) {
    if std::thread::panicking() {
        return;
    }
    if let Some(earlier) = replace_first_panic(Some(panic)) {
        let later: Option<Panic> = replace_first_panic(Some(earlier));
        drop(later);
    }
}

fn replace_first_panic(panic: Option<Panic>) -> Option<Panic> {
    thread::with(|thread| {
        thread.has_deferred_work.set(true);
        thread.first_panic.replace(panic)
    })
}

/// Runs `work`, and returns the first panic of `work` or of the destructors that it runs, instead of resuming it.
pub(crate) fn returning_panic(work: impl FnOnce()) -> Option<Panic> {
    nested(|| {
        let outer: Option<Panic> = replace_first_panic(None);
        catching(work);
        replace_first_panic(outer)
    })
}

/// Like [`nested`], but the first panic resumes from this call even inside a destructor. It is for calls that the
/// user makes directly, which should report their own panics to their caller.
#[inline]
pub(crate) fn resuming_panic(work: impl FnOnce()) {
    if !is_running() {
        nested(work);
    } else if let Some(panic) = returning_panic(work) {
        panic.resume();
    }
}
