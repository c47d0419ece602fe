//! Cycles of uses that no wait has shown.
//!
//! A load finds a cycle by waiting for it. But it does not wait for an asset that is ready, so when it
//! changes one that others hold it must look, or the cycle would keep itself for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::record::{Id, Phase, Record};
use super::table::State;
use crate::assets::error::{LoadError, LoadErrorKind};

impl State {
    /// What a record will keep in use once the open reload is published.
    fn will_hold(&self, id: Id) -> impl Iterator<Item = Id> {
        let record: &Record = &self.records[&id];
        let is_new: bool =
            record.staged.as_ref().is_some_and(|it| it.is_ok() || record.bytes.is_none());
        let edges = record.dependencies.iter();
        let values = edges
            .filter(move |(_, edge)| if is_new { edge.is_consumed } else { edge.is_published });
        let handles: &[Id] = if matches!(record.staged, Some(Ok(_))) {
            &record.held
        } else {
            &record.published_held
        };
        values.map(|(id, _)| id).chain(handles).copied().filter(|id| self.records.contains_key(id))
    }

    /// Those of the members, and of what they hold, that lead to a cycle.
    fn leading_to_rings(&self) -> BTreeSet<Id> {
        let all: BTreeSet<Id> =
            Self::reachable(self.reloads.members.iter().copied(), |id| self.will_hold(id));
        let mut holders: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
        all.iter().for_each(|&id| {
            self.will_hold(id).for_each(|it| holders.entry(it).or_default().push(id))
        });
        let mut left: BTreeMap<Id, usize> =
            all.iter().map(|&id| (id, self.will_hold(id).count())).collect();
        let mut ends: Vec<Id> = all.into_iter().filter(|id| left[id] == 0).collect();
        while let Some(end) = ends.pop() {
            left.remove(&end);
            for holder in holders.remove(&end).unwrap_or_default() {
                left.entry(holder).and_modify(|count| *count -= 1);
                ends.extend((left[&holder] == 0).then_some(holder));
            }
        }
        left.into_keys().collect()
    }

    /// Whether a first load has been made from something that an earlier value of it went into.
    pub(super) fn is_made_from_itself(&self, id: Id) -> bool {
        let record: &Record = &self.records[&id];
        let parts = record.parts().filter(|it| self.records.contains_key(it));
        record.dependents.iter().any(|other| self.records[other].dependencies[&id].is_published)
            && Self::reachable(parts, |it| self.will_hold(it)).contains(&id)
    }

    /// Breaks each cycle that the open reload would make. A failure needs its edges only to be tried
    /// again, so those are cut first. If that is not enough, the members that would hold themselves fail.
    pub(super) fn refuse_rings(&mut self) {
        loop {
            let suspects: BTreeSet<Id> = self.leading_to_rings();
            let next = |id: Id| self.will_hold(id).filter(|it| suspects.contains(it));
            let in_rings = |is_such: fn(&Record) -> bool| -> Vec<(Id, BTreeSet<Id>)> {
                let such = suspects.iter().filter(|id| is_such(&self.records[id]));
                such.map(|&id| (id, Self::reachable(next(id), next)))
                    .filter(|(id, it)| it.contains(id))
                    .collect()
            };
            let mut rings = in_rings(|it| it.bytes.is_none() && !matches!(it.staged, Some(Ok(_))));
            if rings.is_empty() {
                rings = in_rings(|it| matches!(it.staged, Some(Ok(_))));
            }
            if rings.is_empty() {
                return;
            }
            // Each is noted before any is broken, since that may let a record go.
            for (id, below) in &rings {
                self.retry_on_change(&self.with_all_parts(below.iter().copied()), vec![*id]);
            }
            let refused: Vec<Id> =
                rings.iter().map(|(id, _)| *id).filter(|&id| self.break_ring(id)).collect();
            self.rerun_consumers(refused);
            if !self.reloads.is_complete() {
                return;
            }
        }
    }

    /// What was made from a result that has been refused would hold it, and so the cycle too.
    fn rerun_consumers(&mut self, refused: Vec<Id>) {
        let records = &self.records;
        let consumers = |id: Id| {
            records[&id].dependents.iter().copied().filter(move |other| {
                let other: &Record = &records[other];
                other.dependencies[&id].is_consumed && matches!(other.staged, Some(Ok(_)))
            })
        };
        // If one that has a value was refused, `withhold` does this.
        let valueless = refused.into_iter().filter(|id| self.records[id].bytes.is_none());
        for id in Self::reachable(valueless.flat_map(consumers), consumers) {
            self.record(id).phase = Phase::Pending;
            self.unstage(id);
            self.place(id);
        }
    }

    /// Returns whether that has turned a result into a failure.
    fn break_ring(&mut self, id: Id) -> bool {
        let record: &mut Record = self.record(id);
        let Some(made) = record.staged.take_if(|staged| staged.is_ok()) else {
            self.keep_edges(id, |_| false);
            return false;
        };
        let chain: Vec<PathBuf> = vec![record.path().into(); 2];
        record.staged = Some(Err(LoadError::with_chain(chain, LoadErrorKind::Cycle)));
        self.discard(id, made);
        true
    }
}
