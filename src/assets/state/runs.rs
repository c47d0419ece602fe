//! The start and the end of a loader's run.
//!
//! A run does not always end when its loader returns. Its results may first need home stages. Then, if the loader
//! took handles, the run is **parked** until each of those assets has loaded or failed. Neither wait occupies a
//! worker. Finally the run is **concluded**: each result is published, held back for the open reload, or thrown away.

use std::any::TypeId;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use super::record::{Id, Parked, Phase, Record, Role, Run, SizedValue};
use super::table::State;
use crate::assets::error::{LoadError, LoadErrorKind};
use crate::assets::priority::Priority;
use crate::assets::settings::Settings;
use crate::assets::source::Source;

/// A run that a worker has claimed, and must finish. It must not be dropped while the state is locked.
pub(in crate::assets) struct Job {
    pub(in crate::assets) id: Id,
    pub(in crate::assets) path: Arc<Path>,
    pub(in crate::assets) asset_type: TypeId,
    pub(in crate::assets) type_name: &'static str,
    pub(in crate::assets) settings: Settings,
    pub(in crate::assets) source: Arc<dyn Source>,
    /// Whether the record had a published value when the job was claimed.
    pub(in crate::assets) has_value: bool,
    /// Whether any sub-asset's run was decoding a file when the job was claimed. If so, the job must check whether that
    /// is its own file, and follow that run instead of decoding the file again.
    pub(in crate::assets) may_follow: bool,
    pub(in crate::assets) depth: usize,
    /// The value of `State::clock` when the worker began this job, or began the outermost job that this one is nested
    /// in.
    pub(in crate::assets) started_at: u64,
}

impl State {
    pub(in crate::assets) fn claim_next(&mut self) -> Option<Job> {
        let id: Id = *self.queue.values().next()?;
        let depth: usize = self.record(id).depth.least;
        let started_at: u64 = self.tick();
        Some(self.claim(id, depth, started_at))
    }

    pub(super) fn claim(&mut self, id: Id, depth: usize, started_at: u64) -> Job {
        self.begin_run(id, depth);
        let record: &Record = &self.records[&id];
        Job {
            id,
            path: record.entry.path().clone(),
            asset_type: record.asset_type,
            type_name: record.entry.type_name(),
            settings: record.settings.clone(),
            source: self.mounts.source.clone(),
            has_value: record.bytes.is_some(),
            may_follow: !self.decoders.is_empty(),
            depth,
            started_at,
        }
    }

    pub(super) fn begin_run(&mut self, id: Id, depth: usize) {
        let record: &mut Record = self.record(id);
        record.phase = Phase::Running(Box::new(Run { depth, ..Run::default() }));
        record.is_requested_by_loader = false;
        record.links.held.clear();
        self.update_place(id);
    }

    pub(in crate::assets) fn is_unwanted(&self, id: Id) -> bool {
        let record: &Record = &self.records[&id];
        self.is_closed || record.uses == 0 || record.run().is_some_and(|run| run.is_stale)
    }

    /// Returns `Cancelled` if the run is no longer wanted. It then also marks the run stale, because nothing that a
    /// loader returns after being told to stop can be trusted.
    pub(in crate::assets) fn check_wanted(&mut self, id: Id) -> Result<(), LoadError> {
        if !self.is_unwanted(id) {
            return Ok(());
        }
        let record: &mut Record = self.record(id);
        record.run_mut().is_stale = true;
        Err(LoadError::new(record.path(), LoadErrorKind::Cancelled))
    }

    pub(in crate::assets) fn reserve(&mut self, id: Id, bytes: u64) {
        self.record(id).run_mut().reserved += bytes;
        self.budget.reserved += bytes;
    }

    /// Adds a use to `id`, for a handle that `owner`'s loader has taken.
    pub(in crate::assets) fn lend_handle(&mut self, owner: Id, id: Id) {
        self.record(owner).links.held.push(id);
        self.add_use(id);
        let record: &mut Record = self.record(id);
        record.caching.lent_handles += 1;
        // A record that was refused for its depth runs again, so that the handle has an outcome.
        if matches!(record.phase, Phase::Pending)
            && let Some(refusal) = record.depth.refusal.take()
        {
            self.drop_later(refusal);
            self.update_place(id);
        }
    }

    /// Stores a result of run `id` for `receiver`, which is the run's own record or one of its followers.
    pub(in crate::assets) fn set_result(
        &mut self,
        id: Id,
        receiver: Id,
        result: Result<SizedValue, LoadError>,
    ) {
        let run: &mut Run = self.record(id).run_mut();
        let replaced = match &mut run.role {
            Role::Leader(family) if receiver != id => {
                family.followers.insert(receiver, Some(result)).flatten()
            }
            _ => run.result.replace(result),
        };
        if let Some(replaced) = replaced {
            self.drop_later(replaced);
        }
    }

    /// Notes that the run has left its worker to wait for `stages` home stages, and returns the priority for them.
    /// The run keeps its reserved bytes until they have all run.
    pub(in crate::assets) fn send_home(&mut self, id: Id, stages: usize) -> Priority {
        self.budget.at_home += 1;
        let record: &mut Record = self.record(id);
        record.run_mut().stages_left = stages;
        record.priority
    }

    /// Stores the result of one of the run's home stages, and finishes the run if that stage was the last.
    pub(in crate::assets) fn finish_stage(
        &mut self,
        id: Id,
        receiver: Id,
        result: Result<SizedValue, LoadError>,
    ) {
        self.set_result(id, receiver, result);
        let run: &mut Run = self.record(id).run_mut();
        run.stages_left -= 1;
        if run.stages_left == 0 {
            self.budget.at_home -= 1;
            self.finish(id, Ok(()));
        }
    }

    /// Called when the loader has failed, or when the loader and its home stages have set all their results.
    /// Releases the reserved bytes, and parks or concludes the run.
    pub(in crate::assets) fn finish(&mut self, id: Id, outcome: Result<(), LoadError>) {
        let record: &mut Record = self.record(id);
        let reserved: u64 = mem::take(&mut record.run_mut().reserved);
        if outcome.is_ok() && !record.links.held.is_empty() {
            let held: &Vec<Id> = &record.links.held;
            let parked = Parked { awaited: held.clone(), untried: held.clone() };
            record.run_mut().parked = Some(parked);
            self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
            self.resumable.push(id);
        } else {
            self.conclude(id, outcome);
        }
        self.budget.reserved -= reserved;
        self.review_refs(2);
    }

    /// Continues a run that needs no worker: a parked run, or the run of a record with an inserted value.
    pub(super) fn resume(&mut self, id: Id) {
        let Some(record) = self.records.get_mut(&id) else { return };
        match (&mut record.phase, &record.inserted) {
            (Phase::Pending, Some(SizedValue { value, bytes })) => {
                let made = SizedValue { value: record.entry.retain(value), bytes: *bytes };
                self.begin_run(id, 0);
                self.conclude_with(id, Ok(made));
            }
            (Phase::Running(run), _) => {
                if let Some(parked) = run.parked.take() {
                    self.resume_parked(id, parked);
                }
            }
            _ => {}
        }
    }

    fn resume_parked(&mut self, id: Id, mut parked: Parked) {
        self.record(id).run_mut().waiting_on = None;
        match self.check_wanted(id).and_then(|()| self.next_awaited(id, &mut parked.awaited)) {
            Ok(None) => self.conclude(id, Ok(())),
            Ok(Some(next)) => {
                self.record(next).links.awaited_by.push(id);
                let run: &mut Run = self.record(id).run_mut();
                run.waiting_on = Some(next);
                run.parked = Some(parked);
                self.must_wake_blocked = true;
            }
            Err(error) => self.conclude(id, Err(error)),
        }
    }

    /// Returns the next record that a parked run must wait for, if any. The run waits for one handle at a time, so
    /// that `find_cycle` detects cycles here just as it does among blocked loaders.
    fn next_awaited(&mut self, id: Id, awaited: &mut Vec<Id>) -> Result<Option<Id>, LoadError> {
        while let Some(&next) = awaited.last() {
            match self.records.get(&next).filter(|it| it.uses > 0 && !it.has_outcome()) {
                // The held asset's first value is published with the open reload, so its holder's must be too.
                Some(record) if record.reload_result.is_some() => self.join_reload(id),
                // A run does not wait for its own sub-assets. But a handle to the file's own asset is a cycle.
                Some(_) if self.will_conclude_sub_asset(id, next) => {}
                // Two runs of one loader each hold handles to the other's sub-assets. That is not a real cycle.
                Some(_)
                    if self.has_skipped(id, next) && self.waits_from(next).last() == Some(id) => {}
                Some(_) => {
                    let Some(cycle) = self.find_cycle(id, next) else { return Ok(Some(next)) };
                    return Err(LoadError::from_loader(self.records[&id].path(), cycle.into()));
                }
                None => {}
            }
            awaited.pop();
        }
        Ok(None)
    }

    /// Ends a run, and gives each result that it has made to its record.
    fn conclude(&mut self, id: Id, mut outcome: Result<(), LoadError>) {
        let record: &mut Record = self.record(id);
        let broken_dependency: Option<LoadError> = record.run_mut().broken_dependency.take();
        if outcome.is_ok()
            && let Some(error) = &broken_dependency
        {
            outcome = Err(LoadError::from_loader(record.path(), error.clone().into()));
        }

        let run: &mut Run = record.run_mut();
        if matches!(run.role, Role::Leader(_)) {
            self.conclude_family(id, &outcome);
            self.drop_later(outcome);
        } else if let Err(error) = outcome {
            // If the loader made a value anyway, drop it rather than retire it, so that its handles are cancelled
            // now.
            let unwanted = run.result.take();
            self.drop_later(unwanted);
            self.conclude_with(id, Err(error));
        } else {
            let result = run.result.take().expect("a run that succeeds has set its result");
            record.decoding = None;
            self.conclude_with(id, result);
        }
        if let Some(error) = broken_dependency {
            self.drop_later(error);
        }
    }

    /// Ends one record's run: its result is published, held back for the open reload, or thrown away.
    pub(super) fn conclude_with(&mut self, id: Id, result: Result<SizedValue, LoadError>) {
        self.must_wake_blocked = true;
        #[cfg(feature = "leak-detection")]
        if let (Ok(made), record) = (&result, &self.records[&id]) {
            record.entry.set_origin(&made.value, record.line, &self.manager);
        }
        let record: &mut Record = self.record(id);
        let run: Run = mem::take(record.run_mut());
        record.phase = Phase::Pending;

        // A failure at the depth limit is hidden from requests at a smaller depth. But a handle must get an
        // outcome, even a handle that a loader took at this same depth.
        let is_limited_by_depth: bool = run.has_met_limit && run.depth > 0 && !run.is_stale;
        let refusal: Option<(usize, LoadError)> = match &result {
            Err(error) if is_limited_by_depth => Some((run.depth, error.clone())),
            _ => None,
        };
        let is_only_for_waiting_loaders: bool = refusal.is_some()
            && (record.depth.least < run.depth || record.caching.lent_handles == 0);
        if let Some(earlier) = mem::replace(&mut record.depth.refusal, refusal) {
            self.drop_later(earlier);
        }

        if run.is_stale {
            self.discard(id, result);
            self.update_place(id);
            self.restore_edges(id);
            return;
        }

        self.renew_watches(id, run, result.is_err());
        if is_only_for_waiting_loaders {
            self.discard(id, result);
            self.update_place(id);
            // Keep the edges, because a change further down may shorten the chain.
            self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
        } else if self.reloads.includes(id) || (result.is_ok() && self.is_made_from_itself(id)) {
            self.join_reload(id);
            self.set_reload_result(id, result);
        } else {
            self.publish_first(id, result);
        }
    }

    /// Replaces the record's watches with the run's. A failed run also watches everything that it asked for.
    fn renew_watches(&mut self, id: Id, run: Run, has_failed: bool) {
        self.watches.remove(id);
        self.watches.add(id, run.watched);
        if has_failed {
            let behind: Vec<Arc<Path>> = self.paths_behind(self.records[&id].parts());
            self.watches.add(id, behind.into_iter().chain(run.asked_for));
            self.paths_version += 1;
        }
    }

    /// Gives up a result that will not be published, without running user code under the lock.
    pub(super) fn discard(&mut self, id: Id, result: Result<SizedValue, LoadError>) {
        match result {
            Ok(made) => {
                self.records[&id].entry.discard(made.value, &self.manager);
                self.aftermath.has_retired = true;
            }
            Err(error) => self.drop_later(error),
        }
    }
}
