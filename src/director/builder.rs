//! A director's settings.

use std::fmt;
use std::time::Duration;

use super::clock::{Clock, SystemClock};
use super::main_loop::Director;
use super::steps::FixedStep;
use crate::{FrameReport, PoolManager};

pub(super) type FrameObserver = Box<dyn FnMut(Duration, &FrameReport)>;

/// The settings of a [`Director`].
///
/// ```
/// use ebbpool::director::Director;
/// use std::time::Duration;
///
/// let director = Director::builder(&ebbpool::PoolManager::new())
///     .interval(Duration::from_secs(1) / 144)
///     .fixed_step(Duration::from_millis(10), 5)
///     .on_frame(|time, report| println!("{time:?}, {} released", report.released))
///     .build();
/// ```
#[must_use]
pub struct DirectorBuilder {
    pub(super) manager: PoolManager,
    pub(super) interval: Duration,
    pub(super) fixed_step: Option<FixedStep>,
    pub(super) clock: Box<dyn Clock>,
    pub(super) on_frame: Option<FrameObserver>,
}

impl DirectorBuilder {
    pub(super) fn new(manager: &PoolManager) -> Self {
        Self {
            manager: manager.clone(),
            interval: Duration::from_secs(1) / 60,
            fixed_step: None,
            clock: Box::new(SystemClock),
            on_frame: None,
        }
    }

    /// The time from one loop of [`Director::run`] to the next. The default is a 60th of a second.
    /// With zero it never sleeps, which suits a `draw` that waits for the display.
    #[doc(alias = "setAnimationInterval")]
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = interval;
        self
    }

    /// Updates in steps of exactly `step`, as many in each loop as time has passed for. If that is
    /// more than `most_per_loop`, the rest is dropped, so that a slow loop cannot snowball. So is
    /// the rest after an update that asks for a pause, a switch or the end, so that it asks only once.
    ///
    /// # Panics
    /// If either is zero.
    pub fn fixed_step(mut self, step: Duration, most_per_loop: u32) -> Self {
        assert!(
            !step.is_zero() && most_per_loop > 0,
            "a fixed step and its limit must be above zero"
        );
        self.fixed_step = Some(FixedStep { step, most_per_loop });
        self
    }

    /// Where deltas and pacing get their time. The drain's budget always uses the system's.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Calls `observer` after each loop, with the time that it took, barrier included and sleep not.
    pub fn on_frame(mut self, observer: impl FnMut(Duration, &FrameReport) + 'static) -> Self {
        self.on_frame = Some(Box::new(observer));
        self
    }

    /// Makes a director with no scene.
    #[must_use]
    pub fn build(self) -> Director {
        Director::with_settings(self)
    }
}

impl fmt::Debug for DirectorBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("DirectorBuilder")
            .field("interval", &self.interval)
            .field("fixed_step", &self.fixed_step)
            .finish_non_exhaustive()
    }
}
