//! Warns when a guard (an `AutoreleasePool`) stays open while objects pile up in it. That happens when a guard is
//! opened around a whole frame loop.
//!
//! A warning is all that is possible: the objects belong to the guard, so no barrier may release them.

use std::cell::Cell;

use super::gauge::FLOOD_COUNTS;
use crate::raw::stack;

thread_local! {
    static HAS_WARNED: Cell<bool> = const { Cell::new(false) };
    /// How many counts this thread's guards had when `inspect` last found them large.
    static LAST_LEN: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Warns if `Ref::autorelease` has filled a guard to `FLOOD_COUNTS` counts or more. The code that calls
/// `Ref::autorelease` may not know that the guard exists.
#[inline]
pub(super) fn note_autorelease(len: usize) {
    if len >= FLOOD_COUNTS {
        warn(len);
    }
}

/// Checks this thread's guards during a barrier. It warns of large guards only if they have grown since an earlier
/// check.
pub(super) fn inspect() {
    let len: usize = stack::len_of_guards();
    if len < FLOOD_COUNTS {
        return;
    }
    let has_grown: bool = LAST_LEN.try_with(|last| last.replace(len) < len).unwrap_or(false);
    if has_grown {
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
