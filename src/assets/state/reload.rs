//! Reloads, which change an asset and all its dependents in one frame. These are the steps after a file is saved:
//!
//! 1. The watcher or `Assets::reload` puts the file's path among the [changes](super::reload_data) that wait.
//! 2. A reload is **open** until its results are published, and only one is open at a time. When none is,
//!    [`State::open_reload`] finds the records that the changes touch, and all their dependents. Those that are in use
//!    become the reload's **members**, and are queued. Those that are only cached are evicted.
//! 3. Each member runs again. Its [**reload result**](State::set_reload_result) is held back: only loaders see it,
//!    and a load that uses it becomes a member too.
//! 4. When every member has a reload result, [`State::close_reload`] publishes them together.
//!
//! If a member fails and already has a value, it keeps that value. So does each member that depends on it, because
//! the dependent's loader is given the failure. The other members get their new values. A failed member
//! [watches](super::path_watches) everything that it asked for, and runs again when any of that changes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::{Id, Phase, Record, SizedValue};
use super::reload_data::LoadedListing;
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
            self.discard_reload_result(id);
            if let Some(refusal) = self.record(id).depth.refusal.take() {
                self.drop_later(refusal);
            }
            let record: &mut Record = self.record(id);
            match (&record.phase, record.uses) {
                (Phase::Pending, _) if record.is_queued() => {}
                (Phase::Pending, _) => self.update_place(id),
                (Phase::Running(_), uses) => {
                    self.make_stale(id);
                    if uses > 0 {
                        members.push(id);
                    }
                }
                (Phase::Done, 0) => self.give_up_value(id),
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
            self.update_place(id);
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

    /// Makes `id` a member of the open reload, if it is not one yet. All members then share the highest priority.
    pub(super) fn join_reload(&mut self, id: Id) {
        if !self.reloads.members.insert(id) {
            return;
        }
        self.add_use(id);
        let record: &mut Record = self.record(id);
        record.depth.least = 0;

        let own_priority: Priority = record.priority;
        for member in self.reloads.raise_with(id, own_priority) {
            self.raise_priority(member, self.reloads.priority);
        }
        self.raise_priority(id, self.reloads.priority);
    }

    /// Stores a member's result until every member has one.
    pub(super) fn set_reload_result(&mut self, id: Id, result: Result<SizedValue, LoadError>) {
        let record: &mut Record = self.record(id);
        record.phase = Phase::Done;
        record.reload_result = Some(result);
        self.reloads.finished_members += 1;
        self.update_place(id);
        self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
    }

    /// Throws the record's reload result away, if it has one.
    pub(super) fn discard_reload_result(&mut self, id: Id) {
        if let Some(result) = self.record(id).reload_result.take() {
            self.reloads.finished_members -= 1;
            self.discard(id, result);
            self.restore_edges(id);
        }
    }

    /// Publishes every reload result, except for the failures of members that have a value to keep.
    pub(super) fn close_reload(&mut self) {
        self.must_wake_blocked = true;
        self.refuse_rings();
        if !self.reloads.is_complete() {
            return;
        }

        self.retry_readers_of_mended_handles();
        let members: BTreeSet<Id> = mem::take(&mut self.reloads.members);
        self.reloads.finished_members = 0;
        let mut results: Vec<(Id, Result<SizedValue, LoadError>)> = Vec::new();
        let mut failures: Vec<(Id, LoadError)> = Vec::new();
        for &id in &members {
            let record: &mut Record = self.record(id);
            match record.reload_result.take().expect("every member has a reload result") {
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
        for id in members {
            self.remove_use(id);
        }

        // Do not report a failure if only the old values of other members were using the asset.
        for (id, error) in failures {
            if self.records[&id].uses > 0 {
                self.announce(Event::ReloadFailed { error });
            } else {
                self.drop_later(error);
            }
        }
    }

    /// Requests another reload of each failed member that may have failed only because a handle had no value yet.
    ///
    /// This reload may fix an asset that had failed, and that a loader has taken a handle to. A handle does not show
    /// reload results, so a loader that looked at the handle during this reload still found no value. Each failed
    /// member that watches the fixed asset's path is therefore retried in the next reload.
    fn retry_readers_of_mended_handles(&mut self) {
        let is_mended = |record: &&Record| -> bool {
            let had_failed: bool = record.has_outcome() && !record.has_value();
            matches!(record.reload_result, Some(Ok(_)))
                && record.caching.lent_handles > 0
                && had_failed
        };
        let members = self.reloads.members.iter().map(|id| &*self.records[id]);
        let mut watchers: Vec<Id> = members
            .filter(is_mended)
            .flat_map(|record| self.watches.touched_by(&key_of(record.path())))
            .collect();
        watchers.retain(|id| matches!(self.records[id].reload_result, Some(Err(_))));
        for id in watchers {
            self.reloads.request_record(id);
        }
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
                near.push(LoadedListing {
                    id,
                    path: record.entry.path().clone(),
                    settings: record.settings.clone(),
                    files: files.clone(),
                });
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
