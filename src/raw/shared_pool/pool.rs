//! `SharedPool`: the public type.

// As in `pool/alloc.rs`.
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
/// It is `Send + Sync + 'static`. It belongs to no frame and is on no thread's stack, so it never delays a
/// barrier, and [`Ref::autorelease`] never reaches it. It drains when it is [cleared](Self::clear) or
/// dropped. If it is dropped inside a destructor, its objects may die later, as a `Ref`'s would. So one that was
/// [retired](crate::PoolManager::retire) drains under the barrier's budget.
///
/// An async task can keep one, and references into it, across `.await`:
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
/// Each thread that uses it fills a [`Pool`] of its own, so calls take no lock until that pool needs more
/// memory. One thread's objects are released first in, first out. Different threads' objects have no order.
pub struct SharedPool(Lanes);

// No user code runs while a pool is half changed.
impl UnwindSafe for SharedPool {}
impl RefUnwindSafe for SharedPool {}

impl SharedPool {
    /// An empty pool. It takes no memory until it is used.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self(Lanes::new())
    }

    /// The calling thread's part of this pool, for a function that takes `&Pool`, and for the calls that only
    /// `Pool` has. What it lends lasts as long as this pool does. Its `len` and `contains` see only that part.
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
        self.0.own()
    }

    /// Releases everything that every thread has put in it.
    ///
    /// ```
    /// let mut pool = ebbpool::SharedPool::new();
    /// let kept = pool.create(7).retain();
    /// pool.clear();
    /// assert_eq!(ebbpool::Ref::strong_count(&kept), 1);
    /// ```
    ///
    /// # Panics
    /// If a destructor panics, the rest is released first, and then that panic resumes.
    #[inline]
    pub fn clear(&mut self) {
        drain::now(self.0.take());
    }

    /// [`Pool::alloc`], in the calling thread's part.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        if const { is_bulky::<T>() } {
            return self.pool().alloc_boxed(Box::new(value));
        }
        self.pool().alloc(value)
    }

    /// [`Pool::alloc_with`], in the calling thread's part.
    #[inline(always)]
    pub fn alloc_with<T>(&self, build: impl FnOnce() -> T) -> &mut T {
        self.pool().alloc_with(build)
    }

    /// [`Pool::alloc_slice`], in the calling thread's part.
    #[inline]
    pub fn alloc_slice<T>(&self, items: impl IntoIterator<Item = T>) -> &mut [T] {
        self.pool().alloc_slice(items)
    }

    /// [`Pool::alloc_slice_copy`], in the calling thread's part.
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, items: &[T]) -> &mut [T] {
        self.pool().alloc_slice_copy(items)
    }

    /// [`Pool::alloc_str`], in the calling thread's part.
    #[inline]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        self.pool().alloc_str(text)
    }

    /// [`Pool::alloc_fmt`], in the calling thread's part.
    pub fn alloc_fmt(&self, text: fmt::Arguments<'_>) -> &mut str {
        self.pool().alloc_fmt(text)
    }

    /// [`Pool::create`], in the calling thread's part.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        if const { is_bulky::<T>() } {
            return self.pool().create_boxed(Box::new(value));
        }
        Pool::create_in(self.0.remembered(), || self.pool(), value)
    }

    /// [`Pool::create_slice`], in the calling thread's part.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Borrowed<'_, [T]> {
        self.pool().create_slice(items)
    }

    /// [`Pool::create_str`], in the calling thread's part.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str(&self, text: &str) -> Borrowed<'_, str> {
        self.pool().create_str(text)
    }

    /// [`Pool::create_fmt`], in the calling thread's part.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_fmt(&self, text: fmt::Arguments<'_>) -> Borrowed<'_, str> {
        self.pool().create_fmt(text)
    }

    /// [`Pool::autorelease`], in the calling thread's part.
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
    /// Scratch memory that lasts until the pool drains, as with [`Pool`]. A collection in it is `Send` if its
    /// items are, so it may move to another thread and grow there.
    ///
    /// ```
    /// let pool = ebbpool::SharedPool::new();
    /// let mut hits = ebbpool::allocator_api2::vec![in &pool; 3; 2];
    /// std::thread::scope(|scope| _ = scope.spawn(|| hits.extend(8..100)));
    /// assert_eq!(hits.len(), 94);
    /// ```
    SharedPool, |shared| shared.pool()
}
