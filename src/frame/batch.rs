//! The unit of a drain: the counts that one frame got from one source.

#![deny(unsafe_code)]

use super::report::{PoolReport, PoolSource};
use super::versions::RetiredVersion;
use crate::object::{Entries, Tally};
use crate::pool::OwnedPool;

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
            objects,
            bytes,
        })
    }

    /// The pool of a batch that is all released, ready for another frame.
    pub(super) fn into_pool(self) -> Option<OwnedPool> {
        let (mut pool, len): (OwnedPool, usize) = self.pool?;
        pool.restore(self.entries, len);
        Some(pool)
    }
}
