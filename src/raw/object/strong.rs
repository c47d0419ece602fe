//! `Ref`: a pointer that owns one strong count of an object.

use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::pin::Pin;

use super::pointer::Object;
use super::shape::is_bulky;
use crate::raw::destroy;
use crate::raw::header::{Counts, ObjectLayout, Place};
use crate::raw::tracking::{self, Origin};

/// A reference-counted pointer to a shared object: ebbpool's equivalent of `Arc`.
///
/// Each `Ref` owns one strong count. Cloning it adds a count (a *retain*), and dropping it gives the count up (a
/// *release*). Unlike with `Arc`, the count can be handed to a [`Pool`](crate::Pool), and a chain of objects of any
/// length is destroyed without overflowing the stack.
///
/// The price is that when a `Ref` is dropped *inside a destructor*, its object may be destroyed after that drop has
/// returned, and a panic in that object's destructor resumes from the outermost drop or drain. The same applies to
/// any rayon job that a thread picks up while one of its destructors waits in `join`, so destructors should avoid
/// calling rayon.
///
/// `Ref` has associated functions, called as `Ref::f(&object)`, so that they never hide `T`'s methods. It only
/// accepts values that are `Send + Sync + 'static`, so every `Ref` is `Send + Sync + 'static` too. Use
/// [`unsize!`](crate::unsize) to make a `Ref<dyn Trait>`.
///
/// ```
/// use ebbpool::Ref;
///
/// let texture = Ref::new(String::from("grass"));
/// let shared = texture.clone();
/// assert_eq!(Ref::strong_count(&texture), 2);
/// std::thread::spawn(move || assert_eq!(shared.len(), 5)).join().unwrap();
/// assert_eq!(Ref::into_inner(texture).as_deref(), Some("grass"));
/// ```
#[repr(transparent)]
pub struct Ref<T: ?Sized + 'static>(pub(super) Object<T>);

impl<T: Send + Sync> Ref<T> {
    /// Creates an object with a strong count of 1. It belongs to no pool.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new(value: T) -> Self {
        if const { is_bulky::<T>() } {
            return Self::from_box(Box::new(value));
        }
        Self::in_own_block(value, Origin::NONE)
    }

    // Inlining lets the value be built straight into its block.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(in crate::raw) fn in_own_block(value: T, origin: Origin) -> Self {
        // SAFETY: the block is new and of this layout.
        Self(unsafe {
            Object::emplace(ObjectLayout::of::<T>().allocate(), Place::OWN_BLOCK, value, origin)
        })
    }

    /// Creates a pinned object, whose value will never move.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn pin(value: T) -> Pin<Self> {
        if const { is_bulky::<T>() } {
            // SAFETY: as below.
            return unsafe { Pin::new_unchecked(Self::from_box(Box::new(value))) };
        }
        // SAFETY: moving the value out requires an unpinned `Ref`, and `Pin` never gives one out.
        unsafe { Pin::new_unchecked(Self::new(value)) }
    }
}

impl<T> Ref<T> {
    /// Releases this count, and returns the value if it was the last.
    ///
    /// If every owner calls this, exactly one gets the value.
    #[inline]
    pub fn into_inner(this: Self) -> Option<T> {
        let object: Object<T> = Self::into_object(this);
        // SAFETY: `this` owned the count, and whoever releases the last count owns the value.
        unsafe {
            let was_last: bool = object.header().counts().release();
            if was_last { Some(Self::move_out(object)) } else { None }
        }
    }

    /// Returns the value if this is the only strong count.
    ///
    /// # Errors
    /// Returns `this` unchanged if other strong counts exist.
    pub fn try_unwrap(this: Self) -> Result<T, Self> {
        // SAFETY: `this` owns the count, and is forgotten if the count is released.
        if !unsafe { this.counts().try_release_last() } {
            return Err(this);
        }
        // SAFETY: that was the last count, and it is not released again.
        Ok(unsafe { Self::move_out(Self::into_object(this)) })
    }

    /// Returns the value if this is the only strong count, and a clone of it otherwise.
    pub fn unwrap_or_clone(this: Self) -> T
    where
        T: Clone,
    {
        Self::try_unwrap(this).unwrap_or_else(|shared| T::clone(&shared))
    }

    /// # Safety
    /// The caller must have released the last strong count.
    #[inline]
    pub(super) unsafe fn move_out(object: Object<T>) -> T {
        tracking::died(object.header());
        // SAFETY: the caller owns the value, and with it the weak count that the strong counts shared.
        unsafe {
            let value: T = object.value.read();
            destroy::release_weak(object.header(), ObjectLayout::of::<T>);
            value
        }
    }
}

impl<T: ?Sized> Ref<T> {
    /// # Safety
    /// The caller must own a strong count of the object, and gives it up.
    #[inline(always)]
    pub(in crate::raw) unsafe fn from_object(object: Object<T>) -> Self {
        Self(object)
    }

    /// Unwraps the pointer without releasing its count, which the caller then owns.
    #[inline(always)]
    pub(in crate::raw) fn into_object(this: Self) -> Object<T> {
        ManuallyDrop::new(this).0
    }

    #[inline(always)]
    pub(in crate::raw) fn object(this: &Self) -> Object<T> {
        this.0
    }

    #[inline(always)]
    pub(super) fn counts(&self) -> &Counts {
        // SAFETY: this count keeps the header.
        unsafe { self.0.header().counts() }
    }

    /// Adds a strong count, and returns a `Ref` that owns it. This is the same as `clone`.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn retain(this: &Self) -> Self {
        this.clone()
    }

    /// Releases this strong count. This is the same as `drop`.
    #[inline]
    pub fn release(this: Self) {
        drop(this);
    }

    /// Returns the number of strong counts, including those that pools own. Other threads may change it at any
    /// time.
    #[inline]
    #[must_use]
    #[doc(alias = "getReferenceCount")]
    pub fn strong_count(this: &Self) -> usize {
        this.counts().strong()
    }

    /// Returns the number of [`Weak`](crate::Weak) pointers to this object.
    #[must_use]
    pub fn weak_count(this: &Self) -> usize {
        this.counts().weak()
    }

    /// Returns whether `a` and `b` point to the same object.
    #[inline]
    #[must_use]
    pub fn ptr_eq(a: &Self, b: &Self) -> bool {
        a.0.address() == b.0.address()
    }

    /// Returns a mutable reference to the value if this is the object's only count, strong or weak. Returns `None`
    /// if there is any other count, including one that a pool owns.
    #[inline]
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        if !this.counts().is_unique() {
            return None;
        }
        tracking::lent_mutably(this.0.header());
        // SAFETY: every usable `Borrowed` or `Key` is backed by another count or by a borrow of this `Ref`, and
        // neither exists. After `lent_mutably`, no leak report is reading the value or will start to.
        Some(unsafe { this.0.value.as_mut() })
    }

    /// Turns a trait object back into the type that it was made as. The trait need not extend `Any`.
    ///
    /// ```
    /// use ebbpool::{Ref, unsize};
    /// use std::fmt::Debug;
    ///
    /// let object = unsize!(Ref::new(7_u8) => dyn Debug);
    /// let object = Ref::downcast::<i64>(object).unwrap_err();
    /// assert_eq!(*Ref::downcast::<u8>(object).unwrap(), 7);
    /// ```
    ///
    /// # Errors
    /// Returns `this` unchanged if the object is of another type.
    pub fn downcast<U>(this: Self) -> Result<Ref<U>, Self> {
        // SAFETY: this count keeps the header.
        match unsafe { this.0.downcast::<U>() } {
            Some(object) => {
                mem::forget(this);
                Ok(Ref(object))
            }
            None => Err(this),
        }
    }
}

impl<T: ?Sized> Clone for Ref<T> {
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn clone(&self) -> Self {
        // SAFETY: this `Ref` is borrowed, so no `&mut` from it is in use, and no other `Ref` can give one out while
        // this one exists.
        unsafe { tracking::retained(self.0.header()) };
        self.counts().retain();
        Self(self.0)
    }
}

impl<T: ?Sized> Deref for Ref<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this count keeps the value.
        unsafe { self.0.value.as_ref() }
    }
}

impl<T: ?Sized> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` owns the count, and is not used again.
        unsafe { self.0.release() }
    }
}
