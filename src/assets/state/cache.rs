//! The data of the cache: the unused assets, and those that only a `Ref` holds. `eviction` has the policy.

use std::collections::{BTreeMap, VecDeque};

use super::record::Id;

const DEFAULT_CAPACITY: u64 = 256 << 20;
/// The approximate size of a record. It is charged to the cache, so that empty assets cannot pile up for ever.
const RECORD_BYTES: u64 = 512;

pub(super) struct Cache {
    /// The cached records, keyed by when they became unused. The least recently used is first.
    pub(super) unused: BTreeMap<u64, Id>,
    /// Records that have just become unused. `State::admit_to_cache` has yet to decide whether they may stay.
    pub(super) arrivals: VecDeque<Id>,
    /// Records whose values a `Ref` held at the last check. Being in this list is one of a record's uses.
    pub(super) held_by_ref: VecDeque<Id>,
    /// The records whose handles are inside assets that have been retired but not yet destroyed.
    pub(super) held_by_retired: Vec<Id>,
    /// The total number of evictions so far.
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
