//! The public `SharedPool` type. Its allocation methods forward to the calling thread's lane.

// These methods return `&mut` from `&self` for the same reason as those in `pool/alloc.rs`.
#![allow(clippy::mut_from_ref)]

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::drain;
use super::lanes::Lanes;
use crate::raw::object::shape::is_bulky;
use crate::raw::object::{Borrowed, Ref};
use crate::raw::pool::Pool;

/// A pool that you own, and that any thread can fill through a shared reference.
///
/// A `SharedPool` is `Send + Sync + 'static`. It belongs to no frame and is on no thread's stack, so it never
/// delays a barrier, and [`Ref::autorelease`] never adds to it. It drains when it is [cleared](Self::clear) or
/// dropped. If it is dropped inside a destructor, its objects may be destroyed later, as with a `Ref`. A
/// `SharedPool` that was [retired](crate::PoolManager::retire) therefore drains under the barrier's budget.
///
/// An async task can hold a `SharedPool`, and references into it, across `.await`:
///
/// ```
/// use ebbpool::SharedPool;
///
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let request = tokio::spawn(async {
///     let pool = SharedPool::new();
///     let name = pool.alloc_str("reef");
///     tokio::task::yield_now().await;
///     pool.alloc_fmt(format_args!("hello, {name}")).len()
/// });
/// assert_eq!(request.await.unwrap(), 11);
/// # });
/// ```
///
/// It can also own a whole linked structure that
/// [outlives its frame](crate::manual::guide#a-structure-that-outlives-its-frame). With the feature
/// `allocator-api2`, `&SharedPool` is an allocator for lists and maps.
///
/// Each thread that uses a `SharedPool` fills a [`Pool`] of its own, called its *part*, so calls take no lock until
/// that part needs more memory. One thread's objects are released first in, first out. The order between different
/// threads' objects is unspecified.
pub struct SharedPool(Lanes);

// No user code runs while a pool is in an inconsistent state.
impl UnwindSafe for SharedPool {}
impl RefUnwindSafe for SharedPool {}

impl SharedPool {
    /// Creates an empty pool. It allocates no memory until it is used.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self(Lanes::new())
    }

    /// Returns the calling thread's part of this pool. Use it to call a function that takes `&Pool`, or a method
    /// that only `Pool` has. References from the part last as long as this pool does. The part's `len` and
    /// `contains` do not see other threads' parts.
    ///
    /// A `&Pool` is not `Send`, so a task that may change threads cannot keep one across `.await`.
    ///
    /// ```
    /// let shared = ebbpool::SharedPool::new();
    /// let mut depths = shared.pool().create_slice_mut([3, 1, 2]);
    /// depths.sort();
    /// assert_eq!(shared.pool().len(), 1);
    /// ```
    #[inline(always)]
    #[must_use]
    pub fn pool(&self) -> &Pool {
        self.0.own_pool()
    }

    /// Releases everything that any thread has put in the pool.
    ///
    /// ```
    /// let mut pool = ebbpool::SharedPool::new();
    /// let kept = pool.create(7).retain();
    /// pool.clear();
    /// assert_eq!(ebbpool::Ref::strong_count(&kept), 1);
    /// ```
    ///
    /// # Panics
    /// If a destructor panics, the remaining objects are released first, and then the panic resumes.
    #[inline]
    pub fn clear(&mut self) {
        drain::now(self.0.take());
    }

    /// Moves `value` into the calling thread's part of the pool. A type with a destructor is a compile error. See
    /// [`Pool::alloc`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        if const { is_bulky::<T>() } {
            return self.pool().alloc_boxed(Box::new(value));
        }
        self.pool().alloc(value)
    }

    /// Stores the result of `build` in the calling thread's part of the pool. See [`Pool::alloc_with`].
    #[inline(always)]
    pub fn alloc_with<T>(&self, build: impl FnOnce() -> T) -> &mut T {
        self.pool().alloc_with(build)
    }

    /// Collects `items` into a slice in the calling thread's part of the pool. See [`Pool::alloc_slice`].
    #[inline]
    pub fn alloc_slice<T>(&self, items: impl IntoIterator<Item = T>) -> &mut [T] {
        self.pool().alloc_slice(items)
    }

    /// Copies `items` into the calling thread's part of the pool. See [`Pool::alloc_slice_copy`].
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, items: &[T]) -> &mut [T] {
        self.pool().alloc_slice_copy(items)
    }

    /// Copies `text` into the calling thread's part of the pool. See [`Pool::alloc_str`].
    #[inline]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        self.pool().alloc_str(text)
    }

    /// Formats `text` into the calling thread's part of the pool. See [`Pool::alloc_fmt`].
    pub fn alloc_fmt(&self, text: fmt::Arguments<'_>) -> &mut str {
        self.pool().alloc_fmt(text)
    }

    /// Creates a counted object in the calling thread's part of the pool. See [`Pool::create`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        if const { is_bulky::<T>() } {
            return self.pool().create_boxed(Box::new(value));
        }
        Pool::create_in(self.0.cached_pool(), || self.pool(), value)
    }

    /// Creates a counted slice in the calling thread's part of the pool. See [`Pool::create_slice`].
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Borrowed<'_, [T]> {
        self.pool().create_slice(items)
    }

    /// Creates a counted string in the calling thread's part of the pool. See [`Pool::create_str`].
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str(&self, text: &str) -> Borrowed<'_, str> {
        self.pool().create_str(text)
    }

    /// Formats `text` into a counted string in the calling thread's part of the pool. See [`Pool::create_fmt`].
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_fmt(&self, text: fmt::Arguments<'_>) -> Borrowed<'_, str> {
        self.pool().create_fmt(text)
    }

    /// Hands this count to the calling thread's part of the pool. See [`Pool::autorelease`].
    #[inline]
    pub fn autorelease<T: ?Sized>(&self, object: Ref<T>) -> Borrowed<'_, T> {
        self.pool().autorelease(object)
    }
}

impl Default for SharedPool {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for SharedPool {
    #[inline]
    fn drop(&mut self) {
        drain::as_destructor(self.0.take());
    }
}

impl fmt::Debug for SharedPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SharedPool").finish_non_exhaustive()
    }
}

#[cfg(feature = "allocator-api2")]
crate::raw::pool::impl_allocator! {
    /// Allocates scratch memory that lasts until the pool drains, as [`Pool`] does. A collection that uses this
    /// allocator is `Send` if its items are, so it may move to another thread and grow there.
    ///
    /// ```
    /// let pool = ebbpool::SharedPool::new();
    /// let mut hits = ebbpool::allocator_api2::vec![in &pool; 3; 2];
    /// std::thread::scope(|scope| _ = scope.spawn(|| hits.extend(8..100)));
    /// assert_eq!(hits.len(), 94);
    /// ```
    SharedPool, |shared| shared.pool()
}
