//! What the program asks of a record: a handle, a value of its own, or its progress.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::collections::btree_map;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use super::record::{Id, Made, Phase, Record};
use super::table::State;
use crate::assets::entry::Entry;
use crate::assets::paths::match_key;
use crate::assets::priority::Priority;
use crate::assets::progress::{SharedProgress, Tally};
use crate::assets::settings::Settings;

impl State {
    fn records_at(&self, path: &Path) -> impl Iterator<Item = (Id, &Record)> {
        let ids = self.by_path.get(&*match_key(path)).into_iter().flatten();
        ids.map(|id| (*id, &*self.records[id]))
    }

    fn records_of<T: 'static>(&self, path: &Path) -> impl Iterator<Item = (Id, &Record)> {
        self.records_at(path).filter(move |(_, record)| {
            record.asset_type == TypeId::of::<T>() && record.path().as_os_str() == path.as_os_str()
        })
    }

    pub(in crate::assets) fn settings_of<T: 'static>(&self, path: &Path) -> Vec<Settings> {
        self.records_of::<T>(path).map(|(_, record)| record.settings.clone()).collect()
    }

    /// Whether any asset of this path has a value.
    pub(in crate::assets) fn has_loaded(&self, path: &Path) -> bool {
        self.records_at(path).any(|(_, record)| record.bytes.is_some())
    }

    fn lookup<T: 'static>(&self, path: &Path, settings: &Settings) -> Option<Id> {
        let mut records = self.records_of::<T>(path);
        records
            .find(|(_, record)| record.settings.address() == settings.address())
            .map(|(id, _)| id)
    }

    /// The record of this asset, which is made if need be. The caller must give it a use.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(super) fn find<T: Send + Sync + 'static>(
        &mut self,
        path: &Path,
        settings: &Settings,
    ) -> (Id, Arc<Entry<T>>) {
        if let Some(id) = self.lookup::<T>(path, settings) {
            let record: &mut Record = self.record(id);
            record.must_go = false;
            let entry: Arc<dyn Any + Send + Sync> = record.entry.clone();
            return (id, entry.downcast().expect("its type was checked"));
        }
        let (id, key): (Id, Cow<'_, OsStr>) = (Id(self.tick()), match_key(path));
        let entry: Arc<Entry<T>> = Entry::new(&self.manager, &self.generations, path.into());
        let mut record: Box<Record> =
            Box::new(Record::new(entry.clone(), TypeId::of::<T>(), settings.clone()));
        record.generation = self.lately_removed.get(&*key).copied().unwrap_or(0);
        self.by_path.entry(key.into_owned()).or_default().push(id);
        self.records.insert(id, record);
        (id, entry)
    }

    /// Adds the use of a new handle.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(in crate::assets) fn request<T: Send + Sync + 'static>(
        &mut self,
        path: &Path,
        settings: &Settings,
        priority: Priority,
    ) -> (Id, Arc<Entry<T>>) {
        self.reloads.unblocked.clear();
        let (id, entry): (Id, Arc<Entry<T>>) = self.find(path, settings);
        self.raise_priority(id, priority);
        self.want_at_depth(id, 0);
        self.add_use(id);
        (id, entry)
    }

    /// One that was too deep for others is tried again, if this is shallower.
    pub(super) fn want_at_depth(&mut self, id: Id, depth: usize) {
        let record: &mut Record = self.record(id);
        record.least_depth = record.least_depth.min(depth);
        if record.too_deep.is_some() && record.refusal_at(depth).is_none() {
            match record.phase {
                Phase::Done => self.reloads.request_record(id),
                _ => self.place(id),
            }
        }
    }

    pub(in crate::assets) fn drop_handle(&mut self, id: Id, is_lent: bool) {
        self.record(id).lent_handles -= usize::from(is_lent);
        self.aftermath.is_in_destructor |= is_lent;
        if !is_lent {
            self.reloads.unblocked.clear();
        }
        self.remove_use(id);
    }

    /// Lets go of a value that is about to be replaced, if nobody uses it. That needs no reload, which
    /// would wait for any that is open.
    pub(in crate::assets) fn forget_if_unused<T: 'static>(&mut self, path: &Path) {
        if let Some(id) = self.lookup::<T>(path, &Settings::default())
            && self.records[&id].is_cached()
            && self.records[&id].dependents.is_empty()
            && !self.hold_if_retained(id)
        {
            self.forget(id);
        }
    }

    /// Puts a value in place of the record's file. Having one is a use.
    pub(in crate::assets) fn insert(&mut self, id: Id, made: Made) {
        match self.record(id).inserted.replace(made) {
            Some(old) => self.discard(id, Ok(old)),
            None => self.add_use(id),
        }
        match self.record(id).phase {
            Phase::Pending => self.place(id),
            _ => self.reloads.request_record(id),
        }
    }

    pub(in crate::assets) fn remove_inserted<T: 'static>(&mut self, path: &Path) -> bool {
        let Some(id) = self.lookup::<T>(path, &Settings::default()) else { return false };
        let Some(old) = self.record(id).inserted.take() else { return false };
        self.discard(id, Ok(old));
        self.reloads.request_record(id);
        self.remove_use(id);
        self.forget_if_unused::<T>(path);
        true
    }

    /// Has a group's progress count all that this load waits for, now and later.
    pub(in crate::assets) fn track(&mut self, id: Id, progress: &SharedProgress) {
        self.tally(id, progress, false);
    }

    pub(super) fn tally(&mut self, id: Id, progress: &SharedProgress, is_dependency: bool) {
        let (mut next, mut rest): (Option<Id>, Vec<Id>) = (Some(id), Vec::new());
        while let Some(other) = next.take().or_else(|| rest.pop()) {
            if let Some(record) =
                self.records.get_mut(&other).filter(|record| !record.has_outcome())
                && let btree_map::Entry::Vacant(place) =
                    record.tallies.entry(Arc::as_ptr(progress).addr())
            {
                place.insert(Tally::new(progress, is_dependency || other != id));
                rest.extend(record.parts());
            }
        }
    }
}
