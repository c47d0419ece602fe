//! Work that a call puts off until it holds no lock.

use std::sync::Arc;

use super::batch::List;
use super::epochs::Epochs;
use crate::raw::heap::{Growth, Heap};
use crate::raw::pool::Entry;

/// What is left to do once no lock is held and nothing is borrowed, since it runs user code.
/// Dropping it does that.
#[derive(Default)]
#[must_use]
pub(in crate::raw) struct Afterwards {
    /// Counts whose manager is gone.
    unwanted: Vec<Entry>,
    /// The capacity that a list has grown by, and the heap of its manager, which is told of that.
    growth: Option<(Arc<Heap>, usize)>,
    /// A membership that its thread has no more room for.
    pub(super) evicted: Option<Arc<dyn Send + Sync>>,
}

impl Afterwards {
    /// Makes room for `more` counts, so that adding them cannot fail.
    #[inline]
    pub(super) fn reserve(&mut self, list: Option<&mut List>, more: usize, epochs: &Epochs) {
        let Some(List { entries, .. }) = list else { return self.unwanted.reserve(more) };
        let room: usize = entries.capacity();
        entries.reserve(more);
        if entries.capacity() > room {
            self.growth = Some((epochs.heap.clone(), entries.capacity() - room));
        }
    }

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
