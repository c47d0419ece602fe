//! Warns of a guard that stays open while objects pile up in it, as one around a whole frame loop does.
//!
//! The objects do belong to that guard, and no barrier may release them.

use std::cell::Cell;

use super::gauge::FLOOD;
use crate::raw::stack;

thread_local! {
    static HAS_WARNED: Cell<bool> = const { Cell::new(false) };
    /// What this thread's guards held when one of its barriers last looked.
    static LAST_LEN: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Notes that `Ref::autorelease` has brought a guard to so many counts. Its caller may not know of the guard.
#[inline]
pub(super) fn note_autorelease(len: usize) {
    if len >= FLOOD {
        warn(len);
    }
}

/// Looks at this thread's guards from a barrier. A large guard is suspect only if it grows from frame to frame.
pub(super) fn inspect() {
    let len: usize = stack::len_of_guards();
    if len >= FLOOD && LAST_LEN.try_with(|last| last.replace(len) < len).unwrap_or(false) {
        warn(len);
    }
}

#[cold]
fn warn(len: usize) {
    if HAS_WARNED.try_with(|has_warned| !has_warned.replace(true)).unwrap_or(false) {
        log::warn!(
            "an AutoreleasePool on this thread has gathered {len} objects, and no barrier frees those: if \
             it is open around a loop, call `clear` in each round, or open it inside the loop, or call \
             `PoolManager::attach` after opening it. This is logged once for each thread"
        );
    }
}
