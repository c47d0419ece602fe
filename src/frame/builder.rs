//! `PoolManagerBuilder`, the constructors of `PoolManager`, and the global manager.

use std::time::Duration;
use std::{error, fmt};

use super::manager::PoolManager;
use super::settings::Settings;
use crate::clock;
use crate::raw::sync::global_cell;

global_cell!(GLOBAL: PoolManager);

/// Configures and builds a [`PoolManager`].
///
/// ```
/// use ebbpool::PoolManager;
/// use std::time::Duration;
///
/// let manager = PoolManager::builder()
///     .drain_budget(Duration::from_micros(500))
///     .max_held_frames(2)
///     .build();
/// let in_flight = manager.enter();
/// assert!(manager.end_frame().stragglers.is_empty()); // it does not wait: frame 0 is not due
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolManagerBuilder(Settings);

impl Default for PoolManagerBuilder {
    fn default() -> Self {
        Self(Settings {
            drain_budget: None,
            max_held_frames: 0,
            barrier_timeout: Duration::from_secs(1),
            parallel_drain: false,
        })
    }
}

impl PoolManager {
    /// Returns the process-wide manager. `Ref::autorelease` gives objects to it when the calling thread has no
    /// `AutoreleasePool` open, no manager attached and no manager draining.
    ///
    /// It has the default settings, unless [`PoolManagerBuilder::build_global`] was called first.
    #[must_use]
    pub fn global() -> &'static Self {
        GLOBAL.get_or_init(Self::new)
    }

    /// Creates an independent manager with the default settings, for example for a test or for one world of a server.
    #[must_use]
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Returns a builder with the default settings.
    pub fn builder() -> PoolManagerBuilder {
        PoolManagerBuilder::default()
    }
}

impl Default for PoolManager {
    fn default() -> Self {
        Self::new()
    }
}

impl PoolManagerBuilder {
    /// Limits the time that one barrier spends draining, including the time to destroy the objects' children. Work that
    /// does not fit is left for later barriers. The default is no limit. Time spent waiting does not count, and
    /// `PoolManager::flush` ignores the budget.
    ///
    /// The clock is read at least every 32 destructors, and more often when they are slow. A single destructor is never
    /// interrupted, so wrap a large collection in a [`Piecemeal`](crate::Piecemeal).
    ///
    /// While garbage keeps arriving faster than the budget can clear it, barriers get more and more time, so that
    /// memory stays bounded. A budget of 1 ms grows by a sixteenth at first, and later by up to an eighth at each
    /// barrier. The time falls back once the leftover work is cleared. `FrameReport::stretched` tells when a barrier
    /// had extra time.
    pub fn drain_budget(mut self, budget: Duration) -> Self {
        self.0.drain_budget = Some(budget);
        self
    }

    /// Sets how many of the most recently closed frames may stay held without making the barrier wait. A renderer that
    /// runs two frames behind needs 2. The default is 0.
    ///
    /// Any older frame is *due*, and `Frame::end` and `PoolManager::end_frame` wait for its holds. With 2, the barrier
    /// that closes frame 7 waits for frame 5, but not for frame 6 or 7.
    pub fn max_held_frames(mut self, frames: usize) -> Self {
        self.0.max_held_frames = frames as u64;
        self
    }

    /// Sets how long barriers wait for a held frame, from the moment that it falls due (see `max_held_frames`). The
    /// default is one second.
    ///
    /// After that time the frame is *overdue*: barriers report its holds as [`Straggler`](crate::Straggler)s, and
    /// continue without waiting for it again. A timeout never frees anything that a hold protects. The same limit
    /// applies to waiting for another thread's drain. On a target with no clock, such as `wasm32-unknown-unknown`, the
    /// timeout is always zero.
    pub fn barrier_timeout(mut self, timeout: Duration) -> Self {
        self.0.barrier_timeout = timeout;
        self
    }

    /// Lets rayon's workers share a large drain, each taking one pool at a time. The default is `false`.
    ///
    /// The barrier never waits for a worker to start, but it does wait for those that have started. A rayon worker that
    /// is blocked in a `join` can take up the drain, and so run destructors while the code that called `join` still
    /// holds its locks. So with this setting, **destructors must take no lock that is held across a rayon call**, or
    /// they may deadlock.
    pub fn parallel_drain(mut self, enabled: bool) -> Self {
        self.0.parallel_drain = enabled;
        self
    }

    /// Makes an independent manager.
    #[must_use]
    pub fn build(mut self) -> PoolManager {
        if !clock::EXISTS {
            // No wait could ever time out.
            self.0.barrier_timeout = Duration::ZERO;
        }
        PoolManager::with_settings(self.0)
    }

    /// Makes the manager that [`PoolManager::global`] returns.
    ///
    /// # Errors
    /// If the global manager has already been built or used.
    pub fn build_global(self) -> Result<&'static PoolManager, GlobalAlreadySet> {
        // The closure takes the builder, and runs only if the global manager does not exist yet.
        let mut builder: Option<Self> = Some(self);
        let manager: &'static PoolManager =
            GLOBAL.get_or_init(|| builder.take().unwrap_or_default().build());
        if builder.is_none() { Ok(manager) } else { Err(GlobalAlreadySet) }
    }
}

/// The error returned when [`PoolManagerBuilder::build_global`] is called after the global manager already exists.
///
/// ```
/// use ebbpool::PoolManager;
///
/// assert!(PoolManager::builder().build_global().is_ok());
/// assert!(PoolManager::builder().build_global().is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GlobalAlreadySet;

impl fmt::Display for GlobalAlreadySet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(
            "the global PoolManager already exists: call `build_global` once, before any \
             `PoolManager::global`",
        )
    }
}

impl error::Error for GlobalAlreadySet {}
