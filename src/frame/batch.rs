//! The unit of a drain: the counts that one frame got from one source.

#![deny(unsafe_code)]

use std::collections::VecDeque;

use super::report::{PoolReport, PoolSource};
use super::versions::RetiredVersion;
use crate::object::{Entries, Piecemeal, Tally};
use crate::pool::OwnedPool;

/// Lists up to this long are emptied in one step, and kept for another frame.
const SHORT_LIST: usize = 2048;
/// The room that a list of batches keeps: enough for a frame of many threads.
pub(super) const KEPT_BATCHES: usize = 128;

pub(super) struct Batch {
    pub(super) frame: u64,
    pub(super) source: PoolSource,
    pub(super) entries: Entries,
    /// Slots' records of what was retired here. They run no user code, and go with the batch.
    pub(super) versions: Vec<RetiredVersion>,
    /// Whether a flush's own destructors added it.
    pub(super) is_flushers: bool,
    /// The pool that the entries came from, and how many there were.
    pub(super) pool: Option<(OwnedPool, usize)>,
    /// What the running drain has released of it.
    pub(super) released: Tally,
}

impl Batch {
    pub(super) fn new(frame: u64, source: PoolSource, is_flushers: bool) -> Self {
        Self {
            frame,
            source,
            entries: Entries::default(),
            versions: Vec::new(),
            is_flushers,
            pool: None,
            released: Tally::default(),
        }
    }

    pub(super) fn is_retired(&self) -> bool {
        matches!(self.source, PoolSource::Retired)
    }

    pub(super) fn take_report(&mut self) -> Option<PoolReport> {
        let Tally { objects, bytes } = std::mem::take(&mut self.released);
        (objects > 0).then(|| PoolReport {
            frame: self.frame,
            source: self.source.clone(),
            released: objects,
            released_bytes: bytes,
        })
    }

    pub(super) fn free_versions(&mut self) {
        if self.versions.len() <= SHORT_LIST {
            self.versions.clear();
        } else {
            drop(Piecemeal::new(std::mem::take(&mut self.versions)));
        }
    }

    pub(super) fn is_short(&self) -> bool {
        self.entries.capacity().max(self.versions.capacity()) <= SHORT_LIST
    }
}

/// Frees the room of a queue that frames once piled up in.
pub(super) fn shrink_if_sparse<T>(queue: &mut VecDeque<T>) {
    let room: usize = KEPT_BATCHES.max(queue.len() * 2);
    if queue.capacity() > room * 2 {
        queue.shrink_to(room);
    }
}
