//! Handles the program's requests: finding or creating a record for a handle, inserting a value, and tracking a
//! group's progress.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::collections::{BTreeSet, btree_map};
use std::ffi::{OsStr, OsString};
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use super::holding_graph::{Held, HoldingGraph};
use super::record::{Caching, Id, Phase, Record, SizedValue};
use super::table::{State, WorkList};
use crate::assets::entry::Entry;
use crate::assets::error::LoadError;
use crate::assets::paths::match_key;
use crate::assets::priority::Priority;
use crate::assets::progress::{ProgressToken, SharedProgress};
use crate::assets::settings::Settings;

/// An asset that the program or a loader asks for.
#[derive(Clone, Copy)]
pub(in crate::assets) struct Wanted<'a> {
    pub(in crate::assets) path: &'a Path,
    /// If the file already has equal settings, this must be the same allocation. See `Shared::change_for`.
    pub(in crate::assets) settings: &'a Settings,
    /// The source line of the request, for leak reports.
    #[cfg_attr(not(feature = "leak-detection"), expect(dead_code))]
    pub(in crate::assets) line: &'static Location<'static>,
}

impl State {
    fn records_at(&self, path: &Path) -> impl Iterator<Item = (Id, &Record)> {
        let ids = self.by_path.get(&*match_key(path)).into_iter().flatten();
        ids.map(|id| (*id, &*self.records[id]))
    }

    /// Whether any asset of this path has a value.
    pub(in crate::assets) fn has_loaded(&self, path: &Path) -> bool {
        self.records_at(path).any(|(_, record)| record.has_value())
    }

    pub(super) fn lookup(
        &self,
        path: &Path,
        asset_type: TypeId,
        settings: &Settings,
    ) -> Option<Id> {
        let is_same = |record: &Record| -> bool {
            record.asset_type == asset_type
                && record.settings.address() == settings.address()
                && record.path().as_os_str() == path.as_os_str()
        };
        self.records_at(path).find(|(_, record)| is_same(record)).map(|(id, _)| id)
    }

    /// Returns the record of this asset, creating it if necessary. The caller must add a use to it.
    pub(super) fn find_or_create<T: Send + Sync + 'static>(
        &mut self,
        wanted: Wanted<'_>,
    ) -> (Id, Arc<Entry<T>>) {
        let Wanted { path, settings, .. } = wanted;
        if let Some(id) = self.lookup(path, TypeId::of::<T>(), settings) {
            let record: &mut Record = self.record(id);
            record.caching.must_go = false;
            let entry: Arc<dyn Any + Send + Sync> = record.entry.clone();
            return (id, entry.downcast().expect("its type was checked"));
        }

        let id = Id(self.tick());
        let key: Cow<'_, OsStr> = match_key(path);
        let entry: Arc<Entry<T>> = Entry::new(&self.manager, &self.generations, path.into());
        let mut record = Box::new(Record::new(entry.clone(), TypeId::of::<T>(), settings.clone()));
        #[cfg(feature = "leak-detection")]
        {
            record.line = wanted.line;
        }
        record.generation = self.lately_removed.get(&*key).copied().unwrap_or(0);
        self.settings.add(path, settings);
        self.paths_version += 1;
        self.by_path.entry(key.into_owned()).or_default().push(id);
        self.records.insert(id, record);
        (id, entry)
    }

    /// Finds or creates the record, and adds a use for a new handle.
    pub(in crate::assets) fn request<T: Send + Sync + 'static>(
        &mut self,
        wanted: Wanted<'_>,
        priority: Priority,
    ) -> (Id, Arc<Entry<T>>) {
        let (id, entry): (Id, Arc<Entry<T>>) = self.find_or_create(wanted);
        self.raise_priority(id, priority);
        self.want_at_depth(id, 0);
        self.add_use(id);
        (id, entry)
    }

    /// Notes a request at `depth`. A record that hit the depth limit is tried again if this request is shallower.
    pub(super) fn want_at_depth(&mut self, id: Id, depth: usize) {
        let record: &mut Record = self.record(id);
        record.depth.least = record.depth.least.min(depth);
        if record.depth.refusal.is_some() && record.refusal_at(depth).is_none() {
            match record.phase {
                Phase::Done => self.reloads.request_record(id),
                _ => self.update_place(id),
            }
        }
    }

    /// Removes a handle's use. `may_die_here` returns true if no frame can be reading the asset. It is called only
    /// if the record is marked `must_go`.
    pub(in crate::assets) fn drop_handle(
        &mut self,
        id: Id,
        is_lent: bool,
        may_die_here: impl FnOnce() -> bool,
    ) {
        let caching: &mut Caching = &mut self.record(id).caching;
        caching.lent_handles -= usize::from(is_lent);
        if caching.must_go && may_die_here() {
            self.aftermath.is_in_destructor = true;
        }
        self.remove_use(id);
    }

    /// Returns the errors of every other record that these records depend on or hold, directly or indirectly.
    pub(in crate::assets) fn failures_behind(&self, ids: &BTreeSet<Id>) -> Vec<LoadError> {
        let graph: HoldingGraph = self.holding_graph(ids.iter().copied(), |record| Held {
            records: record.parts().collect(),
            decoding: record.decoding.as_deref(),
        });
        let failure = |id: Id| self.records[&id].entry.status().outcome.clone()?.err();
        let records = graph.keys().filter_map(|node| node.record());
        records.filter(|id| !ids.contains(id)).filter_map(failure).collect()
    }

    /// Evicts a value that is about to be replaced, if nothing uses it. This avoids a reload, which would have to
    /// wait for any reload that is already open.
    pub(in crate::assets) fn give_up_value_if_unused<T: 'static>(&mut self, path: &Path) {
        if let Some(id) = self.lookup(path, TypeId::of::<T>(), &Settings::default())
            && self.records[&id].is_cached()
            && self.records[&id].links.dependents.is_empty()
            && !self.hold_if_retained(id)
        {
            self.give_up_value(id);
        }
    }

    /// Puts a value in place of the record's file. An inserted value counts as a use.
    pub(in crate::assets) fn insert(&mut self, id: Id, made: SizedValue) {
        match self.record(id).inserted.replace(made) {
            Some(old) => self.discard(id, Ok(old)),
            None => self.add_use(id),
        }
        match self.record(id).phase {
            Phase::Pending => {
                self.update_place(id);
                // A load that failed because this asset was missing has no edge to it, so find it by its watch.
                let key: OsString = match_key(self.records[&id].path()).into_owned();
                for watcher in self.watches.touched_by(key.as_ref()) {
                    self.reloads.request_record(watcher);
                }
            }
            _ => self.reloads.request_record(id),
        }
    }

    pub(in crate::assets) fn remove_inserted<T: 'static>(&mut self, path: &Path) -> bool {
        let Some(id) = self.lookup(path, TypeId::of::<T>(), &Settings::default()) else {
            return false;
        };
        let Some(old) = self.record(id).inserted.take() else { return false };
        self.discard(id, Ok(old));
        self.reloads.request_record(id);
        self.remove_use(id);
        self.give_up_value_if_unused::<T>(path);
        true
    }

    /// Makes a group's progress count everything that this load waits for, now and later.
    pub(in crate::assets) fn track(&mut self, id: Id, progress: &SharedProgress) {
        self.count_in_progress(id, progress, false);
    }

    /// Gives a token for `progress` to `id` and to its direct and indirect parts. The search stops at any record
    /// that already has an outcome or such a token. `is_dependency` describes `id`; its parts are always
    /// dependencies.
    pub(super) fn count_in_progress(
        &mut self,
        id: Id,
        progress: &SharedProgress,
        is_dependency: bool,
    ) {
        let key: usize = Arc::as_ptr(progress).addr();
        let mut work = WorkList::new(id);
        while let Some(other) = work.pop() {
            let Some(record) = self.records.get_mut(&other) else { continue };
            if !record.has_outcome()
                && let btree_map::Entry::Vacant(vacancy) = record.progress_tokens.entry(key)
            {
                vacancy.insert(ProgressToken::new(progress, is_dependency || other != id));
                work.extend(record.parts());
            }
        }
    }
}
