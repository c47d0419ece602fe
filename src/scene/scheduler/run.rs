//! One run of a scheduler, which calls the jobs that are due.

use std::cell::RefMut;
use std::mem;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::agenda::{Agenda, Nanos, Standing};
use super::jobs::{Body, Job, Scheduler, Turn, is_cut};
use super::schedule::Schedule;
use crate::Frame;
use crate::plumbing::panic::FirstPanic;
use crate::scene::ties::Mailbox;

const MOST_CALLS_PER_RUN: u32 = 100;

impl Scheduler {
    /// Lets `delta` pass. It calls the jobs of every frame by priority, and then the timers in the order
    /// that they fell due. Inside one of its own jobs, it does nothing.
    ///
    /// # Panics
    /// If a job panics, the rest are still called, and then the first panic resumes. That counts as one
    /// of the job's calls, and it stays scheduled.
    #[doc(alias = "update")]
    pub fn run(&self, frame: &Frame, delta: Duration) {
        let delta: Duration = match self.time_scale() {
            1.0 => delta,
            scale => {
                Duration::try_from_secs_f64(delta.as_secs_f64() * scale).unwrap_or(Duration::MAX)
            }
        };
        self.begin(|run| run.call_all(frame, delta));
    }

    /// Drops the closures of the jobs whose nodes have been cleaned up or have died, and calls none. Each
    /// run begins with this, so it is for while there are no runs, as in a pause.
    pub fn drop_ended(&self) {
        self.begin(|_| ());
    }

    fn begin(&self, then: impl FnOnce(&mut Run<'_>)) {
        if self.0.is_running.replace(true) {
            return;
        }
        self.0.runs.set(self.0.runs.get() + 1);
        let mut run: Run<'_> =
            Run { scheduler: self, panic: FirstPanic::default(), absent: Vec::new() };
        run.read_mail();
        then(&mut run);
        self.0.is_running.set(false);
        run.panic.resume();
    }
}

/// One call to [`Scheduler::run`].
struct Run<'a> {
    scheduler: &'a Scheduler,
    panic: FirstPanic,
    /// Jobs whose nodes were out of the scene at their turns, and may be back before the run is over.
    absent: Vec<Job>,
}

impl Run<'_> {
    fn read_mail(&mut self) {
        let mailbox: &Mailbox = &self.scheduler.0.mailbox;
        let numbers: Vec<u64> = mem::take(&mut mailbox.lock());
        for number in numbers {
            let Some(job) = self.scheduler.agenda().items.get(&number).cloned() else { continue };
            if let Some(tie) = &job.body.tie {
                let _locked = mailbox.lock();
                tie.is_posted.store(false, Ordering::Relaxed);
            }
            let is_going: bool = self.call(&job, None) && !job.body.is_paused.get();
            self.scheduler.agenda().set_going(&job, is_going);
        }
    }

    fn call_all(&mut self, frame: &Frame, delta: Duration) {
        let count: usize = {
            let mut agenda: RefMut<'_, Agenda<Body>> = self.scheduler.agenda();
            agenda.now = agenda.now.saturating_add(delta.as_nanos());
            agenda.tidy_each_frame()
        };
        for place in 0..count {
            let job: Job = self.scheduler.agenda().each_frame(place);
            self.give_turn(job, frame, delta);
        }
        loop {
            while let Some(job) = self.next_timer() {
                self.give_turn(job, frame, delta);
            }
            let absent: Vec<Job> = mem::take(&mut self.absent);
            if absent
                .into_iter()
                .map(|job| self.give_turn(job, frame, delta))
                .filter(|&was_called| was_called)
                .count()
                == 0
            {
                break;
            }
        }
        for job in mem::take(&mut self.absent) {
            self.scheduler.agenda().set_going(&job, false);
        }
    }

    fn next_timer(&self) -> Option<Job> {
        self.scheduler.agenda().pop_due()
    }

    /// Returns whether it was called.
    #[inline]
    fn give_turn(&mut self, job: Job, frame: &Frame, delta: Duration) -> bool {
        let (standing, Schedule { interval, delay, times, .. }) = (job.standing(), job.schedule);
        let delta: Duration = match standing {
            Standing::Still(_) | Standing::Ended => return false,
            Standing::EveryFrame => delta,
            Standing::Due(_) if job.body.calls.get() == 0 => delay,
            Standing::Due(_) => interval,
        };
        if let Standing::Due(due) = standing {
            // It is set for its next call first, so that it can pause or cancel itself.
            let next: Standing = self.after(&job, due);
            if !self.call(&job, None) {
                self.absent.push(job);
                return false;
            }
            self.scheduler.agenda().set(&job, next);
        }
        let turn: Turn<'_> = Turn { scheduler: self.scheduler, job: &job, frame, delta };
        if !self.call(&job, Some(&turn)) {
            if matches!(standing, Standing::Due(_)) && job.standing() != Standing::Ended {
                // Another thread has just taken its node away, and the call is still owed.
                self.scheduler.agenda().set(&job, standing);
            } else {
                self.absent.push(job);
            }
            return false;
        }
        job.body.calls.set(job.body.calls.get() + 1);
        if times == Some(job.body.calls.get()) {
            self.panic.catching(|| self.scheduler.0.end(&job));
        }
        true
    }

    /// How a timer stands once it has had the call that is due.
    fn after(&self, job: &Job, due: Nanos) -> Standing {
        let (run, (last_run, calls)): (u64, (u64, u32)) =
            (self.scheduler.0.runs.get(), job.body.last_run.get());
        let calls: u32 = if last_run == run { calls + 1 } else { 1 };
        job.body.last_run.set((run, calls));
        let (now, interval): (Nanos, Nanos) =
            (self.scheduler.agenda().now, job.schedule.interval.as_nanos());
        match interval {
            0 => Standing::EveryFrame,
            _ => Standing::Due(
                if calls < MOST_CALLS_PER_RUN { due } else { now }.saturating_add(interval),
            ),
        }
    }

    /// Calls it, or with `None` only asks whether it could. One whose node has gone for good ends.
    #[inline]
    fn call(&mut self, job: &Job, turn: Option<&Turn<'_>>) -> bool {
        if is_cut(job) {
            self.panic.catching(|| self.scheduler.0.end(job));
        }
        let Some(mut work) = job.body.work.take() else { return false };
        let was_called: bool = self.panic.catching(|| work(turn)).unwrap_or(turn.is_some());
        if job.standing() == Standing::Ended {
            self.panic.catching(|| drop(work));
        } else {
            job.body.work.set(Some(work));
        }
        was_called
    }
}
