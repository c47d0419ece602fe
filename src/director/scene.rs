//! What a director runs, and what it lends to each hook.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::inbox::Inbox;
use crate::scene::Scheduler;
use crate::{Frame, FrameReport};

pub(super) type Posted = dyn FnOnce(&Context<'_>);

/// Why a scene exits. From [`Context::exit_reason`].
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
    /// Another was pushed over it, and it may enter again.
    Covered,
    /// It was replaced or popped, or the loop has ended.
    Removed,
}

/// One screen or level of a game. Its methods are called *hooks*.
///
/// A scene need not be `Send`: its hooks, its jobs and its destructor all run on the director's thread. Each `enter`
/// is followed by one `exit`.
///
/// # How a scene is destroyed
///
/// A scene that leaves the stack is *retired*: it is dropped once every frame that it drew has been released. So a
/// scene must not keep a [`Frame`], or it would wait for itself. When the director ends, it waits up to a tenth of a
/// second for frames that are still held, and then drops its scenes anyway.
///
/// If the manager has a [drain budget](crate::PoolManagerBuilder::drain_budget), a retired scene is
/// [dismantled](crate::PoolManager::dismantle): the objects whose last `Ref` it held are destroyed by later barriers,
/// under the budget. Its destructor must then not wait for one of those objects to be destroyed. To drop a
/// `Ref<Sender>` and join the receiving thread, use [`cleanup`](Self::cleanup). With no budget, and when the director
/// ends, a scene is dropped like any other value.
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
    /// It has become the running scene: for the first time, or because the one above was popped.
    fn enter(&mut self, context: &Context<'_>) {}

    /// Advances it by `delta`, the time since the last loop began, or zero after a resume or a start.
    /// With a [fixed step](super::DirectorBuilder::fixed_step), `delta` is always that step.
    ///
    /// The first update comes in the loop after `enter`, and so after the first `draw`. Time spent
    /// switching scenes is not played.
    ///
    /// With a fixed step a loop may have no update, and then a [`Key`](crate::Key) from the last one is
    /// dead by `draw`. Keep state or `Ref`s here, and make a frame's keys in `draw`.
    fn update(&mut self, context: &Context<'_>, delta: Duration) {}

    /// Draws it, once a loop, even while the director is paused.
    fn draw(&mut self, context: &Context<'_>) {}

    /// It is no longer the running scene: it was replaced, popped or covered, or the loop ended.
    /// [`Context::exit_reason`] says which.
    fn exit(&mut self, context: &Context<'_>) {}

    /// It has left the stack for good. This comes once, after its last `exit`, even if that was long
    /// ago because it was covered. One that never entered is only dropped.
    fn cleanup(&mut self, context: &Context<'_>) {}

    /// The scene above was [popped with this](Context::pop_scene_with). It comes once this one is running.
    fn receive(&mut self, context: &Context<'_>, result: Box<dyn Any>) {}

    /// Whether the scene beneath is drawn before this one is, as under a pause menu. That one may in
    /// turn let the next be. It is asked in each loop.
    fn draws_below(&self) -> bool {
        false
    }

    /// Whether the scene beneath goes on running, as under a HUD: it does not exit, and is updated
    /// before this one is. It is asked in each loop.
    fn updates_below(&self) -> bool {
        false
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
}

/// Makes requests of a [`Director`](super::Director) from any thread. It keeps neither the director nor its manager
/// alive, and once the director has ended, it drops what it is given.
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

/// A [`DirectorHandle`] that stays on the director's thread, and so takes scenes that are not `Send`.
/// It is for a job or a callback to keep.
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

/// What a hook or a posted function is lent. It stays on the director's thread; its
/// [`frame`](Self::frame) and its [`handle`](Self::handle) can go to any.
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
    pub(super) one_thread: PhantomData<*mut ()>,
}

impl<'a> Context<'a> {
    /// This loop's frame. The director's manager is also attached, for [`Ref::autorelease`].
    ///
    /// [`Ref::autorelease`]: crate::Ref::autorelease
    pub fn frame(&self) -> &'a Frame {
        self.frame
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

    /// The director's scheduler. It runs after each update, with the same delta.
    #[must_use]
    pub fn scheduler(&self) -> &'a Scheduler {
        self.scheduler
    }

    /// The report of the last loop's barrier, or `None` in the first loop.
    #[must_use]
    pub fn last_report(&self) -> Option<&'a FrameReport> {
        self.last_report
    }

    /// In [`Scene::exit`], why. In any other hook, `None`.
    #[must_use]
    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.exit_reason
    }

    /// With a [fixed step](super::DirectorBuilder::fixed_step), the share of a step, from 0 to 1,
    /// that has passed since the last update: how far `draw` should blend from the state before that
    /// update to the one after it. Otherwise 1.
    #[must_use]
    pub fn interpolation(&self) -> f32 {
        self.interpolation
    }
}
