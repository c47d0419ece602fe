//! `State`, which holds the table of records, and `State::advance`, which carries out the consequences of each
//! change.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Weak};

use super::budget::Budget;
use super::cache::Cache;
use super::path_watches::PathWatches;
use super::record::{Id, QueueKey, Record};
use super::reload_data::Reloads;
use crate::PoolManager;
use crate::assets::entry::{AnyEntry, Generations};
use crate::assets::error::{LoadError, LoadErrorKind};
use crate::assets::events::Subscribers;
use crate::assets::guarded::catching;
use crate::assets::paths::match_key;
use crate::assets::reports::{AssetInfo, MemoryUse};
use crate::assets::settings::SettingsInUse;
use crate::assets::source::Mounts;

/// Work that is deferred until the lock is released, because it may run user code.
pub(in crate::assets) type AfterUnlock = Box<dyn FnOnce() + Send>;

/// Lets tokens and deferred calls lock the state again. `Shared` implements it.
pub(in crate::assets) trait Relock: Send + Sync {
    fn with_state(&self, work: &mut dyn FnMut(&mut State));
}

/// Locks the state and calls `work`. Returns `None` if the service has been dropped.
pub(super) fn relock<R>(service: &Weak<dyn Relock>, work: impl Fn(&mut State) -> R) -> Option<R> {
    let mut result: Option<R> = None;
    service.upgrade()?.with_state(&mut |state| result = Some(work(state)));
    result
}

/// What has happened during the current hold of the lock. `follow_up_at_barrier` reads and resets it.
#[derive(Default)]
pub(super) struct Aftermath {
    /// Whether a value has been retired or otherwise given up.
    pub(super) has_retired: bool,
    /// Whether `remove_unused` may have more to evict, once the retired values have been destroyed.
    pub(super) may_unload_more: bool,
    /// Whether the lock was taken by a drain that is destroying retired assets, or has just destroyed them. If so, an
    /// asset marked `must_go` can be destroyed along with its entry, instead of being retired.
    pub(super) is_in_destructor: bool,
}

/// A stack of records that a traversal has yet to visit. The first is stored inline, so a traversal that visits
/// only one record does not allocate.
pub(super) struct WorkList {
    first: Option<Id>,
    rest: Vec<Id>,
}

impl WorkList {
    pub(super) fn new(first: Id) -> Self {
        Self { first: Some(first), rest: Vec::new() }
    }

    pub(super) fn pop(&mut self) -> Option<Id> {
        self.first.take().or_else(|| self.rest.pop())
    }

    pub(super) fn extend(&mut self, ids: impl IntoIterator<Item = Id>) {
        self.rest.extend(ids);
    }
}

pub(in crate::assets) struct State {
    // These maps are B-trees, because growing a hash table would stall every thread that needs the lock.
    pub(super) records: BTreeMap<Id, Box<Record>>,
    /// The records of each path. The key is the bytes of its `match_key`, which compare much faster than
    /// components.
    pub(super) by_path: BTreeMap<OsString, Vec<Id>>,
    pub(in crate::assets) settings: SettingsInUse,
    pub(super) watches: PathWatches,
    /// Incremented whenever a new record or watch may have added a path to `paths_in_use`.
    pub(in crate::assets) paths_version: u64,
    /// The sub-asset whose run is decoding each file. The key is the file's path, its type and its settings'
    /// address.
    pub(super) decoders: BTreeMap<(Arc<Path>, TypeId, usize), Id>,
    pub(super) queue: BTreeMap<QueueKey, Id>,
    /// Records whose runs may go on with no worker: parked ones, and those with an inserted value.
    pub(super) resumable: Vec<Id>,
    /// Records that may no longer be needed. `advance` removes the ones that are removable.
    pub(super) maybe_removable: Vec<Id>,
    pub(super) cache: Cache,
    pub(in crate::assets) budget: Budget,
    pub(in crate::assets) reloads: Reloads,
    pub(in crate::assets) subscribers: Subscribers,
    pub(in crate::assets) mounts: Arc<Mounts>,
    pub(in crate::assets) generations: Arc<Generations>,
    /// How many reloads have been published.
    pub(super) generation: u64,
    /// How many of the published reloads every held frame sees.
    pub(super) generation_seen_by_all: u64,
    /// For each path whose record was removed while older frames were held, the generation at its removal.
    pub(super) lately_removed: BTreeMap<OsString, u64>,
    /// A counter that supplies ids, and the sequence numbers that order the queue, the cache and the budget's line.
    clock: u64,
    pub(in crate::assets) is_closed: bool,
    /// How many threads are asleep on each `Signal`.
    pub(in crate::assets) sleepers: [usize; 2],
    /// Set when a run has ended or is no longer wanted, so that the threads asleep on `Signal::Unblocked` are woken.
    pub(in crate::assets) must_wake_blocked: bool,
    /// Incremented after retired assets have been destroyed. Each worker then looks for its own `ThreadBound`
    /// values.
    pub(in crate::assets) destruction_round: u64,
    pub(in crate::assets) after_unlock: Vec<AfterUnlock>,
    pub(super) aftermath: Aftermath,
    pub(super) service: Weak<dyn Relock>,
    pub(super) manager: PoolManager,
}

impl State {
    pub(in crate::assets) fn new(
        manager: &PoolManager,
        mounts: Mounts,
        budget: Option<u64>,
        service: Weak<dyn Relock>,
    ) -> Self {
        Self {
            records: BTreeMap::new(),
            by_path: BTreeMap::new(),
            settings: SettingsInUse::default(),
            watches: PathWatches::default(),
            paths_version: 0,
            decoders: BTreeMap::new(),
            queue: BTreeMap::new(),
            resumable: Vec::new(),
            maybe_removable: Vec::new(),
            cache: Cache::new(budget),
            budget: Budget::new(budget),
            reloads: Reloads::default(),
            subscribers: Subscribers::default(),
            mounts: Arc::new(mounts),
            generations: Arc::new(Generations::new(manager)),
            generation: 0,
            generation_seen_by_all: 0,
            lately_removed: BTreeMap::new(),
            clock: 0,
            is_closed: false,
            sleepers: [0; 2],
            must_wake_blocked: false,
            destruction_round: 0,
            after_unlock: Vec::new(),
            aftermath: Aftermath::default(),
            service,
            manager: manager.clone(),
        }
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn record(&mut self, id: Id) -> &mut Record {
        self.records.get_mut(&id).expect("a record outlives its uses, its run and its dependents")
    }

    /// Drops `value` after the lock is released, since its destructor may run user code.
    pub(in crate::assets) fn drop_later(&mut self, value: impl Send + 'static) {
        self.after_unlock.push(Box::new(move || drop(value)));
    }

    /// Returns the nodes in `start`, and every node that can be reached from them by following `next`.
    pub(super) fn reachable<N: Copy + Ord, I: Iterator<Item = N>>(
        start: impl IntoIterator<Item = N>,
        next: impl Fn(N) -> I,
    ) -> BTreeSet<N> {
        let mut found: BTreeSet<N> = BTreeSet::new();
        let mut rest: Vec<N> = Vec::from_iter(start);
        while let Some(node) = rest.pop() {
            if found.insert(node) {
                rest.extend(next(node));
            }
        }
        found
    }

    pub(in crate::assets) fn has_work(&self) -> bool {
        self.is_closed || !self.queue.is_empty()
    }

    /// The records whose `match_key`s begin with these bytes.
    pub(super) fn records_with_prefix(&self, prefix: OsString) -> impl Iterator<Item = Id> {
        let later = self.by_path.range(prefix.clone()..);
        let matching = later.take_while(move |(key, _)| {
            key.as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
        });
        matching.flat_map(|(_, ids)| ids).copied()
    }

    /// The records whose keys are `key` followed by `#` and a label.
    pub(super) fn records_with_labels(&self, key: &Path) -> impl Iterator<Item = Id> + use<'_> {
        let mut prefix: OsString = key.into();
        prefix.push("#");
        self.records_with_prefix(prefix)
    }

    /// Returns the records in `start`, and every record that they depend on or hold, directly or indirectly.
    pub(super) fn with_all_parts(&self, start: impl Iterator<Item = Id>) -> BTreeSet<Id> {
        let exists = |id: &Id| self.records.contains_key(id);
        Self::reachable(start.filter(exists), |id| self.records[&id].parts().filter(exists))
    }

    /// Returns the paths of the records that `with_all_parts` finds, and all the paths that those records watch.
    pub(super) fn paths_behind(&self, start: impl Iterator<Item = Id>) -> Vec<Arc<Path>> {
        let paths = |id: Id| self.watches.of(id).chain([self.records[&id].entry.path()]);
        self.with_all_parts(start).into_iter().flat_map(paths).cloned().collect()
    }

    /// Returns the entries of the cached assets, each set to destroy its value wherever the entry is last dropped.
    pub(in crate::assets) fn detach_cache(&self) -> Vec<Arc<dyn AnyEntry>> {
        let entries: Vec<Arc<dyn AnyEntry>> =
            self.cache.unused.values().map(|id| self.records[id].entry.clone()).collect();
        for entry in &entries {
            entry.die_in_place();
        }
        entries
    }

    /// Carries out the consequences of a change. It loops, because each step may create work for the others.
    pub(in crate::assets) fn advance(&mut self) {
        loop {
            if let Some(id) = self.resumable.pop() {
                self.resume(id);
            } else if self.reloads.is_complete() {
                self.close_reload();
            } else if self.reloads.may_open() {
                self.open_reload();
            } else if let Some(id) = self.cache.arrivals.pop_front() {
                self.admit_to_cache(id);
            } else if self.cache.is_overfull() {
                self.evict_oldest();
            } else if let Some(id) = self.maybe_removable.pop() {
                self.remove_if_unneeded(id);
            } else {
                break;
            }
        }
        self.follow_up_at_barrier();
    }

    fn remove_if_unneeded(&mut self, id: Id) {
        if !self.records.get(&id).is_some_and(|record| record.is_removable()) {
            return;
        }

        self.keep_edges(id, |_| false);
        self.reloads.listings.remove(&id);
        self.watches.remove(id);
        let record: Box<Record> = self.records.remove(&id).expect("it was just found");
        self.settings.remove(record.path(), &record.settings);

        let key: OsString = match_key(record.path()).into_owned();
        let ids: &mut Vec<Id> = self.by_path.get_mut(&key).expect("each record is listed");
        ids.retain(|&other| other != id);
        if ids.is_empty() {
            self.by_path.remove(&key);
        }

        if self.generation_seen_by_all < self.generation {
            self.lately_removed.insert(key, self.generation);
        }
        self.drop_later(record);
    }

    pub(in crate::assets) fn list(&self) -> Vec<AssetInfo> {
        let describe = |record: &Record| AssetInfo {
            path: record.path().to_owned(),
            type_name: record.entry.type_name(),
            state: record.entry.status().state(),
            bytes: record.bytes.unwrap_or(0),
            is_in_use: record.uses > 0,
        };
        self.by_path.values().flatten().map(|id| describe(&self.records[id])).collect()
    }

    pub(in crate::assets) fn memory_use(&self) -> MemoryUse {
        MemoryUse {
            in_use: self.cache.loaded_bytes - self.cache.unused_bytes,
            unused: self.cache.unused_bytes,
            in_flight: self.budget.in_flight(),
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        for record in self.records.values().filter(|record| record.uses > 0) {
            if !record.has_outcome() {
                let error = LoadError::new(record.path(), LoadErrorKind::Cancelled);
                self.after_unlock
                    .push(Box::new(record.entry.status().set_outcome(Err(error), None)));
            }
        }
        // Run these only after every load has an outcome, because the user code in them may wait for any load.
        for work in self.after_unlock.drain(..) {
            _ = catching(work);
        }
    }
}
