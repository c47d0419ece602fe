//! Holding counts as raw pointers, for example in the user data of C callbacks.

use std::ptr::NonNull;

use super::borrowed::Borrowed;
use super::pointer::{Object, share};
use super::strong::Ref;
use super::weak::Weak;
use crate::raw::header::Counts;
use crate::raw::tracking;

impl<T: ?Sized> Ref<T> {
    /// Returns a raw pointer to the value. `this` keeps its count.
    #[must_use]
    pub fn as_ptr(this: &Self) -> *const T {
        Self::object(this).value.as_ptr()
    }

    /// Turns this count into a pointer to the value, to be given to [`Ref::from_raw`] or
    /// [`Ref::release_raw`] later.
    ///
    /// ```
    /// use ebbpool::Ref;
    /// use std::ffi::c_void;
    ///
    /// extern "C" fn on_done(user_data: *const c_void) {
    ///     // SAFETY: the caller passes on the count from `into_raw`, once.
    ///     let name = unsafe { Ref::from_raw(user_data.cast::<String>()) };
    ///     assert_eq!(*name, "door");
    /// }
    /// on_done(Ref::into_raw(Ref::new(String::from("door"))).cast());
    /// ```
    #[must_use = "the count leaks unless the pointer is released"]
    pub fn into_raw(this: Self) -> *const T {
        Self::into_object(this).value.as_ptr()
    }

    /// Takes back a count that was held as a pointer.
    ///
    /// # Safety
    /// `pointer` must come from [`Ref::into_raw`], [`Ref::as_ptr`] or [`Borrowed::as_ptr`] for this
    /// same `T`. The caller must own a count from `into_raw` or [`Ref::retain_raw`], and gives it up.
    ///
    /// # Panics
    /// With `leak-detection`, if the object is dead, or if pools own all of its counts.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub unsafe fn from_raw(pointer: *const T) -> Self {
        tracking::check_release(pointer.addr());
        // SAFETY: it is an object's address, and the count that the caller owned goes with it.
        unsafe { Self::from_object(Object::at(NonNull::new_unchecked(pointer.cast_mut()))) }
    }

    /// Adds a count, which the caller then owns.
    ///
    /// # Safety
    /// `pointer` must be as for [`Ref::from_raw`]. The object must be alive throughout the call, and no `&mut T` to
    /// it may exist. If only a pool keeps the object alive, the call must happen before that pool's drain.
    ///
    /// # Panics
    /// With `leak-detection`, if the object is dead.
    #[doc(alias = "increment_strong_count")]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub unsafe fn retain_raw(pointer: *const T) {
        tracking::check_retain(pointer.addr());
        // SAFETY: it is the address of an object that is alive throughout.
        unsafe {
            share(Object::at(NonNull::new_unchecked(pointer.cast_mut())).header(), Counts::retain)
        }
    }

    /// Gives up a count that was held as a pointer.
    ///
    /// # Safety
    /// As for [`Ref::from_raw`].
    ///
    /// # Panics
    /// As for [`Ref::from_raw`].
    #[doc(alias = "decrement_strong_count")]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub unsafe fn release_raw(pointer: *const T) {
        // SAFETY: `from_raw` has the same contract as this function.
        drop(unsafe { Self::from_raw(pointer) });
    }
}

impl<T: ?Sized> Borrowed<'_, T> {
    /// Returns a raw pointer to the value, which [`Ref::retain_raw`] accepts while the object is alive.
    #[must_use]
    pub fn as_ptr(this: Self) -> *const T {
        Self::object(this).value.as_ptr()
    }
}

impl<T: ?Sized> Weak<T> {
    /// Turns this weak count into a pointer to the value, to be given to [`Weak::from_raw`] later.
    ///
    /// ```
    /// use ebbpool::{Ref, Weak};
    ///
    /// let door = Ref::new(7);
    /// let user_data = Ref::downgrade(&door).into_raw();
    /// // SAFETY: it is from `into_raw`, and is taken back once.
    /// assert_eq!(unsafe { Weak::from_raw(user_data) }.upgrade(), Some(door));
    /// ```
    #[must_use = "the count leaks unless the pointer is taken back"]
    pub fn into_raw(self) -> *const T {
        std::mem::ManuallyDrop::new(self).as_ptr()
    }

    /// Takes back a weak count that was held as a pointer.
    ///
    /// # Safety
    /// `pointer` must come from [`Weak::into_raw`] for this same `T`, and be taken back only once.
    #[must_use]
    pub unsafe fn from_raw(pointer: *const T) -> Self {
        // SAFETY: it was a `Weak`'s pointer, and the count that the caller owned goes with it.
        unsafe { Self::from_object(Object::at(NonNull::new_unchecked(pointer.cast_mut()))) }
    }
}
