//! One run of a scheduler, which calls the jobs that are due.

use std::mem;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::agenda::{Nanos, Standing};
use super::interruptions::Interruptions;
use super::jobs::{HostedJobCaller, JobRef, Scheduler, Turn, is_cut};
use crate::Frame;
use crate::plumbing::panic::FirstPanic;
use crate::scene::ties::Mailbox;

/// Bounds the work of a timer that is catching up, so that one slow frame cannot cause a slower one.
const MOST_CALLS_PER_RUN: u32 = 100;

/// The arguments of one run. A director fills in more of them than [`Scheduler::run`] does.
#[derive(Clone, Copy)]
pub(crate) struct RunArguments<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) delta: Duration,
    /// A factor that multiplies the scheduler's own time scale.
    pub(crate) time_scale: f64,
    /// The count of interruptions when the update that this run belongs to began.
    pub(crate) interruptions: Interruptions,
    pub(crate) host: Option<HostedJobCaller<'a>>,
}

impl<'a> RunArguments<'a> {
    pub(crate) fn new(frame: &'a Frame, delta: Duration) -> Self {
        Self { frame, delta, time_scale: 1.0, interruptions: Interruptions::so_far(), host: None }
    }
}

impl Scheduler {
    /// Advances time by `delta`, and calls the jobs that are due: first the every-frame jobs, by priority, and then
    /// the timers, in the order that they fell due. A call from inside one of this scheduler's jobs does nothing.
    ///
    /// If a job asks a [`Director`](crate::director::Director) to switch scenes, to pause or to end, and `delta` covers
    /// several of that job's intervals, the job's remaining calls in this run are skipped. Other timers that fell due
    /// in this run wait for the next run. So a long frame cannot make timers pop a scene twice.
    ///
    /// # Panics
    /// If a job panics, the other jobs are still called, and then the first panic resumes. The call that panicked
    /// counts as one of the job's calls, and the job stays scheduled.
    #[doc(alias = "update")]
    pub fn run(&self, frame: &Frame, delta: Duration) {
        self.run_with(RunArguments::new(frame, delta));
    }

    pub(crate) fn run_with(&self, arguments: RunArguments<'_>) {
        let scaled: Duration = match self.time_scale() * arguments.time_scale {
            1.0 => arguments.delta,
            scale => Duration::try_from_secs_f64(arguments.delta.as_secs_f64() * scale)
                .unwrap_or(Duration::MAX),
        };
        self.with_run(|run| run.call_all(&arguments, [scaled, arguments.delta]));
    }

    /// Drops the closures of the jobs whose nodes have been cleaned up or destroyed. It calls no job.
    ///
    /// Every run begins by doing this, so you need it only while there are no runs, as in a pause.
    pub fn drop_ended(&self) {
        self.with_run(|_| ());
    }

    /// Reads the mailbox, calls `then`, and resumes the first panic. Does nothing if a run is already under way.
    fn with_run(&self, then: impl FnOnce(&mut SchedulerRun<'_>)) {
        if self.0.is_running.replace(true) {
            return;
        }
        self.0.runs.set(self.0.runs.get() + 1);
        let owner: Option<u64> = self.0.owner.get();

        let mut run =
            SchedulerRun { scheduler: self, panic: FirstPanic::default(), absent: Vec::new() };
        run.read_mail();
        then(&mut run);

        self.0.owner.set(owner);
        self.0.is_running.set(false);
        run.panic.resume();
    }
}

/// The state of one call to [`Scheduler::run`].
struct SchedulerRun<'a> {
    scheduler: &'a Scheduler,
    panic: FirstPanic,
    /// Jobs that missed their turn because their node was not running. A later job may put the node back, so they
    /// are tried again before the run ends.
    absent: Vec<JobRef>,
}

impl SchedulerRun<'_> {
    /// Starts, stops or ends each job that is in the mailbox.
    fn read_mail(&mut self) {
        let mailbox: &Mailbox = &self.scheduler.0.mailbox;
        let numbers: Vec<u64> = mem::take(&mut mailbox.lock());
        let only_owner: Option<u64> = self.scheduler.0.only_owner.get();
        for number in numbers {
            let Some(job) = self.scheduler.agenda().items.get(&number).cloned() else { continue };
            if let Some(tie) = &job.body.tie {
                let _locked = mailbox.lock();
                tie.is_posted.store(false, Ordering::Relaxed);
            }
            let is_clock_running = self.call(&job, None)
                && !job.body.is_paused.get()
                && (only_owner.is_none() || only_owner == job.body.owner);
            self.scheduler.agenda().set_clock_running(&job, is_clock_running);
        }
    }

    /// `deltas` are the scaled and the unscaled length of the run.
    fn call_all(&mut self, arguments: &RunArguments<'_>, deltas: [Duration; 2]) {
        self.scheduler.agenda().advance(deltas);
        let count: usize = self.scheduler.agenda().tidy_each_frame();
        for index in 0..count {
            let job: JobRef = self.scheduler.agenda().each_frame(index);
            self.give_turn(job, arguments, deltas);
        }

        loop {
            while let Some(job) = self.next_timer(arguments) {
                self.give_turn(job, arguments, deltas);
            }
            let mut was_any_called = false;
            for job in mem::take(&mut self.absent) {
                was_any_called |= self.give_turn(job, arguments, deltas);
            }
            if !was_any_called {
                break;
            }
        }

        for job in mem::take(&mut self.absent) {
            self.scheduler.agenda().set_clock_running(&job, false);
        }
    }

    /// Takes the next timer that is due. After an interruption, it takes only timers that were due before this run, and
    /// leaves the others for the next run. So a timer is still called even if every run is interrupted.
    fn next_timer(&self, arguments: &RunArguments<'_>) -> Option<JobRef> {
        self.scheduler.agenda().pop_due(arguments.interruptions.have_grown())
    }

    /// Calls the job if it is due and can be called. Returns whether it was called.
    #[inline]
    fn give_turn(
        &mut self,
        job: JobRef,
        arguments: &RunArguments<'_>,
        deltas: [Duration; 2],
    ) -> bool {
        let was_called = match job.standing() {
            Standing::Still(_) | Standing::Ended => false,
            Standing::Due(due) => self.call_timer(&job, arguments, due),
            Standing::EveryFrame => {
                let was_called = self.call_with(&job, arguments, deltas[job.timeline()]);
                if !was_called {
                    self.absent.push(job.clone());
                }
                was_called
            }
        };
        if was_called {
            job.body.calls.set(job.body.calls.get() + 1);
            if job.schedule.times == Some(job.body.calls.get()) {
                self.panic.catching(|| self.scheduler.0.end(&job));
            }
        }
        was_called
    }

    fn call_timer(&mut self, job: &JobRef, arguments: &RunArguments<'_>, due: Nanos) -> bool {
        // An earlier job of this run may have changed this one's interval.
        if due > self.scheduler.agenda().now(job) {
            return false;
        }
        if !self.call(job, None) {
            self.absent.push(job.clone());
            return false;
        }

        // The next call is scheduled first, so that the job can pause, change or cancel itself.
        let next: Standing = self.standing_after_call(job, due);
        self.scheduler.agenda().set(job, next);
        let was_delayed = job.is_delayed.take();
        let delta: Duration = if was_delayed { job.schedule.delay } else { job.interval.get() };

        let interruptions = Interruptions::so_far();
        let was_called = self.call_with(job, arguments, delta);
        if !was_called && job.standing() != Standing::Ended {
            // Another thread has just removed the job's node, and the call is still owed.
            job.is_delayed.set(was_delayed);
            self.scheduler.agenda().set(job, Standing::Due(due));
        } else if interruptions.have_grown() {
            self.skip_missed_calls(job);
        }
        was_called
    }

    /// The standing that a timer has after the call that was due at `due`.
    fn standing_after_call(&self, job: &JobRef, due: Nanos) -> Standing {
        let run: u64 = self.scheduler.0.runs.get();
        let (last_run, calls): (u64, u32) = job.body.last_run.get();
        let calls: u32 = if last_run == run { calls + 1 } else { 1 };
        job.body.last_run.set((run, calls));

        let from = if calls < MOST_CALLS_PER_RUN { due } else { self.scheduler.agenda().now(job) };
        match job.interval.get().as_nanos() {
            0 => Standing::EveryFrame,
            interval => Standing::Due(from.saturating_add(interval)),
        }
    }

    /// Moves a timer that is due to its first call in the future, by whole intervals.
    fn skip_missed_calls(&self, job: &JobRef) {
        let mut agenda = self.scheduler.agenda();
        let now: Nanos = agenda.now(job);
        let interval: Nanos = job.interval.get().as_nanos();
        if let Standing::Due(due) = job.standing()
            && let Some(late) = now.checked_sub(due)
        {
            agenda.set(job, Standing::Due(now.saturating_add(interval - late % interval)));
        }
    }

    #[inline]
    fn call_with(&mut self, job: &JobRef, arguments: &RunArguments<'_>, delta: Duration) -> bool {
        let scheduler: &Scheduler = self.scheduler;
        // The jobs that this job adds have the same owner.
        scheduler.0.owner.set(job.body.owner);
        self.call(
            job,
            Some(&Turn { scheduler, job, frame: arguments.frame, delta, host: arguments.host }),
        )
    }

    /// Calls the job and returns whether it could. With `None`, it only finds out whether it could.
    ///
    /// A job whose node has been cleaned up or destroyed is ended here.
    #[inline]
    fn call(&mut self, job: &JobRef, turn: Option<&Turn<'_>>) -> bool {
        if is_cut(job) {
            self.panic.catching(|| self.scheduler.0.end(job));
        }
        let Some(mut work) = job.body.work.take() else { return false };
        let was_called = self.panic.catching(|| work(turn)).unwrap_or(turn.is_some());
        if job.standing() == Standing::Ended {
            self.panic.catching(|| drop(work));
        } else {
            job.body.work.set(Some(work));
        }
        was_called
    }
}
