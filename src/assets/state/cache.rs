//! Unused assets, and their eviction.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::record::{Id, Phase, Record};
use super::{Settling, State};

const DEFAULT_CAPACITY: u64 = 256 << 20;
/// What a record itself takes, roughly, so that empty assets cannot pile up for ever.
const RECORD_BYTES: u64 = 512;

/// A record that an eviction passed over, since a `Ref` to its asset lives. This is one of its uses.
struct Retained {
    id: Id,
    /// It goes as soon as it is free, even if the cache has room.
    must_go: bool,
}

pub(super) struct Cache {
    /// The least recently used is first.
    unused: BTreeMap<u64, Id>,
    retained: VecDeque<Retained>,
    capacity: u64,
    pub(super) unused_bytes: u64,
    pub(super) loaded_bytes: u64,
}

impl Cache {
    pub(super) fn new(budget: Option<u64>) -> Self {
        Self {
            unused: BTreeMap::new(),
            retained: VecDeque::new(),
            capacity: budget.unwrap_or(DEFAULT_CAPACITY),
            unused_bytes: 0,
            loaded_bytes: 0,
        }
    }

    pub(super) fn insert(&mut self, since: u64, bytes: u64, id: Id) {
        self.unused.insert(since, id);
        self.unused_bytes += bytes;
    }

    pub(super) fn remove(&mut self, since: u64, bytes: u64) {
        self.unused.remove(&since);
        self.unused_bytes -= bytes;
    }

    fn is_overfull(&self) -> bool {
        self.unused_bytes + self.unused.len() as u64 * RECORD_BYTES > self.capacity
    }
}

impl State {
    pub(super) fn trim(&mut self) {
        while self.cache.is_overfull()
            && let Some(&id) = self.cache.unused.values().next()
        {
            self.evict(id, false);
        }
    }

    pub(in crate::assets) fn remove_unused(&mut self) -> usize {
        self.cache.retained.iter_mut().for_each(|retained| retained.must_go = true);
        self.review_retained(usize::MAX) + self.evict_since(0)
    }

    fn evict_since(&mut self, time: u64) -> usize {
        let mut evicted: usize = 0;
        while let Some((_, &id)) = self.cache.unused.range(time..).next() {
            evicted += usize::from(self.evict(id, true));
        }
        evicted
    }

    /// Nothing tells us when a `Ref` is dropped, so this looks at up to `most` of them in turn.
    pub(in crate::assets) fn review_retained(&mut self, most: usize) -> usize {
        let mut evicted: usize = 0;
        for _ in 0..most.min(self.cache.retained.len()) {
            let Some(retained) = self.cache.retained.pop_front() else { break };
            if self.record(retained.id).entry.is_retained() {
                self.cache.retained.push_back(retained);
                continue;
            }
            let now: u64 = self.tick();
            self.remove_use(retained.id);
            if retained.must_go {
                evicted += self.evict_since(now);
            }
        }
        evicted
    }

    fn evict(&mut self, id: Id, must_go: bool) -> bool {
        let is_retained: bool = self.record(id).entry.is_retained();
        if is_retained {
            self.add_use(id);
            self.cache.retained.push_back(Retained { id, must_go });
        } else {
            self.forget(id);
        }
        !is_retained
    }

    /// Retires an unused record's value. It will load afresh if it is wanted again.
    pub(super) fn forget(&mut self, id: Id) {
        let record: &mut Record = self.record(id);
        record.entry.store(None);
        (record.phase, record.is_by_publication) = (Phase::Pending, false);
        let (bytes, outcome) =
            (record.bytes.take().unwrap_or(0), record.entry.status().outcome.take());
        self.cache.loaded_bytes -= bytes;
        let token: Option<Arc<Settling>> = self.settle_at_barrier(bytes);
        self.drop_later((outcome, token));
        self.keep_edges(id, |_| false);
        self.place(id);
    }
}
