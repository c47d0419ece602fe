//! Evicts unused assets, unless a `Ref` holds them.
//!
//! An asset keeps its dependencies by `Ref`s and handles, which nothing tells from the program's own
//! until it has died. So a chain is unloaded link by link, but all in the drain that destroys its first.

use std::mem;
use std::sync::Weak;

use super::record::{Id, Phase, Record};
use super::table::{Aftermath, Relock, State, relock};
use crate::assets::entry::InFlight;
use crate::assets::paths::match_key;

/// Settings can only be compared for equality, so a request compares its own with all that its file has. The cache
/// keeps no more than this many for one path, so that unused ones do not slow requests down.
const MOST_CACHED_VARIANTS: usize = 64;

impl State {
    pub(in crate::assets) fn remove_unused(&mut self) -> usize {
        let before: usize = self.cache.evictions;
        let all = self.cache.unused.values().chain(&self.cache.held_by_ref);
        Vec::from_iter(all.copied()).into_iter().for_each(|id| self.condemn(id));
        self.aftermath.has_unloaded =
            self.cache.held_by_ref.len() + self.cache.held_by_retired.len() > 0;
        mem::take(&mut self.cache.held_by_retired).into_iter().for_each(|id| self.condemn_part(id));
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

    /// Condemns what a dying asset holds, unless the program or a live dependent uses it too.
    fn condemn_part(&mut self, id: Id) {
        let has_no_other_use = |it: &Record| {
            it.uses == it.caching.lent_handles + usize::from(it.caching.is_held_by_ref)
        };
        if self.records.get(&id).is_some_and(|record| has_no_other_use(record)) {
            self.condemn(id);
        }
    }

    pub(super) fn admit_to_cache(&mut self, id: Id) {
        let Some(record) = self.records.get(&id).filter(|record| record.is_cached()) else {
            return;
        };
        // With a dependent that is cached or retired, a `Ref` is most likely that one's.
        let has_dependents: bool = !record.links.dependents.is_empty()
            || record.caching.orphaned_in == Some(self.death_rounds);
        let (is_outdated, may_stay): (bool, bool) = (
            record.caching.is_outdated,
            !(record.caching.must_go || record.caching.is_uncacheable),
        );
        if is_outdated || !may_stay {
            self.evict(id);
        } else if !has_dependents {
            self.hold_if_retained(id);
        }
        self.limit_variants(id);
    }

    /// If the record's path has too many settings, evicts the one that has been unused longest.
    fn limit_variants(&mut self, id: Id) {
        let ids: &[Id] = &self.by_path[&*match_key(self.records[&id].path())];
        if ids.len() > MOST_CACHED_VARIANTS {
            let cached = ids.iter().filter_map(|&id| Some((self.records[&id].cached_since()?, id)));
            if let Some((_, oldest)) = cached.min() {
                self.evict(oldest);
            }
        }
    }

    /// Gives an unused record a use, if a `Ref` holds its value.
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

    /// Nothing tells us when a `Ref` is dropped, so this looks at up to `most` of them in turn.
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

    /// What was made from it goes first, or that could be seen beside its next value. A `Ref` of any of
    /// those is a use of this one too.
    fn evict(&mut self, id: Id) {
        let is_done = |id: &Id| matches!(self.records[id].phase, Phase::Done);
        let dependents =
            |id: Id| self.records[&id].links.dependents.iter().copied().filter(is_done);
        let mut above: Vec<Id> = Vec::from_iter(Self::reachable(dependents(id), dependents));
        above.sort_by_key(|id| self.records[id].cached_since());
        above.into_iter().chain([id]).for_each(|id| self.evict_alone(id));
    }

    fn evict_alone(&mut self, id: Id) {
        if !self.records[&id].is_cached() || self.hold_if_retained(id) {
            return;
        }
        let record: &Record = &self.records[&id];
        if record.caching.must_go {
            let parts = record.links.dependencies.keys().chain(&record.links.published_held);
            Vec::from_iter(parts.copied()).into_iter().for_each(|part| self.condemn_part(part));
        }
        self.cache.evictions += 1;
        self.forget(id);
    }

    /// Lets go of an unused record's value. It will load afresh if it is wanted again.
    pub(super) fn forget(&mut self, id: Id) {
        let record: &mut Record = self.records.get_mut(&id).expect("it is unused, and not gone");
        // With no dependents, the record itself goes before the lock does.
        if record.caching.must_go
            && self.aftermath.is_in_destructor
            && record.links.dependents.is_empty()
        {
            record.entry.die_in_place();
        } else {
            record.entry.retire_value();
            self.aftermath.has_unloaded |= record.caching.must_go;
        }
        self.aftermath.has_retired = true;
        record.links.inside_kept_value.clear();
        self.cache.held_by_retired.append(&mut record.links.published_held);
        (record.phase, record.generation, record.caching.is_outdated) =
            (Phase::Pending, self.generation, false);
        let (bytes, outcome) =
            (record.bytes.take().unwrap_or(0), record.entry.status().outcome.take());
        self.cache.loaded_bytes -= bytes;
        let token: InFlight = self.settle_at_barrier(bytes);
        self.drop_later((outcome, token));
        self.keep_edges(id, |_| false);
        self.watches.remove(id);
        self.place(id);
    }

    /// A collection that is retired here takes its turn just after the values that have been, and all
    /// that dies with them.
    pub(super) fn follow_up_at_barrier(&mut self) {
        let Aftermath { has_retired, has_unloaded, .. } = mem::take(&mut self.aftermath);
        if has_unloaded {
            let service: Weak<dyn Relock> = self.service.clone();
            let next_link = move || relock(&service, Self::unload_next_link)?.then_some(());
            self.manager.retire_each(std::iter::from_fn(next_link));
        } else if has_retired {
            let service: Weak<dyn Relock> = self.service.clone();
            self.manager
                .retire_each(std::iter::once_with(move || relock(&service, Self::note_deaths)));
        }
    }

    fn note_deaths(&mut self) {
        self.death_rounds += 1;
        self.cache.held_by_retired.clear();
    }

    /// Evicts what the last link's death has freed, and returns whether there was any.
    fn unload_next_link(&mut self) -> bool {
        let before: usize = self.cache.evictions;
        self.note_deaths();
        self.aftermath.is_in_destructor = true;
        self.review_refs(usize::MAX);
        self.advance();
        self.cache.evictions > before
    }
}
