//! The queue in which requests wait for the director. `S` is the type of a scene, and `P` of a posted function.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::ThreadBound;
use crate::scene::Interruptions;

/// A value on its way to the director's thread. Either the value is `Send`, or it was made on that thread.
pub(super) struct Parcel<T: ?Sized + 'static>(pub(super) Box<dyn FnOnce() -> Box<T> + Send>);

impl<T: ?Sized> Parcel<T> {
    pub(super) fn local(value: Box<T>) -> Self {
        let bound = ThreadBound::new(value);
        Self(Box::new(|| bound.try_into_inner().ok().expect("a director never leaves its thread")))
    }

    pub(super) fn open(self) -> Box<T> {
        self.0()
    }
}

pub(super) enum Switch<S: ?Sized + 'static, P: ?Sized + 'static> {
    RunWith(Parcel<S>),
    Replace(Parcel<S>),
    Push(Parcel<S>),
    /// Pops the top scene, with an optional result for the scene beneath.
    Pop(Option<Parcel<dyn Any>>),
    PopToRoot,
    /// Leaves the stack as it is. The function waits for the scenes that earlier switches removed to be gone.
    WhenGone(Parcel<P>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    None,
    All,
    ExceptTop,
}

pub(super) struct Requests<S: ?Sized + 'static, P: ?Sized + 'static> {
    pub(super) posted: VecDeque<Parcel<P>>,
    pub(super) switches: VecDeque<Switch<S, P>>,
    pub(super) interval: Duration,
    pub(super) pause: Pause,
    pub(super) is_stopped: bool,
    /// A full pause or a stop has ended since the last update, so the next delta must be zero.
    pub(super) must_restart_timer: bool,
    pub(super) must_end: bool,
    pub(super) has_ended: bool,
}

impl<S: ?Sized, P: ?Sized> Requests<S, P> {
    pub(super) fn set_pause(&mut self, pause: Pause) {
        let old: Pause = std::mem::replace(&mut self.pause, pause);
        self.must_restart_timer |= old == Pause::All && pause != Pause::All;
        if pause != old && pause != Pause::None {
            Interruptions::record();
        }
    }
}

pub(super) struct Inbox<S: ?Sized + 'static, P: ?Sized + 'static> {
    requests: Mutex<Requests<S, P>>,
    /// Wakes a stopped director when it is started or asked to end.
    wake_up: Condvar,
}

impl<S: ?Sized, P: ?Sized> Inbox<S, P> {
    pub(super) fn new(interval: Duration) -> Self {
        let requests = Requests {
            posted: VecDeque::new(),
            switches: VecDeque::new(),
            interval,
            pause: Pause::None,
            is_stopped: false,
            must_restart_timer: false,
            must_end: false,
            has_ended: false,
        };
        Self { requests: Mutex::new(requests), wake_up: Condvar::new() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Requests<S, P>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn wait_while_stopped(&self, most: Duration) {
        let must_wait = |requests: &mut Requests<S, P>| requests.is_stopped && !requests.must_end;
        drop(self.wake_up.wait_timeout_while(self.lock(), most, must_wait));
    }

    pub(super) fn wake(&self, change: impl FnOnce(&mut Requests<S, P>)) {
        change(&mut self.lock());
        self.wake_up.notify_all();
    }

    /// Appends `item` to a list. If the director has ended, `item` is dropped instead, after the lock is released.
    pub(super) fn queue<T>(
        &self,
        list: impl FnOnce(&mut Requests<S, P>) -> &mut VecDeque<T>,
        item: T,
    ) {
        let mut requests = self.lock();
        if !requests.has_ended {
            list(&mut requests).push_back(item);
        }
    }

    pub(super) fn switch(&self, switch: Switch<S, P>) {
        if !matches!(switch, Switch::WhenGone(_)) {
            Interruptions::record();
        }
        self.queue(|requests| &mut requests.switches, switch);
    }
}
