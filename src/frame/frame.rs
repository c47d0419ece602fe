//! `Frame`, the public wrapper around a hold. Most of its methods forward to the calling thread's pool for the frame.

use std::any::Any;
use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};

use super::barrier::BarrierKind;
use super::closers::EndCall;
use super::manager::PoolManager;
use super::report::FrameReport;
use crate::raw::is_bulky;
use crate::raw::{Borrowed, Hold, Key, Pool, Ref, StrBuilder, Unique};

/// A hold on one of a manager's frames, which keeps that frame's objects alive.
///
/// A frame is the period from one barrier to the next, and has a pool for each thread that uses it. Many `Frame` values
/// can hold the same frame. While a frame has any hold, nothing in its pools is released. Nor is anything that is
/// retired, for example by `PoolManager::retire` or `Slot::store`, in that frame or a later one.
///
/// Dropping a `Frame` gives up the hold, and leaves the objects for a barrier to release. `Frame::end` gives up the
/// hold and also runs the barrier.
///
/// Share a `Frame` by reference with scoped threads and rayon. Clone it for a thread that is not scoped: the frame's
/// pools are not drained until every clone is dropped. With the default settings, `Frame::end` waits up to one second
/// for that. To keep the frame's objects alive for the GPU, keep a `Frame` until the GPU's fence signals.
///
/// **Never put a `Frame` inside anything pooled, retired, deferred or in a slot.** The hold can prevent the release of
/// the object that contains it. The hold then never ends, and nothing retired from then on is released. Send a draw
/// list and its frame through a channel instead.
///
/// ```
/// let manager = ebbpool::PoolManager::new();
/// let frame = manager.enter();
/// let worker = std::thread::spawn({
///     let frame = frame.clone();
///     move || assert_eq!(*frame.create(2), 2)
/// });
/// frame.create(1);
/// assert_eq!(frame.end().released, 2); // after waiting for the worker's hold
/// worker.join().unwrap();
/// ```
#[must_use = "dropping a frame lets go of it; `end` also runs the barrier"]
pub struct Frame(pub(super) Hold);

impl UnwindSafe for Frame {}
impl RefUnwindSafe for Frame {}

impl PoolManager {
    /// Takes a hold on the open frame. This does not start a new frame: every call between two barriers gets the same
    /// one.
    ///
    /// Entering does not change where `Ref::autorelease` sends an object. For that, see `PoolManager::attach`.
    #[track_caller]
    pub fn enter(&self) -> Frame {
        Frame(Hold::enter(self.epochs(), || self.uncounted_handle()))
    }
}

#[allow(clippy::mut_from_ref, reason = "each `alloc` returns new memory")]
impl Frame {
    /// Returns the frame's number. Each manager numbers its frames from 0.
    #[inline]
    #[must_use]
    pub fn number(&self) -> u64 {
        self.0.number()
    }

    /// Returns the manager that this frame belongs to.
    #[must_use]
    pub fn manager(&self) -> &PoolManager {
        let owner: &dyn Any = self.0.handle();
        owner.downcast_ref().expect("each hold is made with a manager as its owner")
    }

    /// Returns the calling thread's pool for this frame. The pool belongs to the frame, so it can outlive the thread.
    #[inline(always)]
    #[must_use]
    pub fn pool(&self) -> &Pool {
        self.0.pool()
    }

    /// Calls [`Pool::create`] on the calling thread's pool.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        if const { is_bulky::<T>() } {
            return self.pool().create_boxed(Box::new(value));
        }
        self.0.create(value)
    }

    /// Calls [`Pool::try_create`] on the calling thread's pool.
    ///
    /// # Errors
    /// Whatever `init` returns.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn try_create<T: Send + Sync + 'static, E>(
        &self,
        init: impl FnOnce() -> Result<T, E>,
    ) -> Result<Borrowed<'_, T>, E> {
        self.pool().try_create(init)
    }

    /// Calls [`Pool::create_slice`] on the calling thread's pool.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Borrowed<'_, [T]> {
        self.pool().create_slice(items)
    }

    /// Calls [`Pool::create_str`] on the calling thread's pool.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str(&self, text: &str) -> Borrowed<'_, str> {
        self.pool().create_str(text)
    }

    /// Calls [`Pool::create_fmt`] on the calling thread's pool.
    ///
    /// ```
    /// let frame = ebbpool::PoolManager::new().enter();
    /// let unit = frame.create_str("fps");
    /// let rates = frame.create_slice([30, *frame.try_create(|| "60".parse())?]);
    /// assert_eq!(&*frame.create_fmt(format_args!("{rates:?} {unit}")), "[30, 60] fps");
    /// assert_eq!(frame.end().released, 4);
    /// # Ok::<(), std::num::ParseIntError>(())
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_fmt(&self, text: fmt::Arguments<'_>) -> Borrowed<'_, str> {
        self.pool().create_fmt(text)
    }

    /// Calls [`Pool::create_mut`] on the calling thread's pool.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_mut<T: Send + Sync + 'static>(&self, value: T) -> Unique<'_, T> {
        if const { is_bulky::<T>() } {
            return self.pool().create_mut_boxed(Box::new(value));
        }
        self.0.create_mut(value)
    }

    /// Calls [`Pool::create_slice_mut`] on the calling thread's pool.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice_mut<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Unique<'_, [T]> {
        self.pool().create_slice_mut(items)
    }

    /// Calls [`Pool::create_str_mut`] on the calling thread's pool.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str_mut(&self, text: &str) -> Unique<'_, str> {
        self.pool().create_str_mut(text)
    }

    /// Calls [`Pool::str_builder`] on the calling thread's pool.
    #[inline]
    pub fn str_builder(&self) -> StrBuilder<'_> {
        self.pool().str_builder()
    }

    /// Calls [`Pool::alloc`] on the calling thread's pool. Every thread's values last as long as the frame is held,
    /// so values from different threads may point at each other. A type with a destructor is a compile error.
    ///
    /// ```
    /// struct Sum<'a>(&'a u32, &'a u32);
    ///
    /// let frame = ebbpool::PoolManager::new().enter();
    /// let (left, right) = rayon::join(|| frame.alloc(2), || frame.alloc(3));
    /// let sum = frame.alloc(Sum(left, right));
    /// assert_eq!(sum.0 + sum.1, 5);
    /// ```
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        if const { is_bulky::<T>() } {
            return self.pool().alloc_boxed(Box::new(value));
        }
        self.pool().alloc(value)
    }

    /// Calls [`Pool::alloc_with`] on the calling thread's pool.
    #[inline(always)]
    pub fn alloc_with<T>(&self, build: impl FnOnce() -> T) -> &mut T {
        self.pool().alloc_with(build)
    }

    /// Calls [`Pool::alloc_slice`] on the calling thread's pool.
    #[inline]
    pub fn alloc_slice<T>(&self, items: impl IntoIterator<Item = T>) -> &mut [T] {
        self.pool().alloc_slice(items)
    }

    /// Calls [`Pool::alloc_slice_copy`] on the calling thread's pool.
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, items: &[T]) -> &mut [T] {
        self.pool().alloc_slice_copy(items)
    }

    /// Calls [`Pool::alloc_str`] on the calling thread's pool.
    #[inline]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        self.pool().alloc_str(text)
    }

    /// Calls [`Pool::alloc_fmt`] on the calling thread's pool.
    pub fn alloc_fmt(&self, text: fmt::Arguments<'_>) -> &mut str {
        self.pool().alloc_fmt(text)
    }

    /// Calls [`Pool::autorelease`] on the calling thread's pool.
    #[inline]
    pub fn autorelease<T: ?Sized>(&self, object: Ref<T>) -> Borrowed<'_, T> {
        self.pool().autorelease(object)
    }

    /// Like [`create`](Self::create), but returns a `Key`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn insert<T: Send + Sync + 'static>(&self, value: T) -> Key<T> {
        if const { is_bulky::<T>() } {
            return self.0.insert_boxed(Box::new(value));
        }
        self.0.insert(value)
    }

    /// Like [`create_slice`](Self::create_slice), but returns a `Key`. Use it to give a pooled object a list of its
    /// own.
    ///
    /// ```
    /// use ebbpool::{Key, PoolManager};
    ///
    /// struct Route { name: Key<str>, stops: Key<[u32]> }
    ///
    /// let frame = PoolManager::new().enter();
    /// let route = frame.create(Route { name: frame.insert_str("north"), stops: frame.insert_slice(1..4) });
    /// assert_eq!(&*frame.get(route.name).unwrap(), "north");
    /// assert_eq!(*frame.get(route.stops).unwrap(), [1, 2, 3]);
    /// ```
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn insert_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Key<[T]> {
        self.0.insert_slice(items)
    }

    /// Like [`create_str`](Self::create_str), but returns a `Key`.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn insert_str(&self, text: &str) -> Key<str> {
        self.0.insert_str(text)
    }

    /// Like [`create_fmt`](Self::create_fmt), but returns a `Key`.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn insert_fmt(&self, text: fmt::Arguments<'_>) -> Key<str> {
        self.0.insert_fmt(text)
    }

    /// Keeps an existing object alive for this frame, and returns a key to it.
    ///
    /// This gives the calling thread's pool a reference to the object, unless the pool remembers making a key to it in
    /// this frame. A pool remembers up to 256 objects. So if a thread makes many keys to at most that many objects, it
    /// increments each object's reference count only once per frame.
    #[inline]
    pub fn key<T: ?Sized>(&self, object: Borrowed<'_, T>) -> Key<T> {
        self.0.key(object)
    }

    /// Like [`key`](Self::key), but takes a `&Ref`.
    #[inline]
    pub fn key_of<T: ?Sized>(&self, object: &Ref<T>) -> Key<T> {
        self.key(Ref::borrowed(object))
    }

    /// Returns the key's object, or `None` if another frame made the key.
    #[inline(always)]
    #[must_use]
    pub fn get<T: ?Sized>(&self, key: Key<T>) -> Option<Borrowed<'_, T>> {
        self.0.get(key)
    }

    /// Drops this hold, and runs [the barrier](PoolManager::end_frame) if the frame is still open. The barrier closes
    /// the frame, waits for other holds if the frame is due, and releases what is no longer held.
    ///
    /// When several threads end the same frame, the first call runs the barrier. The later calls find the frame closed,
    /// so they drain nothing, and their reports have `closed` set to false. Each thread still destroys its own
    /// [`ThreadBound`](crate::ThreadBound) values that other threads have dropped.
    ///
    /// # Panics
    /// If a destructor panics, the remaining objects are released first, and then the panic resumes.
    #[track_caller]
    pub fn end(self) -> FrameReport {
        let manager: PoolManager = self.manager().clone();
        let call = EndCall { frame: self.number(), location: Location::caller() };
        drop(self);
        manager.barrier(BarrierKind::EndFrame, Some(call))
    }
}

impl Clone for Frame {
    /// Takes another hold on the same frame.
    #[track_caller]
    fn clone(&self) -> Self {
        Self(self.0.share(|| self.manager().uncounted_handle()))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Frame").field("number", &self.number()).finish_non_exhaustive()
    }
}
