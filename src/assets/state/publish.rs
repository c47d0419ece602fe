//! Publishes results to the handles, and sends events.
//!
//! A reload is visible only to frames that are first entered after it is published. Each published reload has a
//! number, its **generation**, and each frame sees one generation.
//!
//! A first load is normally visible to every frame at once. There are two exceptions, both of which keep a frame
//! from seeing old and new values side by side. The load is hidden from a frame if one of its dependencies has a
//! later generation than the frame sees. It is also hidden if the asset's own earlier value was evicted in a later
//! generation than the frame sees.

use std::mem;
use std::sync::{Arc, MutexGuard, Weak};

use super::record::{Id, Phase, Record, SizedValue};
use super::table::{Relock, State, relock};
use crate::Publication;
use crate::assets::entry::{AnyEntry, Generations, InFlight, Status};
use crate::assets::error::LoadError;
use crate::assets::events::Event;

impl State {
    /// Sends `event` to all subscribers, under the lock so that events stay in order. The event is dropped after
    /// the lock is released, because dropping its error may run user code.
    pub(in crate::assets) fn announce(&mut self, event: Event) {
        self.subscribers.tell_readers(&event, 0);
        self.subscribers.tell_channels(&event);
        self.drop_later(event);
    }

    /// Publishes the result of a load that is not part of a reload.
    pub(super) fn publish_first(&mut self, id: Id, result: Result<SizedValue, LoadError>) {
        let record: &Record = &self.records[&id];
        let consumed = record.links.dependencies.iter().filter(|(_, edge)| edge.is_consumed);
        let parts = consumed.map(|(id, _)| id).chain(&record.links.held);
        let generations = parts.filter_map(|id| Some(self.records.get(id)?.generation));
        let generation = generations.fold(record.generation, u64::max);
        let first_generation: u64 =
            if generation > self.generation_seen_by_all { generation } else { 0 };

        let entry: Arc<dyn AnyEntry> = record.entry.clone();
        let mut status: MutexGuard<'_, Status> = entry.status();
        let size: Result<u64, LoadError> = result.map(|made| {
            entry.store_first(made.value, first_generation);
            made.bytes
        });
        self.apply_outcome(id, &mut status, size, generation);
    }

    /// Publishes the results of a reload as one new generation, so that each frame sees all of them or none.
    pub(super) fn publish_together(&mut self, results: Vec<(Id, Result<SizedValue, LoadError>)>) {
        self.generation += 1;
        let generation: u64 = self.generation;
        let generations: Arc<Generations> = self.generations.clone();
        let entries: Vec<Arc<dyn AnyEntry>> =
            results.iter().map(|(id, _)| self.records[id].entry.clone()).collect();
        let mut statuses: Vec<MutexGuard<'_, Status>> =
            entries.iter().map(|entry| entry.status()).collect();
        let mut publication = Publication::new(&self.manager);
        generations.publish(generation, &mut publication);

        let mut sizes: Vec<(Id, Result<u64, LoadError>)> = Vec::new();
        let mut events: Vec<Event> = Vec::new();
        for (((id, result), entry), status) in results.into_iter().zip(&entries).zip(&statuses) {
            let record: &Record = &self.records[&id];
            // A member that is loading for the first time sends no event.
            if status.outcome.is_some() {
                events.push(match &result {
                    Ok(_) => record.reloaded_event(),
                    Err(error) => Event::ReloadFailed { error: error.clone() },
                });
            }
            // Remember the old value only if no dependent can be its holder. A dependent's `Ref` is dropped along
            // with the dependent's own old value.
            if record.links.dependents.is_empty() && record.inserted.is_none() {
                entry.remember_value();
            }
            let size: Result<u64, LoadError> = result.map(|made| {
                entry.publish(made.value, &mut publication);
                made.bytes
            });
            sizes.push((id, size));
        }

        for event in &events {
            self.subscribers.tell_readers(event, generation);
        }
        publication.commit();
        for ((id, size), status) in sizes.into_iter().zip(&mut statuses) {
            self.apply_outcome(id, status, size, generation);
        }
        drop(statuses);

        for event in &events {
            self.subscribers.tell_channels(event);
        }
        self.drop_later(events);
        self.aftermath.has_retired = true;
        self.note_when_seen_by_all(generation);
    }

    /// Arranges to advance `generation_seen_by_all` once the frames that are older than `generation` have ended.
    fn note_when_seen_by_all(&self, generation: u64) {
        let service: Weak<dyn Relock> = self.service.clone();
        let note = move |state: &mut Self| {
            state.generation_seen_by_all = state.generation_seen_by_all.max(generation);
            state.lately_removed.retain(|_, removed_in| *removed_in > generation);
        };
        self.manager.defer(move || _ = relock(&service, note));
    }

    /// Sets the outcome of a published result, and updates the record's edges, size and place to match.
    fn apply_outcome(
        &mut self,
        id: Id,
        status: &mut Status,
        size: Result<u64, LoadError>,
        generation: u64,
    ) {
        let bytes: Option<u64> = size.as_ref().ok().copied();
        let token: InFlight = self.keep_in_flight(bytes.unwrap_or(0));
        let notify = status.set_outcome(size.map(|_| ()), token);
        self.after_unlock.push(Box::new(notify));

        if bytes.is_some() {
            self.adopt_edges(id);
        } else {
            // A failed record keeps no dependency in use. Its watches make it run again.
            self.keep_edges(id, |_| false);
        }

        let mut dependencies = self.records[&id].links.dependencies.keys();
        let has_uncacheable_dependency =
            dependencies.any(|id| self.records[id].caching.is_uncacheable);
        let record: &mut Record = self.record(id);
        record.phase = Phase::Done;
        record.generation = generation;
        record.caching.is_outdated = false;
        record.caching.reloaded_for_checksum = None;
        record.caching.is_uncacheable = has_uncacheable_dependency || !record.links.held.is_empty();
        record.links.published_held =
            if bytes.is_some() { record.links.held.clone() } else { Vec::new() };
        record.published_decoding = if bytes.is_some() { record.decoding.clone() } else { None };
        record.links.inside_kept_value.clear();
        record.progress_tokens.clear();

        let old: u64 = mem::replace(&mut record.bytes, bytes).unwrap_or(0);
        self.cache.loaded_bytes = self.cache.loaded_bytes - old + bytes.unwrap_or(0);
        self.update_place(id);
    }
}
