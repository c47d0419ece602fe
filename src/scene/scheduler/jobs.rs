//! `Scheduler` and `JobHandle`, which add, pause and cancel jobs. `run` has the code that calls them.

use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::agenda::{Agenda, AgendaItem, Nanos, Standing};
use super::schedule::Schedule;
use crate::Frame;
use crate::plumbing::panic::{FirstPanic, OnExit};
use crate::scene::node::Node;
use crate::scene::ties::{Mailbox, Tie};

/// A job's closure. Given a turn, it calls the job. Given `None`, it only checks whether the job could be called. In
/// both cases it returns `false`, without calling the job, if the job's node is not running.
pub(super) type Work = Box<dyn FnMut(Option<&Turn<'_>>) -> bool>;

/// Calls a *hosted* job, which is one that needs an argument that the scheduler does not have. The scheduler stores
/// such a job as a `dyn Any`, and whoever runs the scheduler supplies this function to call it. A director uses this to
/// give a scene's jobs their scene.
pub(crate) type HostedJobCaller<'a> = &'a dyn Fn(&mut dyn Any, &Turn<'_>);

pub(super) struct JobBody {
    /// `None` while the job is being called, and after it has ended.
    pub(super) work: Cell<Option<Work>>,
    pub(super) tie: Option<Arc<Tie>>,
    /// The job's *owner*: the number of the scene that added it, from a hook or from another job. `pause_except_top`
    /// uses it to tell which jobs keep running.
    pub(super) owner: Option<u64>,
    pub(super) is_paused: Cell<bool>,
    pub(super) calls: Cell<u64>,
    /// The number of the run in which the job was last called, and how many calls it had in that run.
    pub(super) last_run: Cell<(u64, u32)>,
}

pub(super) type JobRef = Rc<AgendaItem<JobBody>>;

/// Whether the job belongs to a node that has been cleaned up or destroyed.
pub(super) fn is_cut(job: &JobRef) -> bool {
    job.body.tie.as_ref().is_some_and(|tie| tie.is_cut.load(Ordering::Relaxed))
}

/// The agenda is never borrowed while a job is called or dropped, since either may use the scheduler.
pub(super) struct SchedulerState {
    agenda: RefCell<Agenda<JobBody>>,
    /// The jobs to check before the next run: those that are new or resumed, or whose node has changed.
    pub(super) mailbox: Arc<Mailbox>,
    time_scale: Cell<f64>,
    /// The owner that a job gets if it is added now.
    pub(super) owner: Cell<Option<u64>>,
    /// If this is set, the jobs that have any other owner, or none, are paused.
    pub(super) only_owner: Cell<Option<u64>>,
    pub(super) runs: Cell<u64>,
    pub(super) is_running: Cell<bool>,
}

impl SchedulerState {
    pub(super) fn end(&self, job: &JobRef) -> bool {
        let was_scheduled = job.standing() != Standing::Ended;
        self.agenda.borrow_mut().set(job, Standing::Ended);
        drop(job.body.work.take());
        was_scheduled && !is_cut(job)
    }
}

/// Calls closures, known as *jobs*, every frame, at intervals or once.
///
/// A [`Director`](crate::director::Director) has a scheduler, and runs it after each update. Without a director, call
/// [`run`](Self::run) yourself. Each such call is a *run*. A job that waits for an interval or a delay is a *timer*.
/// Each job has a *clock*, which the runs advance. While that clock *stands still*, as in a pause, the job is not
/// called and gets no nearer to its next call.
///
/// A scheduler stays on one thread, so jobs need not be `Send`. A job may add jobs, and may cancel any job, including
/// itself. The cost of a run depends only on the jobs that are due.
///
/// ```
/// use ebbpool::scene::{Schedule, Scheduler};
/// use std::{cell::Cell, rc::Rc, time::Duration};
///
/// let (manager, scheduler, shots) = (ebbpool::PoolManager::new(), Scheduler::new(), Rc::new(Cell::new(0)));
/// let fired = shots.clone();
/// scheduler.add(Schedule::every(Duration::from_millis(100)), move |_| fired.set(fired.get() + 1));
/// for _ in 0..25 {
///     let frame = manager.enter();
///     scheduler.run(&frame, Duration::from_millis(10));
///     frame.end();
/// }
/// assert_eq!(shots.get(), 2);
/// ```
pub struct Scheduler(pub(super) Rc<SchedulerState>);

// A job's panic is caught, and resumes only once the run is over.
impl UnwindSafe for Scheduler {}
impl RefUnwindSafe for Scheduler {}

/// The argument of one call to a job. It gives the time that has passed, the frame, and the job's own handle.
///
/// ```
/// use ebbpool::scene::{Schedule, Scheduler};
///
/// let (scheduler, mut fuel) = (Scheduler::new(), 3.0);
/// scheduler.add(Schedule::every_frame(), move |turn| {
///     fuel -= turn.delta().as_secs_f32();
///     if fuel <= 0.0 {
///         turn.job().cancel();
///     }
/// });
/// ```
pub struct Turn<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) job: &'a JobRef,
    pub(super) frame: &'a Frame,
    pub(super) delta: Duration,
    pub(super) host: Option<HostedJobCaller<'a>>,
}

impl<'a> Turn<'a> {
    /// The time that this call stands for. For a job that runs every frame, it is the run's delta, multiplied by the
    /// time scale unless the job ignores that. For a timer, it is the delay on the first call, and the interval after
    /// that.
    #[must_use]
    pub fn delta(&self) -> Duration {
        self.delta
    }

    /// The frame that the scheduler is being run in.
    pub fn frame(&self) -> &'a Frame {
        self.frame
    }

    /// The scheduler that this job is on, to which it can add other jobs.
    #[must_use]
    pub fn scheduler(&self) -> &'a Scheduler {
        self.scheduler
    }

    /// A handle to the job that is being called.
    #[must_use]
    pub fn job(&self) -> JobHandle {
        self.scheduler.handle(self.job.clone())
    }
}

/// Controls one job. Dropping the handle does not affect the job.
///
/// Two handles are equal if they are to the same job, so a handle can be a key of a map. Its hash never changes,
/// although Clippy's `mutable_key_type` lint cannot see that.
///
/// ```
/// use ebbpool::scene::{Schedule, Scheduler};
///
/// let scheduler = Scheduler::new();
/// let alarm = scheduler.add(Schedule::once(std::time::Duration::from_secs(9)), |_| println!("ring"));
/// assert!(alarm.cancel() && !alarm.is_scheduled());
/// ```
#[derive(Clone)]
pub struct JobHandle {
    job: JobRef,
    scheduler: Weak<SchedulerState>,
}

impl JobHandle {
    /// Ends the job, and drops its closure. The job is not called again, even in a run that is under way. Returns
    /// whether the job was still scheduled.
    #[doc(alias = "unschedule")]
    pub fn cancel(&self) -> bool {
        self.scheduler.upgrade().is_some_and(|scheduler| scheduler.end(&self.job))
    }

    /// Pauses the job. It is not called, and the time until its next call stands still.
    pub fn pause(&self) {
        self.job.body.is_paused.set(true);
        if let Some(scheduler) = self.scheduler.upgrade() {
            scheduler.agenda.borrow_mut().set_clock_running(&self.job, false);
        }
    }

    /// Undoes [`pause`](Self::pause), from the next run on.
    pub fn resume(&self) {
        if let Some(scheduler) = self.scheduler.upgrade()
            && self.job.body.is_paused.take()
        {
            scheduler.mailbox.lock().push(self.job.number);
        }
    }

    /// Whether the job was paused with [`pause`](Self::pause). It is `false` for a job that is held up only because its
    /// node or its scene is not running.
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.job.body.is_paused.get()
    }

    /// Whether the job may still be called. It is `false` once the job has finished or been cancelled, or its node or
    /// scene has gone.
    #[must_use]
    pub fn is_scheduled(&self) -> bool {
        self.job.standing() != Standing::Ended && !is_cut(&self.job)
    }

    /// The time until the next call, or `None` if the job has ended. It is zero for a job that runs every frame.
    ///
    /// The result is in the job's own time. With a time scale of 0.5, a result of one second takes two real seconds to
    /// pass, unless the job ignores the time scale. The result does not go down while the job is paused.
    ///
    /// ```
    /// use ebbpool::scene::{Schedule, Scheduler};
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::new();
    /// let cooldown = scheduler.add(Schedule::once(Duration::from_secs(5)), |_| println!("ready"));
    /// scheduler.run(&ebbpool::PoolManager::new().enter(), Duration::from_secs(2));
    /// assert_eq!(cooldown.time_left(), Some(Duration::from_secs(3)));
    /// ```
    #[must_use]
    pub fn time_left(&self) -> Option<Duration> {
        const SECOND: Nanos = 1_000_000_000;
        let scheduler: Rc<SchedulerState> = self.scheduler.upgrade()?;
        if !self.is_scheduled() {
            return None;
        }
        let left: Nanos = match self.job.standing() {
            Standing::Still(left) => left,
            Standing::Due(due) => due.saturating_sub(scheduler.agenda.borrow().now(&self.job)),
            Standing::EveryFrame | Standing::Ended => 0,
        };
        Some(Duration::new((left / SECOND) as u64, (left % SECOND) as u32))
    }

    /// The time between calls. It is zero for a job that runs every frame.
    #[must_use]
    pub fn interval(&self) -> Duration {
        self.job.interval.get()
    }

    /// Changes the time between calls. Zero means every frame. A job may change its own interval.
    ///
    /// The next call is then due `interval` after the last call, or after the job began. If that moment has passed, the
    /// call is due now. This also moves the only call of a [`Schedule::once`]. But if the job has a first
    /// [delay](Schedule::delay) that differs from its original interval, and is still waiting for that delay, the first
    /// call stays where it is, and the new interval applies after it.
    ///
    /// ```
    /// use ebbpool::scene::{Schedule, Scheduler};
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::new();
    /// let waves = scheduler.add(Schedule::every(Duration::from_secs(10)), |_| println!("attack"));
    /// scheduler.run(&ebbpool::PoolManager::new().enter(), Duration::from_secs(1));
    /// waves.set_interval(Duration::from_secs(4));
    /// assert_eq!(waves.time_left(), Some(Duration::from_secs(3)));
    /// ```
    pub fn set_interval(&self, interval: Duration) {
        let Some(scheduler) = self.scheduler.upgrade() else { return };
        // The closure is taken out of the job for the length of each call.
        let work: Option<Work> = self.job.body.work.take();
        let is_in_call = work.is_none();
        self.job.body.work.set(work);
        scheduler.agenda.borrow_mut().set_interval(&self.job, interval, is_in_call);
    }
}

impl PartialEq for JobHandle {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.job, &other.job)
    }
}

impl Eq for JobHandle {}

impl Hash for JobHandle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.job.number.hash(state);
    }
}

impl Scheduler {
    /// A scheduler with no jobs.
    #[must_use]
    pub fn new() -> Self {
        Self(Rc::new(SchedulerState {
            agenda: RefCell::new(Agenda::new()),
            mailbox: Arc::default(),
            time_scale: Cell::new(1.0),
            owner: Cell::new(None),
            only_owner: Cell::new(None),
            runs: Cell::new(0),
            is_running: Cell::new(false),
        }))
    }

    /// Adds a job. Its clock starts at the beginning of the next run.
    #[doc(alias = "schedule")]
    pub fn add(&self, schedule: Schedule, mut job: impl FnMut(&Turn<'_>) + 'static) -> JobHandle {
        let number: u64 = self.agenda().next_number();
        let work = move |turn: Option<&Turn<'_>>| -> bool {
            if let Some(turn) = turn {
                job(turn);
            }
            true
        };
        self.insert(number, schedule, Box::new(work), None)
    }

    /// Adds a job that belongs to `node`, and is handed that node in each call. The job does not keep the node alive.
    ///
    /// The job's clock stands still while the node is not [running](Node::is_running). The job ends when the node is
    /// [cleaned up](Node::cleanup) or destroyed. Moving the node to another parent during a run loses no call.
    ///
    /// If the tree's root is dropped without [`exit`](Node::exit), a timer's clock keeps going until the timer is due.
    /// The call then waits until the node is running again.
    ///
    /// ```
    /// use ebbpool::scene::{Node, Schedule, Scheduler};
    /// use std::time::Duration;
    ///
    /// let (level, spark, scheduler) = (Node::new("level"), Node::new("spark"), Scheduler::new());
    /// level.enter(|_, _| ());
    /// level.add_child(&spark)?;
    /// scheduler.add_for(&spark, Schedule::once(Duration::from_secs(1)), |spark, _| spark.cleanup());
    /// scheduler.run(&ebbpool::PoolManager::new().enter(), Duration::from_secs(1));
    /// assert_eq!(level.child_count(), 0);
    /// # Ok::<(), ebbpool::scene::AddChildError>(())
    /// ```
    pub fn add_for<T: Send + Sync>(
        &self,
        node: &Node<T>,
        schedule: Schedule,
        mut job: impl FnMut(&Node<T>, &Turn<'_>) + 'static,
    ) -> JobHandle {
        let number: u64 = self.agenda().next_number();
        let target = node.to_weak();
        let tie = Arc::new(Tie {
            job: number,
            mailbox: self.0.mailbox.clone(),
            is_posted: AtomicBool::new(false),
            is_cut: AtomicBool::new(false),
        });
        node.state.lock().extras_mut().ties.add(&tie);
        let work = move |turn: Option<&Turn<'_>>| -> bool {
            let Some(node) = target.upgrade().filter(|node| node.is_running()) else {
                return false;
            };
            if let Some(turn) = turn {
                job(&node, turn);
            }
            true
        };
        self.insert(number, schedule, Box::new(work), Some(tie))
    }

    /// Adds a job that the [`HostedJobCaller`] of each run calls.
    pub(crate) fn add_hosted(&self, schedule: Schedule, mut job: impl Any) -> JobHandle {
        self.add(schedule, move |turn| {
            let host = turn.host.expect("only the director can run a scene's scheduler");
            host(&mut job, turn);
        })
    }

    /// Calls `work`, and records `owner` as the owner of each job that is added meanwhile.
    pub(crate) fn with_owner(&self, owner: u64, work: impl FnOnce()) {
        let outer: Option<u64> = self.0.owner.replace(Some(owner));
        let _restore = OnExit(|| self.0.owner.set(outer));
        work();
    }

    /// From the next run on, only this owner's jobs run, and the others stand still. With `None`, all jobs run.
    pub(crate) fn restrict_to(&self, owner: Option<u64>) {
        if self.0.only_owner.replace(owner) != owner {
            self.0.mailbox.lock().extend(self.agenda().items.keys());
        }
    }

    fn insert(
        &self,
        number: u64,
        schedule: Schedule,
        work: Work,
        tie: Option<Arc<Tie>>,
    ) -> JobHandle {
        let body = JobBody {
            work: Cell::new(Some(work)),
            tie,
            owner: self.0.owner.get(),
            is_paused: Cell::new(false),
            calls: Cell::new(0),
            last_run: Cell::new((0, 0)),
        };
        let job: JobRef = self.agenda().add(number, schedule, body);
        self.0.mailbox.lock().push(number);
        if schedule.times == Some(0) {
            self.0.end(&job);
        }
        self.handle(job)
    }

    pub(super) fn agenda(&self) -> RefMut<'_, Agenda<JobBody>> {
        self.0.agenda.borrow_mut()
    }

    fn handle(&self, job: JobRef) -> JobHandle {
        JobHandle { job, scheduler: Rc::downgrade(&self.0) }
    }

    /// A handle to each scheduled job, oldest first.
    #[must_use]
    pub fn jobs(&self) -> Vec<JobHandle> {
        let agenda = self.agenda();
        agenda
            .items
            .values()
            .filter(|job| !is_cut(job))
            .map(|job| self.handle(job.clone()))
            .collect()
    }

    /// A handle to each of this scheduler's jobs that belongs to `node`, oldest first.
    #[must_use]
    pub fn jobs_of<T: Send + Sync>(&self, node: &Node<T>) -> Vec<JobHandle> {
        let ties: Vec<Arc<Tie>> = node.extras(|extras| extras.ties.iter().collect());
        let own = ties.iter().filter(|tie| Arc::ptr_eq(&tie.mailbox, &self.0.mailbox));
        own.filter_map(|tie| Some(self.handle(self.agenda().items.get(&tie.job)?.clone())))
            .collect()
    }

    /// Cancels every job that the scheduler has now.
    #[doc(alias = "unscheduleAll")]
    pub fn cancel_all(&self) {
        let all: Vec<JobRef> = self.agenda().items.values().cloned().collect();
        let mut panic = FirstPanic::default();
        for job in &all {
            panic.catching(|| self.0.end(job));
        }
        panic.resume();
    }

    /// The factor by which each run's delta is multiplied. It is 1 at first.
    #[must_use]
    pub fn time_scale(&self) -> f64 {
        self.0.time_scale.get()
    }

    /// Sets the time scale, from the next run on. With 0, timers stand still, and the jobs that run every frame are
    /// called with a delta of zero. Jobs that [ignore the time scale](Schedule::ignore_time_scale) are not affected.
    ///
    /// # Panics
    /// If `scale` is negative, infinite or NaN.
    #[track_caller]
    pub fn set_time_scale(&self, scale: f64) {
        assert!(scale.is_finite() && scale >= 0.0, "a time scale must be finite and not negative");
        self.0.time_scale.set(scale);
    }
}

impl Default for Scheduler {
    fn default() -> Self {
        Self::new()
    }
}

/// A job's closure may hold the job's own handle, which is a reference cycle. Cancelling each job breaks it.
impl Drop for Scheduler {
    fn drop(&mut self) {
        self.cancel_all();
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let jobs = self.agenda().items.len();
        formatter
            .debug_struct("Scheduler")
            .field("jobs", &jobs)
            .field("time_scale", &self.time_scale())
            .finish()
    }
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("JobHandle")
            .field("schedule", &self.job.schedule)
            .field("interval", &self.interval())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Turn<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Turn").field("delta", &self.delta).finish_non_exhaustive()
    }
}
