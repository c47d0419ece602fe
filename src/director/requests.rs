//! What can be asked of a director, by each of the ways to reach it.

use std::any::Any;
use std::time::Duration;

use super::inbox::{Inbox, Parcel, Pause, Switch};
use super::main_loop::Director;
use super::scene::{Context, DirectorHandle, LocalHandle, Posted, Scene};
use crate::scene::Interruptions;

/// Gives a type every request. `$wrap` makes a parcel of a box, which has the extra `$bound`.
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

            /// Runs `function` on the director's thread as the next loop begins, even if paused.
            ///
            /// They run first in, first out. What one of them posts runs in the loop after.
            #[doc(alias = "performFunctionInCocosThread")]
            pub fn post(&self, function: impl FnOnce(&Context<'_>) $(+ $bound)? + 'static) {
                self.requests().queue(|inbox| &mut inbox.posted, Self::function(function));
            }

            /// Posts `function` once each scene that has been removed, or that a request so far will
            /// remove, is gone: dropped, with every object that died with it destroyed, and what their
            /// destructors retired too. That is the moment to unload assets, or to look for leaks.
            ///
            /// It never runs if the director ends first, since the end destroys all.
            pub fn post_when_scenes_are_gone(&self, function: impl FnOnce(&Context<'_>) $(+ $bound)? + 'static) {
                self.requests().switch(Switch::WhenGone(Self::function(function)));
            }

            /// At the next switch, makes this the only scene. Any others are retired.
            pub fn run_with_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::RunWith(Self::parcel(scene)));
            }

            /// At the next switch, retires the top scene, if there is one, and puts this in its place.
            pub fn replace_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::Replace(Self::parcel(scene)));
            }

            /// At the next switch, puts this scene on top. The one beneath is kept, and exits
            /// unless this one [updates it](Scene::updates_below).
            pub fn push_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::Push(Self::parcel(scene)));
            }

            /// At the next switch, retires the top scene. If that was the last, and no other
            /// request of that switch adds one, the loop ends.
            pub fn pop_scene(&self) {
                self.requests().switch(Switch::Pop(None));
            }

            /// [`pop_scene`](Self::pop_scene), with a result that the scene beneath
            /// [receives](Scene::receive).
            pub fn pop_scene_with(&self, result: impl Any $(+ $bound)?) {
                let $boxed: Box<dyn Any $(+ $bound)?> = Box::new(result);
                self.requests().switch(Switch::Pop(Some($wrap)));
            }

            /// At the next switch, retires every scene but the bottom one.
            pub fn pop_to_root_scene(&self) {
                self.requests().switch(Switch::PopToRoot);
            }

            /// Skips updates and jobs from now on. The loop still switches scenes, draws and drains.
            pub fn pause(&self) {
                self.requests().lock().set_pause(Pause::All);
            }

            /// Pauses everything except the scene that is on top, such as a pause menu.
            ///
            /// That scene is still updated, and its jobs still run. Those are its [scene jobs](Context::add_scene_job),
            /// and any jobs that its hooks or its jobs added to the director's scheduler. All other jobs stand still.
            pub fn pause_except_top(&self) {
                self.requests().lock().set_pause(Pause::ExceptTop);
            }

            /// Ends a pause. If nothing was being updated, the next delta is zero.
            pub fn resume(&self) {
                self.requests().lock().set_pause(Pause::None);
            }

            /// Skips whole loops, from the next one on. Nothing runs but a barrier, and that only while
            /// the manager is not [idle](crate::PoolManager::is_idle), so what is retired still goes.
            #[doc(alias = "stopAnimation")]
            pub fn stop(&self) {
                self.requests().lock().is_stopped = true;
            }

            /// Ends a stop. The next delta is zero.
            #[doc(alias = "startAnimation")]
            pub fn start(&self) {
                self.requests().wake(|inbox| inbox.has_rested |= std::mem::take(&mut inbox.is_stopped));
            }

            /// Makes the next loop the end, even if stopped: the running scene exits, every scene and
            /// pending request is dropped, and the manager is flushed.
            pub fn end(&self) {
                Interruptions::record();
                self.requests().wake(|inbox| inbox.must_end = true);
            }

            /// Changes the [interval](super::DirectorBuilder::interval), from the next wait on.
            #[doc(alias = "setAnimationInterval")]
            pub fn set_interval(&self, interval: Duration) {
                self.requests().lock().interval = interval;
            }

            /// The time from one loop of [`Director::run`] to the next.
            #[must_use]
            pub fn interval(&self) -> Duration {
                self.requests().lock().interval
            }

            /// Whether it is paused, in either way.
            #[must_use]
            pub fn is_paused(&self) -> bool {
                self.requests().lock().pause != Pause::None
            }

            /// Whether it is stopped.
            #[must_use]
            pub fn is_stopped(&self) -> bool {
                self.requests().lock().is_stopped
            }

            /// Whether the end has begun. From then on, what is posted or pushed is dropped.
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
