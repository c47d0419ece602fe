//! How deep a thread's destructors are, and the panic that waits until they are done.

use super::free::flush_unpins;
use crate::raw::panic::{OnExit, Panic, catch};
use crate::raw::sync;
use crate::raw::thread::{self, ThreadState};

/// It must fit a stack of 64 KiB, and a debug build's frames are several times as large.
pub(super) const MAX_DEPTH: u32 = match (sync::MODELLED, cfg!(debug_assertions)) {
    (true, _) => 3,
    (false, true) => 12,
    (false, false) => 32,
};
/// A drain takes about as much stack as this many destructors.
pub(super) const DRAIN_DEPTH: u32 = if sync::MODELLED { 1 } else { 4 };
/// What a drain that began at the limit adds to the depth, so that drains within it can tell.
pub(super) const DEEP_DRAIN: u32 = 1 << 20;
/// Set in the depth while a queue is open, so that one comparison tests for both.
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

/// Whether what dies here may be destroyed on the spot.
#[inline(always)]
pub(in crate::raw) fn has_room() -> bool {
    depth() < MAX_DEPTH
}

/// Runs `work` one level deeper. If this is the outermost level, the first panic that was
/// [kept](catching) meanwhile then resumes.
#[inline(always)]
pub(crate) fn nested<R>(work: impl FnOnce() -> R) -> R {
    deeper(1, work)
}

#[inline(always)]
pub(super) fn deeper<R>(levels: u32, work: impl FnOnce() -> R) -> R {
    thread::with(|thread| thread.depth.set(thread.depth.get() + levels));
    let _leave = OnExit(|| {
        let leave = |thread: &ThreadState| -> bool {
            thread.depth.set(thread.depth.get().saturating_sub(levels));
            thread.has_loose_ends.get() && thread.depth.get() == 0
        };
        if thread::with(leave) {
            tie_loose_ends();
        }
    });
    work()
}

#[cold]
fn tie_loose_ends() {
    flush_unpins();
    thread::with(|thread| thread.has_loose_ends.set(false));
    if let Some(panic) = thread::with(|thread| thread.first_panic.take()) {
        panic.resume();
    }
}

/// Runs a destructor, and keeps its panic. Call it within [`nested`].
#[inline(always)]
pub(crate) fn catching(destructor: impl FnOnce()) {
    if let Err(panic) = catch(destructor) {
        keep_panic(panic);
    }
}

/// Keeps the panic, unless an earlier one is kept or is unwinding this thread.
#[cold]
pub(crate) fn keep_panic(panic: Panic) {
    if !std::thread::panicking() {
        let later: Option<Panic> =
            replace_first_panic(Some(panic)).and_then(|earlier| replace_first_panic(Some(earlier)));
        drop(later);
    }
}

fn replace_first_panic(panic: Option<Panic>) -> Option<Panic> {
    thread::with(|thread| {
        thread.has_loose_ends.set(true);
        thread.first_panic.replace(panic)
    })
}

/// Runs `work`, and returns its first panic, or its destructors', instead of resuming it.
pub(crate) fn returning_panic(work: impl FnOnce()) -> Option<Panic> {
    nested(|| {
        let outer: Option<Panic> = replace_first_panic(None);
        catching(work);
        replace_first_panic(outer)
    })
}

/// [`nested`] for a call that the user made, whose panic is theirs even in a destructor.
#[inline]
pub(crate) fn resuming_panic(work: impl FnOnce()) {
    if !is_running() {
        nested(work);
    } else if let Some(panic) = returning_panic(work) {
        panic.resume();
    }
}
