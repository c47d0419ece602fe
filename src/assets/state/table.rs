//! The table of records, and the loop that follows up each change to it.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Weak};

use super::budget::Budget;
use super::cache::Cache;
use super::record::{Id, QueueKey, Record};
use super::reloads::Reloads;
use super::watches::Watches;
use crate::PoolManager;
use crate::assets::entry::{AnyEntry, Generations};
use crate::assets::error::{LoadError, LoadErrorKind};
use crate::assets::events::Subscribers;
use crate::assets::guarded::catching;
use crate::assets::paths::match_key;
use crate::assets::reports::{AssetInfo, MemoryUse};
use crate::assets::settings::SettingsInUse;
use crate::assets::source::Mounts;

/// Work that must wait for the unlock, since it may run a user's code.
pub(in crate::assets) type AfterUnlock = Box<dyn FnOnce() + Send>;

/// How tokens and deferred calls get back to the state.
pub(in crate::assets) trait Relock: Send + Sync {
    fn with_state(&self, work: &mut dyn FnMut(&mut State));
}

/// `None` if the service has gone.
pub(super) fn relock<R>(service: &Weak<dyn Relock>, work: impl Fn(&mut State) -> R) -> Option<R> {
    let mut result: Option<R> = None;
    service.upgrade()?.with_state(&mut |state| result = Some(work(state)));
    result
}

/// What the records of one hold of the lock leave for a barrier to follow up.
#[derive(Default)]
pub(super) struct Aftermath {
    pub(super) has_retired: bool,
    pub(super) has_unloaded: bool,
    /// The lock was taken inside a destructor, so an asset that must go can die here too.
    pub(super) is_in_destructor: bool,
}

pub(in crate::assets) struct State {
    // Trees, since a hash table stalls everyone as it grows.
    pub(super) records: BTreeMap<Id, Box<Record>>,
    /// By the bytes of the path's `match_key`, which compare much faster than its components.
    pub(super) by_path: BTreeMap<OsString, Vec<Id>>,
    pub(in crate::assets) settings: SettingsInUse,
    pub(super) watches: Watches,
    /// It goes up whenever a record or a watch is added.
    pub(in crate::assets) paths_version: u64,
    /// The sub-asset that is decoding each file, by that file's path, its type and its settings' address.
    pub(super) decoders: BTreeMap<(Arc<Path>, TypeId, usize), Id>,
    pub(super) queue: BTreeMap<QueueKey, Id>,
    /// Records whose runs may go on with no worker: parked ones, and those with an inserted value.
    pub(super) resumable: Vec<Id>,
    /// Records that may have nothing left to exist for.
    pub(super) maybe_pointless: Vec<Id>,
    pub(super) cache: Cache,
    pub(in crate::assets) budget: Budget,
    pub(in crate::assets) reloads: Reloads,
    pub(in crate::assets) subscribers: Subscribers,
    pub(in crate::assets) mounts: Arc<Mounts>,
    pub(in crate::assets) generations: Arc<Generations>,
    /// How many reloads have been published, and how many of those every held frame sees.
    pub(super) generation: u64,
    pub(super) settled_generation: u64,
    /// The generation of each path whose record went while older frames were held.
    pub(super) lately_removed: BTreeMap<OsString, u64>,
    /// Gives ids, and every order of arrival.
    clock: u64,
    pub(in crate::assets) is_closed: bool,
    /// How many workers have left their loop, since the service closed.
    pub(in crate::assets) stopped_workers: usize,
    /// Whether any of those still has `ThreadBound` values to destroy.
    pub(in crate::assets) has_lingering_worker: bool,
    /// How many workers sleep for each signal.
    pub(in crate::assets) sleepers: [usize; 2],
    /// A run has ended or is no longer wanted.
    pub(in crate::assets) has_news: bool,
    /// Goes up when assets have died, so that each worker looks for `ThreadBound` values of its own.
    pub(in crate::assets) death_rounds: u64,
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
            watches: Watches::default(),
            paths_version: 0,
            decoders: BTreeMap::new(),
            queue: BTreeMap::new(),
            resumable: Vec::new(),
            maybe_pointless: Vec::new(),
            cache: Cache::new(budget),
            budget: Budget::new(budget),
            reloads: Reloads::default(),
            subscribers: Subscribers::default(),
            mounts: Arc::new(mounts),
            generations: Arc::new(Generations::new(manager)),
            generation: 0,
            settled_generation: 0,
            lately_removed: BTreeMap::new(),
            clock: 0,
            is_closed: false,
            stopped_workers: 0,
            has_lingering_worker: false,
            sleepers: [0; 2],
            has_news: false,
            death_rounds: 0,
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

    pub(in crate::assets) fn drop_later(&mut self, value: impl Send + 'static) {
        self.after_unlock.push(Box::new(move || drop(value)));
    }

    /// `start`, and all that `next` leads to from those.
    pub(super) fn reachable<I: Iterator<Item = Id>>(
        start: impl IntoIterator<Item = Id>,
        next: impl Fn(Id) -> I,
    ) -> BTreeSet<Id> {
        let (mut found, mut rest): (BTreeSet<Id>, Vec<Id>) =
            (BTreeSet::new(), Vec::from_iter(start));
        while let Some(id) = rest.pop() {
            if found.insert(id) {
                rest.extend(next(id));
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

    /// The records whose keys are this one, followed by `#` and a label.
    pub(super) fn records_with_labels(&self, key: &Path) -> impl Iterator<Item = Id> + use<'_> {
        let mut prefix: OsString = key.into();
        prefix.push("#");
        self.records_with_prefix(prefix)
    }

    /// These records and all that they depend on or hold, however indirectly.
    pub(super) fn with_all_parts(&self, start: impl Iterator<Item = Id>) -> BTreeSet<Id> {
        let exists = |id: &Id| self.records.contains_key(id);
        Self::reachable(start.filter(exists), |id| self.records[&id].parts().filter(exists))
    }

    /// The paths of those, and all the paths that they watch.
    pub(super) fn paths_behind(&self, start: impl Iterator<Item = Id>) -> Vec<Arc<Path>> {
        let paths = |id: Id| self.watches.of(id).chain([self.records[&id].entry.path()]);
        self.with_all_parts(start).into_iter().flat_map(paths).cloned().collect()
    }

    /// The entries of the unused assets. Each one's value will die wherever the entry is dropped last.
    pub(in crate::assets) fn detach_cache(&self) -> Vec<Arc<dyn AnyEntry>> {
        let entries = self.cache.unused.values().map(|id| self.records[id].entry.clone());
        entries.inspect(|entry| entry.die_in_place()).collect()
    }

    /// Does all that follows from a change. Each of these steps may give the others more to do.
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
            } else if let Some(id) = self.maybe_pointless.pop() {
                self.remove_if_pointless(id);
            } else {
                return self.follow_up_at_barrier();
            }
        }
    }

    fn remove_if_pointless(&mut self, id: Id) {
        if !self.records.get(&id).is_some_and(|record| record.is_pointless()) {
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
        if self.settled_generation < self.generation {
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
                let error: LoadError = LoadError::new(record.path(), LoadErrorKind::Cancelled);
                self.after_unlock.push(Box::new(record.entry.status().settle(Err(error), None)));
            }
        }
        // What runs here may wait for any of the loads.
        self.after_unlock.drain(..).for_each(|announce| _ = catching(announce));
    }
}
