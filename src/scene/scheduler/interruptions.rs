//! How a scheduler learns that a job has asked a director for a scene switch, a pause or the end.
//!
//! Such a request is an *interruption*. It takes effect only later in the loop, so a timer that went on catching up
//! would repeat it, and pop two scenes instead of one. The count is thread-local, so that it reaches a scheduler that
//! the program runs itself, and so that another thread's request is never blamed on a job.

use std::cell::Cell;

thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });

/// How many interruptions this thread had made at some moment.
#[derive(Clone, Copy)]
pub(crate) struct Interruptions(u64);

impl Interruptions {
    pub(crate) fn record() {
        COUNT.set(COUNT.get() + 1);
    }

    pub(crate) fn so_far() -> Self {
        Self(COUNT.get())
    }

    pub(super) fn have_grown(self) -> bool {
        COUNT.get() != self.0
    }
}
