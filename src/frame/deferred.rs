//! `Deferred`: an owned value whose destruction waits for the barrier.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::manager::PoolManager;
use super::shared::Shared;
use crate::object::{Entry, Ref};
use crate::sync::Arc;

/// Lets a value that is only Send be an object.
struct DeferredValue<T>(T);

// SAFETY: only its `Deferred` reaches the value, and that is Sync only if `T` is.
unsafe impl<T> Sync for DeferredValue<T> {}

/// A `Box` whose drop [retires](PoolManager::retire) its value, to die at a barrier, under the
/// budget, once every frame up to the open one has been let go.
///
/// Assigning through it drops the old value at once. It does not keep its manager alive, and once
/// that is gone it drops its value at once too.
///
/// ```
/// use ebbpool::{Deferred, PoolManager};
///
/// let manager = PoolManager::new();
/// let mut vertices = Deferred::new(&manager, vec![0.0_f32; 3]);
/// vertices.push(1.0);
/// drop(vertices); // frees nothing yet
/// assert_eq!(manager.end_frame().released, 1);
/// ```
pub struct Deferred<T: Send + 'static> {
    /// The object's only count, until this is dropped.
    object: Option<Ref<DeferredValue<T>>>,
    shared: Arc<Shared>,
    sync_if_value_is: PhantomData<T>,
}

impl<T: Send + UnwindSafe> UnwindSafe for Deferred<T> {}
impl<T: Send + RefUnwindSafe> RefUnwindSafe for Deferred<T> {}
impl<T: Send> Unpin for Deferred<T> {}

const UNIQUE: &str = "a Deferred has its object's only count until it goes";

impl<T: Send> Deferred<T> {
    /// Moves the value to the heap.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new(manager: &PoolManager, value: T) -> Self {
        let object: Option<Ref<DeferredValue<T>>> = Some(Ref::new(DeferredValue(value)));
        Self { object, shared: Arc::clone(manager.shared()), sync_if_value_is: PhantomData }
    }

    /// Takes the value out, and retires nothing.
    pub fn into_inner(mut this: Self) -> T {
        this.object.take().and_then(Ref::into_inner).expect(UNIQUE).0
    }
}

impl<T: Send> Deref for Deferred<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.object.as_ref().expect(UNIQUE).0
    }
}

impl<T: Send> DerefMut for Deferred<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.object.as_mut().and_then(Ref::get_mut).expect(UNIQUE).0
    }
}

impl<T: Send> Drop for Deferred<T> {
    fn drop(&mut self) {
        if let Some(object) = self.object.take() {
            self.shared.retire(Entry::new(object));
        }
    }
}

impl<T: Send + fmt::Debug> fmt::Debug for Deferred<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, formatter)
    }
}
