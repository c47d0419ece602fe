//! The request methods, which `Director`, `Context` and both kinds of handle share.

use std::any::Any;
use std::time::Duration;

use super::inbox::{Inbox, Parcel, Pause, Switch};
use super::main_loop::Director;
use super::scene::{Context, DirectorHandle, LocalHandle, Posted, Scene};
use crate::scene::Interruptions;

/// Implements every request method for a type. `$wrap` turns a box into a `Parcel`. `$bound` is `Send` for a type that
/// other threads can use.
macro_rules! requests {
    ($type:ty, |$this:ident| $handle:expr, |$boxed:ident| $wrap:expr $(, $bound:ident)?) => {
        impl $type {
            fn requests(&self) -> &Inbox<dyn Scene, Posted> {
                let $this: &Self = self;
                &$handle.0
            }

            fn parcel(scene: impl Scene $(+ $bound)?) -> Parcel<dyn Scene> {
                let $boxed: Box<dyn Scene $(+ $bound)?> = Box::new(scene);
                $wrap
            }

            fn function(function: impl FnOnce(&Context<'_>) $(+ $bound)? + 'static) -> Parcel<Posted> {
                let $boxed: Box<dyn FnOnce(&Context<'_>) $(+ $bound)?> = Box::new(function);
                $wrap
            }

            /// Runs `function` on the director's thread at the start of the next loop, even if the director is paused.
            ///
            /// Posted functions run in the order that they were posted. A function that one of them posts runs in the
            /// following loop.
            #[doc(alias = "performFunctionInCocosThread")]
            pub fn post(&self, function: impl FnOnce(&Context<'_>) $(+ $bound)? + 'static) {
                self.requests().queue(|inbox| &mut inbox.posted, Self::function(function));
            }

            /// Runs `function` at the start of a later loop, once the removed scenes are gone. That is the moment to
            /// unload assets, or to look for leaks.
            ///
            /// The function waits for each scene that has left the stack, and for each that an already queued scene
            /// switch will remove. A scene is *gone* when it has been dropped, the objects that only it owned have been
            /// destroyed, and whatever their destructors retired has been destroyed too.
            ///
            /// If the director ends first, `function` is dropped without being called.
            pub fn post_when_scenes_are_gone(&self, function: impl FnOnce(&Context<'_>) $(+ $bound)? + 'static) {
                self.requests().switch(Switch::WhenGone(Self::function(function)));
            }

            /// Makes `scene` the only scene, and retires any others. To *retire* a scene is to take it off the stack,
            /// and to drop it once no frame that it drew is still held.
            ///
            /// A request that changes the stack is a *scene switch*. Like every scene switch, this one is queued. The
            /// director applies the queued switches once in each loop, after the update and before the draw.
            pub fn run_with_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::RunWith(Self::parcel(scene)));
            }

            /// Queues a scene switch that retires the top scene, if there is one, and puts `scene` in its place.
            pub fn replace_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::Replace(Self::parcel(scene)));
            }

            /// Queues a scene switch that puts `scene` on top. The scene beneath stays on the stack. It exits, unless
            /// `scene` [keeps it running](Scene::updates_below).
            pub fn push_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::Push(Self::parcel(scene)));
            }

            /// Queues a scene switch that retires the top scene. If a loop's switches remove the last scene and leave
            /// the stack empty, the director ends. Popping a stack that was already empty does nothing.
            pub fn pop_scene(&self) {
                self.requests().switch(Switch::Pop(None));
            }

            /// Like [`pop_scene`](Self::pop_scene), and passes `result` to the [`receive`](Scene::receive) hook of the
            /// scene beneath.
            pub fn pop_scene_with(&self, result: impl Any $(+ $bound)?) {
                let $boxed: Box<dyn Any $(+ $bound)?> = Box::new(result);
                self.requests().switch(Switch::Pop(Some($wrap)));
            }

            /// Queues a scene switch that retires every scene except the bottom one.
            pub fn pop_to_root_scene(&self) {
                self.requests().switch(Switch::PopToRoot);
            }

            /// Skips updates and jobs until [`resume`](Self::resume). Loops still run posted functions and the
            /// builder's hooks, switch scenes, draw, and drain.
            pub fn pause(&self) {
                self.requests().lock().set_pause(Pause::All);
            }

            /// Pauses everything except the scene that is on top, such as a pause menu.
            ///
            /// That scene is still updated, and its jobs still run. Those are its [scene jobs](Context::add_scene_job),
            /// and any jobs that its hooks or its jobs added to the director's scheduler. All other jobs are paused.
            pub fn pause_except_top(&self) {
                self.requests().lock().set_pause(Pause::ExceptTop);
            }

            /// Ends either kind of pause. After a full [`pause`](Self::pause), the next delta is zero.
            pub fn resume(&self) {
                self.requests().lock().set_pause(Pause::None);
            }

            /// Stops the director from running loops, from the next one until [`start`](Self::start). Unlike a pause,
            /// this also skips posted functions, hooks and drawing. The director still runs barriers while the manager
            /// is not [idle](crate::PoolManager::is_idle), so that retired objects are released.
            #[doc(alias = "stopAnimation")]
            pub fn stop(&self) {
                self.requests().lock().is_stopped = true;
            }

            /// Ends a stop. The next delta is zero.
            #[doc(alias = "startAnimation")]
            pub fn start(&self) {
                self.requests().wake(|inbox| inbox.must_restart_timer |= std::mem::take(&mut inbox.is_stopped));
            }

            /// Asks the director to end. It finishes any loop that is under way, and then ends instead of running
            /// another, even if it is stopped. The running scenes exit, `cleanup` is called on each scene that has
            /// entered, every scene and pending request is dropped, and the manager is flushed.
            pub fn end(&self) {
                Interruptions::record();
                self.requests().wake(|inbox| inbox.must_end = true);
            }

            /// Changes the [interval](super::DirectorBuilder::interval). A sleep that has already begun is not
            /// affected.
            #[doc(alias = "setAnimationInterval")]
            pub fn set_interval(&self, interval: Duration) {
                self.requests().lock().interval = interval;
            }

            /// The time from one loop of [`Director::run`] to the next.
            #[must_use]
            pub fn interval(&self) -> Duration {
                self.requests().lock().interval
            }

            /// Whether the director is paused, by [`pause`](Self::pause) or by
            /// [`pause_except_top`](Self::pause_except_top).
            #[must_use]
            pub fn is_paused(&self) -> bool {
                self.requests().lock().pause != Pause::None
            }

            /// Whether the director is [stopped](Self::stop).
            #[must_use]
            pub fn is_stopped(&self) -> bool {
                self.requests().lock().is_stopped
            }

            /// Whether the director has begun to end. From then on, it drops any function or scene that it is given.
            #[must_use]
            pub fn has_ended(&self) -> bool {
                self.requests().lock().has_ended
            }
        }
    };
}

requests!(DirectorHandle, |handle| handle, |boxed| Parcel(Box::new(|| boxed)), Send);
requests!(LocalHandle, |local| local.0, |boxed| Parcel::local(boxed));
requests!(Director, |director| director.handle, |boxed| Parcel::local(boxed));
requests!(Context<'_>, |context| context.handle, |boxed| Parcel::local(boxed));
