//! `Weak`: a pointer that keeps an object's memory allocated, but does not keep its value alive.

use std::fmt;
use std::ptr::{self, NonNull};

use super::pointer::Object;
use super::shape::Shape;
use super::strong::Ref;
use crate::raw::destroy;
use crate::raw::header::{Counts, Header, HeaderPtr, ObjectLayout, Place};
use crate::raw::tracking::{self, Origin};

/// A pointer that does not keep its object alive. It stops upgrading before the object's destructor runs.
///
/// ```
/// use ebbpool::Ref;
///
/// let target = Ref::new(7);
/// let weak = Ref::downgrade(&target);
/// assert_eq!(weak.upgrade().as_deref(), Some(&7));
/// drop(target);
/// assert!(weak.upgrade().is_none());
/// ```
pub struct Weak<T: ?Sized + 'static>(Object<T>);

/// The sentinel address of `Weak::new`. No value can be there, since every value is aligned to 8 bytes.
const NOWHERE: usize = usize::MAX;

impl<T: Send + Sync> Ref<T> {
    /// Creates an object that can hold a [`Weak`] to itself. The `Weak` cannot be upgraded until `build` has
    /// returned.
    ///
    /// ```
    /// use ebbpool::{Ref, Weak};
    ///
    /// struct Widget(Weak<Widget>);
    /// let widget = Ref::new_cyclic(|me| Widget(me.clone()));
    /// assert!(Ref::ptr_eq(&widget, &widget.0.upgrade().unwrap()));
    /// ```
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_cyclic(build: impl FnOnce(&Weak<T>) -> T) -> Self {
        Self::build_cyclic(build, Origin::NONE)
    }

    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(in crate::raw) fn build_cyclic(build: impl FnOnce(&Weak<T>) -> T, origin: Origin) -> Self {
        let header: HeaderPtr = ObjectLayout::of::<T>().allocate();
        // SAFETY: the block is new. The object starts with one weak count and no strong count, so if `build`
        // panics, dropping `weak` frees the block.
        let weak: Weak<T> = unsafe {
            header.0.write(Header::new(T::TABLE, Place::OWN_BLOCK, Counts::unborn()));
            Weak::from_object(Object::of(header))
        };
        let object: Object<T> = weak.0;
        // SAFETY: nobody can upgrade, and so read the value, before it is given a strong count.
        unsafe {
            object.value.write(build(&weak));
            std::mem::forget(weak);
            tracking::born(header, origin);
            header.counts().finish_birth();
            Self::from_object(object)
        }
    }
}

impl<T: ?Sized> Ref<T> {
    /// Creates a `Weak` pointer to the object, which does not keep the value alive.
    #[must_use]
    pub fn downgrade(this: &Self) -> Weak<T> {
        // There is no need to call `share`: creating the first `Ref` to a pooled object already marked it as
        // shared.
        this.counts().retain_weak();
        Weak(Self::object(this))
    }
}

impl<T> Weak<T> {
    /// Creates a `Weak` that points to no object and never upgrades. It does not allocate.
    #[must_use]
    pub const fn new() -> Self {
        // SAFETY: `Object::at` accepts this sentinel.
        Self(unsafe { Object::at(NonNull::new_unchecked(ptr::without_provenance_mut(NOWHERE))) })
    }
}

impl<T: ?Sized> Weak<T> {
    /// # Safety
    /// The caller must own a weak count of the object, and gives it up.
    pub(super) unsafe fn from_object(object: Object<T>) -> Self {
        Self(object)
    }

    #[inline]
    fn counts(&self) -> Option<&Counts> {
        // SAFETY: this count keeps the header, if there is one.
        (self.0.address() != NOWHERE).then(|| unsafe { self.0.header().counts() })
    }

    /// Returns a new `Ref` to the object, or `None` if the object has no strong count left.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn upgrade(&self) -> Option<Ref<T>> {
        if !self.counts()?.try_retain() {
            return None;
        }
        // SAFETY: the strong count has just been added, and no `&mut` can be in use while a `Weak` exists.
        unsafe {
            tracking::retained(self.0.header());
            Some(Ref::from_object(self.0))
        }
    }

    /// Returns the number of strong counts of the object.
    #[must_use]
    pub fn strong_count(&self) -> usize {
        self.counts().map_or(0, Counts::strong)
    }

    /// Returns the number of `Weak` pointers to the object, or 0 if it has no strong count.
    #[must_use]
    pub fn weak_count(&self) -> usize {
        self.counts().map_or(0, Counts::weak)
    }

    /// Returns whether both point to the same object, or both point to no object.
    #[must_use]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.0.address() == other.0.address()
    }

    /// Returns a raw pointer to the value. It may be dereferenced only while a strong count exists.
    #[must_use]
    pub fn as_ptr(&self) -> *const T {
        self.0.value.as_ptr()
    }
}

impl<T: ?Sized> Clone for Weak<T> {
    #[inline]
    fn clone(&self) -> Self {
        if let Some(counts) = self.counts() {
            counts.retain_weak();
        }
        Self(self.0)
    }
}

impl<T: ?Sized> Drop for Weak<T> {
    #[inline]
    fn drop(&mut self) {
        if self.counts().is_some() {
            // SAFETY: `self` owns the weak count, and is not used again.
            unsafe { destroy::release_weak(self.0.header(), || self.0.header().layout()) }
        }
    }
}

impl<T> Default for Weak<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> fmt::Debug for Weak<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(Weak)")
    }
}
