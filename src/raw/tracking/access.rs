//! Lets a leak report read a live value without owning a count of it.
//!
//! Taking a count would not protect the reader, because a drain or `get_mut` may already have seen that its own
//! count is the only one, and be about to act on that. Instead, both first update the object's record under its
//! lock, and wait there until no report is reading. A report starts to read only if the record says that the value
//! is alive and not lent as `&mut`. Model: `leak_reports`.

use crate::raw::sync::ThreadId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Shared,
    /// A `&mut` to the value may exist. The state returns to `Shared` when the registry next sees a pointer to the
    /// object being used, which proves that the borrow has ended.
    Exclusive,
    Dead,
}

/// The threads that are reading a value. There are almost never any.
#[derive(Default)]
#[allow(clippy::box_collection)]
pub(super) struct Readers(Option<Box<Vec<ThreadId>>>);

impl Readers {
    pub(super) fn add(&mut self, thread: ThreadId) {
        self.0.get_or_insert_default().push(thread);
    }

    pub(super) fn remove(&mut self, thread: ThreadId) {
        if let Some(all) = &mut self.0
            && let Some(index) = all.iter().position(|other| *other == thread)
        {
            all.swap_remove(index);
        }
        self.0.take_if(|all| all.is_empty());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn has(&self, thread: ThreadId) -> bool {
        self.0.as_ref().is_some_and(|all| all.contains(&thread))
    }
}
