//! The `Clock` trait, through which a director reads the time and sleeps, and its two implementations.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// A source of time.
///
/// ```
/// use ebbpool::director::{Clock, Director, SystemClock};
/// use std::time::Duration;
///
/// struct SlowMotion;
///
/// impl Clock for SlowMotion {
///     fn now(&self) -> Duration {
///         SystemClock.now() / 4
///     }
///
///     fn sleep(&self, time: Duration) {
///         SystemClock.sleep(time * 4);
///     }
/// }
///
/// Director::builder(&ebbpool::PoolManager::new()).clock(SlowMotion).build().tick();
/// ```
pub trait Clock {
    /// The time since a fixed moment of your choice. It should never decrease.
    fn now(&self) -> Duration;

    /// Blocks until `now` has advanced by about `time`. Only [`Director::run`](super::Director::run) calls this method,
    /// and calls it again if it returns early.
    fn sleep(&self, time: Duration);
}

impl<C: Clock + ?Sized> Clock for Box<C> {
    fn now(&self) -> Duration {
        C::now(self)
    }

    fn sleep(&self, time: Duration) {
        C::sleep(self, time);
    }
}

/// The system's monotonic clock, which is the default.
///
/// On `wasm32-unknown-unknown` this clock stands still. There, give the director a clock that reads the host's time,
/// and call [`tick`](super::Director::tick).
///
/// ```
/// use ebbpool::director::{Clock, SystemClock};
///
/// let earlier = SystemClock.now();
/// assert!(SystemClock.now() >= earlier);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        crate::plumbing::clock::now()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

/// A clock that moves only when you call [`advance`](Self::advance) or `sleep`, so that tests and replays are exact.
/// Clones share one time, which starts at zero.
///
/// ```
/// use ebbpool::director::{Clock, Director, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let mut director = Director::builder(&ebbpool::PoolManager::new()).clock(clock.clone()).build();
/// director.tick();
/// clock.advance(Duration::from_millis(16));
/// director.tick(); // a scene's delta is exactly 16 ms
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<Mutex<Duration>>);

impl ManualClock {
    /// A clock at zero.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the clock forward by `time`.
    pub fn advance(&self, time: Duration) {
        let mut now = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *now = now.saturating_add(time);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sleep(&self, time: Duration) {
        self.advance(time);
    }
}
