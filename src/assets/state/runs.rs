//! The start and the end of a loader's run, and its waits for dependencies.

use std::any::TypeId;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::{Id, Made, Phase, Place, Record, Run};
use super::{Settling, State};
use crate::assets::entry::{AnyEntry, Entry};
use crate::assets::{LoadError, LoadErrorKind, Priority};
use crate::{Publication, Ref};

/// A run that a worker has claimed, and must finish.
pub(in crate::assets) struct Job {
    pub(in crate::assets) id: Id,
    pub(in crate::assets) path: Arc<Path>,
    pub(in crate::assets) asset_type: TypeId,
    pub(in crate::assets) type_name: &'static str,
    pub(in crate::assets) depth: usize,
    /// When its worker began it, or began the load that it is nested in.
    pub(in crate::assets) age: u64,
}

/// What a loader that needs a dependency must do next.
pub(in crate::assets) enum Step<T: 'static> {
    Return(Result<Ref<T>, LoadError>),
    Run(Job),
    Sleep,
}

impl State {
    pub(in crate::assets) fn claim_next(&mut self) -> Option<Job> {
        let id: Id = *self.queue.values().next()?;
        let age: u64 = self.tick();
        Some(self.claim(id, age))
    }

    fn claim(&mut self, id: Id, age: u64) -> Job {
        let record: &mut Record = self.record(id);
        record.phase = Phase::Running(Run::default());
        let job: Job = Job {
            id,
            path: record.entry.path().clone(),
            asset_type: record.asset_type,
            type_name: record.entry.type_name(),
            depth: mem::take(&mut record.depth),
            age,
        };
        self.place(id);
        job
    }

    pub(in crate::assets) fn is_unwanted(&self, id: Id) -> bool {
        let record: &Record = &self.records[&id];
        self.is_closed || record.uses == 0 || record.run().is_some_and(|run| run.is_stale)
    }

    /// Once a run has been told to stop, nothing that it returns can be trusted.
    pub(in crate::assets) fn check_wanted(&mut self, job: &Job) -> Result<(), LoadError> {
        if !self.is_unwanted(job.id) {
            return Ok(());
        }
        self.record(job.id).run_mut().is_stale = true;
        Err(LoadError::new(&job.path, LoadErrorKind::Cancelled))
    }

    pub(in crate::assets) fn reserve(&mut self, job: &Job, bytes: u64) {
        self.record(job.id).run_mut().reserved += bytes;
        self.budget.reserved += bytes;
    }

    pub(in crate::assets) fn add_dependency<T: Send + Sync + 'static>(
        &mut self,
        job: &Job,
        path: &Path,
    ) -> (Id, Arc<Entry<T>>) {
        let (id, entry): (Id, Arc<Entry<T>>) = self.find(path);
        let priority: Priority = self.record(job.id).priority;
        self.raise_priority(id, priority);
        let record: &mut Record = self.record(id);
        if matches!(record.phase, Phase::Pending) {
            record.depth = record.depth.max(job.depth + 1);
            self.place(id);
        }
        self.add_edge(job.id, id);
        (id, entry)
    }

    pub(in crate::assets) fn is_running(&self, id: Id) -> bool {
        self.records[&id].run().is_some()
    }

    /// A dependency that is not running is run by whoever needs it, so no load waits for a free
    /// worker. Rather than sleep, the job runs one of the `others` that it has asked for.
    pub(in crate::assets) fn step<T: Send + Sync + 'static>(
        &mut self,
        job: &Job,
        (id, entry): (Id, &Entry<T>),
        others: &mut Vec<Id>,
    ) -> Step<T> {
        self.record(job.id).run_mut().waiting_on = None;
        if let Err(error) = self.check_wanted(job) {
            return Step::Return(Err(error));
        }
        let next: Id = match self.record(id).phase {
            Phase::Done => return Step::Return(self.consume(job.id, id, entry)),
            Phase::Pending => id,
            Phase::Running(_) => {
                if let Some(error) = self.find_cycle(job.id, id) {
                    return Step::Return(Err(error));
                }
                let is_queued = |other: &Id| matches!(self.records[other].place, Place::Queue(_));
                std::iter::from_fn(|| others.pop()).find(is_queued).unwrap_or(id)
            }
        };
        self.record(job.id).run_mut().waiting_on = Some(next);
        if self.is_running(next) {
            return Step::Sleep;
        }
        Step::Run(Job { depth: job.depth + 1, ..self.claim(next, job.age) })
    }

    fn consume<T: Send + Sync>(
        &mut self,
        id: Id,
        dependency: Id,
        entry: &Entry<T>,
    ) -> Result<Ref<T>, LoadError> {
        self.record(id).dependencies.entry(dependency).or_default().is_consumed = true;
        let result: Result<Ref<T>, LoadError> = match &self.record(dependency).staged {
            None => return entry.result(&entry.status()).expect("it is done, and not staged"),
            Some(Ok(made)) => Ok(made.value.downcast_ref().cloned().expect("it is of this type")),
            Some(Err(error)) => Err(error.clone()),
        };
        self.join_reload(id);
        result
    }

    /// Whether `dependency` waits for `id`, however indirectly.
    fn find_cycle(&mut self, id: Id, dependency: Id) -> Option<LoadError> {
        let waits_for = |link: &Id| self.records[link].run()?.waiting_on;
        let links: Vec<Id> = std::iter::successors(Some(dependency), waits_for).collect();
        if links.last() != Some(&id) {
            return None;
        }
        let chain: Vec<PathBuf> = links.iter().map(|id| self.records[id].path().into()).collect();
        // A stale run follows a file that has since changed, so the cycle may be gone.
        let is_stale = |id: &Id| self.records[id].run().is_some_and(|run| run.is_stale);
        if links.iter().any(is_stale) {
            // All must stop, or the one above would run this again and meet the same stale run.
            links.iter().for_each(|&link| self.record(link).run_mut().is_stale = true);
            self.has_news = true;
        }
        // The edge that would close the cycle is not kept, so a change must find it another way.
        self.retry_on_change(chain.iter().map(|path| path.as_path().into()).collect(), vec![id]);
        Some(LoadError::with_chain(chain, LoadErrorKind::Cycle))
    }

    pub(in crate::assets) fn finish(&mut self, id: Id, result: Result<Made, LoadError>) {
        let run: Run = mem::take(self.record(id).run_mut());
        self.budget.reserved -= run.reserved;
        self.has_news = true;
        if run.is_stale {
            self.discard(result);
            self.record(id).phase = Phase::Pending;
            self.place(id);
            self.restore_edges(id);
        } else if self.reloads.includes(id) {
            self.stage(id, result);
        } else {
            let is_by_publication =
                |(dependency, _): (&Id, _)| self.records[dependency].is_by_publication;
            let must_wait: bool = self.records[&id].dependencies.iter().any(is_by_publication);
            // A failed handle runs outside a reload if its part in one was withheld.
            let is_mended: bool =
                result.is_ok() && self.record(id).entry.status().outcome.is_some();
            self.publish(vec![(id, result)], must_wait);
            if is_mended {
                self.announce(self.records[&id].reloaded());
            }
        }
        self.review_retained(2);
    }

    pub(super) fn discard(&mut self, result: Result<Made, LoadError>) {
        match result {
            Ok(made) => self.manager.retire(Ref::new(made.value)),
            Err(error) => self.drop_later(error),
        }
    }

    /// Gives results to the handles: to every frame at once, or together to the next new frame.
    pub(super) fn publish(&mut self, results: Vec<(Id, Result<Made, LoadError>)>, together: bool) {
        let mut publication: Option<Publication<'_>> =
            together.then(|| Publication::new(&self.manager));
        let store = |(id, result): (Id, Result<Made, LoadError>)| {
            let entry: &dyn AnyEntry = &*self.records[&id].entry;
            let size: Result<u64, LoadError> = result.map(|made| {
                match &mut publication {
                    Some(publication) => entry.publish(made.value, publication),
                    None => entry.store(Some(made.value)),
                }
                made.bytes
            });
            (id, size)
        };
        let sizes: Vec<(Id, Result<u64, LoadError>)> = results.into_iter().map(store).collect();
        publication.into_iter().for_each(Publication::commit);

        for (id, size) in sizes {
            let bytes: Option<u64> = size.as_ref().ok().copied();
            let token: Option<Arc<Settling>> = self.settle_at_barrier(bytes.unwrap_or(0));
            let record: &mut Record = self.record(id);
            (record.phase, record.is_by_publication) = (Phase::Done, together);
            let old: u64 = mem::replace(&mut record.bytes, bytes).unwrap_or(0);
            let announce = record.entry.status().settle(size.map(|_| ()), token);
            self.afterwards.push(Box::new(announce));
            self.cache.loaded_bytes = self.cache.loaded_bytes - old + bytes.unwrap_or(0);
            self.place(id);
            self.adopt_edges(id);
        }
    }
}
