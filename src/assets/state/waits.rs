//! A loader's dependencies: requesting them, and waiting for them without deadlock.
//!
//! A waiting loader calls `State::next_wait_step` in a loop. If no worker has started the dependency, the waiting
//! worker runs it. Each run records what it is `waiting_on`, and these links form a **wait chain**. A wait that
//! would close the chain into a loop fails with `Cycle`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::{Id, Phase, Record};
use super::requests::Wanted;
use super::runs::Job;
use super::table::State;
use crate::Ref;
use crate::assets::entry::{AnyEntry, Entry};
use crate::assets::error::{LoadError, LoadErrorKind};
use crate::assets::priority::Priority;
use crate::assets::progress::SharedProgress;

/// What a loader that needs a dependency must do next.
pub(in crate::assets) enum WaitStep<T: 'static> {
    Return(Result<Ref<T>, LoadError>),
    Run(Job),
    Sleep,
}

impl State {
    /// Finds or creates the record that `job`'s loader asks for, and adds an edge to it. The dependency inherits
    /// the job's priority and groups. Fails if the job's depth has reached `limit`.
    pub(in crate::assets) fn add_dependency<T: Send + Sync + 'static>(
        &mut self,
        job: &Job,
        wanted: Wanted<'_>,
        limit: usize,
    ) -> Result<(Id, Arc<Entry<T>>), LoadError> {
        if job.depth >= limit {
            self.record(job.id).run_mut().has_met_limit = true;
            return Err(LoadError::new(wanted.path, LoadErrorKind::TooDeep { limit }));
        }
        let (id, entry): (Id, Arc<Entry<T>>) = self.find_or_create(wanted);
        self.record(job.id).run_mut().asked_for.push(entry.path().clone());
        // No line of user code requests a folder's files, so attribute them to the line that requested the folder.
        #[cfg(feature = "leak-detection")]
        if self.reloads.listings.contains_key(&job.id) && self.record(id).uses == 0 {
            self.record(id).line = self.record(job.id).line;
        }

        let owner: &Record = &self.records[&job.id];
        let priority: Priority = owner.priority;
        let groups: Vec<SharedProgress> =
            owner.progress_tokens.values().map(|token| token.progress.clone()).collect();
        for progress in &groups {
            self.count_in_progress(id, progress, true);
        }

        self.raise_priority(id, priority);
        self.want_at_depth(id, job.depth + 1);
        let record: &mut Record = self.record(id);
        if matches!(record.phase, Phase::Pending) {
            record.is_requested_by_loader = true;
            self.update_place(id);
        }
        self.add_edge(job.id, id);
        Ok((id, entry))
    }

    /// Returns the wait chain from `id`: `id` itself, the record that it waits for, and so on.
    pub(super) fn waits_from(&self, id: Id) -> impl Iterator<Item = Id> {
        let next = |link: &Id| self.records[link].run()?.waiting_on;
        std::iter::successors(Some(id), move |link| {
            next(link).filter(|it| self.records.contains_key(it))
        })
    }

    /// Whether a loader that waits for `id` has nothing to do meanwhile.
    pub(in crate::assets) fn must_sleep_for(&self, id: Id) -> bool {
        let offers_work = |record: &Record| {
            let parked = record.run().and_then(|run| run.parked.as_ref());
            record.is_queued() || parked.is_some_and(|parked| !parked.untried.is_empty())
        };
        self.records[&id].run().is_some()
            && !self.waits_from(id).any(|link| offers_work(&self.records[&link]))
    }

    /// Decides what `job` does next while it waits for the dependency `id`.
    ///
    /// A dependency that is not running is run by the job that needs it, so no load waits for a free worker. If the
    /// dependency is running elsewhere, the job looks for other work before it sleeps: one of the `others` that it
    /// has asked for, or a record that the dependency is waiting for.
    pub(in crate::assets) fn next_wait_step<T: Send + Sync + 'static>(
        &mut self,
        job: &Job,
        (id, entry): (Id, &Entry<T>),
        others: &mut Vec<Id>,
    ) -> WaitStep<T> {
        self.record(job.id).run_mut().waiting_on = None;
        if let Err(error) = self.check_wanted(job.id) {
            return WaitStep::Return(Err(error));
        }

        let depth: usize = job.depth + 1;
        let next: Id = match self.record(id).phase {
            Phase::Done => return WaitStep::Return(self.consume(job.id, id, entry)),
            Phase::Pending => id,
            Phase::Running(_) => {
                if let Some(error) = self.find_cycle(job.id, id) {
                    return WaitStep::Return(Err(error));
                }
                let own: Option<Id> = self.pop_runnable(others, depth);
                own.or_else(|| self.runnable_behind(id, depth)).unwrap_or(id)
            }
        };

        let record: &Record = &self.records[&next];
        let must_sleep: bool = record.run().is_some();
        if !must_sleep && let Some(error) = record.refusal_at(depth).cloned() {
            self.mark_consumed(job.id, id);
            self.record(job.id).run_mut().has_met_limit = true;
            return WaitStep::Return(Err(error));
        }
        self.record(job.id).run_mut().waiting_on = Some(next);
        if must_sleep {
            WaitStep::Sleep
        } else {
            WaitStep::Run(self.claim(next, depth, job.started_at))
        }
    }

    /// Pops `ids` until it finds a queued record that may run at `depth`, and returns that record.
    fn pop_runnable(&self, ids: &mut Vec<Id>, depth: usize) -> Option<Id> {
        let is_runnable =
            |record: &Record| record.is_queued() && record.refusal_at(depth).is_none();
        std::iter::from_fn(|| ids.pop())
            .find(|id| self.records.get(id).is_some_and(|it| is_runnable(it)))
    }

    /// Finds a queued record that the wait chain from `id` is waiting for.
    fn runnable_behind(&mut self, id: Id, depth: usize) -> Option<Id> {
        let links: Vec<Id> = self.waits_from(id).collect();
        for link in links {
            if let Phase::Running(run) = &mut self.record(link).phase
                && let Some(mut parked) = run.parked.take()
            {
                let found: Option<Id> = self.pop_runnable(&mut parked.untried, depth);
                self.record(link).run_mut().parked = Some(parked);
                if found.is_some() {
                    return found;
                }
            } else if self.record(link).is_queued() {
                return Some(link);
            }
        }
        None
    }

    fn mark_consumed(&mut self, id: Id, dependency: Id) {
        self.record(id).links.dependencies.entry(dependency).or_default().is_consumed = true;
    }

    /// Returns a finished dependency's result to the run of `id`. If that is a reload result, `id` joins the
    /// open reload.
    fn consume<T: Send + Sync>(
        &mut self,
        id: Id,
        dependency: Id,
        entry: &Entry<T>,
    ) -> Result<Ref<T>, LoadError> {
        self.mark_consumed(id, dependency);
        let published = || entry.result(&entry.status()).expect("it is done, and has an outcome");
        let has_value: bool = self.records[&id].has_value();
        let record: &Record = &self.records[&dependency];
        let result: Result<Ref<T>, LoadError> = match &record.reload_result {
            None => return published(),
            Some(Ok(made)) => Ok(made.value.downcast_ref().cloned().expect("it is of this type")),
            Some(Err(error)) if !record.has_value() => Err(error.clone()),
            // The dependency's reload failed, so it keeps its last good value. A first load uses that value. An
            // asset that already has a value gets the error in the next arm, and so keeps its own value.
            Some(Err(_)) if !has_value => published(),
            Some(Err(error)) => {
                let error: LoadError = error.clone();
                self.record(id).run_mut().broken_dependency.get_or_insert_with(|| error.clone());
                Err(error)
            }
        };
        self.join_reload(id);
        result
    }

    /// Returns a `Cycle` error if `dependency` is waiting for `id`, directly or indirectly.
    pub(super) fn find_cycle(&mut self, id: Id, dependency: Id) -> Option<LoadError> {
        let links: Vec<Id> = self.waits_from(dependency).collect();
        if links.last() != Some(&id) {
            return None;
        }
        let chain: Vec<PathBuf> = links.iter().map(|id| self.records[id].path().into()).collect();
        // A stale run may be working from a file that has since changed, so the cycle may no longer exist.
        let is_stale = |id: &Id| self.records[id].run().is_some_and(|run| run.is_stale);
        if links.iter().any(is_stale) {
            // Stop every run in the chain. Otherwise the run above would restart this one, which would meet the
            // same stale run again.
            for &link in &links {
                self.make_stale(link);
            }
        }
        // The edge that would close the cycle is not kept, so use watches to let a change reach this record.
        for path in self.paths_behind(links.into_iter()) {
            self.watch(id, path);
        }
        Some(LoadError::with_chain(chain, LoadErrorKind::Cycle))
    }

    /// Adds a watch, so that from now on a change to `path` makes this running record run again.
    pub(in crate::assets) fn watch(&mut self, id: Id, path: Arc<Path>) {
        self.record(id).run_mut().watched.push(path.clone());
        self.watches.add(id, [path]);
        self.paths_version += 1;
    }

    pub(super) fn make_stale(&mut self, id: Id) {
        self.record(id).run_mut().is_stale = true;
        self.resumable.push(id);
        self.must_wake_blocked = true;
    }
}
