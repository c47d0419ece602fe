//! The one way in which this crate catches a panic.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{mem, thread};

/// A panic that was caught. Dropping it never panics, though its payload's destructor may.
pub(crate) struct Panic(Option<Box<dyn Any + Send>>);

#[inline(always)]
pub(crate) fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Panic> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| Panic(Some(payload)))
}

impl Panic {
    #[cfg(feature = "assets")]
    pub(crate) fn message(&self) -> Option<&str> {
        let payload: &(dyn Any + Send) = self.0.as_deref()?;
        let text: Option<&str> = payload.downcast_ref::<&str>().copied();
        text.or(payload.downcast_ref::<String>().map(String::as_str))
    }

    /// Resumes it, unless the thread is unwinding, when a second panic would abort the process.
    #[cold]
    pub(crate) fn resume(self) {
        if !thread::panicking() {
            self.rethrow()
        }
    }

    /// Lets it go on from where it was caught.
    pub(super) fn rethrow<R>(mut self) -> R {
        panic::resume_unwind(self.0.take().expect("it has its payload until it is dropped"))
    }
}

impl Drop for Panic {
    #[cold]
    fn drop(&mut self) {
        mem::forget(catch(|| self.0 = None));
    }
}

/// Lets a series of calls to the user's code run to its end, though some of them panic.
#[derive(Default)]
pub(crate) struct FirstPanic(Option<Panic>);

impl FirstPanic {
    /// Runs `work`. If it panics, that is kept, unless an earlier one is.
    pub(crate) fn catching<R>(&mut self, work: impl FnOnce() -> R) -> Option<R> {
        catch(work).map_err(|panic| _ = self.0.get_or_insert(panic)).ok()
    }

    #[inline]
    pub(crate) fn resume(self) {
        if let Some(panic) = self.0 {
            panic.resume();
        }
    }
}

/// Runs a closure when the scope ends, by any way out.
pub(crate) struct OnExit<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnExit<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Runs a change that must not be left half made. Any user code in it is caught, so only a failed
/// allocation can panic here, and that aborts the process, as it does by default.
#[inline(always)]
pub(super) fn all_or_abort<R>(change: impl FnOnce() -> R) -> R {
    catch(change).unwrap_or_else(|_| std::process::abort())
}
