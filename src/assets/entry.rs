//! An **entry** is what all the handles of one asset share: the slot that holds the value, the outcome of the load,
//! and the listeners and wakers that wait for the outcome. Handles use it without taking the state's lock.

use std::any::{self, Any};
use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use super::error::LoadError;
use super::guarded::{catching, lock};
use super::reports::LoadState;
use crate::{Borrowed, Frame, OptionSlot, PoolManager, Publication, Ref, Weak};

/// A `Ref<T>`, for code that does not know `T`.
pub(super) type Value = Box<dyn Any + Send + Sync>;

/// A token that keeps an asset's bytes counted in the memory budget, as work in flight, for as long as any clone of the
/// token is alive. It is `None` if there is nothing to count.
pub(super) type InFlight = Option<Arc<dyn Send + Sync>>;

/// Called once, with no lock held, with whether the load succeeded.
pub(super) type Listener = Box<dyn FnOnce(bool, InFlight) + Send>;

/// Tells which **generation** a frame sees. Published reloads are numbered from 1, and that number is the generation.
/// Each reload stores its number in this slot, in the same publication as its new values.
pub(super) struct Generations(OptionSlot<Generation>);

struct Generation(u64);

impl Generations {
    pub(super) fn new(manager: &PoolManager) -> Self {
        #[cfg(feature = "leak-detection")]
        crate::leaks::hide::<Generation>();
        Self(OptionSlot::new(manager, None))
    }

    pub(super) fn publish<'s>(&'s self, generation: u64, publication: &mut Publication<'s>) {
        publication.store_option(&self.0, Some(Ref::new(Generation(generation))));
    }

    #[track_caller]
    pub(super) fn seen_by(&self, frame: &Frame) -> u64 {
        self.0.load(frame).map_or(0, |generation| generation.0)
    }
}

#[derive(Default)]
pub(super) struct Status {
    /// `None` until the load finishes. The outcome and the slot are both set under the status lock, so a thread
    /// that has seen either one also finds the other.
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

    /// Sets the outcome, and returns a closure that notifies the listeners and wakers. The closure runs user code.
    pub(super) fn set_outcome(
        &mut self,
        outcome: Result<(), LoadError>,
        token: InFlight,
    ) -> impl FnOnce() + Send + use<> {
        let is_ready: bool = outcome.is_ok();
        let old: Self = mem::replace(self, Self { outcome: Some(outcome), ..Self::default() });
        move || {
            let Self { listeners, wakers, outcome: _outcome } = old;
            for listener in listeners {
                listener(is_ready, token.clone());
            }
            // One executor's panic must not keep the others' tasks asleep.
            for waker in wakers.into_values() {
                _ = catching(|| waker.wake());
            }
        }
    }
}

pub(super) struct Entry<T: 'static> {
    pub(super) slot: OptionSlot<T>,
    /// The asset is hidden from frames that see an older generation than this, since they would see a mix of old
    /// and new values. This field is written before the slot, and the store to the slot orders it.
    first_generation: AtomicU64,
    generations: Arc<Generations>,
    path: Arc<Path>,
    status: Mutex<Status>,
    /// Values that a `Ref` held when a reload replaced them.
    replaced: Mutex<Vec<Weak<T>>>,
    /// Whether dropping the entry destroys the value instead of retiring it. Only the entry's destructor reads
    /// this.
    dies_in_place: AtomicBool,
}

impl<T: Send + Sync> Entry<T> {
    pub(super) fn new(
        manager: &PoolManager,
        generations: &Arc<Generations>,
        path: Arc<Path>,
    ) -> Arc<Self> {
        Arc::new(Self {
            slot: OptionSlot::new(manager, None),
            first_generation: AtomicU64::new(0),
            generations: generations.clone(),
            path,
            status: Mutex::default(),
            replaced: Mutex::default(),
            dies_in_place: AtomicBool::new(false),
        })
    }

    #[inline]
    #[track_caller]
    pub(super) fn get<'a>(&'a self, frame: &'a Frame) -> Option<Borrowed<'a, T>> {
        let asset: Borrowed<'a, T> = self.slot.load(frame)?;
        let first: u64 = self.first_generation.load(Ordering::Relaxed);
        (first == 0 || self.generations.seen_by(frame) >= first).then_some(asset)
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(super) fn newest(&self) -> Option<Ref<T>> {
        self.slot.load_ref()
    }

    /// Returns the newest value if some other `Ref` holds it. Two counts are discounted: the slot holds one, and this
    /// call holds a second.
    fn newest_if_retained(&self) -> Option<Ref<T>> {
        self.newest().filter(|asset| Ref::strong_count(asset) > 2)
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(super) fn result(&self, status: &Status) -> Option<Result<Ref<T>, LoadError>> {
        Some(match status.outcome.clone()? {
            Ok(()) => Ok(self.newest().expect("an asset in use is never evicted")),
            Err(error) => Err(error),
        })
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        // Dropping the slot would destroy the asset here, in mid-frame. A store retires it.
        if !*self.dies_in_place.get_mut() {
            self.slot.store(None);
        }
    }
}

/// An [`Entry`] of any type.
pub(super) trait AnyEntry: Any + Send + Sync {
    fn path(&self) -> &Arc<Path>;
    fn type_name(&self) -> &'static str;
    fn status(&self) -> MutexGuard<'_, Status>;
    fn is_seen_by(&self, frame: &Frame) -> bool;
    /// Whether a `Ref` outside the slot holds the current value, or an older value that `remember_value` recorded.
    fn is_retained(&self) -> bool;
    /// Remembers the current value, so that a `Ref` to it still counts as a use of the asset after a reload.
    fn remember_value(&self);
    fn store_first(&self, value: Value, first_generation: u64);
    fn publish<'s>(&'s self, value: Value, publication: &mut Publication<'s>);
    fn retire_value(&self);
    /// Leaves the value to be destroyed wherever the entry is dropped.
    fn die_in_place(&self);
    /// Clones the `Ref` inside `value`.
    fn retain(&self, value: &Value) -> Value;
    /// Makes leak reports name the value by its path, and by the source line that requested it.
    #[cfg(feature = "leak-detection")]
    fn set_origin(
        &self,
        value: &Value,
        line: &'static std::panic::Location<'static>,
        manager: &PoolManager,
    );
    /// Gives up a value that will not be published, without running its destructor here.
    fn discard(&self, value: Value, manager: &PoolManager);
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
        self.get(frame).is_some()
    }

    fn is_retained(&self) -> bool {
        self.newest_if_retained().is_some()
            || lock(&self.replaced).iter().any(|old| old.strong_count() > 0)
    }

    fn remember_value(&self) {
        let mut replaced: MutexGuard<'_, Vec<Weak<T>>> = lock(&self.replaced);
        replaced.retain(|old| old.strong_count() > 0);
        replaced.extend(self.newest_if_retained().as_ref().map(Ref::downgrade));
    }

    fn store_first(&self, value: Value, first_generation: u64) {
        self.first_generation.store(first_generation, Ordering::Relaxed);
        self.slot.store(Some(typed(value)));
    }

    fn retire_value(&self) {
        self.slot.store(None);
    }

    fn die_in_place(&self) {
        self.dies_in_place.store(true, Ordering::Relaxed);
    }

    fn retain(&self, value: &Value) -> Value {
        Box::new(value.downcast_ref::<Ref<T>>().expect("it is of this type").clone())
    }

    #[cfg(feature = "leak-detection")]
    fn set_origin(
        &self,
        value: &Value,
        line: &'static std::panic::Location<'static>,
        manager: &PoolManager,
    ) {
        let value: &Ref<T> = value.downcast_ref().expect("it is of this type");
        crate::leaks::set_origin(Ref::borrowed(value), line, &self.path.to_string_lossy(), manager);
    }

    fn discard(&self, value: Value, manager: &PoolManager) {
        let value: Ref<T> = typed(value);
        // If the slot holds the same object, a retired count of it would be mistaken for a user's `Ref`.
        if !self.newest().is_some_and(|newest| Ref::ptr_eq(&newest, &value)) {
            manager.retire(value);
        }
    }

    fn publish<'s>(&'s self, value: Value, publication: &mut Publication<'s>) {
        publication.store_option(&self.slot, Some(typed(value)));
    }
}
