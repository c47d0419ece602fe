//! Opens `tracing` spans for barriers and drains, except on a thread that is exiting.
//!
//! tracing-subscriber's registry panics once its thread-local has been destroyed, and a panic in another
//! thread-local's destructor aborts the process. Thread-locals are destroyed in reverse order of creation. So
//! `SENTINEL`, which is created after the thread's first span, is destroyed before the subscriber's thread-locals,
//! and turns spans off in time.

use std::cell::Cell;

use tracing::Span;
use tracing::span::EnteredSpan;

thread_local! {
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    static SENTINEL: Sentinel = const { Sentinel };
}

struct Sentinel;

impl Drop for Sentinel {
    fn drop(&mut self) {
        IS_EXITING.set(true);
    }
}

pub(super) fn enter(make: impl FnOnce() -> Span) -> EnteredSpan {
    let span: EnteredSpan = if IS_EXITING.get() { Span::none() } else { make() }.entered();
    if !span.is_disabled() {
        let _ = SENTINEL.try_with(|_| ());
    }
    span
}
