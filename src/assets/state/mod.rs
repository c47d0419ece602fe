//! All that the service knows, behind one lock. None of it runs a user's code or blocks.
//!
//! Each path and type has one [`Record`]. It is *in use* while it has a handle, a dependent that is
//! in use, a part in a reload, or a `Ref` that an eviction has noticed. One that is in use and needs
//! loading is in the queue. One that is unused is in the cache if it has a value, and otherwise goes.

mod budget;
mod cache;
mod record;
mod reload;
mod runs;
mod uses;

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Arc, Weak};

use self::budget::Budget;
pub(super) use self::budget::{Settling, Urge};
use self::cache::Cache;
pub(super) use self::record::{Id, Made};
use self::record::{Record, Ticket};
use self::reload::Reloads;
pub(super) use self::runs::{Job, Step};
use super::entry::Entry;
use super::shared::{Shared, catching};
use super::{AssetInfo, LoadError, LoadErrorKind, MemoryUse, Priority};
use crate::PoolManager;

/// Work that must wait for the unlock, since it may run a user's code.
pub(super) type Afterwards = Box<dyn FnOnce() + Send>;

pub(super) struct State {
    // Trees, since a hash table stalls everyone as it grows.
    records: BTreeMap<Id, Box<Record>>,
    /// By the path's bytes, which compare much faster than its components.
    by_path: BTreeMap<OsString, Vec<Id>>,
    queue: BTreeMap<Ticket, Id>,
    /// Records that may have nothing left to exist for.
    doubtful: Vec<Id>,
    cache: Cache,
    pub(super) budget: Budget,
    pub(super) reloads: Reloads,
    /// Gives ids, and every order of arrival.
    clock: u64,
    pub(super) is_closed: bool,
    /// How many workers sleep for each signal.
    pub(super) sleepers: [usize; 2],
    /// A run has ended or is no longer wanted.
    pub(super) has_news: bool,
    pub(super) afterwards: Vec<Afterwards>,
    shared: Weak<Shared>,
    manager: PoolManager,
}

impl State {
    pub(super) fn new(manager: &PoolManager, budget: Option<u64>, shared: Weak<Shared>) -> Self {
        Self {
            records: BTreeMap::new(),
            by_path: BTreeMap::new(),
            queue: BTreeMap::new(),
            doubtful: Vec::new(),
            cache: Cache::new(budget),
            budget: Budget::new(budget),
            reloads: Reloads::default(),
            clock: 0,
            is_closed: false,
            sleepers: [0; 2],
            has_news: false,
            afterwards: Vec::new(),
            shared,
            manager: manager.clone(),
        }
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    fn record(&mut self, id: Id) -> &mut Record {
        self.records.get_mut(&id).expect("a record outlives its uses, its run and its dependents")
    }

    fn drop_later(&mut self, value: impl Send + 'static) {
        self.afterwards.push(Box::new(move || drop(value)));
    }

    /// The record of this path and type, which is made if need be. The caller must give it a use.
    fn find<T: Send + Sync + 'static>(&mut self, path: &Path) -> (Id, Arc<Entry<T>>) {
        let is_match = |id: &&Id| self.records[*id].asset_type == TypeId::of::<T>();
        if let Some(&id) =
            self.by_path.get(path.as_os_str()).and_then(|ids| ids.iter().find(is_match))
        {
            let entry: Arc<dyn Any + Send + Sync> = self.records[&id].entry.clone();
            return (id, entry.downcast().expect("its type was checked"));
        }
        let (id, entry): (Id, Arc<Entry<T>>) =
            (Id(self.tick()), Entry::new(&self.manager, path.into()));
        self.by_path.entry(path.into()).or_default().push(id);
        self.records.insert(id, Box::new(Record::new(entry.clone(), TypeId::of::<T>())));
        (id, entry)
    }

    /// Adds the use of a new handle.
    pub(super) fn request<T: Send + Sync + 'static>(
        &mut self,
        path: &Path,
        priority: Priority,
    ) -> (Id, Arc<Entry<T>>) {
        let (id, entry): (Id, Arc<Entry<T>>) = self.find(path);
        self.raise_priority(id, priority);
        self.add_use(id);
        (id, entry)
    }

    pub(super) fn has_work(&self) -> bool {
        self.is_closed || !self.queue.is_empty()
    }

    /// Does what each change leaves to its end.
    pub(super) fn tidy(&mut self) {
        self.advance_reloads();
        self.trim();
        while let Some(id) = self.doubtful.pop() {
            if self.records.get(&id).is_some_and(|record| record.is_pointless()) {
                self.remove(id);
            }
        }
    }

    fn remove(&mut self, id: Id) {
        self.keep_edges(id, |_| false);
        let record: Box<Record> = self.records.remove(&id).expect("it was just found");
        let path: &OsStr = record.path().as_os_str();
        let ids: &mut Vec<Id> = self.by_path.get_mut(path).expect("each record is listed");
        ids.retain(|&other| other != id);
        if ids.is_empty() {
            self.by_path.remove(path);
        }
        self.drop_later(record);
    }

    pub(super) fn list(&self) -> Vec<AssetInfo> {
        let describe = |record: &Record| AssetInfo {
            path: record.path().to_owned(),
            type_name: record.entry.type_name(),
            state: record.entry.status().state(),
            bytes: record.bytes.unwrap_or(0),
            is_in_use: record.uses > 0,
        };
        self.by_path.values().flatten().map(|id| describe(&self.records[id])).collect()
    }

    pub(super) fn memory_use(&self) -> MemoryUse {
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
            if record.entry.status().outcome.is_none() {
                let error: LoadError = LoadError::new(record.path(), LoadErrorKind::Cancelled);
                self.afterwards.push(Box::new(record.entry.status().settle(Err(error), None)));
            }
        }
        // What runs here may wait for any of the loads.
        self.afterwards.drain(..).for_each(|announce| _ = catching(announce));
    }
}
