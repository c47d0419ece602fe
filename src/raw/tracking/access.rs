//! Lets a report read a live value, though it owns no count of it.
//!
//! A count would not do: a drain and `get_mut` both act on having seen that theirs is the only one. So
//! each of those tells the object's record first, under its lock, and waits there until no report is
//! reading. A report begins only if the record says that the value is whole and not lent as `&mut`.
//! Model: `leak_reports`.

use crate::raw::sync::ThreadId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Shared,
    /// A `&mut` to the value may exist. That ends once a pointer to the object is seen to be used.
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
        if let Some(all) = &mut self.0 {
            _ = all.iter().position(|other| *other == thread).map(|at| all.swap_remove(at));
        }
        self.0.take_if(|all| all.is_empty());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn has(&self, thread: ThreadId) -> bool {
        self.0.iter().any(|all| all.contains(&thread))
    }
}
