//! What can be asked of a director, and the queue that the requests wait in.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::main_loop::Director;
use super::scene::{Context, Scene};
use crate::ThreadBound;

pub(super) type Posted = dyn FnOnce(&Context<'_>);

/// Something for the director's thread: either it is `Send`, or it was made there.
pub(super) struct Parcel<T: ?Sized + 'static>(Box<dyn FnOnce() -> Box<T> + Send>);

impl<T: ?Sized> Parcel<T> {
    fn local(value: Box<T>) -> Self {
        let bound: ThreadBound<Box<T>> = ThreadBound::new(value);
        Self(Box::new(|| bound.try_into_inner().ok().expect("a director never leaves its thread")))
    }

    pub(super) fn open(self) -> Box<T> {
        self.0()
    }
}

pub(super) enum Switch {
    RunWith(Parcel<dyn Scene>),
    Replace(Parcel<dyn Scene>),
    Push(Parcel<dyn Scene>),
    Pop,
    PopToRoot,
}

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) posted: VecDeque<Parcel<Posted>>,
    pub(super) switches: VecDeque<Switch>,
    pub(super) is_paused: bool,
    pub(super) is_stopped: bool,
    /// A pause or a stop has ended since the last update.
    pub(super) has_rested: bool,
    pub(super) must_end: bool,
    pub(super) has_ended: bool,
}

/// Makes requests of a [`Director`] from any thread. It keeps neither the director nor its manager
/// alive, and once the director has ended, it drops what it is given.
///
/// ```
/// let mut director = ebbpool::director::Director::new(&ebbpool::PoolManager::new());
/// let handle = director.handle();
/// std::thread::spawn(move || handle.post(|context| context.end()));
/// director.run();
/// ```
#[derive(Clone)]
pub struct DirectorHandle(Arc<(Mutex<Inbox>, Condvar)>);

impl DirectorHandle {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn wait_while_stopped(&self) {
        drop(self.0.1.wait_while(self.inbox(), |inbox| inbox.is_stopped && !inbox.must_end));
    }

    fn wake(&self, change: impl FnOnce(&mut Inbox)) {
        change(&mut self.inbox());
        self.0.1.notify_all();
    }

    /// If the director has ended, `item` is dropped, after the lock is.
    fn queue<T>(&self, list: impl FnOnce(&mut Inbox) -> &mut VecDeque<T>, item: T) {
        let mut inbox: MutexGuard<'_, Inbox> = self.inbox();
        if !inbox.has_ended {
            list(&mut inbox).push_back(item);
        }
    }

    fn switch(&self, switch: Switch) {
        self.queue(|inbox| &mut inbox.switches, switch);
    }
}

impl fmt::Debug for DirectorHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("DirectorHandle").finish_non_exhaustive()
    }
}

/// Gives a type every request. `$wrap` makes a parcel of a box, which has the extra `$bound`.
macro_rules! requests {
    ($type:ty, |$this:ident| $handle:expr, |$boxed:ident| $wrap:expr $(, $bound:ident)?) => {
        impl $type {
            fn requests(&self) -> &DirectorHandle {
                let $this: &Self = self;
                $handle
            }

            fn parcel(scene: impl Scene $(+ $bound)?) -> Parcel<dyn Scene> {
                let $boxed: Box<dyn Scene $(+ $bound)?> = Box::new(scene);
                $wrap
            }

            /// Runs `function` on the director's thread as the next loop begins, even if paused.
            ///
            /// They run first in, first out. What one of them posts runs in the loop after.
            #[doc(alias = "performFunctionInCocosThread")]
            pub fn post(&self, function: impl FnOnce(&Context<'_>) $(+ $bound)? + 'static) {
                let $boxed: Box<dyn FnOnce(&Context<'_>) $(+ $bound)?> = Box::new(function);
                let parcel: Parcel<Posted> = $wrap;
                self.requests().queue(|inbox| &mut inbox.posted, parcel);
            }

            /// At the next switch, makes this the only scene. Any others are retired.
            pub fn run_with_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::RunWith(Self::parcel(scene)));
            }

            /// At the next switch, retires the top scene, if there is one, and puts this in its place.
            pub fn replace_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::Replace(Self::parcel(scene)));
            }

            /// At the next switch, puts this scene on top. The one beneath exits, and is kept.
            pub fn push_scene(&self, scene: impl Scene $(+ $bound)?) {
                self.requests().switch(Switch::Push(Self::parcel(scene)));
            }

            /// At the next switch, retires the top scene. If that was the last, and no other
            /// request of that switch adds one, the loop ends.
            pub fn pop_scene(&self) {
                self.requests().switch(Switch::Pop);
            }

            /// At the next switch, retires every scene but the bottom one.
            pub fn pop_to_root_scene(&self) {
                self.requests().switch(Switch::PopToRoot);
            }

            /// Skips updates from now on. The loop still switches scenes, draws and drains.
            pub fn pause(&self) {
                self.requests().inbox().is_paused = true;
            }

            /// Ends a pause. The next delta is zero.
            pub fn resume(&self) {
                let mut inbox: MutexGuard<'_, Inbox> = self.requests().inbox();
                inbox.has_rested |= std::mem::take(&mut inbox.is_paused);
            }

            /// Skips whole loops, from the next one on: nothing runs, and no frame closes.
            #[doc(alias = "stopAnimation")]
            pub fn stop(&self) {
                self.requests().inbox().is_stopped = true;
            }

            /// Ends a stop. The next delta is zero.
            #[doc(alias = "startAnimation")]
            pub fn start(&self) {
                self.requests().wake(|inbox| inbox.has_rested |= std::mem::take(&mut inbox.is_stopped));
            }

            /// Makes the next loop the end, even if stopped: the running scene exits, every scene and
            /// pending request is dropped, and the manager is flushed.
            pub fn end(&self) {
                self.requests().wake(|inbox| inbox.must_end = true);
            }

            /// Whether it is paused.
            #[must_use]
            pub fn is_paused(&self) -> bool {
                self.requests().inbox().is_paused
            }

            /// Whether it is stopped.
            #[must_use]
            pub fn is_stopped(&self) -> bool {
                self.requests().inbox().is_stopped
            }

            /// Whether the end has begun. From then on, what is posted or pushed is dropped.
            #[must_use]
            pub fn has_ended(&self) -> bool {
                self.requests().inbox().has_ended
            }
        }
    };
}

requests!(DirectorHandle, |handle| handle, |boxed| Parcel(Box::new(|| boxed)), Send);
requests!(Director, |director| &director.handle, |boxed| Parcel::local(boxed));
requests!(Context<'_>, |context| context.handle, |boxed| Parcel::local(boxed));
