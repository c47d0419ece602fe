//! Counts the uses of records, and moves each record into the queue or the cache to match.
//!
//! A record that is in use is itself a use of each of its dependencies, so changes spread along the edges. They are
//! spread with work lists rather than recursion.

use std::cmp::Reverse;
use std::mem;

use super::record::{Edge, Id, Phase, Place, QueueKey, Record};
use super::table::{State, WorkList};
use crate::assets::priority::Priority;

impl State {
    pub(super) fn add_use(&mut self, id: Id) {
        let mut work = WorkList::new(id);
        while let Some(id) = work.pop() {
            let record: &mut Record = self.record(id);
            record.uses += 1;
            if record.uses == 1 {
                work.extend(record.links.dependencies.keys().copied());
                self.update_place(id);
            }
        }
    }

    /// Removes one use. A dependent becomes unused before its dependencies do, so it is also evicted before them.
    pub(super) fn remove_use(&mut self, id: Id) {
        let mut work = WorkList::new(id);
        while let Some(id) = work.pop() {
            let record: &mut Record = self.record(id);
            record.uses -= 1;
            if record.uses == 0 {
                work.extend(record.links.dependencies.keys().copied());
                if let Phase::Running(run) = &mut record.phase {
                    // The dependencies that the run has consumed may now be evicted, and a change to their files
                    // would then not reach this run.
                    run.is_stale |= record.links.dependencies.values().any(|edge| edge.is_consumed);
                    self.must_wake_blocked = true;
                    self.resumable.push(id);
                }
                self.update_place(id);
            }
        }
    }

    /// Raises the priority of a record, and of everything that it waits for.
    pub(in crate::assets) fn raise_priority(&mut self, id: Id, priority: Priority) {
        let mut work = WorkList::new(id);
        while let Some(id) = work.pop() {
            if let Some(record) = self.records.get_mut(&id)
                && record.priority < priority
            {
                record.priority = priority;
                work.extend(record.parts());
                if record.is_queued() {
                    self.update_place(id);
                }
                work.extend(self.reloads.raise_with(id, priority));
            }
        }
    }

    /// Moves a record to the queue, the cache or neither, according to its phase, uses and value.
    pub(super) fn update_place(&mut self, id: Id) {
        let now: u64 = self.tick();
        let is_reloading: bool = self.reloads.includes(id);
        let record: &mut Record = self.records.get_mut(&id).expect("only a live record is placed");
        if record.uses == 0 || matches!(record.phase, Phase::Done) {
            self.resumable.append(&mut record.links.awaited_by);
        }

        let new: Place = match (&record.phase, record.uses, record.bytes) {
            (Phase::Pending, ..) if record.inserted.is_some() => {
                self.resumable.push(id);
                Place::Nowhere
            }
            (Phase::Pending, ..) if record.refusal_at(record.depth.least).is_some() => {
                Place::Nowhere
            }
            (Phase::Pending, 1.., _) => Place::Queue(QueueKey {
                priority: Reverse(record.priority),
                is_requested_by_loader: Reverse(is_reloading || record.is_requested_by_loader),
                arrival: now,
            }),
            (Phase::Done, 0, Some(bytes)) => Place::Cache { since: now, bytes },
            _ => Place::Nowhere,
        };
        let is_removable: bool = record.is_removable();

        match mem::replace(&mut record.place, new) {
            Place::Queue(key) => _ = self.queue.remove(&key),
            Place::Cache { since, bytes } => self.cache.remove(since, bytes),
            Place::Nowhere => {}
        }
        match new {
            Place::Queue(key) => _ = self.queue.insert(key, id),
            Place::Cache { since, bytes } => self.cache.insert(since, bytes, id),
            Place::Nowhere if is_removable => self.maybe_removable.push(id),
            Place::Nowhere => {}
        }
    }

    pub(super) fn add_edge(&mut self, id: Id, dependency: Id) {
        if self.record(dependency).links.dependents.insert(id) {
            let record: &mut Record = self.record(id);
            record.links.dependencies.insert(dependency, Edge::default());
            if record.uses > 0 {
                self.add_use(dependency);
            }
        }
    }

    /// Removes the record's edges for which `keep` returns false. `keep` may modify the others.
    pub(super) fn keep_edges(&mut self, id: Id, keep: impl Fn(&mut Edge) -> bool) {
        let record: &mut Record = self.record(id);
        let was_in_use: bool = record.uses > 0;
        let mut lost: Vec<Id> = Vec::new();
        record.links.dependencies.retain(|&dependency, edge| {
            let is_kept: bool = keep(edge);
            if !is_kept {
                lost.push(dependency);
            }
            is_kept
        });

        for dependency in lost {
            let round: u64 = self.destruction_round;
            let record: &mut Record = self.record(dependency);
            record.links.dependents.remove(&id);
            record.caching.lost_dependent_in_round = Some(round);
            self.maybe_removable.push(dependency);
            if was_in_use {
                self.remove_use(dependency);
            }
        }
    }

    /// Updates the edges after the last run's result has been published. Only the consumed edges remain.
    pub(super) fn adopt_edges(&mut self, id: Id) {
        self.keep_edges(id, |edge| {
            edge.is_published = mem::take(&mut edge.is_consumed);
            edge.is_published
        });
    }

    /// Updates the edges after the last run's result has been thrown away. Only the published value's edges remain.
    pub(super) fn restore_edges(&mut self, id: Id) {
        self.keep_edges(id, |edge| {
            edge.is_consumed = false;
            edge.is_published
        });
    }
}
