//! `Director`: one loop, its pacing, and its end.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::MutexGuard;
use std::time::Duration;
use std::{fmt, mem};

use super::builder::DirectorBuilder;
use super::requests::{DirectorHandle, Inbox, Parcel, Posted, Switch};
use super::scene::Context;
use super::stack::SceneStack;
use super::steps::{self, Steps};
use crate::raw::panic::FirstPanic;
use crate::{Attachment, Frame, FrameReport, PoolManager};

/// A long interval is slept in parts, so that `end` is not kept waiting.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// The end waits for frames in flight by closing new ones until they fall due: this many at most.
const MOST_CLOSING_BARRIERS: usize = 64;

/// What [`Director::tick`] did.
///
/// ```
/// use ebbpool::director::{Director, Tick};
///
/// let mut director = Director::new(&ebbpool::PoolManager::new());
/// assert!(matches!(director.tick(), Tick::Ran(report) if report.frame == 0));
/// director.end();
/// assert!(matches!(director.tick(), Tick::Ended));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Tick {
    /// It ran a loop, and this is its barrier's report.
    Ran(FrameReport),
    /// It is stopped, and did nothing.
    Stopped,
    /// It has ended, now or before.
    Ended,
}

/// Runs the main loop, on the thread that made it.
///
/// Dropping it ends it. If a hook panics, the panic leaves [`tick`](Self::tick) or
/// [`run`](Self::run), and both the manager and the director can be used again. After a panic in
/// [`update`](super::Scene::update), a pending switch comes before the next update, so a broken scene
/// can be replaced.
///
/// ```
/// use ebbpool::director::{Director, Tick};
///
/// let mut director = Director::new(&ebbpool::PoolManager::new());
/// director.post(|context| context.end());
/// while !matches!(director.tick(), Tick::Ended) {
///     // Poll the window's events here.
/// }
/// ```
pub struct Director {
    pub(super) handle: DirectorHandle,
    scenes: SceneStack,
    steps: Steps,
    /// Between loops, it means that the last update panicked.
    is_updating: bool,
    settings: DirectorBuilder,
}

fn context<'a>(frame: &'a Frame, handle: &'a DirectorHandle, steps: &Steps) -> Context<'a> {
    Context { frame, handle, interpolation: steps.interpolation(), one_thread: PhantomData }
}

impl Director {
    /// A director with the default settings, whose frames are this manager's.
    #[must_use]
    pub fn new(manager: &PoolManager) -> Self {
        Self::builder(manager).build()
    }

    /// Starts from the default settings.
    pub fn builder(manager: &PoolManager) -> DirectorBuilder {
        DirectorBuilder::new(manager)
    }

    pub(super) fn with_settings(settings: DirectorBuilder) -> Self {
        let steps: Steps = Steps::new(settings.fixed_step);
        let (handle, scenes): (DirectorHandle, SceneStack) =
            (DirectorHandle::new(), SceneStack::default());
        Self { handle, scenes, steps, is_updating: false, settings }
    }

    /// A handle for other threads.
    #[must_use]
    pub fn handle(&self) -> DirectorHandle {
        self.handle.clone()
    }

    /// The manager whose frames it runs.
    #[must_use]
    pub fn manager(&self) -> &PoolManager {
        &self.settings.manager
    }

    /// Loops until the end, once in each [interval](DirectorBuilder::interval).
    ///
    /// Loops begin at whole intervals from the first, so oversleeping causes no drift. After a late
    /// loop the next begins at once, and those that were missed are not made up. While it is stopped,
    /// it blocks.
    pub fn run(&mut self) {
        let interval: Duration = self.settings.interval;
        let mut due: Duration = self.settings.clock.now();
        loop {
            match self.tick() {
                Tick::Ended => return,
                Tick::Stopped => {
                    self.handle.wait_while_stopped();
                    due = self.settings.clock.now();
                }
                Tick::Ran(_) => {
                    due = due.saturating_add(interval);
                    let now: Duration = self.settings.clock.now();
                    match now.checked_sub(due) {
                        Some(late) => due = now - steps::remainder(late, interval),
                        None => self.sleep_until(due),
                    }
                }
            }
        }
    }

    fn sleep_until(&self, due: Duration) {
        loop {
            let left: Duration = due.saturating_sub(self.settings.clock.now());
            if left.is_zero() || self.handle.inbox().must_end {
                return;
            }
            self.settings.clock.sleep(left.min(LONGEST_SLEEP));
        }
    }

    /// Runs one loop and never sleeps, for a program that has an event loop of its own: the posted
    /// functions, the update, the scene switch, the draw, and then the barrier.
    #[doc(alias = "mainLoop")]
    pub fn tick(&mut self) -> Tick {
        let Inbox { must_end, is_stopped, .. } = *self.handle.inbox();
        if must_end {
            self.finish();
            return Tick::Ended;
        }
        if is_stopped {
            return Tick::Stopped;
        }
        let start: Duration = self.settings.clock.now();
        let _attached: Attachment = self.manager().attach();
        let frame: Frame = self.manager().enter();
        self.run_posted(&frame);
        self.update(&frame, start);
        self.switch_and_draw(&frame);
        let report: FrameReport = frame.end();
        self.scenes.drop_released(&self.settings.manager);
        if let Some(observer) = &mut self.settings.on_frame {
            observer(self.settings.clock.now().saturating_sub(start), &report);
        }
        Tick::Ran(report)
    }

    /// They are taken one at a time, so that a panic in one loses no other.
    fn run_posted(&self, frame: &Frame) {
        let waiting: usize = self.handle.inbox().posted.len();
        let next = || self.handle.inbox().posted.pop_front();
        for function in std::iter::from_fn(next).take(waiting) {
            function.open()(&context(frame, &self.handle, &self.steps));
        }
    }

    fn update(&mut self, frame: &Frame, now: Duration) {
        if self.is_paused() {
            return;
        }
        if mem::take(&mut self.handle.inbox().has_rested) {
            self.steps.restart();
        }
        let (updates, delta): (u32, Duration) = self.steps.take(now);
        let switches: usize = self.handle.inbox().switches.len();
        // Another panic would keep the loop from the switch that is to take the scene away.
        if mem::take(&mut self.is_updating) && switches > 0 {
            return;
        }
        let Some(scene) = self.scenes.running() else { return };
        for _ in 0..updates {
            self.is_updating = true;
            scene.update(&context(frame, &self.handle, &self.steps), delta);
            self.is_updating = false;
            // A scene that has asked to be popped would ask again, and pop the one beneath too.
            let inbox: MutexGuard<'_, Inbox> = self.handle.inbox();
            if inbox.is_paused || inbox.must_end || inbox.switches.len() > switches {
                return;
            }
        }
    }

    fn switch_and_draw(&mut self, frame: &Frame) {
        let context: Context<'_> = context(frame, &self.handle, &self.steps);
        let switches: VecDeque<Switch> = mem::take(&mut self.handle.inbox().switches);
        if self.scenes.apply(switches) {
            self.handle.end();
        }
        self.scenes.settle(&context);
        if let Some(scene) = self.scenes.running() {
            scene.draw(&context);
        }
    }

    /// Each step runs even if an earlier one panics. The first panic then resumes.
    fn finish(&mut self) {
        if mem::replace(&mut self.handle.inbox().has_ended, true) {
            return;
        }
        let manager: PoolManager = self.manager().clone();
        let _attached: Attachment = manager.attach();
        let mut panic: FirstPanic = FirstPanic::default();
        self.scenes.clear();
        panic
            .catching(|| self.scenes.settle(&context(&manager.enter(), &self.handle, &self.steps)));
        self.scenes.hand_over(&manager);
        let posted: VecDeque<Parcel<Posted>> = mem::take(&mut self.handle.inbox().posted);
        posted.into_iter().for_each(|function| _ = panic.catching(|| drop(function)));
        let switches: VecDeque<Switch> = mem::take(&mut self.handle.inbox().switches);
        switches.into_iter().for_each(|switch| _ = panic.catching(|| drop(switch)));
        wait_for_frames_in_flight(&manager, &mut panic);
        panic.catching(|| manager.flush());
        panic.resume();
    }
}

fn wait_for_frames_in_flight(manager: &PoolManager, panic: &mut FirstPanic) {
    // A deferred call shows, by being held back, whether any frame is still held.
    manager.defer(|| ());
    for _ in 0..MOST_CLOSING_BARRIERS {
        let report: Option<FrameReport> = panic.catching(|| manager.end_frame());
        if report.is_some_and(|report| report.held_back == 0 || !report.stragglers.is_empty()) {
            return;
        }
    }
}

impl Drop for Director {
    fn drop(&mut self) {
        self.finish();
    }
}

impl fmt::Debug for Director {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Director").field("settings", &self.settings).finish_non_exhaustive()
    }
}
