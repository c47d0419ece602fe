//! `Director`: one loop, its pacing, and its end.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem, thread};

use super::builder::DirectorBuilder;
use super::inbox::{Inbox, Pause, Requests};
use super::scene::{Context, DirectorHandle, LocalHandle};
use super::stack::SceneStack;
use super::steps::{self, Steps};
use crate::plumbing::clock;
use crate::plumbing::panic::FirstPanic;
use crate::scene::{Scheduler, Step};
use crate::{Attachment, Frame, FrameReport, PoolManager};

/// A long interval is slept in parts, so that `end` is not kept waiting.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// While it is stopped, `run` looks for garbage this often.
const STOPPED_INTERVAL: Duration = Duration::from_millis(20);
/// The end waits this long for frames in flight, and looks this often.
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
    /// It ran a loop, and this is its barrier's report.
    Ran(FrameReport),
    /// It is stopped, and ran no loop.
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
    scheduler: Scheduler,
    steps: Steps,
    last_report: Option<FrameReport>,
    /// Between loops, it means that the last update panicked.
    is_updating: bool,
    has_warned_of_early_end: bool,
    settings: DirectorBuilder,
}

/// A macro, so that it borrows only these fields.
macro_rules! context {
    ($director:expr, $frame:expr) => {
        Context {
            frame: $frame,
            handle: &$director.handle,
            scheduler: &$director.scheduler,
            last_report: $director.last_report.as_ref(),
            interpolation: $director.steps.interpolation(),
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
            steps: Steps::new(self.fixed_step, self.max_delta),
            last_report: None,
            is_updating: false,
            has_warned_of_early_end: false,
            settings: self,
        }
    }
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

    /// A handle for other threads.
    #[must_use]
    pub fn handle(&self) -> DirectorHandle {
        self.handle.clone()
    }

    /// A handle for this thread's jobs and callbacks.
    #[must_use]
    pub fn local_handle(&self) -> LocalHandle {
        LocalHandle(self.handle(), PhantomData)
    }

    /// Its scheduler, which runs after each update, with the same delta.
    #[must_use]
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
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
    /// it only drains what is retired.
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

    /// Runs one loop and never sleeps, for a program that has an event loop of its own: the posted
    /// functions, the hooks, the update, the jobs, the scene switch, the draw, and the barrier.
    #[doc(alias = "mainLoop")]
    pub fn tick(&mut self) -> Tick {
        let Requests { must_end, is_stopped, .. } = *self.handle.0.lock();
        if must_end {
            self.finish();
            return Tick::Ended;
        }
        if is_stopped {
            if !self.manager().is_idle() {
                let _attached: Attachment = self.manager().attach();
                let report: FrameReport = self.manager().advance();
                self.scenes.departures.advance(&self.settings.manager, &report);
            }
            return Tick::Stopped;
        }
        let start: Duration = self.settings.clock.now();
        let _attached: Attachment = self.manager().attach();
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

    /// They are taken one at a time, so that a panic in one loses no other.
    fn run_posted(&mut self, frame: &Frame) {
        let context: Context<'_> = context!(self, frame);
        let waiting: usize = self.handle.0.lock().posted.len();
        let next = || self.handle.0.lock().posted.pop_front();
        std::iter::from_fn(next).take(waiting).for_each(|function| function.open()(&context));
        while let Some(function) = self.scenes.departures.next_ready() {
            function(&context);
        }
        self.settings.each_frame.iter_mut().for_each(|hook| hook(&context));
    }

    fn update(&mut self, frame: &Frame, now: Duration) {
        let pause: Pause = self.handle.0.lock().pause;
        if pause == Pause::All {
            return;
        }
        if mem::take(&mut self.handle.0.lock().has_rested) {
            self.steps.restart();
        }
        let (updates, delta): (u32, Duration) = self.steps.take(now);
        self.scenes.interpolate(self.steps.interpolation(), pause);

        let switches: usize = self.handle.0.lock().switches.len();
        // Another panic would keep the loop from the switch that is to take the scene away.
        if mem::take(&mut self.is_updating) && switches > 0 {
            return;
        }
        for _ in 0..updates {
            self.is_updating = true;
            let step = Step::new(frame, delta);
            self.scenes.update(&context!(self, frame), step, pause);
            self.run_scheduler(step);
            self.is_updating = false;
            // A scene that has asked to be popped would ask again, and pop the one beneath too.
            let requests = self.handle.0.lock();
            if requests.pause != pause || requests.must_end || requests.switches.len() > switches {
                return;
            }
        }
    }

    fn run_scheduler(&self, step: Step<'_>) {
        let pause: Pause = self.handle.0.lock().pause;
        if pause != Pause::All {
            self.scheduler
                .restrict_to((pause == Pause::ExceptTop).then(|| self.scenes.top_number()));
            self.scheduler.run_step(step);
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
            self.steps.skip(self.settings.clock.now().saturating_sub(start));
        }

        let context: Context<'_> = context!(self, frame);
        self.scenes.draw(&context);
        self.settings.after_draw.iter_mut().for_each(|hook| hook(&context));
    }

    /// Each step runs even if an earlier one panics. The first panic then resumes.
    fn finish(&mut self) {
        if mem::replace(&mut self.handle.0.lock().has_ended, true) {
            return;
        }
        let manager: PoolManager = self.manager().clone();
        let _attached: Attachment = manager.attach();
        let mut panic: FirstPanic = FirstPanic::default();
        self.scenes.clear();
        // Each try gets past the hook that ended the last.
        while !self.scenes.is_settled() {
            panic.catching(|| self.scenes.settle(&context!(self, &manager.enter())));
        }
        panic.catching(|| self.scheduler.cancel_all());
        let posted = mem::take(&mut self.handle.0.lock().posted);
        posted.into_iter().for_each(|function| _ = panic.catching(|| drop(function)));
        let switches = mem::take(&mut self.handle.0.lock().switches);
        switches.into_iter().for_each(|switch| _ = panic.catching(|| drop(switch)));
        wait_for_frames_in_flight(&manager, &mut panic);
        // A scene may be what keeps a frame held, or the manager alive, so it goes even if some are.
        while let Some(departure) = self.scenes.departures.take_any() {
            panic.catching(|| drop(departure));
        }
        panic.catching(|| manager.flush());
        panic.resume();
    }
}

fn wait_for_frames_in_flight(manager: &PoolManager, panic: &mut FirstPanic) {
    // A deferred call shows, by being held back, whether any frame is still held.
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
