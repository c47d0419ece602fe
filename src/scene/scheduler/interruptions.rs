//! How a scheduler learns that a job has asked a director for a scene switch, a pause or the end.
//!
//! Such a request is an *interruption*. It takes effect only later in the loop, so a timer that is due several times in
//! one run would repeat the request, and pop two scenes instead of one. Each thread counts the interruptions that it
//! makes. The counter is thread-local so that a scheduler that the program runs itself, outside the director, can read
//! it too, and so that another thread's request is never blamed on a job.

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
