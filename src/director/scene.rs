//! What a director runs, and what it lends to each hook.

use std::marker::PhantomData;
use std::time::Duration;

use super::requests::DirectorHandle;
use crate::Frame;

/// One screen or level. It need not be `Send`: every hook, and its destructor, runs on the
/// director's thread.
///
/// Each `enter` is followed by one `exit`. A scene that leaves the stack is retired: it is dropped
/// once every frame that it drew has been let go, and the objects that die with it are destroyed by
/// later barriers, under the budget. So it must not keep a [`Frame`], or it would wait for itself.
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
    /// The first update comes in the loop after `enter`, and so after the first `draw`.
    fn update(&mut self, context: &Context<'_>, delta: Duration) {}

    /// Draws it, once a loop, even while the director is paused.
    fn draw(&mut self, context: &Context<'_>) {}

    /// It is no longer the running scene: it was replaced, popped or covered, or the loop ended.
    fn exit(&mut self, context: &Context<'_>) {}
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
}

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
    pub(super) interpolation: f32,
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

    /// With a [fixed step](super::DirectorBuilder::fixed_step), the share of a step, from 0 to 1,
    /// that has passed since the last update: how far `draw` should blend from the state before that
    /// update to the one after it. Otherwise 1.
    #[must_use]
    pub fn interpolation(&self) -> f32 {
        self.interpolation
    }
}
