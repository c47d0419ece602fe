//! What the service, its workers and its handles share, and the lock on it.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::builder::Settings;
use super::callbacks::DueCallbacks;
use super::state::{Afterwards, State};
use crate::raw::panic;

/// No user's code runs under one of this module's locks, so poison means nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, and turns its panic into the message.
pub(super) fn catching<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    panic::catch(work).map_err(|panic| panic.message().unwrap_or("no message").to_owned())
}

/// What a worker can sleep for.
#[derive(Clone, Copy)]
pub(super) enum Signal {
    Work,
    Progress,
}

pub(super) struct Shared {
    /// Dropped first, so that each load is over before any of the user's values is dropped.
    state: Mutex<State>,
    pub(super) settings: Settings,
    pub(super) due: DueCallbacks,
    signals: [Condvar; 2],
}

impl Shared {
    pub(super) fn new(settings: Settings, state: State) -> Self {
        let signals: [Condvar; 2] = Default::default();
        Self { settings, due: DueCallbacks::default(), state: Mutex::new(state), signals }
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { shared: self, guard: Some(lock(&self.state)) }
    }

    pub(super) fn try_lock(&self) -> Option<Locked<'_>> {
        Some(Locked { shared: self, guard: Some(self.state.try_lock().ok()?) })
    }

    pub(super) fn sleep_while(&self, signal: Signal, must_wait: impl Fn(&State) -> bool) {
        let mut state: MutexGuard<'_, State> = lock(&self.state);
        state.sleepers[signal as usize] += 1;
        let woken = self.signals[signal as usize].wait_while(state, |state| must_wait(state));
        woken.unwrap_or_else(PoisonError::into_inner).sleepers[signal as usize] -= 1;
    }
}

/// The locked state. Unlocking tidies it, wakes whoever can go on, and then runs what was put off.
pub(super) struct Locked<'a> {
    shared: &'a Shared,
    guard: Option<MutexGuard<'a, State>>,
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard.as_ref().expect("it is locked until it is dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("it is locked until it is dropped")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.tidy();
        let [idle, blocked]: [usize; 2] = self.sleepers;
        let has_work: bool = idle > 0 && self.has_work();
        let has_news: bool = mem::take(&mut self.has_news) || self.budget.first_may_pass();
        let afterwards: Vec<Afterwards> = mem::take(&mut self.afterwards);
        self.guard = None;
        if has_work {
            // Whoever wakes takes the lock, and so wakes the next.
            self.shared.signals[Signal::Work as usize].notify_one();
        }
        if has_news && blocked > 0 {
            self.shared.signals[Signal::Progress as usize].notify_all();
        }
        // The panic hook has shown any panic here, and it is no fault of this thread's.
        afterwards.into_iter().for_each(|work| _ = catching(work));
    }
}
