//! Runs that go on with no worker: one that waits for the handles that it took, and one whose value
//! the program inserted.

use super::record::{Id, Made, Parked, Phase, Record, Run};
use super::table::State;
use crate::assets::error::LoadError;

impl State {
    /// Adds the use of a handle that `owner`'s loader takes.
    pub(in crate::assets) fn lend_handle(&mut self, owner: Id, id: Id) {
        self.record(owner).held.push(id);
        self.add_use(id);
        let record: &mut Record = self.record(id);
        record.lent_handles += 1;
        // It runs again, so that the handle has an outcome.
        if matches!(record.phase, Phase::Pending)
            && let Some(refusal) = record.too_deep.take()
        {
            self.drop_later(refusal);
            self.place(id);
        }
    }

    pub(super) fn park(&mut self, id: Id, made: Made) {
        let record: &mut Record = self.record(id);
        let (awaited, untried): (Vec<Id>, Vec<Id>) = (record.held.clone(), record.held.clone());
        record.run_mut().parked = Some(Parked { made, awaited, untried });
        self.keep_edges(id, |edge| edge.is_consumed || edge.is_published);
        self.resumable.push(id);
    }

    pub(super) fn resume(&mut self, id: Id) {
        let Some(record) = self.records.get_mut(&id) else { return };
        match (&mut record.phase, &record.inserted) {
            (Phase::Pending, Some(Made { value, bytes })) => {
                let made: Made = Made { value: record.entry.retain(value), bytes: *bytes };
                self.begin_run(id, 0);
                self.conclude(id, Ok(made));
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
            Ok(None) => self.conclude(id, Ok(parked.made)),
            Ok(Some(next)) => {
                self.record(next).awaited_by.push(id);
                let run: &mut Run = self.record(id).run_mut();
                (run.waiting_on, run.parked) = (Some(next), Some(parked));
                self.has_news = true;
            }
            Err(error) => {
                // Dropped rather than retired, so that the loads of its handles are cancelled now.
                self.drop_later(parked.made);
                self.conclude(id, Err(error));
            }
        }
    }

    /// It waits for one at a time, so that a cycle shows as it does among loaders.
    fn next_awaited(&mut self, id: Id, awaited: &mut Vec<Id>) -> Result<Option<Id>, LoadError> {
        while let Some(&next) = awaited.last() {
            match self.records.get(&next).filter(|it| it.uses > 0 && !it.has_outcome()) {
                // Its first value comes with the open reload, so its owner's must too.
                Some(record) if record.staged.is_some() => self.join_reload(id),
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
}
