//! What all the handles of one asset share: its slot, its outcome, and who waits for that.

use std::any::{self, Any};
use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use super::shared::{catching, lock};
use super::state::Settling;
use super::{LoadError, LoadState};
use crate::{Frame, OptionSlot, PoolManager, Publication, Ref};

/// A `Ref<T>`, for code that does not know `T`.
pub(super) type Value = Box<dyn Any + Send + Sync>;

/// Told once, with no lock held, whether the load succeeded. While it keeps the token, the asset
/// counts as work in flight.
pub(super) type Listener = Box<dyn FnOnce(bool, Option<Arc<Settling>>) + Send>;

#[derive(Default)]
pub(super) struct Status {
    /// Set after the slot, so whoever sees `Ok` finds the asset there.
    pub(super) outcome: Option<Result<(), LoadError>>,
    pub(super) listeners: Vec<Listener>,
    pub(super) wakers: BTreeMap<u64, Waker>,
}

impl Status {
    pub(super) fn state(&self) -> LoadState {
        match &self.outcome {
            None => LoadState::Loading,
            Some(Ok(())) => LoadState::Ready,
            Some(Err(error)) => LoadState::Failed(error.clone()),
        }
    }

    /// Sets the outcome, and returns the rest of the work, which runs users' code.
    pub(super) fn settle(
        &mut self,
        outcome: Result<(), LoadError>,
        token: Option<Arc<Settling>>,
    ) -> impl FnOnce() + Send + use<> {
        let is_ready: bool = outcome.is_ok();
        let old: Self = mem::replace(self, Self { outcome: Some(outcome), ..Self::default() });
        move || {
            let Self { listeners, wakers, outcome: _outcome } = old;
            listeners.into_iter().for_each(|listener| listener(is_ready, token.clone()));
            // One executor's panic must not keep the others' tasks asleep.
            wakers.into_values().for_each(|waker| _ = catching(|| waker.wake()));
        }
    }
}

pub(super) struct Entry<T: 'static> {
    pub(super) slot: OptionSlot<T>,
    path: Arc<Path>,
    status: Mutex<Status>,
}

impl<T: Send + Sync> Entry<T> {
    pub(super) fn new(manager: &PoolManager, path: Arc<Path>) -> Arc<Self> {
        Arc::new(Self { slot: OptionSlot::new(manager, None), path, status: Mutex::default() })
    }

    pub(super) fn result(&self, status: &Status) -> Option<Result<Ref<T>, LoadError>> {
        let outcome: Result<(), LoadError> = status.outcome.clone()?;
        Some(outcome.map(|()| self.slot.load_ref().expect("an asset in use is never evicted")))
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        // Dropping the slot would destroy the asset here, in mid-frame. A store retires it.
        self.slot.store(None);
    }
}

/// An [`Entry`] of any type.
pub(super) trait AnyEntry: Any + Send + Sync {
    fn path(&self) -> &Arc<Path>;
    fn type_name(&self) -> &'static str;
    fn status(&self) -> MutexGuard<'_, Status>;
    fn is_seen_by(&self, frame: &Frame) -> bool;
    /// Whether anything but the slot has a count of the asset.
    fn is_retained(&self) -> bool;
    fn store(&self, value: Option<Value>);
    fn publish<'s>(&'s self, value: Value, publication: &mut Publication<'s>);
}

fn typed<T: 'static>(value: Value) -> Ref<T> {
    *value.downcast().expect("a loader is found by the type that it makes")
}

impl<T: Send + Sync> AnyEntry for Entry<T> {
    fn path(&self) -> &Arc<Path> {
        &self.path
    }

    fn type_name(&self) -> &'static str {
        any::type_name::<T>()
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    fn is_seen_by(&self, frame: &Frame) -> bool {
        self.slot.load(frame).is_some()
    }

    fn is_retained(&self) -> bool {
        self.slot.load_ref().is_some_and(|asset| Ref::strong_count(&asset) > 2)
    }

    fn store(&self, value: Option<Value>) {
        self.slot.store(value.map(typed));
    }

    fn publish<'s>(&'s self, value: Value, publication: &mut Publication<'s>) {
        publication.store_option(&self.slot, Some(typed(value)));
    }
}
