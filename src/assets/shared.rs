//! What the service, its workers and its handles share, and the lock on it.

use std::collections::BTreeMap;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::due::DueCallbacks;
use super::error::LoadError;
use super::guarded::{catching, lock};
use super::home::{Errand, Home};
use super::settings::Settings;
use super::source::resolve;
use super::state::{Afterwards, Relock, State};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) memory_budget: Option<u64>,
    pub(super) max_file_size: u64,
    pub(super) max_dependency_depth: usize,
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
    pub(super) limits: Limits,
    pub(super) due: DueCallbacks,
    pub(super) homes: Vec<Arc<Home>>,
    /// The files that the watcher has seen written, and not yet left alone; and whether each is new.
    pub(super) being_written: Mutex<Arc<BTreeMap<PathBuf, bool>>>,
    signals: [Condvar; 2],
}

impl Relock for Shared {
    fn with_state(&self, work: &mut dyn FnMut(&mut State)) {
        work(&mut self.lock());
    }
}

impl Shared {
    pub(super) fn new(state: State, limits: Limits, homes: Vec<Arc<Home>>) -> Self {
        let (due, being_written, signals) = Default::default();
        Self { state: Mutex::new(state), limits, due, homes, being_written, signals }
    }

    pub(super) fn resolve(&self, path: &Path) -> Result<PathBuf, LoadError> {
        resolve(path, || self.lock().mounts.source.clone())
    }

    pub(super) fn homes_here(&self) -> impl Iterator<Item = &Home> {
        self.homes.iter().map(|home| &**home).filter(|home| home.is_here())
    }

    /// Finishes one load for each of this thread's stages that has any. False if none had.
    pub(super) fn run_errands(&self) -> bool {
        let errands = self.homes_here().filter_map(Home::pop);
        errands.map(|errand: Errand| errand(true)).count() > 0
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        let guard: MutexGuard<'_, State> = lock(&self.state);
        Locked { shared: self, first_mail_rounds: guard.mail_rounds, guard: Some(guard) }
    }

    /// Locks, once `settings` is the very allocation that any equal record of this path has.
    pub(super) fn lock_for<T: 'static>(&self, path: &Path, settings: &mut Settings) -> Locked<'_> {
        let mut compared: BTreeMap<usize, Settings> = BTreeMap::new();
        loop {
            let mut state: Locked<'_> = self.lock();
            if settings.type_name().is_none() {
                return state;
            }
            let mut others: Vec<Settings> = state.settings_of::<T>(path);
            others.retain(|other| !compared.contains_key(&other.address()));
            if others.is_empty() {
                state.drop_later(compared);
                return state;
            }
            // The user's `PartialEq` runs with no lock held.
            drop(state);
            if let Some(equal) = others.iter().find(|other| *other == settings) {
                *settings = equal.clone();
            }
            compared.extend(others.into_iter().map(|other| (other.address(), other)));
        }
    }

    pub(super) fn try_lock(&self) -> Option<Locked<'_>> {
        let guard: MutexGuard<'_, State> = self.state.try_lock().ok()?;
        Some(Locked { shared: self, first_mail_rounds: guard.mail_rounds, guard: Some(guard) })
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
    /// As it was when the lock was taken.
    first_mail_rounds: u64,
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
        let has_mail: bool = idle > 0 && self.first_mail_rounds != self.mail_rounds;
        self.guard = None;
        if has_mail {
            self.shared.signals[Signal::Work as usize].notify_all();
        } else if has_work {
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
