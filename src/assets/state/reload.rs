//! Reloads, which change an asset and all its dependents in one frame. These are the steps after a file is saved:
//!
//! 1. The watcher or `Assets::reload` puts the file's path among the [changes](super::reloads) that wait.
//! 2. One reload is open at a time. When none is, [`State::open_reload`] finds the records that the changes
//!    touch, and all their dependents. Those that are in use become the reload's **members**, and are queued.
//! 3. Each member runs again, and [**stages**](State::stage) its result. Only loaders see a staged result, and a
//!    load that uses one becomes a member too.
//! 4. When every member has staged a result, [`State::close_reload`] publishes them together.
//!
//! If a member fails and already has a value, it keeps that value. So does each member that depends on it, because
//! the dependent's loader is given the failure. The other members get their new values. A failed member
//! [watches](super::watches) everything that it asked for, and runs again when any of that changes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::{Id, Made, Phase, Record};
use super::reloads::LoadedListing;
use super::table::State;
use crate::assets::error::LoadError;
use crate::assets::events::Event;
use crate::assets::paths::match_key;
use crate::assets::priority::Priority;

fn key_of(path: &Path) -> PathBuf {
    match_key(path).into_owned().into()
}

impl State {
    /// Starts a reload of all the pending changes. If a reload is already open, the changes become part of it.
    pub(in crate::assets) fn open_reload(&mut self) {
        let changed: Vec<Id> = self.take_changes();
        let affected =
            Self::reachable(changed, |id| self.records[&id].links.dependents.iter().copied());
        for &id in &affected {
            if self.record(id).is_cached() {
                self.hold_if_retained(id);
            }
        }

        let mut members: Vec<Id> = Vec::new();
        for id in affected {
            self.unstage(id);
            if let Some(refusal) = self.record(id).depth.refusal.take() {
                self.drop_later(refusal);
            }
            let record: &mut Record = self.record(id);
            match (&record.phase, record.uses) {
                (Phase::Pending, _) if record.is_queued() => {}
                (Phase::Pending, _) => self.place(id),
                (Phase::Running(_), uses) => {
                    self.make_stale(id);
                    members.extend((uses > 0).then_some(id));
                }
                (Phase::Done, 0) => self.forget(id),
                (Phase::Done, 1..) => {
                    record.phase = Phase::Pending;
                    members.push(id);
                }
            }
        }

        if self.reloads.members.is_empty() {
            // Use at least the default priority, or a steady flow of loads could keep the reload open for ever.
            let priorities = members.iter().map(|id| self.records[id].priority);
            self.reloads.priority = priorities.fold(Priority::NORMAL, Priority::max);
        }
        for id in members {
            self.join_reload(id);
            self.place(id);
        }
        self.must_wake_blocked = true;
    }

    /// Takes the pending changes, and returns the records that they affect directly.
    fn take_changes(&mut self) -> Vec<Id> {
        let mut changed: Vec<Id> = Vec::new();
        for key in mem::take(&mut self.reloads.changed_paths) {
            changed.extend(self.records_in(&key).filter(|&id| self.comes_from_a_file(id)));
            changed.extend(self.watches.touched_by(&key));
        }
        for id in mem::take(&mut self.reloads.changed_records) {
            if let Some(record) = self.records.get(&id) {
                changed.push(id);
                changed.extend(self.watches.touched_by(&key_of(record.path())));
            }
        }
        changed
    }

    /// The records of a file and of its sub-assets, or of everything in a folder.
    fn records_in(&self, key: &Path) -> impl Iterator<Item = Id> {
        // Joining an empty path appends a separator, unless `key` is itself empty.
        let folder: OsString = key.join("").into();
        let own = self.by_path.get(key.as_os_str()).into_iter().flatten().copied();
        own.chain(self.records_with_prefix(folder)).chain(self.records_with_labels(key))
    }

    fn comes_from_a_file(&self, id: Id) -> bool {
        self.records[&id].inserted.is_none() && !self.reloads.listings.contains_key(&id)
    }

    pub(super) fn join_reload(&mut self, id: Id) {
        if self.reloads.members.insert(id) {
            self.add_use(id);
            let record: &mut Record = self.record(id);
            record.depth.least = 0;
            let own: Priority = record.priority;
            for member in self.reloads.raise_with(id, own).into_iter().chain([id]) {
                self.raise_priority(member, self.reloads.priority);
            }
        }
    }

    /// Stores a member's result until every member has one.
    pub(super) fn stage(&mut self, id: Id, result: Result<Made, LoadError>) {
        let record: &mut Record = self.record(id);
        record.phase = Phase::Done;
        record.staged = Some(result);
        self.reloads.staged += 1;
        self.place(id);
        self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
    }

    /// Throws a staged result away, if there is one.
    pub(super) fn unstage(&mut self, id: Id) {
        if let Some(result) = self.record(id).staged.take() {
            self.reloads.staged -= 1;
            self.discard(id, result);
            self.restore_edges(id);
        }
    }

    /// Publishes every staged result, except for the failures of members that have a value to keep.
    pub(super) fn close_reload(&mut self) {
        self.must_wake_blocked = true;
        self.refuse_rings();
        if !self.reloads.is_complete() {
            return;
        }

        self.retry_readers_of_mended_handles();
        let members: BTreeSet<Id> = mem::take(&mut self.reloads.members);
        self.reloads.staged = 0;
        let mut results: Vec<(Id, Result<Made, LoadError>)> = Vec::new();
        let mut failures: Vec<(Id, LoadError)> = Vec::new();
        for &id in &members {
            let record: &mut Record = self.record(id);
            match record.staged.take().expect("every member has staged a result") {
                Err(error) if record.has_value() => {
                    record.caching.is_outdated = true;
                    self.restore_edges(id);
                    failures.push((id, error));
                }
                result => results.push((id, result)),
            }
        }
        if !results.is_empty() {
            self.publish_together(results);
        }
        members.into_iter().for_each(|id| self.remove_use(id));

        // Do not report a failure if only the old values of other members were using the asset.
        for (id, error) in failures {
            if self.records[&id].uses > 0 {
                self.announce(Event::ReloadFailed { error });
            } else {
                self.drop_later(error);
            }
        }
    }

    /// Retries, in the next reload, each failed member that watches a held asset which this reload fixes. Its
    /// loader may have failed because that asset's handle had no value, and a handle does not show staged values.
    fn retry_readers_of_mended_handles(&mut self) {
        let is_mended = |record: &&Record| -> bool {
            let had_failed: bool = record.has_outcome() && !record.has_value();
            matches!(record.staged, Some(Ok(_))) && record.caching.lent_handles > 0 && had_failed
        };
        let members = self.reloads.members.iter().map(|id| &*self.records[id]);
        let mut watchers: Vec<Id> = members
            .filter(is_mended)
            .flat_map(|record| self.watches.touched_by(&key_of(record.path())))
            .collect();
        watchers.retain(|id| matches!(self.records[id].staged, Some(Err(_))));
        watchers.into_iter().for_each(|id| self.reloads.request_record(id));
    }

    /// The loaded folders that are above or below any of these paths.
    pub(in crate::assets) fn listings_near(&self, paths: &[PathBuf]) -> Vec<LoadedListing> {
        let paths: BTreeSet<PathBuf> = paths.iter().map(|path| key_of(path)).collect();
        let is_near = |folder: PathBuf| -> bool {
            let first_inside: Option<&PathBuf> = paths.range(folder.clone()..).next();
            folder.ancestors().any(|above| paths.contains(above))
                || first_inside.is_some_and(|path| path.starts_with(&folder))
        };
        let mut near: Vec<LoadedListing> = Vec::new();
        for (&id, files) in &self.reloads.listings {
            let record: &Record = &self.records[&id];
            // A folder that already waits for a reload will be listed then.
            if !self.reloads.changed_records.contains(&id) && is_near(key_of(record.path())) {
                let (path, settings) = (record.entry.path().clone(), record.settings.clone());
                near.push(LoadedListing { id, path, settings, files: files.clone() });
            }
        }
        near
    }

    /// Returns every path that mounting or unmounting a layer could affect.
    pub(in crate::assets) fn paths_in_use(&self) -> Vec<Arc<Path>> {
        let files = self.records.iter().filter(|(id, _)| !self.reloads.listings.contains_key(id));
        files
            .map(|(_, record)| record.entry.path())
            .chain(self.watches.all_paths())
            .cloned()
            .collect()
    }
}
