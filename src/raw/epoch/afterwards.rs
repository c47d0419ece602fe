//! Work that may run user code, and that a call therefore postpones until it holds no lock.

use std::sync::Arc;

use super::batch::List;
use super::epochs::Epochs;
use crate::raw::heap::{Growth, Heap};
use crate::raw::pool::Entry;

/// Postponed work, which is done when this value is dropped. The work can run user code: a destructor, or the logger.
/// So drop the value only when no lock is held and no `RefCell` is borrowed.
#[derive(Default)]
#[must_use]
pub(in crate::raw) struct Afterwards {
    /// Counts that were given to a manager that has ended. They are released with this value.
    unwanted: Vec<Entry>,
    /// The heap of a manager whose list has grown, and the capacity that the list gained. The heap passes the growth on
    /// to the manager's `on_growth`, which may log a warning.
    growth: Option<(Arc<Heap>, usize)>,
    /// A `Member` that was evicted from its thread's cache.
    pub(super) evicted: Option<Arc<dyn Send + Sync>>,
}

impl Afterwards {
    /// Makes room for `more` counts, so that [`Self::push`] cannot fail. `list` is `None` if the manager has ended.
    #[inline]
    pub(super) fn reserve(&mut self, list: Option<&mut List>, more: usize, epochs: &Epochs) {
        let Some(List { entries, .. }) = list else { return self.unwanted.reserve(more) };
        let room: usize = entries.capacity();
        entries.reserve(more);
        if entries.capacity() > room {
            self.growth = Some((epochs.heap.clone(), entries.capacity() - room));
        }
    }

    /// Adds the count to `list`. With no list, keeps the count until `self` is dropped.
    #[inline]
    pub(super) fn push(&mut self, list: Option<&mut List>, entry: Entry) {
        match list {
            Some(list) => list.entries.push(entry),
            None => self.unwanted.push(entry),
        }
    }
}

impl Drop for Afterwards {
    #[inline]
    fn drop(&mut self) {
        if let Some((heap, counts)) = &self.growth {
            heap.report_growth(Growth::List { counts: *counts });
        }
    }
}
