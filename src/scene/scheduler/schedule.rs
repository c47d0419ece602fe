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
}

impl Schedule {
    /// In each run of the scheduler, before its timers.
    #[doc(alias = "scheduleUpdate")]
    pub const fn every_frame() -> Self {
        Self::every(Duration::ZERO)
    }

    /// Each time that `interval` has passed, with no drift. Zero means every frame.
    ///
    /// A run that covers several intervals calls it for each, 100 times at most; any more are skipped.
    pub const fn every(interval: Duration) -> Self {
        Self { interval, delay: interval, times: None, priority: 0 }
    }

    /// One time, after `delay`.
    #[doc(alias = "scheduleOnce")]
    pub const fn once(delay: Duration) -> Self {
        Self::every(delay).times(1)
    }

    /// The wait before the first call. The default is the interval.
    pub const fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// How many calls there are in all. The default is no end.
    #[doc(alias = "repeat")]
    pub const fn times(mut self, times: u64) -> Self {
        self.times = Some(times);
        self
    }

    /// Among the jobs of every frame, and among timers that are due at one moment, the lowest goes
    /// first, and equals in the order of adding. The default is 0.
    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }
}
