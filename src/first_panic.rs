//! Lets a series of calls to the user's code run to its end, though some of them panic.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

#[derive(Default)]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `work`. If it panics, that is kept, unless an earlier one is.
    pub(crate) fn catching<R>(&mut self, work: impl FnOnce() -> R) -> Option<R> {
        let outcome: thread::Result<R> = panic::catch_unwind(AssertUnwindSafe(work));
        outcome.map_err(|payload| _ = self.0.get_or_insert(payload)).ok()
    }

    /// Resumes the kept panic, unless the thread is unwinding, when a second would abort the process.
    #[inline]
    pub(crate) fn resume(self) {
        if let Some(payload) = self.0.filter(|_| !thread::panicking()) {
            panic::resume_unwind(payload);
        }
    }
}
