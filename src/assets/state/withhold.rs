//! What a failure keeps back from a reload.
//!
//! An asset that fails keeps its last good value. So must all that this value was made from, or a
//! frame would see a mix: those are *blocked*. A member that had no other reason to change leaves the
//! reload with them. The rest go on, and any that had used a blocked one's new value runs again with
//! the old. The blocked are tried again at the next change to any of them, or when one falls unused.

use std::collections::BTreeSet;

use super::record::{Edge, Id, Phase, Record};
use super::table::State;
use crate::assets::events::Event;

fn is_published(edge: &Edge) -> bool {
    edge.is_published
}

fn is_consumed(edge: &Edge) -> bool {
    edge.is_consumed
}

impl State {
    /// The members that `id` depends on by such an edge.
    fn below(&self, id: Id, is_such: fn(&Edge) -> bool) -> impl Iterator<Item = Id> {
        let edges = self.records[&id].dependencies.iter().filter(move |(_, edge)| is_such(edge));
        edges.map(|(id, _)| *id).filter(|&id| self.reloads.includes(id))
    }

    /// The members that depend on `id` by such an edge.
    fn above(&self, id: Id, is_such: fn(&Edge) -> bool) -> impl Iterator<Item = Id> {
        self.records[&id].dependents.iter().copied().filter(move |other| {
            self.reloads.includes(*other) && is_such(&self.records[other].dependencies[&id])
        })
    }

    /// The members that only old values use. Nobody will see them again, so their failures block nothing.
    pub(super) fn outgoing(&self) -> BTreeSet<Id> {
        let is_used_outside =
            |id: &Id| self.records[id].uses > 1 + self.above(*id, |_| true).count();
        let wanted = self.reloads.members.iter().copied().filter(is_used_outside);
        &self.reloads.members - &Self::reachable(wanted, |id| self.below(id, is_consumed))
    }

    pub(super) fn withhold(&mut self, failed: &BTreeSet<Id>) {
        let consumers = |id: Id| self.above(id, is_consumed);
        let victims: BTreeSet<Id> =
            Self::reachable(failed.iter().copied().flat_map(consumers), consumers);
        let mut culprits: Vec<Id> = failed.difference(&victims).copied().collect();
        if culprits.is_empty() {
            // They were refused one another at the limit on depth.
            culprits.extend(failed);
        }
        let blocked: BTreeSet<Id> = Self::reachable(culprits, |id| self.below(id, is_published));
        let is_free = |id: &Id| !blocked.contains(id);
        let has_own_reason =
            |id: &Id| self.reloads.causes.contains(id) || self.records[id].bytes.is_none();
        let staying: BTreeSet<Id> = Self::reachable(
            self.reloads.members.iter().copied().filter(is_free).filter(has_own_reason),
            |id| self.above(id, is_published).filter(is_free),
        );
        let leaving: BTreeSet<Id> = &self.reloads.members - &staying;
        let misled: BTreeSet<Id> =
            Self::reachable(leaving.iter().copied(), |id| self.above(id, is_consumed));

        self.retry_later(blocked);
        for &id in &misled {
            if !leaving.contains(&id) {
                self.record(id).phase = Phase::Pending;
            } else if let Some(Err(error)) = &self.records[&id].staged {
                self.announce(Event::ReloadFailed { error: error.clone() });
            }
            self.unstage(id);
            self.place(id);
        }
        self.reloads.members = staying;
        leaving.into_iter().for_each(|id| self.remove_use(id));
    }

    /// Each connected set is tried by itself, so that one's mending does not repeat another's failure.
    fn retry_later(&mut self, mut blocked: BTreeSet<Id>) {
        while let Some(&first) = blocked.first() {
            let connected: BTreeSet<Id> = Self::reachable([first], |id| {
                let record: &Record = &self.records[&id];
                let neighbours = record.dependencies.keys().chain(&record.dependents);
                neighbours.copied().filter(|id| blocked.contains(id))
            });
            // Published edges stay, and pass a change on by themselves.
            let new_parts = |id: &Id| {
                let record: &Record = &self.records[id];
                let edges = record.dependencies.iter().filter(|(_, edge)| !edge.is_published);
                edges.map(|(id, _)| id).chain(&record.held).copied()
            };
            let watched: BTreeSet<Id> =
                &self.with_all_parts(connected.iter().flat_map(new_parts)) | &connected;
            for &id in &connected {
                blocked.remove(&id);
                self.record(id).is_outdated = true;
            }
            self.retry_on_change(&watched, Vec::from_iter(connected));
        }
    }
}
