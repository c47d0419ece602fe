//! Cycles of handles that a reload would make.
//!
//! A first load finds a cycle by waiting for it. A reload does not wait for a handle that is ready, so
//! it must look, or the assets of the cycle would keep one another for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::record::{Id, Record};
use super::table::State;
use crate::assets::error::{LoadError, LoadErrorKind};

impl State {
    /// What a record's value will hold once the open reload is published.
    fn will_hold(&self, id: Id) -> impl Iterator<Item = Id> {
        let record: &Record = &self.records[&id];
        let is_new: bool = matches!(record.staged, Some(Ok(_)));
        let edges = record.dependencies.iter();
        let values = edges.filter(move |(_, edge)| if is_new { edge.is_consumed } else { edge.is_published });
        let handles: &[Id] = if is_new { &record.held } else { &record.published_held };
        values.map(|(id, _)| id).chain(handles).copied().filter(|id| self.records.contains_key(id))
    }

    /// Those of the members, and of what they hold, that lead to a cycle.
    fn leading_to_rings(&self) -> BTreeSet<Id> {
        let all: BTreeSet<Id> = Self::reachable(self.reloads.members.iter().copied(), |id| self.will_hold(id));
        let mut holders: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
        all.iter().for_each(|&id| self.will_hold(id).for_each(|it| holders.entry(it).or_default().push(id)));
        let mut left: BTreeMap<Id, usize> = all.iter().map(|&id| (id, self.will_hold(id).count())).collect();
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

    /// Fails each member that would come to hold itself.
    pub(super) fn refuse_rings(&mut self) {
        let suspects: BTreeSet<Id> = self.leading_to_rings();
        let next = |id: Id| self.will_hold(id).filter(|it| suspects.contains(it));
        let staged = suspects.iter().filter(|id| matches!(self.records[id].staged, Some(Ok(_))));
        let rings: Vec<(Id, BTreeSet<Id>)> = (staged.map(|&id| (id, Self::reachable(next(id), next))))
            .filter(|(id, below)| below.contains(id))
            .collect();
        for (id, below) in rings {
            let chain: Vec<PathBuf> = vec![self.record(id).path().into(); 2];
            let error: LoadError = LoadError::with_chain(chain, LoadErrorKind::Cycle);
            let made = self.record(id).staged.replace(Err(error)).expect("it is staged");
            self.discard(id, made);
            self.retry_on_change(&Vec::from_iter(below), vec![id]);
        }
    }
}
