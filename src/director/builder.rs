//! `DirectorBuilder`, which collects a director's settings.

use std::fmt;
use std::time::Duration;

use super::clock::{Clock, SystemClock};
use super::scene::Context;
use super::steps::FixedStep;
use crate::{FrameReport, PoolManager};

pub(super) type FrameObserver = Box<dyn FnMut(Duration, &FrameReport)>;
pub(super) type FrameHook = Box<dyn FnMut(&Context<'_>)>;

/// The settings of a [`Director`](super::Director).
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
    pub(super) max_delta: Duration,
    pub(super) each_frame: Vec<FrameHook>,
    pub(super) after_draw: Vec<FrameHook>,
    pub(super) clock: Box<dyn Clock>,
    pub(super) on_frame: Option<FrameObserver>,
}

impl DirectorBuilder {
    pub(super) fn new(manager: &PoolManager) -> Self {
        Self {
            manager: manager.clone(),
            interval: Duration::from_secs(1) / 60,
            fixed_step: None,
            max_delta: Duration::MAX,
            each_frame: Vec::new(),
            after_draw: Vec::new(),
            clock: Box::new(SystemClock),
            on_frame: None,
        }
    }

    /// Sets the time from the start of one loop of [`Director::run`](super::Director::run) to the start of the next.
    /// The default is a 60th of a second. With zero, `run` never sleeps, which suits a program that waits for the
    /// display when it presents.
    #[doc(alias = "setAnimationInterval")]
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = interval;
        self
    }

    /// Makes every update exactly `step` long. Each loop runs as many updates as the time that has passed allows.
    ///
    /// A loop runs at most `most_per_loop` updates and skips any others that are due, so that one slow loop cannot
    /// cause a slower one. If an update asks the director to pause, to switch scenes or to end, the loop skips its
    /// remaining updates too, so that they do not repeat the request.
    ///
    /// If loops come one step apart, give or take an eighth of a step, each loop has exactly one update. The small
    /// differences are carried over, so game time does not drift from the clock. If they keep adding up in one
    /// direction, an occasional loop has no update, or two.
    ///
    /// A loop may have no update at all. So make a frame's [`Key`](crate::Key)s in `draw`, never in `update`.
    ///
    /// # Panics
    /// If `step` or `most_per_loop` is zero.
    pub fn fixed_step(mut self, step: Duration, most_per_loop: u32) -> Self {
        assert!(
            !step.is_zero() && most_per_loop > 0,
            "a fixed step and its limit must be above zero"
        );
        self.fixed_step = Some(FixedStep { step, most_per_loop });
        self
    }

    /// Limits how far one loop advances the game, however long ago the last loop was. Use it so that the game does not
    /// jump after a stall or a breakpoint. The default is no limit.
    pub fn max_delta(mut self, most: Duration) -> Self {
        self.max_delta = most;
        self
    }

    /// Adds a hook that runs **inside the frame**, near the start of each loop: after the posted functions and before
    /// the update. It runs even while the director is paused. Use it to read input, and to call `Assets::update`.
    ///
    /// Hooks run in the order that they were added. See also [`after_draw`](Self::after_draw), which runs inside
    /// the frame too, and [`on_frame`](Self::on_frame), which does not.
    pub fn each_frame(mut self, hook: impl FnMut(&Context<'_>) + 'static) -> Self {
        self.each_frame.push(Box::new(hook));
        self
    }

    /// Adds a hook that runs **inside the frame**, after the last scene has drawn and before the barrier. Use it to
    /// submit or present the frame: everything that the scenes created while drawing is still alive.
    ///
    /// It runs once in each loop, even while the director is paused or has no scene. Hooks run in the order that
    /// they were added.
    ///
    /// ```
    /// use ebbpool::director::Director;
    ///
    /// let (to_renderer, frames) = std::sync::mpsc::channel();
    /// let mut director = Director::builder(&ebbpool::PoolManager::new())
    ///     .after_draw(move |context| to_renderer.send(context.frame().number()).unwrap())
    ///     .build();
    /// director.tick();
    /// assert_eq!(frames.try_recv(), Ok(0));
    /// ```
    pub fn after_draw(mut self, hook: impl FnMut(&Context<'_>) + 'static) -> Self {
        self.after_draw.push(Box::new(hook));
        self
    }

    /// Sets the clock with which the director measures each update's `delta` and sleeps between loops. The manager's
    /// drain budget always uses the system's clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Sets an observer that runs **outside the frame**, after each loop's barrier. Use it for statistics.
    ///
    /// The observer gets the barrier's report and the time that the loop took, which includes the barrier but not the
    /// sleep. The frame has ended by then, so use [`each_frame`](Self::each_frame) or [`after_draw`](Self::after_draw)
    /// for work that needs it. There is one observer, and a second call replaces the first.
    pub fn on_frame(mut self, observer: impl FnMut(Duration, &FrameReport) + 'static) -> Self {
        self.on_frame = Some(Box::new(observer));
        self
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
