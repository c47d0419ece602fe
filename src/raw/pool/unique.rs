//! `Unique`: a new object, which may be changed until it is shared.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::pool::Pool;
use crate::raw::object::shape::is_bulky;
use crate::raw::object::{Borrowed, Object, Unsize};
use crate::raw::tracking;

/// A new object in a pool, which nothing else points to yet, and which can so be changed.
///
/// The pool owns its count from the start. So it dies when the pool drains, in its turn, whether it
/// was shared, dropped or forgotten.
///
/// ```
/// use ebbpool::{AutoreleasePool, Borrowed, Unique};
///
/// let pool = AutoreleasePool::new();
/// let mut scores = pool.create_slice_mut([30, 10, 20]);
/// scores.sort();
/// let scores: Borrowed<'_, [u32]> = Unique::share(scores);
/// assert_eq!(*scores, [10, 20, 30]);
/// ```
#[repr(transparent)]
pub struct Unique<'a, T: ?Sized + 'static>(Object<T>, PhantomData<&'a mut ()>, NotCopy);

/// Every other field of a `Unique` is `Copy`, so without this one, safe code elsewhere in the crate could make a
/// `Unique` `Copy` too.
struct NotCopy;

impl<'a, T: ?Sized> Unique<'a, T> {
    /// # Safety
    /// The object's only count must be a pool's, and `object` the only pointer to it.
    #[inline(always)]
    pub(in crate::raw) unsafe fn new(object: Borrowed<'a, T>) -> Self {
        tracking::lent_mutably(Borrowed::object(object).header());
        Self(Borrowed::object(object), PhantomData, NotCopy)
    }

    /// Gives up changing it, for a pointer that can be copied, keyed and retained. It costs nothing.
    #[inline(always)]
    #[must_use]
    pub fn share(this: Self) -> Borrowed<'a, T> {
        // SAFETY: the pool's count backs it for `'a`, and the only way to change it has gone.
        unsafe {
            tracking::shared(this.0.header());
            Borrowed::from_object(this.0)
        }
    }
}

impl Pool {
    /// [`Self::create`], for a value that is changed before it is shared.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_mut<T: Send + Sync + 'static>(&self, value: T) -> Unique<'_, T> {
        if const { is_bulky::<T>() } {
            return self.create_mut_boxed(Box::new(value));
        }
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create(value)) }
    }

    /// The same, for a value that [is bulky](is_bulky).
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn create_mut_boxed<T: Send + Sync + 'static>(
        &self,
        value: Box<T>,
    ) -> Unique<'_, T> {
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create_boxed(value)) }
    }

    /// [`Self::create_slice`], for items that are changed before they are shared.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice_mut<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Unique<'_, [T]> {
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create_slice(items)) }
    }

    /// [`Self::create_str`], for text that is changed before it is shared.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str_mut(&self, text: &str) -> Unique<'_, str> {
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create_str(text)) }
    }
}

impl<'a, T: ?Sized> From<Unique<'a, T>> for Borrowed<'a, T> {
    #[inline(always)]
    fn from(object: Unique<'a, T>) -> Self {
        Unique::share(object)
    }
}

impl<T: ?Sized> Deref for Unique<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the pool's count keeps the value.
        unsafe { self.0.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Unique<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only pointer to it, and the pool reads only its header before the drain.
        unsafe { self.0.value.as_mut() }
    }
}

impl<'a, T: ?Sized> Unsize for Unique<'a, T> {
    type Target = T;
    type With<U: ?Sized + 'static> = Unique<'a, U>;

    fn raw(this: &Self) -> *mut T {
        this.0.value.as_ptr()
    }

    unsafe fn with_raw<U: ?Sized + 'static>(_: Self, coerced: *mut U) -> Unique<'a, U> {
        // SAFETY: it is the same address, so it is not null.
        Unique(unsafe { Object::at(NonNull::new_unchecked(coerced)) }, PhantomData, NotCopy)
    }
}
