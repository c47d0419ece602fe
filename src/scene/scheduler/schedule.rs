//! When a job is called.

use std::time::Duration;

/// When a [`Scheduler`](super::Scheduler) calls a job.
///
/// ```
/// use ebbpool::scene::Schedule;
/// use std::time::Duration;
///
/// let physics = Schedule::every_frame().priority(-1);
/// let volley = Schedule::every(Duration::from_millis(200)).delay(Duration::from_secs(1)).times(3);
/// let fuse = Schedule::once(Duration::from_secs(5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Schedule {
    /// Zero for every frame.
    pub(super) interval: Duration,
    pub(super) delay: Duration,
    pub(super) times: Option<u64>,
    pub(super) priority: i32,
    pub(super) ignores_time_scale: bool,
}

impl Schedule {
    /// Calls the job in every run of the scheduler, before the timers. A *timer* is a job with an interval or a delay.
    #[doc(alias = "scheduleUpdate")]
    pub const fn every_frame() -> Self {
        Self::every(Duration::ZERO)
    }

    /// Calls the job each time that `interval` has passed, with no drift. Zero means every frame.
    ///
    /// If one run covers several intervals, the job *catches up*: it is called once for each, up to 100 times, and any
    /// further calls are skipped. It also stops catching up once it [asks for a scene switch](super::Scheduler::run).
    pub const fn every(interval: Duration) -> Self {
        Self { interval, delay: interval, times: None, priority: 0, ignores_time_scale: false }
    }

    /// Calls the job once, after `delay`.
    #[doc(alias = "scheduleOnce")]
    pub const fn once(delay: Duration) -> Self {
        Self::every(delay).times(1)
    }

    /// Sets the wait before the first call. The default is the interval.
    pub const fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Sets the total number of calls, including the first. The default is no limit.
    #[doc(alias = "repeat")]
    pub const fn times(mut self, times: u64) -> Self {
        self.times = Some(times);
        self
    }

    /// Sets the order among the jobs that run every frame, and among timers that are due at the same moment. The lowest
    /// priority runs first, and jobs of equal priority run in the order that they were added. The default is 0.
    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Runs the job on unscaled time, whatever the scheduler's [time scale](super::Scheduler::set_time_scale) is.
    /// Use it for a menu during slow motion, or for the timer that ends the slow motion.
    ///
    /// ```
    /// use ebbpool::scene::{Schedule, Scheduler};
    /// use std::time::Duration;
    ///
    /// let (scheduler, freeze) = (Scheduler::new(), Duration::from_millis(80));
    /// scheduler.set_time_scale(0.0);
    /// scheduler.add(Schedule::once(freeze).ignore_time_scale(), |turn| turn.scheduler().set_time_scale(1.0));
    /// scheduler.run(&ebbpool::PoolManager::new().enter(), freeze);
    /// assert_eq!(scheduler.time_scale(), 1.0);
    /// ```
    pub const fn ignore_time_scale(mut self) -> Self {
        self.ignores_time_scale = true;
        self
    }
}
