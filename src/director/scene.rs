//! The `Scene` trait, and the `Context` and handles through which a program reaches its director.

use std::any::{self, Any};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::inbox::Inbox;
use crate::scene::{JobHandle, Schedule, Scheduler, Turn};
use crate::{Frame, FrameReport};

pub(super) type Posted = dyn FnOnce(&Context<'_>);

/// Why a scene is exiting. [`Context::exit_reason`] returns it.
///
/// ```
/// use ebbpool::director::{Context, ExitReason, Scene};
///
/// struct Level;
///
/// impl Scene for Level {
///     fn exit(&mut self, context: &Context<'_>) {
///         if context.exit_reason() == Some(ExitReason::Removed) {
///             println!("save the game");
///         }
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExitReason {
    /// Another scene was pushed over this one, which may enter again later.
    Covered,
    /// The scene was replaced or popped, or the director has ended. A scene that has already exited as `Covered` does
    /// not exit again when it is removed: only its `cleanup` is called.
    Removed,
}

/// One screen or level of a game. Its methods are called *hooks*.
///
/// A scene need not be `Send`: its hooks, its jobs and its destructor all run on the director's thread. Each `enter` is
/// followed by one `exit`.
///
/// A scene is *running*, and so can be updated, if it is on top of the stack or if every scene above it returns `true`
/// from `updates_below`. Any other scene on the stack is *covered*.
///
/// # How a scene is destroyed
///
/// A scene that leaves the stack is *retired*: it is dropped once the frame in which it left, and every earlier frame,
/// is no longer held. So a scene must not keep a [`Frame`], because that hold would keep the scene from being dropped.
/// When the director ends, it waits up to a tenth of a second for frames that are still held, and then drops its scenes
/// anyway.
///
/// If the manager has a [drain budget](crate::PoolManagerBuilder::drain_budget), a retired scene is
/// [dismantled](crate::PoolManager::dismantle): the objects whose last `Ref` it held are destroyed by later barriers,
/// under the budget. The scene's destructor must then not wait for one of those objects to be destroyed. For example, a
/// destructor that drops a `Ref<Sender>` and then joins the receiving thread would hang, because the channel is still
/// open. Do that work in [`cleanup`](Self::cleanup) instead. With no budget, and when the director ends, a scene is
/// dropped like any other value.
///
/// ```
/// use ebbpool::director::{Context, Director, Scene};
///
/// struct Credits;
///
/// impl Scene for Credits {
///     fn draw(&mut self, context: &Context<'_>) {
///         println!("The end");
///         context.pop_scene();
///     }
/// }
///
/// let mut director = Director::new(&ebbpool::PoolManager::new());
/// director.run_with_scene(Credits);
/// director.run();
/// ```
#[allow(unused_variables)]
pub trait Scene: 'static {
    /// Called when the scene starts running: the first time, and again each time that it is uncovered.
    fn enter(&mut self, context: &Context<'_>) {}

    /// Advances the scene by `delta`, which is the time since the previous loop began. It is zero in the first loop
    /// after `resume` ends a `pause`, or `start` ends a `stop`. With a
    /// [fixed step](super::DirectorBuilder::fixed_step), `delta` is always that step.
    ///
    /// The first update comes in the loop after `enter`, and so after the first `draw`. The time that scene switches
    /// take is left out of `delta`.
    ///
    /// With a fixed step, a loop may have no update. A [`Key`](crate::Key) that the previous update made then belongs
    /// to an earlier frame, so `Frame::get` returns `None` for it in `draw`. Keep state or `Ref`s in the scene, and
    /// make a frame's keys in `draw`.
    fn update(&mut self, context: &Context<'_>, delta: Duration) {}

    /// Draws the scene. It is called once in each loop while the scene is visible, even if the director is paused. A
    /// scene is *visible* if it is on top, or if every scene above it returns `true` from `draws_below`.
    fn draw(&mut self, context: &Context<'_>) {}

    /// Called when the scene stops running: it was replaced, popped or covered, or the director ended.
    /// [`Context::exit_reason`] says whether the scene may come back.
    fn exit(&mut self, context: &Context<'_>) {}

    /// Called once, when the scene has left the stack for good. It comes after the last `exit`, which may have been
    /// long ago if the scene was covered. A scene that never entered is dropped without this call.
    fn cleanup(&mut self, context: &Context<'_>) {}

    /// Receives the result that the scene above passed to [`pop_scene_with`](Context::pop_scene_with). It is called
    /// once this scene is running again.
    fn receive(&mut self, context: &Context<'_>, result: Box<dyn Any>) {}

    /// Whether the scene beneath is drawn first, as a level is under a pause menu. That scene's own `draws_below` then
    /// decides about the next one down. The director asks in each loop.
    fn draws_below(&self) -> bool {
        false
    }

    /// Whether the scene beneath keeps running, as a level does under a HUD. That scene then does not exit, and is
    /// updated before this one. The director asks in each loop.
    fn updates_below(&self) -> bool {
        false
    }

    /// Called each time that one of this scene's [jobs](Context::add_scene_job) is due. The default calls the job with
    /// `self`. Override it only in a scene that wraps another scene and forwards hooks to it. [`DueJob`] has an
    /// example.
    fn run_job(&mut self, job: &mut DueJob<'_>) {
        job.call(self);
    }
}

impl<S: Scene + ?Sized> Scene for Box<S> {
    fn enter(&mut self, context: &Context<'_>) {
        S::enter(self, context);
    }

    fn update(&mut self, context: &Context<'_>, delta: Duration) {
        S::update(self, context, delta);
    }

    fn draw(&mut self, context: &Context<'_>) {
        S::draw(self, context);
    }

    fn exit(&mut self, context: &Context<'_>) {
        S::exit(self, context);
    }

    fn cleanup(&mut self, context: &Context<'_>) {
        S::cleanup(self, context);
    }

    fn receive(&mut self, context: &Context<'_>, result: Box<dyn Any>) {
        S::receive(self, context, result);
    }

    fn draws_below(&self) -> bool {
        S::draws_below(self)
    }

    fn updates_below(&self) -> bool {
        S::updates_below(self)
    }

    fn run_job(&mut self, job: &mut DueJob<'_>) {
        if !job.call(self) {
            S::run_job(self, job);
        }
    }
}

type JobFor<S> = Box<dyn FnMut(&mut S, &Context<'_>, &Turn<'_>)>;

/// A scene's job, with the type of the scene erased.
struct SceneJob {
    /// A `JobFor<S>`.
    work: Box<dyn Any>,
    /// The name of `S`.
    scene_type: &'static str,
}

/// A [scene's job](Context::add_scene_job) that is due, and needs its scene. [`Scene::run_job`] is given one.
///
/// You need this only to write a scene that wraps another:
///
/// ```
/// use ebbpool::director::{Context, DueJob, Scene};
///
/// struct FadeIn<S>(S);
///
/// impl<S: Scene> Scene for FadeIn<S> {
///     fn enter(&mut self, context: &Context<'_>) {
///         self.0.enter(context); // this may add jobs that take `&mut S`
///     }
///
///     fn run_job(&mut self, job: &mut DueJob<'_>) {
///         if !job.call(self) {
///             self.0.run_job(job);
///         }
///     }
/// }
/// ```
pub struct DueJob<'a> {
    job: &'a mut SceneJob,
    context: &'a Context<'a>,
    turn: &'a Turn<'a>,
    was_called: bool,
}

impl DueJob<'_> {
    /// Calls the job with `scene`, and returns `true`. If the job takes a scene of another type, or has already been
    /// called, this does nothing and returns `false`.
    pub fn call<S: Scene + ?Sized>(&mut self, scene: &mut S) -> bool {
        if self.was_called {
            return false;
        }
        let Some(work) = self.job.work.downcast_mut::<JobFor<S>>() else { return false };
        self.was_called = true;
        work(scene, self.context, self.turn);
        true
    }
}

impl fmt::Debug for DueJob<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("DueJob")
            .field("scene", &self.job.scene_type)
            .finish_non_exhaustive()
    }
}

/// Calls a job that [`Context::add_scene_job`] added.
pub(super) fn call_job(
    scene: &mut dyn Scene,
    job: &mut dyn Any,
    context: &Context<'_>,
    turn: &Turn<'_>,
) {
    let job: &mut SceneJob = job.downcast_mut().expect("a scene hosts only scene jobs");
    let mut due = DueJob { job, context, turn, was_called: false };
    scene.run_job(&mut due);
    if !due.was_called {
        turn.job().cancel();
        panic!(
            "a scene job takes `{}`, but the scene that added it has another type. If that scene wraps the \
             first, it must forward `Scene::run_job`",
            due.job.scene_type
        );
    }
}

/// Makes requests of a [`Director`](super::Director) from any thread.
///
/// The handle keeps neither the director nor its manager alive. Once the director has ended, the handle drops any scene
/// or function that it is given.
///
/// ```
/// let mut director = ebbpool::director::Director::new(&ebbpool::PoolManager::new());
/// let handle = director.handle();
/// std::thread::spawn(move || handle.post(|context| context.end()));
/// director.run();
/// ```
#[derive(Clone)]
pub struct DirectorHandle(pub(super) Arc<Inbox<dyn Scene, Posted>>);

impl fmt::Debug for DirectorHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("DirectorHandle").finish_non_exhaustive()
    }
}

/// Like a [`DirectorHandle`], but it stays on the director's thread, so it accepts scenes and functions that are not
/// `Send`. A job or a callback can keep one.
///
/// ```
/// use ebbpool::{director::Director, scene::Schedule};
///
/// let mut director = Director::new(&ebbpool::PoolManager::new());
/// let handle = director.local_handle();
/// director.scheduler().add(Schedule::once(std::time::Duration::from_millis(20)), move |_| handle.end());
/// director.run();
/// ```
#[derive(Clone, Debug)]
pub struct LocalHandle(pub(super) DirectorHandle, pub(super) PhantomData<*mut ()>);

/// Gives a hook, a scene's job or a posted function access to the current frame and to the director.
///
/// A context stays on the director's thread. Its [`frame`](Self::frame) and its [`handle`](Self::handle) can be used
/// from any thread.
///
/// ```
/// use ebbpool::director::Director;
/// use rayon::prelude::*;
///
/// let mut director = Director::new(&ebbpool::PoolManager::new());
/// director.post(|context| {
///     let frame = context.frame();
///     (0..100).into_par_iter().for_each(|n| _ = frame.create(n));
///     context.end();
/// });
/// director.run();
/// ```
#[derive(Debug)]
pub struct Context<'a> {
    pub(super) frame: &'a Frame,
    pub(super) handle: &'a DirectorHandle,
    pub(super) scheduler: &'a Scheduler,
    pub(super) last_report: Option<&'a FrameReport>,
    pub(super) interpolation: f32,
    pub(super) exit_reason: Option<ExitReason>,
    /// In a scene's hook or job, the scheduler of that scene's own jobs.
    pub(super) scene_jobs: Option<&'a Scheduler>,
    pub(super) is_on_top: bool,
    pub(super) one_thread: PhantomData<*mut ()>,
}

impl<'a> Context<'a> {
    /// This loop's frame. The director calls `PoolManager::attach` for each loop, so [`Ref::autorelease`] on this
    /// thread gives its object to the same frame.
    ///
    /// [`Ref::autorelease`]: crate::Ref::autorelease
    pub fn frame(&self) -> &'a Frame {
        self.frame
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
    ///
    /// Its jobs outlive the scene that added them. For a job that ends with its scene, use
    /// [`add_scene_job`](Self::add_scene_job).
    #[must_use]
    pub fn scheduler(&self) -> &'a Scheduler {
        self.scheduler
    }

    /// Adds a job that belongs to the scene whose hook or job is running, and is handed `&mut` of that scene.
    ///
    /// The scene's jobs run right after each of its updates, and before the director's scheduler. While the scene is
    /// not updated, as when it is covered or the director is paused, they are not called and no time passes for them.
    /// They end when the scene leaves the stack. They follow the [time scale](Scheduler::set_time_scale) of the
    /// director's scheduler.
    ///
    /// [`Scene::enter`] runs again each time that a scene is uncovered, and the scene still has its jobs then. So if
    /// the scene can be covered, add its long-lived jobs only in the first `enter`. Otherwise it will have several
    /// copies of each.
    ///
    /// ```
    /// use ebbpool::director::{Context, Director, Scene};
    /// use ebbpool::scene::Schedule;
    /// use std::time::Duration;
    ///
    /// struct Countdown(u32);
    ///
    /// impl Scene for Countdown {
    ///     fn enter(&mut self, context: &Context<'_>) {
    ///         let often = Schedule::every(Duration::from_millis(10));
    ///         context.add_scene_job(often, |countdown: &mut Self, context, _| {
    ///             countdown.0 -= 1;
    ///             if countdown.0 == 0 {
    ///                 context.pop_scene();
    ///             }
    ///         });
    ///     }
    /// }
    ///
    /// let mut director = Director::new(&ebbpool::PoolManager::new());
    /// director.run_with_scene(Countdown(3));
    /// director.run();
    /// ```
    ///
    /// # Panics
    /// If this context was not given to a scene's hook or job. If `S` is not that scene's type, the job's first call
    /// panics instead, and the job is cancelled.
    #[track_caller]
    pub fn add_scene_job<S: Scene + ?Sized>(
        &self,
        schedule: Schedule,
        job: impl FnMut(&mut S, &Context<'_>, &Turn<'_>) + 'static,
    ) -> JobHandle {
        let work: JobFor<S> = Box::new(job);
        let job = SceneJob { work: Box::new(work), scene_type: any::type_name::<S>() };
        self.scene_scheduler().add_hosted(schedule, job)
    }

    /// The scheduler that holds the [jobs](Self::add_scene_job) of the scene whose hook or job is running.
    ///
    /// Any job that you add to it, such as a [node's](Scheduler::add_for), is paused while the scene is not updated,
    /// and ends when the scene leaves the stack. Its time scale multiplies that of the director's scheduler. The
    /// director runs it, so do not call its `run`.
    ///
    /// # Panics
    /// If this context was not given to a scene's hook or job.
    #[must_use]
    #[track_caller]
    pub fn scene_scheduler(&self) -> &'a Scheduler {
        self.scene_jobs.expect(
            "a scene's jobs need the context of a scene's hook or job: elsewhere, use `Context::scheduler`",
        )
    }

    /// Whether the scene whose hook or job is running is on top of the stack. A scene beneath a menu can use this to
    /// ignore input. It is `false` for a scene that has left the stack, and outside a scene's hooks and jobs.
    #[must_use]
    pub fn is_on_top(&self) -> bool {
        self.is_on_top
    }

    /// The report of the last loop's barrier, or `None` in the first loop.
    #[must_use]
    pub fn last_report(&self) -> Option<&'a FrameReport> {
        self.last_report
    }

    /// Why the scene is exiting, during [`Scene::exit`]. In any other hook it is `None`.
    #[must_use]
    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.exit_reason
    }

    /// With a [fixed step](super::DirectorBuilder::fixed_step), the fraction of a step, from 0 to 1, that has passed
    /// since the last update. `draw` should blend this far from the state before that update to the state after it.
    /// Without a fixed step, it is 1.
    ///
    /// For a scene that is drawn but not updated, such as a level under a pause menu, the value stays as it was until
    /// that scene's next update.
    #[must_use]
    pub fn interpolation(&self) -> f32 {
        self.interpolation
    }
}
