//! Reloads, which change an asset and all that depends on it in one frame.
//!
//! One reload is open at a time. Its members are the records of the changed paths, their dependents,
//! and any load that consumes a member's new value. Each runs again and stages its result. When all
//! have, each connected set of them is published, unless one that had a value has failed: publishing
//! the others would then show a mix, so all keep their values until the next change to any of them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::mem;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use super::State;
use super::record::{Id, Made, Phase, Record};
use crate::assets::{Event, LoadError, Priority};

/// Records that run again when one of these paths changes, though no edge says so.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Retry {
    records: Vec<Id>,
    paths: Vec<Arc<Path>>,
}

#[derive(Default)]
pub(in crate::assets) struct Reloads {
    /// Files and folders that wait for the next reload.
    changed: BTreeSet<Arc<Path>>,
    /// Being here is one of a record's uses.
    members: BTreeSet<Id>,
    staged: usize,
    /// That of the most urgent member, which must wait for all the others.
    priority: Priority,
    retries: BTreeSet<Retry>,
    /// How many retries were left when the dead ones were last removed.
    live_retries: usize,
    subscribers: Vec<Sender<Event>>,
}

impl Reloads {
    pub(super) fn includes(&self, id: Id) -> bool {
        self.members.contains(&id)
    }

    /// The members that must rise, now that `id` has this priority.
    pub(super) fn raise_with(&mut self, id: Id, priority: Priority) -> Vec<Id> {
        if priority <= self.priority || !self.includes(id) {
            return Vec::new();
        }
        self.priority = priority;
        self.members.iter().copied().collect()
    }

    pub(in crate::assets) fn request(&mut self, path: &Path) {
        self.changed.insert(path.into());
    }

    pub(in crate::assets) fn subscribe(&mut self) -> Receiver<Event> {
        let (sender, receiver): (Sender<Event>, Receiver<Event>) = mpsc::channel();
        self.subscribers.push(sender);
        receiver
    }
}

impl State {
    /// It is sent under the lock, to keep the order. `event` outlives the lock, as its error must.
    pub(in crate::assets) fn announce(&mut self, event: Event) {
        self.reloads.subscribers.retain(|subscriber| subscriber.send(event.clone()).is_ok());
        self.drop_later(event);
    }

    pub(super) fn retry_on_change(&mut self, paths: Vec<Arc<Path>>, records: Vec<Id>) {
        let Reloads { retries, live_retries, .. } = &mut self.reloads;
        if retries.len() > 2 * *live_retries {
            retries.retain(|retry| retry.records.iter().any(|id| self.records.contains_key(id)));
            *live_retries = retries.len();
        }
        retries.insert(Retry { records, paths });
    }

    pub(super) fn join_reload(&mut self, id: Id) {
        if self.reloads.members.insert(id) {
            self.add_use(id);
            let own: Priority = self.record(id).priority;
            for member in self.reloads.raise_with(id, own).into_iter().chain([id]) {
                self.raise_priority(member, self.reloads.priority);
            }
        }
    }

    pub(super) fn stage(&mut self, id: Id, result: Result<Made, LoadError>) {
        let record: &mut Record = self.record(id);
        (record.phase, record.staged) = (Phase::Done, Some(result));
        self.reloads.staged += 1;
        self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
    }

    pub(super) fn advance_reloads(&mut self) {
        if self.reloads.staged > 0 && self.reloads.staged == self.reloads.members.len() {
            self.close_reload();
        }
        if self.reloads.members.is_empty() && !self.reloads.changed.is_empty() {
            self.open_reload();
        }
    }

    fn take_affected(&mut self) -> BTreeSet<Id> {
        let changed: BTreeSet<Arc<Path>> = mem::take(&mut self.reloads.changed);
        let mut next: Vec<Id> = Vec::new();
        for path in &changed {
            // Joining nothing adds the separator, unless the path is empty.
            let folder: OsString = path.join("").into();
            let after = self.by_path.range::<OsString, _>(&folder..);
            let inside = after.take_while(|pair| Path::new(pair.0).starts_with(path));
            next.extend(inside.flat_map(|pair| pair.1));
            next.extend(self.by_path.get(path.as_os_str()).into_iter().flatten());
        }
        let mut paths: BTreeSet<&Path> = changed.iter().map(|path| &**path).collect();
        let mut affected: BTreeSet<Id> = BTreeSet::new();
        loop {
            while let Some(id) = next.pop() {
                if let Some(record) = self.records.get(&id).filter(|_| affected.insert(id)) {
                    next.extend(&record.dependents);
                    paths.insert(record.path());
                }
            }
            let is_affected =
                |path: &Arc<Path>| path.ancestors().any(|above| paths.contains(above));
            self.reloads.retries.retain(|retry| {
                let is_due: bool = retry.paths.iter().any(is_affected);
                next.extend(retry.records.iter().filter(|_| is_due));
                !is_due
            });
            if next.is_empty() {
                return affected;
            }
        }
    }

    fn open_reload(&mut self) {
        let mut members: Vec<Id> = Vec::new();
        for id in self.take_affected() {
            let record: &mut Record = self.record(id);
            match (&mut record.phase, record.uses) {
                (Phase::Pending, _) => {}
                (Phase::Running(run), uses) => {
                    run.is_stale = true;
                    members.extend((uses > 0).then_some(id));
                }
                (Phase::Done, 0) => self.forget(id),
                (Phase::Done, 1..) => {
                    record.phase = Phase::Pending;
                    members.push(id);
                }
            }
        }
        // No lower than the default, or a steady flow of loads would keep it open for ever.
        let priorities = members.iter().map(|id| self.records[id].priority);
        self.reloads.priority = priorities.fold(Priority::NORMAL, Priority::max);
        for id in members {
            self.join_reload(id);
            self.place(id);
        }
        self.has_news = true;
    }

    fn close_reload(&mut self) {
        let members: BTreeSet<Id> = mem::take(&mut self.reloads.members);
        self.reloads.staged = 0;
        let mut rest: BTreeSet<Id> = members.clone();
        let mut results: Vec<(Id, Result<Made, LoadError>)> = Vec::new();
        let mut events: Vec<Event> = Vec::new();
        while let Some(first) = rest.pop_first() {
            let connected: Vec<Id> = self.take_connected(first, &mut rest);
            let has_regressed = |id: &Id| {
                self.records[id].bytes.is_some() && matches!(self.records[id].staged, Some(Err(_)))
            };
            let is_withheld: bool = connected.iter().any(has_regressed);
            if is_withheld {
                let with_dependencies =
                    |id: &Id| self.records[id].dependencies.keys().copied().chain([*id]);
                let paths = connected.iter().flat_map(with_dependencies);
                let paths: Vec<Arc<Path>> =
                    paths.map(|id| self.records[&id].entry.path().clone()).collect();
                self.retry_on_change(paths, connected.clone());
            }
            for id in connected {
                let record: &mut Record = self.record(id);
                let result: Result<Made, LoadError> = record.staged.take().expect("all are staged");
                let is_first_load: bool = record.entry.status().outcome.is_none();
                match &result {
                    _ if is_first_load => {}
                    Err(error) => events.push(Event::ReloadFailed { error: error.clone() }),
                    Ok(_) if is_withheld => {}
                    Ok(_) => events.push(record.reloaded()),
                }
                if !is_withheld {
                    results.push((id, result));
                    continue;
                }
                // One that has nothing to keep is made again, from the others' old values.
                if record.bytes.is_none() && !self.is_built_upon(id) {
                    self.record(id).phase = Phase::Pending;
                }
                self.discard(result);
                self.place(id);
                self.restore_edges(id);
            }
        }
        self.publish(results, true);
        members.into_iter().for_each(|id| self.remove_use(id));
        events.into_iter().for_each(|event| self.announce(event));
        self.has_news = true;
    }

    /// Whether what some handle sees was made from this record's value, or from its failure.
    fn is_built_upon(&self, id: Id) -> bool {
        let is_made_from_it = |other: &Id| self.records[other].dependencies[&id].is_published;
        self.records[&id].dependents.iter().any(is_made_from_it)
    }

    /// `first`, and each of `rest` that edges through `rest` lead to.
    fn take_connected(&self, first: Id, rest: &mut BTreeSet<Id>) -> Vec<Id> {
        let (mut connected, mut seen): (Vec<Id>, usize) = (vec![first], 0);
        while let Some(record) = connected.get(seen).map(|id| &self.records[id]) {
            let neighbours = record.dependencies.keys().chain(&record.dependents);
            connected.extend(neighbours.filter(|id| rest.remove(id)));
            seen += 1;
        }
        connected
    }
}
