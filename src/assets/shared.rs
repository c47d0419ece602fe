//! The data that the service, its workers and its handles share.
//!
//! All access to the `State` goes through `Shared`. After each change, `Shared` advances the state, releases the
//! lock, wakes any sleeping workers that have work, and runs the deferred work that may call user code.

use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::due::DueCallbacks;
use super::error::LoadError;
use super::guarded::{catching, lock};
use super::home::Stages;
use super::path_index::PathIndex;
use super::settings::Settings;
use super::source::resolve;
use super::state::{AfterUnlock, Job, Relock, State};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) memory_budget: Option<u64>,
    pub(super) max_file_size: u64,
    pub(super) max_dependency_depth: usize,
}

/// What a thread can sleep for.
#[derive(Clone, Copy)]
pub(super) enum Signal {
    /// The queue has a load, or assets have been destroyed.
    Work,
    /// A run has ended or is no longer wanted, or the memory budget has room.
    Unblocked,
}

/// The operations that a load needs from the worker that runs it.
pub(super) trait LoadHost: Sync {
    fn shared(&self) -> &Arc<Shared>;
    fn sleep_while(&self, signal: Signal, must_wait: &(dyn Fn(&State) -> bool + Sync));
    fn run(&self, job: Job);
}

pub(super) struct Shared {
    /// This field is dropped first, so that every load has an outcome before any of the user's values is dropped.
    state: Mutex<State>,
    pub(super) limits: Limits,
    pub(super) due: DueCallbacks,
    pub(super) stages: Stages,
    /// The files that the watcher has seen change, and whose writers may not have finished yet. The flag is true for a
    /// new file that the watcher has not reported yet.
    pub(super) being_written: Mutex<Arc<BTreeMap<PathBuf, bool>>>,
    /// The paths that were in use at the last mount, which the next mount can use if they are still the same.
    pub(super) path_index: Mutex<Option<Arc<PathIndex>>>,
    signals: [Condvar; 2],
}

impl Relock for Shared {
    fn with_state(&self, work: &mut dyn FnMut(&mut State)) {
        self.change(work);
    }
}

impl Shared {
    pub(super) fn new(state: State, limits: Limits, stages: Stages) -> Self {
        Self {
            state: Mutex::new(state),
            limits,
            due: DueCallbacks::default(),
            stages,
            being_written: Mutex::default(),
            path_index: Mutex::default(),
            signals: Default::default(),
        }
    }

    pub(super) fn resolve(&self, path: &Path) -> Result<PathBuf, LoadError> {
        resolve(path, || self.read(|state| state.mounts.source.clone()))
    }

    /// Looks at the state. `look` must run none of the user's code.
    pub(super) fn read<R>(&self, look: impl FnOnce(&State) -> R) -> R {
        look(&lock(&self.state))
    }

    /// Changes the state, and does all that follows from the change. `change` must run none of the user's code.
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        self.change_locked(lock(&self.state), change)
    }

    /// Like `change`, but does nothing if another thread holds the lock.
    pub(super) fn change_if_free(&self, change: impl FnOnce(&mut State)) {
        if let Ok(state) = self.state.try_lock() {
            self.change_locked(state, change);
        }
    }

    /// Like [`Self::change`], for an asset with settings. If another asset of the file has equal settings, `change`
    /// is given that asset's allocation, so that it can compare settings by address.
    pub(super) fn change_for<R>(
        &self,
        path: &Path,
        mut settings: Settings,
        change: impl FnOnce(&mut State, &Settings) -> R,
    ) -> R {
        let mut compared: BTreeMap<usize, Settings> = BTreeMap::new();
        loop {
            let state: MutexGuard<'_, State> = lock(&self.state);
            let mut others: Vec<Settings> = Vec::new();
            if settings.type_name().is_some() {
                let is_new = |other: &&Settings| !compared.contains_key(&other.address());
                others.extend(state.settings.of(path).filter(is_new).cloned());
            }
            if others.is_empty() {
                return self.change_locked(state, |state| change(state, &settings));
            }

            // The user's `PartialEq` runs with no lock held.
            drop(state);
            if let Some(equal) = others.iter().find(|other| **other == settings) {
                settings = equal.clone();
            }
            compared.extend(others.into_iter().map(|other| (other.address(), other)));
        }
    }

    fn change_locked<R>(
        &self,
        mut state: MutexGuard<'_, State>,
        change: impl FnOnce(&mut State) -> R,
    ) -> R {
        let destruction_round: u64 = state.destruction_round;
        let result: R = change(&mut state);
        state.advance();

        let [idle, blocked]: [usize; 2] = state.sleepers;
        let has_work: bool = state.has_work();
        let has_destroyed_assets: bool = state.destruction_round != destruction_round;
        let must_wake_blocked: bool =
            mem::take(&mut state.must_wake_blocked) || state.budget.first_may_pass();
        let after_unlock: Vec<AfterUnlock> = mem::take(&mut state.after_unlock);
        drop(state);

        if idle > 0 && has_destroyed_assets {
            self.signals[Signal::Work as usize].notify_all();
        } else if idle > 0 && has_work {
            // The woken worker makes a change of its own, which wakes the next worker if there is more work.
            self.signals[Signal::Work as usize].notify_one();
        }
        if blocked > 0 && must_wake_blocked {
            self.signals[Signal::Unblocked as usize].notify_all();
        }
        // A panic in this work is ignored. The panic hook has reported it, and this thread's caller did not cause it.
        for work in after_unlock {
            _ = catching(work);
        }
        result
    }

    pub(super) fn sleep_while(&self, signal: Signal, must_wait: impl Fn(&State) -> bool) {
        let mut state: MutexGuard<'_, State> = lock(&self.state);
        state.sleepers[signal as usize] += 1;
        let woken = self.signals[signal as usize].wait_while(state, |state| must_wait(state));
        let mut state: MutexGuard<'_, State> = woken.unwrap_or_else(PoisonError::into_inner);
        state.sleepers[signal as usize] -= 1;
    }
}
