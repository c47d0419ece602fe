//! Locks that ignore poison, and calls that may panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::plumbing::panic;

/// Locks `mutex`, ignoring poison. No user code runs under the asset service's locks, so poison means nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, and returns the panic's message if it panics.
pub(super) fn catching<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    panic::catch(work).map_err(|panic| panic.message().unwrap_or("no message").to_owned())
}
