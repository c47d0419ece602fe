//! Helpers for catching, storing and resuming panics. Every panic that this crate catches goes through `catch`.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{mem, thread};

/// A caught panic. Dropping it never panics, even if its payload's destructor does.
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

    /// Resumes the panic. If the thread is already unwinding, the panic is discarded instead, since a second panic
    /// would abort the process.
    #[cold]
    pub(crate) fn resume(self) {
        if !thread::panicking() {
            self.rethrow()
        }
    }

    /// Resumes the panic unconditionally, as if it had not been caught.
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

/// Stores the first panic from a series of calls to user code, so that the remaining calls can still run.
#[derive(Default)]
pub(crate) struct FirstPanic(Option<Panic>);

impl FirstPanic {
    /// Runs `work`. If it panics, this returns `None`, and stores the panic unless an earlier one is stored.
    pub(crate) fn catching<R>(&mut self, work: impl FnOnce() -> R) -> Option<R> {
        match catch(work) {
            Ok(result) => Some(result),
            Err(panic) => {
                self.0.get_or_insert(panic);
                None
            }
        }
    }

    #[inline]
    pub(crate) fn resume(self) {
        if let Some(panic) = self.0 {
            panic.resume();
        }
    }
}

/// Runs a closure when the scope ends, whether normally or by unwinding.
pub(crate) struct OnExit<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnExit<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Runs a change that must not be left half done, and aborts the process if it panics. Panics of user code inside
/// the change are caught separately, so only a failed allocation can panic here, and by default that aborts anyway.
#[inline(always)]
pub(super) fn all_or_abort<R>(change: impl FnOnce() -> R) -> R {
    catch(change).unwrap_or_else(|_| std::process::abort())
}
