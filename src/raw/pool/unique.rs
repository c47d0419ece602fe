//! `Unique`: a pointer to a new object, which can be mutated until `Unique::share` turns the pointer into a `Borrowed`.
//! That call adds no count, so the object is still unshared as far as a drain is concerned.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::pool::Pool;
use crate::raw::object::shape::is_bulky;
use crate::raw::object::{Borrowed, Object, Unsize};
use crate::raw::tracking;

/// A pointer to a new object in a pool. Nothing else points to the object yet, so it can be mutated.
///
/// The pool owns the object's reference count from the start. So the pool releases the object in the usual order
/// when it drains, whether the `Unique` was shared, dropped or forgotten.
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

/// Keeps `Unique` from being `Copy`. Its other fields are all `Copy`, so without this field, safe code elsewhere in
/// the crate could implement `Copy` for it.
struct NotCopy;

impl<'a, T: ?Sized> Unique<'a, T> {
    /// # Safety
    /// The object's only count must be a pool's, and `object` the only pointer to it.
    #[inline(always)]
    pub(in crate::raw) unsafe fn new(object: Borrowed<'a, T>) -> Self {
        tracking::lent_mutably(Borrowed::object(object).header());
        Self(Borrowed::object(object), PhantomData, NotCopy)
    }

    /// Gives up mutable access, and returns a pointer that can be copied, retained or turned into a key. The
    /// conversion costs nothing.
    #[inline(always)]
    #[must_use]
    pub fn share(this: Self) -> Borrowed<'a, T> {
        // SAFETY: the pool's count keeps the object alive for `'a`, and its only mutable pointer is consumed here.
        unsafe {
            tracking::shared(this.0.header());
            Borrowed::from_object(this.0)
        }
    }
}

impl Pool {
    /// Creates an object as [`Self::create`] does, but lets you mutate the value before sharing it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_mut<T: Send + Sync + 'static>(&self, value: T) -> Unique<'_, T> {
        if const { is_bulky::<T>() } {
            return self.create_mut_boxed(Box::new(value));
        }
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create(value)) }
    }

    /// Like `create_mut`, for a value that [is bulky](is_bulky).
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn create_mut_boxed<T: Send + Sync + 'static>(
        &self,
        value: Box<T>,
    ) -> Unique<'_, T> {
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create_boxed(value)) }
    }

    /// Creates a slice as [`Self::create_slice`] does, but lets you mutate the items before sharing them.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice_mut<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Unique<'_, [T]> {
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create_slice(items)) }
    }

    /// Creates a string as [`Self::create_str`] does, but lets you mutate the text before sharing it.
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
        // SAFETY: the pool's count keeps the value alive.
        unsafe { self.0.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Unique<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only pointer to the value, and before the drain the pool reads only the header.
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
        // SAFETY: `coerced` has the same address as the original pointer, so it is not null.
        Unique(unsafe { Object::at(NonNull::new_unchecked(coerced)) }, PhantomData, NotCopy)
    }
}
