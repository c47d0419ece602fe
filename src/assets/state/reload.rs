//! Reloads, which change an asset and all that depends on it in one frame.
//!
//! One reload is open at a time. Its members are the records that have changed, their dependents, and
//! any load that consumes a member's new value. Each runs again and stages its result. When all have,
//! they are published together, unless one that had a value has failed: see `withhold`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::{Id, Made, Phase, Record};
use super::table::State;
use crate::assets::error::LoadError;
use crate::assets::paths::match_key;
use crate::assets::priority::Priority;
use crate::assets::settings::Settings;

/// A loaded folder, with what it takes to list it again.
pub(in crate::assets) type LoadedListing = (Id, Arc<Path>, Settings);

fn key_of(path: &Path) -> PathBuf {
    match_key(path).into_owned().into()
}

impl State {
    /// The loaded folders that are above or below any of these paths.
    pub(in crate::assets) fn listings_near(&self, paths: &[PathBuf]) -> Vec<LoadedListing> {
        let paths: BTreeSet<PathBuf> = paths.iter().map(|path| key_of(path)).collect();
        let is_near = |folder: PathBuf| {
            folder.ancestors().any(|above| paths.contains(above))
                || paths
                    .range(folder.clone()..)
                    .next()
                    .is_some_and(|path| path.starts_with(&folder))
        };
        let all = self.reloads.listings.keys().map(|id| (*id, &self.records[id]));
        all.filter(|(_, record)| is_near(key_of(record.path())))
            .map(|(id, record)| (id, record.entry.path().clone(), record.settings.clone()))
            .collect()
    }

    fn comes_from_a_file(&self, id: Id) -> bool {
        self.records[&id].inserted.is_none() && !self.reloads.listings.contains_key(&id)
    }

    /// The records of files, in the order that they were made, from after `last` on.
    pub(in crate::assets) fn files_after(&self, last: Option<Id>) -> Vec<(Id, Arc<Path>)> {
        let later = self.records.range(last.map_or(Id(0), |last| Id(last.0 + 1))..);
        let files = later.filter(|(id, _)| self.comes_from_a_file(**id));
        files.map(|(id, record)| (*id, record.entry.path().clone())).collect()
    }

    /// These records and all that they asked for, however indirectly. A retry must watch every one, since
    /// those in between may go, and their edges with them.
    pub(super) fn with_all_parts(&self, start: impl Iterator<Item = Id>) -> BTreeSet<Id> {
        let exists = |id: &Id| self.records.contains_key(id);
        Self::reachable(start.filter(exists), |id| self.records[&id].parts().filter(exists))
    }

    /// Has `records` run again when the file of any of `watched` changes.
    pub(super) fn retry_on_change(&mut self, watched: &BTreeSet<Id>, records: Vec<Id>) {
        let paths: Vec<PathBuf> =
            watched.iter().map(|id| key_of(self.records[id].path())).collect();
        self.reloads.retries.sweep(|id| self.records.contains_key(id));
        self.reloads.retries.insert(records, paths);
    }

    pub(super) fn join_reload(&mut self, id: Id) {
        if self.reloads.members.insert(id) {
            self.add_use(id);
            let record: &mut Record = self.record(id);
            record.least_depth = 0;
            let own: Priority = record.priority;
            for member in self.reloads.raise_with(id, own).into_iter().chain([id]) {
                self.raise_priority(member, self.reloads.priority);
            }
        }
    }

    pub(super) fn stage(&mut self, id: Id, result: Result<Made, LoadError>) {
        let record: &mut Record = self.record(id);
        (record.phase, record.staged) = (Phase::Done, Some(result));
        self.reloads.staged += 1;
        self.place(id);
        self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
    }

    pub(super) fn unstage(&mut self, id: Id) {
        if let Some(result) = self.record(id).staged.take() {
            self.reloads.staged -= 1;
            self.discard(id, result);
            self.restore_edges(id);
        }
    }

    /// The records that have changed themselves, and those with all their dependents.
    fn take_changes(&mut self) -> (BTreeSet<Id>, BTreeSet<Id>) {
        let mut paths: BTreeSet<PathBuf> = mem::take(&mut self.reloads.changed_paths);
        let mut next: Vec<Id> = Vec::new();
        for path in &paths {
            // Joining nothing adds the separator, unless the path is empty.
            let folder: OsString = path.join("").into();
            let after = self.by_path.range::<OsString, _>(&folder..);
            let inside = after.take_while(|pair| Path::new(pair.0).starts_with(path));
            next.extend(inside.flat_map(|pair| pair.1));
            next.extend(self.by_path.get(path.as_os_str()).into_iter().flatten());
        }
        next.retain(|&id| self.comes_from_a_file(id));
        next.extend(mem::take(&mut self.reloads.changed_records));
        let (mut causes, mut affected): (BTreeSet<Id>, BTreeSet<Id>) = Default::default();
        loop {
            causes.extend(&next);
            while let Some(id) = next.pop() {
                if let Some(record) = self.records.get(&id).filter(|_| affected.insert(id)) {
                    next.extend(&record.dependents);
                    paths.insert(key_of(record.path()));
                }
            }
            for path in mem::take(&mut paths) {
                self.reloads.retries.take_due(&path, &mut next);
            }
            if next.is_empty() {
                return (causes, affected);
            }
        }
    }

    /// Begins the reload of what has been requested. If one is open, it becomes a part of that.
    pub(in crate::assets) fn open_reload(&mut self) {
        let (mut causes, affected): (BTreeSet<Id>, BTreeSet<Id>) = self.take_changes();
        for &id in &affected {
            if self.record(id).is_cached() {
                self.hold_if_retained(id);
            }
        }
        let mut members: Vec<Id> = Vec::new();
        for id in affected {
            self.unstage(id);
            let refusal: Option<(usize, LoadError)> = self.record(id).too_deep.take();
            refusal.into_iter().for_each(|refusal| self.drop_later(refusal));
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
            // No lower than the default, or a steady flow of loads would keep it open for ever.
            let priorities = members.iter().map(|id| self.records[id].priority);
            self.reloads.priority = priorities.fold(Priority::NORMAL, Priority::max);
            self.reloads.causes.clear();
        }
        self.reloads.causes.append(&mut causes);
        for id in members {
            self.join_reload(id);
            self.place(id);
        }
        self.has_news = true;
    }

    pub(super) fn close_reload(&mut self) {
        self.has_news = true;
        self.refuse_rings();
        if !self.reloads.is_complete() {
            return;
        }
        let has_regressed = |id: &Id| {
            self.records[id].bytes.is_some() && matches!(self.records[id].staged, Some(Err(_)))
        };
        let failed: BTreeSet<Id> =
            self.reloads.members.iter().copied().filter(has_regressed).collect();
        let outgoing: BTreeSet<Id> =
            if failed.is_empty() { BTreeSet::new() } else { self.outgoing() };
        if !failed.is_subset(&outgoing) {
            return self.withhold(&failed);
        }
        outgoing.iter().for_each(|&id| self.unstage(id));
        let members: BTreeSet<Id> = mem::take(&mut self.reloads.members);
        self.reloads.staged = 0;
        let take = |&id: &Id| (id, self.record(id).staged.take().expect("all are staged"));
        let results: Vec<(Id, Result<Made, LoadError>)> =
            members.difference(&outgoing).map(take).collect();
        self.publish_together(results);
        members.into_iter().for_each(|id| self.remove_use(id));
        outgoing.into_iter().for_each(|id| self.forget(id));
    }
}
