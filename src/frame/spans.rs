//! Spans for barriers and drains, except on a thread that is exiting.
//!
//! tracing-subscriber's registry panics once its thread-local is gone, and in another local's
//! destructor that aborts the process. Locals go in reverse order, so one that is made after a thread's
//! first span goes before the subscriber's do.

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
