//! Unused assets, and those that only a `Ref` holds.

use std::collections::{BTreeMap, VecDeque};

use super::record::Id;

const DEFAULT_CAPACITY: u64 = 256 << 20;
/// What a record itself takes, roughly, so that empty assets cannot pile up for ever.
const RECORD_BYTES: u64 = 512;

pub(super) struct Cache {
    /// The least recently used is first.
    pub(super) unused: BTreeMap<u64, Id>,
    /// Those that have just become unused, and may not be fit to stay.
    pub(super) arrivals: VecDeque<Id>,
    /// Being here is one of a record's uses.
    pub(super) held_by_ref: VecDeque<Id>,
    /// What assets that are retired, and not yet dead, have handles of.
    pub(super) held_by_retired: Vec<Id>,
    /// How many there have ever been.
    pub(super) evictions: usize,
    capacity: u64,
    pub(super) unused_bytes: u64,
    pub(super) loaded_bytes: u64,
}

impl Cache {
    pub(super) fn new(budget: Option<u64>) -> Self {
        Self {
            unused: BTreeMap::new(),
            arrivals: VecDeque::new(),
            held_by_ref: VecDeque::new(),
            held_by_retired: Vec::new(),
            evictions: 0,
            capacity: budget.unwrap_or(DEFAULT_CAPACITY),
            unused_bytes: 0,
            loaded_bytes: 0,
        }
    }

    pub(super) fn insert(&mut self, since: u64, bytes: u64, id: Id) {
        self.unused.insert(since, id);
        self.arrivals.push_back(id);
        self.unused_bytes += bytes;
    }

    pub(super) fn remove(&mut self, since: u64, bytes: u64) {
        self.unused.remove(&since);
        self.unused_bytes -= bytes;
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.unused_bytes + self.unused.len() as u64 * RECORD_BYTES > self.capacity
    }
}
