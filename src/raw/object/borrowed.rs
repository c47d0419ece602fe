//! `Borrowed`: a pointer that owns no count. Its lifetime ties it to the pool, slot or `Ref` that does own one.

use std::marker::PhantomData;
use std::ops::Deref;

use super::pointer::{Object, share};
use super::strong::Ref;
use super::weak::Weak;
use crate::raw::header::Counts;
use crate::raw::tracking;

/// A pointer to an object that a pool, a slot or a [`Ref`] keeps alive for `'a`.
///
/// A `Borrowed` owns no count, so copying it or sending it to another thread never writes to the object. Unlike
/// `&T`, it can be [retained](Self::retain) to outlive `'a`.
///
/// ```
/// use ebbpool::{AutoreleasePool, Ref};
///
/// let kept: Ref<u32> = {
///     let pool = AutoreleasePool::new();
///     let score = pool.create(10);
///     assert_eq!(*score + *score, 20);
///     score.retain()
/// };
/// assert_eq!(Ref::strong_count(&kept), 1);
/// ```
#[repr(transparent)]
pub struct Borrowed<'a, T: ?Sized + 'static>(Object<T>, PhantomData<&'a ()>);

impl<T: ?Sized> Ref<T> {
    /// Lends the object as a `Copy` pointer that owns no count.
    #[inline]
    #[must_use]
    pub fn borrowed(this: &Self) -> Borrowed<'_, T> {
        // SAFETY: this count is borrowed for as long as the result lives.
        unsafe { Borrowed::from_object(Self::object(this)) }
    }
}

impl<'a, T: ?Sized> From<&'a Ref<T>> for Borrowed<'a, T> {
    #[inline]
    fn from(object: &'a Ref<T>) -> Self {
        Ref::borrowed(object)
    }
}

impl<'a, T: ?Sized> Borrowed<'a, T> {
    /// # Safety
    /// A strong count must keep the object alive for `'a`, and nobody may take that count or borrow it mutably
    /// meanwhile.
    #[inline(always)]
    pub(in crate::raw) unsafe fn from_object(object: Object<T>) -> Self {
        Self(object, PhantomData)
    }

    #[inline(always)]
    pub(in crate::raw) fn object(this: Self) -> Object<T> {
        this.0
    }

    /// The value's address, which tells live objects apart.
    #[inline(always)]
    pub(crate) fn address(this: Self) -> usize {
        this.0.address()
    }

    /// Adds a strong count and returns it as a `Ref`, so that the object can outlive `'a`.
    ///
    /// This is the only inherent method of `Borrowed` that takes `self`. It hides any `retain` method of `T`, which
    /// you can call as `(*object).retain(..)`.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn retain(self) -> Ref<T> {
        // SAFETY: the backing count keeps the object, and the `Ref` owns the new one.
        unsafe {
            tracking::retained(self.0.header());
            share(self.0.header(), Counts::retain);
            Ref::from_object(self.0)
        }
    }

    /// Returns a reference to the value that lasts for all of `'a`. A reference from `Deref` lasts only as long as
    /// this copy of the pointer.
    #[inline(always)]
    #[must_use]
    pub fn get_ref(this: Self) -> &'a T {
        // SAFETY: the backing count keeps the value for `'a`.
        unsafe { this.0.value.as_ref() }
    }

    /// Returns the number of strong counts, including those that pools own.
    #[inline]
    #[must_use]
    pub fn strong_count(this: Self) -> usize {
        // SAFETY: the backing count keeps the header.
        unsafe { this.0.header().counts() }.strong()
    }

    /// Creates a `Weak` pointer to the object, which does not keep the value alive.
    #[must_use]
    pub fn downgrade(this: Self) -> Weak<T> {
        // SAFETY: the backing count keeps the header, and the `Weak` owns the new one.
        unsafe {
            share(this.0.header(), Counts::retain_weak);
            Weak::from_object(this.0)
        }
    }

    /// Returns whether `a` and `b` point to the same object.
    #[inline]
    #[must_use]
    pub fn ptr_eq(a: Self, b: Borrowed<'_, T>) -> bool {
        a.0.address() == b.0.address()
    }

    /// Returns the object as a `U` if it was created as that type, and `None` otherwise.
    #[must_use]
    pub fn downcast<U>(this: Self) -> Option<Borrowed<'a, U>> {
        // SAFETY: the same count backs the result.
        unsafe { this.0.downcast().map(|object| Borrowed::from_object(object)) }
    }
}

impl<T: ?Sized> Clone for Borrowed<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Borrowed<'_, T> {}

impl<T: ?Sized> Deref for Borrowed<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        Self::get_ref(*self)
    }
}
