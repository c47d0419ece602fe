//! Refuses a reload that would make assets keep each other in use for ever. Such a cycle is a **ring**.
//!
//! A first load finds a cycle when its wait would never end. But a loader does not wait for an asset that is
//! already ready, so a reload must search for rings before it closes. In this module, a **member** is a record in
//! the open reload.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::record::{Edge, Id, Phase, Record, RecordLinks};
use super::table::State;
use crate::assets::error::{LoadError, LoadErrorKind};

impl State {
    /// Returns the records that `id` will keep in use once the open reload is published.
    fn will_hold(&self, id: Id) -> impl Iterator<Item = Id> {
        let record: &Record = &self.records[&id];
        let is_new: bool = matches!(record.reload_result, Some(Ok(_)));
        let RecordLinks { dependencies, held, published_held, .. } = &record.links;
        let is_kept = move |edge: &Edge| if is_new { edge.is_consumed } else { edge.is_published };
        let values = dependencies.iter().filter(move |(_, edge)| is_kept(edge)).map(|(id, _)| id);
        let handles: &[Id] = if is_new { held } else { published_held };
        let old_parts = record.links.inside_kept_value.iter().filter(move |_| !is_new);
        values.chain(handles).chain(old_parts).copied().filter(|id| self.records.contains_key(id))
    }

    /// Fills in `inside_kept_value` for each member that has failed, while the edges still describe its value.
    fn note_kept_values(&mut self) {
        let is_newly_kept = |id: &Id| -> bool {
            let record: &Record = &self.records[id];
            let has_failed: bool = matches!(record.reload_result, Some(Err(_)));
            has_failed && record.has_value() && !record.caching.is_outdated
        };
        for id in Vec::from_iter(self.reloads.members.iter().copied().filter(is_newly_kept)) {
            let values_in = |id: Id| {
                let edges = self.records[&id].links.dependencies.iter();
                edges.filter(|(_, edge)| edge.is_published).map(|(id, _)| *id)
            };
            let mut inside: BTreeSet<Id> = Self::reachable(values_in(id), values_in);
            for part in inside.clone() {
                let links: &RecordLinks = &self.records[&part].links;
                inside.extend(links.published_held.iter().chain(&links.inside_kept_value));
            }
            self.record(id).links.inside_kept_value = inside;
        }
    }

    /// Returns the records that lead to a cycle, among the members and everything that they will hold. It
    /// repeatedly removes the records that hold nothing, as a topological sort does, and returns those that remain.
    fn leading_to_rings(&self) -> BTreeSet<Id> {
        let all: BTreeSet<Id> =
            Self::reachable(self.reloads.members.iter().copied(), |id| self.will_hold(id));
        let mut holders: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
        for &id in &all {
            for held in self.will_hold(id) {
                holders.entry(held).or_default().push(id);
            }
        }

        // For each record that remains, the number of remaining records that it holds.
        let mut left: BTreeMap<Id, usize> =
            all.iter().map(|&id| (id, self.will_hold(id).count())).collect();
        let mut ends: Vec<Id> = all.into_iter().filter(|id| left[id] == 0).collect();
        while let Some(end) = ends.pop() {
            left.remove(&end);
            for holder in holders.remove(&end).unwrap_or_default() {
                left.entry(holder).and_modify(|count| *count -= 1);
                if left[&holder] == 0 {
                    ends.push(holder);
                }
            }
        }
        left.into_keys().collect()
    }

    /// Whether a first load has used, directly or indirectly, an asset that was made from this record's earlier
    /// value.
    pub(super) fn is_made_from_itself(&self, id: Id) -> bool {
        let record: &Record = &self.records[&id];
        let has_published_dependent = record
            .links
            .dependents
            .iter()
            .any(|other| self.records[other].links.dependencies[&id].is_published);
        let parts = record.parts().filter(|part| self.records.contains_key(part));
        has_published_dependent && Self::reachable(parts, |part| self.will_hold(part)).contains(&id)
    }

    /// Fails each member whose new value would hold itself.
    pub(super) fn refuse_rings(&mut self) {
        while self.reloads.is_complete() {
            self.note_kept_values();
            let suspects: BTreeSet<Id> = self.leading_to_rings();
            let next = |id: Id| self.will_hold(id).filter(|other| suspects.contains(other));
            let mut rings: Vec<(Id, BTreeSet<Id>)> = Vec::new();
            for &id in &suspects {
                if matches!(self.records[&id].reload_result, Some(Ok(_))) {
                    let held: BTreeSet<Id> = Self::reachable(next(id), next);
                    if held.contains(&id) {
                        rings.push((id, held));
                    }
                }
            }
            if rings.is_empty() {
                return;
            }

            for (id, held) in &rings {
                let paths = self.paths_behind(held.iter().copied());
                self.watches.add(*id, paths);
                let record: &mut Record = self.record(*id);
                let chain: Vec<PathBuf> = vec![record.path().into(); 2];
                let failure = Err(LoadError::with_chain(chain, LoadErrorKind::Cycle));
                let made = record.reload_result.replace(failure).expect("it had a reload result");
                self.discard(*id, made);
            }
            self.rerun_consumers(rings.into_iter().map(|(id, _)| id));
        }
    }

    /// Reruns each member whose new value was made from a result that has now been refused.
    fn rerun_consumers(&mut self, refused: impl Iterator<Item = Id>) {
        let records = &self.records;
        let consumers = |id: Id| {
            records[&id].links.dependents.iter().copied().filter(move |other| {
                let other: &Record = &records[other];
                other.links.dependencies[&id].is_consumed
                    && matches!(other.reload_result, Some(Ok(_)))
            })
        };
        for id in Self::reachable(refused.flat_map(consumers), consumers) {
            self.record(id).phase = Phase::Pending;
            self.discard_reload_result(id);
            self.update_place(id);
        }
    }
}
