//! `Deferred`: an owned value whose destruction waits for the barrier.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::manager::PoolManager;
use crate::raw::{Entry, Epochs, Unshared, is_bulky};

/// An owning pointer like `Box`, which [retires](PoolManager::retire) its value when it is dropped. The value is then
/// destroyed at a barrier, within the drain budget, once the frame in which it was retired and all earlier frames are
/// closed and no longer held.
///
/// Only dropping the `Deferred` itself is deferred: `*deferred = new` drops the old value at once. A `Deferred` does
/// not keep its manager alive. If the manager has shut down, dropping the `Deferred` drops its value at once.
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
    /// `None` only during `drop` and `into_inner`.
    value: Option<Unshared<T>>,
    epochs: Arc<Epochs>,
}

impl<T: Send + UnwindSafe> UnwindSafe for Deferred<T> {}
impl<T: Send + RefUnwindSafe> RefUnwindSafe for Deferred<T> {}
impl<T: Send> Unpin for Deferred<T> {}

const PRESENT: &str = "a Deferred has its value until it goes";

impl<T: Send> Deferred<T> {
    /// Moves the value into an allocation of its own, as `Box::new` does.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new(manager: &PoolManager, value: T) -> Self {
        let value = if const { is_bulky::<T>() } {
            Unshared::from_box(Box::new(value))
        } else {
            Unshared::new(value)
        };
        Self { value: Some(value), epochs: Arc::clone(manager.epochs()) }
    }

    /// Takes the value out, and retires nothing.
    pub fn into_inner(mut this: Self) -> T {
        this.value.take().expect(PRESENT).into_inner()
    }
}

impl<T: Send> Deref for Deferred<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.as_ref().expect(PRESENT)
    }
}

impl<T: Send> DerefMut for Deferred<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect(PRESENT)
    }
}

impl<T: Send> Drop for Deferred<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            self.epochs.retire(Entry::new(value.into_count()));
        }
    }
}

impl<T: Send + fmt::Debug> fmt::Debug for Deferred<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, formatter)
    }
}
