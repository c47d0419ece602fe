//! Evicts unused assets, unless a `Ref` holds them.
//!
//! An asset keeps its dependencies alive through `Ref`s and handles. Until the asset has been destroyed, those cannot
//! be told apart from the program's own. So `remove_unused` unloads a chain of dependencies one asset, or **link**, at
//! a time: it can evict a dependency only after the dependent has been destroyed. All those steps happen within the
//! drain that destroys the first link.
//!
//! To **condemn** a record is to set `must_go`, so that it is evicted as soon as it is unused.

use std::mem;
use std::sync::Weak;

use super::record::{Id, Phase, Record};
use super::table::{Aftermath, Relock, State, relock};
use crate::assets::entry::InFlight;
use crate::assets::error::LoadError;
use crate::assets::paths::match_key;

/// The number of records for one path above which cached ones are evicted. Settings can only be compared for
/// equality, so each request compares its settings with all the others for its file. This limit keeps unused
/// settings from slowing requests down.
const MOST_CACHED_VARIANTS: usize = 64;

impl State {
    /// Condemns every record that is cached or that only a `Ref` holds. Returns how many were evicted at once.
    pub(in crate::assets) fn remove_unused(&mut self) -> usize {
        let before: usize = self.cache.evictions;
        let candidates: Vec<Id> =
            self.cache.unused.values().chain(&self.cache.held_by_ref).copied().collect();
        for id in candidates {
            self.condemn(id);
        }

        self.aftermath.may_unload_more =
            !self.cache.held_by_ref.is_empty() || !self.cache.held_by_retired.is_empty();
        for id in mem::take(&mut self.cache.held_by_retired) {
            self.condemn_part(id);
        }

        self.review_refs(usize::MAX);
        self.advance();
        self.cache.evictions - before
    }

    fn condemn(&mut self, id: Id) {
        let record: &mut Record = self.record(id);
        record.caching.must_go = true;
        if record.is_cached() {
            self.cache.arrivals.push_back(id);
        }
    }

    /// Condemns a record that an asset which is being evicted depends on or holds, unless the program or a live
    /// dependent also uses that record.
    fn condemn_part(&mut self, id: Id) {
        let Some(record) = self.records.get(&id) else { return };
        let internal_uses =
            record.caching.lent_handles + usize::from(record.caching.is_held_by_ref);
        if record.uses == internal_uses {
            self.condemn(id);
        }
    }

    /// Decides whether a record that has just become unused stays cached, is evicted, or is in fact held by a
    /// `Ref`.
    pub(super) fn admit_to_cache(&mut self, id: Id) {
        let Some(record) = self.records.get(&id).filter(|record| record.is_cached()) else {
            return;
        };
        // If a dependent is cached or retired, any `Ref` to this value most likely belongs to that dependent.
        let has_dependents: bool = !record.links.dependents.is_empty()
            || record.caching.lost_dependent_in_round == Some(self.destruction_round);
        if record.caching.is_outdated || record.caching.must_go || record.caching.is_uncacheable {
            self.evict(id);
        } else if !has_dependents {
            self.hold_if_retained(id);
        }
        self.limit_variants(id);
    }

    /// If the record's path has too many records, evicts the one that has been unused longest.
    fn limit_variants(&mut self, id: Id) {
        let ids: &[Id] = &self.by_path[&*match_key(self.records[&id].path())];
        if ids.len() > MOST_CACHED_VARIANTS {
            let cached = ids.iter().filter_map(|&id| Some((self.records[&id].cached_since()?, id)));
            if let Some((_, oldest)) = cached.min() {
                self.evict(oldest);
            }
        }
    }

    /// Adds a use to an unused record if a `Ref` holds its value, and returns whether one does.
    pub(super) fn hold_if_retained(&mut self, id: Id) -> bool {
        let record: &mut Record = self.record(id);
        record.caching.is_held_by_ref = record.entry.is_retained();
        if !record.caching.is_held_by_ref {
            return false;
        }
        self.add_use(id);
        self.cache.held_by_ref.push_back(id);
        true
    }

    /// Checks up to `most` of the records in `held_by_ref`, in rotation, and removes the use of each whose `Ref`s
    /// have gone. The service must poll, because it is not told when a `Ref` is dropped.
    pub(in crate::assets) fn review_refs(&mut self, most: usize) {
        for _ in 0..most.min(self.cache.held_by_ref.len()) {
            let Some(id) = self.cache.held_by_ref.pop_front() else { break };
            let record: &mut Record = self.record(id);
            record.caching.is_held_by_ref = record.entry.is_retained();
            if record.caching.is_held_by_ref {
                self.cache.held_by_ref.push_back(id);
            } else {
                self.remove_use(id);
            }
        }
    }

    pub(super) fn evict_oldest(&mut self) {
        let id: Id = *self.cache.unused.values().next().expect("an empty cache is not overfull");
        self.evict(id);
    }

    /// Evicts a record, after evicting its direct and indirect dependents. Otherwise a dependent that was made from
    /// the old value could be seen beside this record's next value. A `Ref` to any dependent keeps this record in
    /// use too.
    fn evict(&mut self, id: Id) {
        let is_done = |id: &Id| matches!(self.records[id].phase, Phase::Done);
        let dependents =
            |id: Id| self.records[&id].links.dependents.iter().copied().filter(is_done);
        let mut all_dependents: Vec<Id> =
            Vec::from_iter(Self::reachable(dependents(id), dependents));
        all_dependents.sort_by_key(|id| self.records[id].cached_since());
        for dependent in all_dependents {
            self.evict_alone(dependent);
        }
        self.evict_alone(id);
    }

    /// Evicts one record, if it is still cached and no `Ref` holds its value.
    fn evict_alone(&mut self, id: Id) {
        if !self.records[&id].is_cached() || self.hold_if_retained(id) {
            return;
        }
        let record: &Record = &self.records[&id];
        if record.caching.must_go {
            let parts = record.links.dependencies.keys().chain(&record.links.published_held);
            for part in Vec::from_iter(parts.copied()) {
                self.condemn_part(part);
            }
        }
        self.cache.evictions += 1;
        self.give_up_value(id);
    }

    /// Gives up an unused record's value. The asset is loaded again if it is requested later.
    pub(super) fn give_up_value(&mut self, id: Id) {
        let record: &mut Record = self.records.get_mut(&id).expect("it is unused, and not gone");
        // With no dependents, the record is removed before the lock is released, so its entry will be dropped.
        if record.caching.must_go
            && self.aftermath.is_in_destructor
            && record.links.dependents.is_empty()
        {
            record.entry.die_in_place();
        } else {
            record.entry.retire_value();
            self.aftermath.may_unload_more |= record.caching.must_go;
        }
        self.aftermath.has_retired = true;

        record.published_decoding = None;
        record.links.inside_kept_value.clear();
        self.cache.held_by_retired.append(&mut record.links.published_held);
        record.phase = Phase::Pending;
        record.generation = self.generation;
        record.caching.is_outdated = false;
        record.caching.reloaded_for_checksum = None;

        let bytes: u64 = record.bytes.take().unwrap_or(0);
        let outcome: Option<Result<(), LoadError>> = record.entry.status().outcome.take();
        self.cache.loaded_bytes -= bytes;
        let token: InFlight = self.keep_in_flight(bytes);
        self.drop_later((outcome, token));

        self.keep_edges(id, |_| false);
        self.watches.remove(id);
        self.update_place(id);
    }

    /// Schedules the work that must follow the destruction of the values retired during this hold of the lock.
    ///
    /// The work is wrapped in an iterator and passed to `retire_each`. The drain reaches that iterator just after
    /// it has destroyed the values retired before it, and everything that is destroyed with them.
    pub(super) fn follow_up_at_barrier(&mut self) {
        let Aftermath { has_retired, may_unload_more, .. } = mem::take(&mut self.aftermath);
        if may_unload_more {
            let service: Weak<dyn Relock> = self.service.clone();
            let next_link = move || relock(&service, Self::unload_next_link)?.then_some(());
            self.manager.retire_each(std::iter::from_fn(next_link));
        } else if has_retired {
            let service: Weak<dyn Relock> = self.service.clone();
            self.manager.retire_each(std::iter::once_with(move || {
                relock(&service, Self::note_destroyed_assets)
            }));
        }
    }

    /// Notes that a drain has destroyed some retired assets.
    fn note_destroyed_assets(&mut self) {
        self.destruction_round += 1;
        self.cache.held_by_retired.clear();
    }

    /// Evicts the assets that became unused when the previous link was destroyed, and returns whether there were
    /// any.
    fn unload_next_link(&mut self) -> bool {
        let before: usize = self.cache.evictions;
        self.note_destroyed_assets();
        self.aftermath.is_in_destructor = true;
        self.review_refs(usize::MAX);
        self.advance();
        self.cache.evictions > before
    }
}
