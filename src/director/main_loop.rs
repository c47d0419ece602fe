//! `Director`: what one loop does, how loops are paced, and how the director ends.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem, thread};

use super::builder::DirectorBuilder;
use super::inbox::{Inbox, Pause, Requests};
use super::scene::{Context, DirectorHandle, LocalHandle};
use super::stack::SceneStack;
use super::steps::{self, UpdateTimer};
use crate::plumbing::clock;
use crate::plumbing::panic::FirstPanic;
use crate::scene::{RunArguments, Scheduler};
use crate::{Frame, FrameReport, PoolManager};

/// A long interval is slept in parts of this length, so that a request to end is noticed promptly.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// While the director is stopped, `run` checks this often for retired objects to release.
const STOPPED_INTERVAL: Duration = Duration::from_millis(20);
/// An ending director waits up to `LONGEST_END` for frames that are still held, and checks every `END_POLL`.
const LONGEST_END: Duration = Duration::from_millis(100);
const END_POLL: Duration = Duration::from_millis(1);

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
    /// The director ran a loop. This is the report of that loop's barrier.
    Ran(FrameReport),
    /// The director is stopped, and ran no loop.
    Stopped,
    /// The director has ended, in this call or an earlier one.
    Ended,
}

/// Runs the main loop, on the thread that made it.
///
/// Dropping a director [ends](Self::end) it.
///
/// If a hook panics, the panic propagates out of [`tick`](Self::tick) or [`run`](Self::run), and both the manager and
/// the director can still be used. After a panic in [`update`](super::Scene::update), a pending scene switch is applied
/// before the next update, so you can replace a broken scene.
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
    scheduler: Scheduler,
    update_timer: UpdateTimer,
    last_report: Option<FrameReport>,
    /// Set during each update. If it is still set between loops, the last update panicked.
    is_updating: bool,
    has_warned_of_early_end: bool,
    settings: DirectorBuilder,
}

/// Builds a [`Context`]. A method would borrow the whole director, while this macro borrows only these fields.
macro_rules! context {
    ($director:expr, $frame:expr) => {
        Context {
            frame: $frame,
            handle: &$director.handle,
            scheduler: &$director.scheduler,
            last_report: $director.last_report.as_ref(),
            interpolation: $director.update_timer.interpolation(),
            exit_reason: None,
            scene_jobs: None,
            is_on_top: false,
            one_thread: PhantomData,
        }
    };
}

impl DirectorBuilder {
    /// Makes a director with no scene.
    #[must_use]
    pub fn build(self) -> Director {
        Director {
            handle: DirectorHandle(Arc::new(Inbox::new(self.interval))),
            scenes: SceneStack::default(),
            scheduler: Scheduler::new(),
            update_timer: UpdateTimer::new(self.fixed_step, self.max_delta),
            last_report: None,
            is_updating: false,
            has_warned_of_early_end: false,
            settings: self,
        }
    }
}

impl Director {
    /// Makes a director with the default settings, which takes its frames from `manager`.
    #[must_use]
    pub fn new(manager: &PoolManager) -> Self {
        Self::builder(manager).build()
    }

    /// Makes a builder that has the default settings.
    pub fn builder(manager: &PoolManager) -> DirectorBuilder {
        DirectorBuilder::new(manager)
    }

    /// Makes a handle that other threads can use to make requests.
    #[must_use]
    pub fn handle(&self) -> DirectorHandle {
        self.handle.clone()
    }

    /// Makes a handle that jobs and callbacks on this thread can keep.
    #[must_use]
    pub fn local_handle(&self) -> LocalHandle {
        LocalHandle(self.handle(), PhantomData)
    }

    /// The director's scheduler. It runs after each update, with the same delta.
    #[must_use]
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// The manager that the director takes its frames from.
    #[must_use]
    pub fn manager(&self) -> &PoolManager {
        &self.settings.manager
    }

    /// Runs one loop in each [interval](DirectorBuilder::interval), until the director ends.
    ///
    /// Each loop is due a whole number of intervals after the first, so oversleeping causes no drift. After a loop that
    /// overruns, the next begins at once, and missed loops are not made up. While the director is
    /// [stopped](Self::stop), this only releases retired objects.
    pub fn run(&mut self) {
        let mut due: Duration = self.settings.clock.now();
        loop {
            match self.tick() {
                Tick::Ended => return,
                Tick::Stopped => {
                    self.handle.0.wait_while_stopped(STOPPED_INTERVAL);
                    due = self.settings.clock.now();
                }
                Tick::Ran(_) => {
                    let interval: Duration = self.interval();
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
            if left.is_zero() || self.handle.0.lock().must_end {
                return;
            }
            self.settings.clock.sleep(left.min(LONGEST_SLEEP));
        }
    }

    /// Runs one loop, and never sleeps. Use it in a program that has an event loop of its own. The [module's
    /// docs](super) list the steps of a loop.
    #[doc(alias = "mainLoop")]
    pub fn tick(&mut self) -> Tick {
        let Requests { must_end, is_stopped, .. } = *self.handle.0.lock();
        if must_end {
            self.finish();
            return Tick::Ended;
        }
        if is_stopped {
            if !self.manager().is_idle() {
                let _attached = self.manager().attach();
                let report: FrameReport = self.manager().advance();
                self.scenes.departures.advance(&self.settings.manager, &report);
            }
            return Tick::Stopped;
        }

        let start: Duration = self.settings.clock.now();
        let _attached = self.manager().attach();
        let frame: Frame = self.manager().enter();
        self.run_posted(&frame);
        self.update(&frame, start);
        self.switch_and_draw(&frame);
        self.scenes.drop_ended_jobs();
        self.scheduler.drop_ended();

        let report: FrameReport = frame.end();
        self.warn_of_early_end(&report);
        self.last_report = Some(report.clone());
        self.scenes.departures.advance(&self.settings.manager, &report);
        if let Some(observer) = &mut self.settings.on_frame {
            observer(self.settings.clock.now().saturating_sub(start), &report);
        }
        Tick::Ran(report)
    }

    fn warn_of_early_end(&mut self, report: &FrameReport) {
        if let Some(line) = report.closed_at
            && !mem::replace(&mut self.has_warned_of_early_end, true)
        {
            log::warn!(
                "`Frame::end` at {line} ran the barrier of a director's frame, so the director's reports \
                 lack what that released: drop the frame there instead. This is logged once"
            );
        }
    }

    /// Runs the posted functions and the `each_frame` hooks. Functions are taken from the queue one at a time, so that
    /// a panic in one does not lose the rest.
    fn run_posted(&mut self, frame: &Frame) {
        let context = context!(self, frame);
        let waiting = self.handle.0.lock().posted.len();
        for _ in 0..waiting {
            // The lock is released at the end of this statement, before the function runs.
            let Some(function) = self.handle.0.lock().posted.pop_front() else { break };
            function.open()(&context);
        }
        while let Some(function) = self.scenes.departures.next_ready() {
            function(&context);
        }
        for hook in &mut self.settings.each_frame {
            hook(&context);
        }
    }

    fn update(&mut self, frame: &Frame, now: Duration) {
        let pause = self.handle.0.lock().pause;
        if pause == Pause::All {
            return;
        }
        if mem::take(&mut self.handle.0.lock().must_restart_timer) {
            self.update_timer.restart();
        }
        let (updates, delta): (u32, Duration) = self.update_timer.take(now);
        self.scenes.interpolate(self.update_timer.interpolation(), pause);

        let switches = self.handle.0.lock().switches.len();
        // If the last update panicked and a scene switch is waiting, skip this loop's updates. Otherwise a scene that
        // panics every time would keep the loop from reaching the switch that removes it.
        if mem::take(&mut self.is_updating) && switches > 0 {
            return;
        }
        for _ in 0..updates {
            self.is_updating = true;
            let arguments = RunArguments::new(frame, delta);
            self.scenes.update(&context!(self, frame), arguments, pause);
            self.run_scheduler(arguments);
            self.is_updating = false;
            // Skip the remaining fixed steps after a request to pause, to switch scenes or to end. A scene that has
            // asked to be popped would ask again, and pop the scene beneath it too.
            let requests = self.handle.0.lock();
            if requests.pause != pause || requests.must_end || requests.switches.len() > switches {
                return;
            }
        }
    }

    fn run_scheduler(&self, arguments: RunArguments<'_>) {
        let pause = self.handle.0.lock().pause;
        if pause != Pause::All {
            let only_owner: Option<u64> =
                (pause == Pause::ExceptTop).then(|| self.scenes.top_number());
            self.scheduler.restrict_to(only_owner);
            self.scheduler.run_with(arguments);
        }
    }

    fn switch_and_draw(&mut self, frame: &Frame) {
        let switches = mem::take(&mut self.handle.0.lock().switches);
        if self.scenes.apply(switches) {
            self.handle.end();
        }
        if !self.scenes.is_settled() {
            let start: Duration = self.settings.clock.now();
            self.scenes.settle(&context!(self, frame));
            self.update_timer.skip(self.settings.clock.now().saturating_sub(start));
        }

        let context = context!(self, frame);
        self.scenes.draw(&context);
        for hook in &mut self.settings.after_draw {
            hook(&context);
        }
    }

    /// Ends the director. Each step runs even if an earlier one panics, and the first panic then resumes.
    fn finish(&mut self) {
        if mem::replace(&mut self.handle.0.lock().has_ended, true) {
            return;
        }
        let manager = self.manager().clone();
        let _attached = manager.attach();
        let mut panic = FirstPanic::default();

        self.scenes.clear();
        // If a hook panics, the next attempt continues with the hook after it.
        while !self.scenes.is_settled() {
            panic.catching(|| self.scenes.settle(&context!(self, &manager.enter())));
        }
        panic.catching(|| self.scheduler.cancel_all());

        let posted = mem::take(&mut self.handle.0.lock().posted);
        for function in posted {
            panic.catching(|| drop(function));
        }
        let switches = mem::take(&mut self.handle.0.lock().switches);
        for switch in switches {
            panic.catching(|| drop(switch));
        }

        wait_for_frames_in_flight(&manager, &mut panic);
        // Scenes are dropped even if frames are still held, since a scene may be what holds a frame or keeps the
        // manager alive.
        while let Some(departure) = self.scenes.departures.take_any() {
            panic.catching(|| drop(departure));
        }
        panic.catching(|| manager.flush());
        panic.resume();
    }
}

fn wait_for_frames_in_flight(manager: &PoolManager, panic: &mut FirstPanic) {
    // This empty closure stays in each report's `held_back` until the frames that are held now have been dropped.
    manager.defer(|| ());
    for _ in 0..LONGEST_END.div_duration_f32(END_POLL) as u32 {
        let report: Option<FrameReport> = panic.catching(|| manager.advance());
        if report.is_some_and(|report| report.held_back == 0) || !clock::EXISTS {
            return;
        }
        thread::sleep(END_POLL);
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
