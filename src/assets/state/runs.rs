//! The start and the end of a loader's run.

use std::any::TypeId;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use super::record::{Id, Made, Phase, Record, Run};
use super::table::State;
use crate::assets::error::{LoadError, LoadErrorKind};
use crate::assets::priority::Priority;
use crate::assets::settings::Settings;
use crate::assets::source::Source;

/// A run that a worker has claimed, and must finish. It may not be dropped under the lock.
pub(in crate::assets) struct Job {
    pub(in crate::assets) id: Id,
    pub(in crate::assets) path: Arc<Path>,
    pub(in crate::assets) asset_type: TypeId,
    pub(in crate::assets) type_name: &'static str,
    pub(in crate::assets) settings: Settings,
    pub(in crate::assets) source: Arc<dyn Source>,
    pub(in crate::assets) has_value: bool,
    pub(in crate::assets) depth: usize,
    /// When its worker began it, or began the load that it is nested in.
    pub(in crate::assets) age: u64,
}

impl State {
    pub(in crate::assets) fn claim_next(&mut self) -> Option<Job> {
        let id: Id = *self.queue.values().next()?;
        let (depth, age): (usize, u64) = (self.record(id).least_depth, self.tick());
        Some(self.claim(id, depth, age))
    }

    pub(super) fn claim(&mut self, id: Id, depth: usize, age: u64) -> Job {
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
            depth,
            age,
        }
    }

    pub(super) fn begin_run(&mut self, id: Id, depth: usize) {
        let record: &mut Record = self.record(id);
        (record.phase, record.is_awaited) =
            (Phase::Running(Run { depth, ..Run::default() }), false);
        record.held.clear();
        self.place(id);
    }

    pub(in crate::assets) fn is_unwanted(&self, id: Id) -> bool {
        let record: &Record = &self.records[&id];
        self.is_closed || record.uses == 0 || record.run().is_some_and(|run| run.is_stale)
    }

    /// Once a run has been told to stop, nothing that it returns can be trusted.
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

    /// The run leaves its worker, and keeps what it has reserved until its home thread finishes it.
    pub(in crate::assets) fn send_home(&mut self, id: Id) -> Priority {
        self.budget.at_home += 1;
        let record: &mut Record = self.record(id);
        record.run_mut().is_at_home = true;
        record.priority
    }

    /// The loader, and any home stage, has returned.
    pub(in crate::assets) fn finish(&mut self, id: Id, result: Result<Made, LoadError>) {
        let run: &mut Run = self.record(id).run_mut();
        let (reserved, was_at_home): (u64, bool) =
            (mem::take(&mut run.reserved), mem::take(&mut run.is_at_home));
        self.budget.reserved -= reserved;
        self.budget.at_home -= usize::from(was_at_home);
        match result {
            Ok(made) if !self.records[&id].held.is_empty() => self.park(id, made),
            _ => self.conclude(id, result),
        }
        self.review_refs(2);
    }

    pub(super) fn conclude(&mut self, id: Id, result: Result<Made, LoadError>) {
        self.has_news = true;
        #[cfg(feature = "leak-detection")]
        if let (Ok(made), record) = (&result, &self.records[&id]) {
            record.entry.set_origin(&made.value, record.line, &self.manager);
        }
        let record: &mut Record = self.record(id);
        let run: Run = mem::take(record.run_mut());
        record.phase = Phase::Pending;
        let is_for_its_depth: bool = run.has_met_limit && run.depth > 0 && !run.is_stale;
        let refusal: Option<&LoadError> = result.as_ref().err().filter(|_| is_for_its_depth);
        let earlier: Option<(usize, LoadError)> =
            mem::replace(&mut record.too_deep, refusal.map(|error| (run.depth, error.clone())));
        // A handle must have an outcome, even one that a loader took at this very depth.
        let is_only_for_askers: bool =
            refusal.is_some() && (record.least_depth < run.depth || record.lent_handles == 0);
        if let Some(earlier) = earlier {
            self.drop_later(earlier);
        }
        if run.is_stale {
            self.discard(id, result);
            self.place(id);
            self.restore_edges(id);
        } else if is_only_for_askers {
            self.discard(id, result);
            self.place(id);
            // A change further down may shorten the chain.
            self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
        } else if self.reloads.includes(id) || self.is_made_from_itself(id) {
            self.join_reload(id);
            self.stage(id, result);
        } else {
            self.publish_first(id, result);
        }
    }

    pub(super) fn discard(&mut self, id: Id, result: Result<Made, LoadError>) {
        match result {
            Ok(made) => self.records[&id].entry.discard(made.value, &self.manager),
            Err(error) => return self.drop_later(error),
        }
        self.aftermath.has_retired = true;
    }
}
