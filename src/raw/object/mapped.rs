//! Pointers to a part of an object, such as a field, that keep the whole object alive.
//!
//! Each stores a pointer to the *part*, and the header of the object, which is called the *whole*.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use super::borrowed::Borrowed;
use super::pointer;
use super::strong::Ref;
use crate::raw::header::{Counts, HeaderPtr};
use crate::raw::{destroy, tracking};

/// A reference that was derived from a shared borrow of a whole object, and that is valid for as long as that
/// object lives. It owns nothing and, like the other object pointers, is invariant.
struct Part<U: ?Sized + 'static> {
    whole: HeaderPtr,
    part: NonNull<U>,
    invariant: PhantomData<*mut U>,
}

// SAFETY: a `Part` acts as a `&U`. The whole object is Send and Sync, as every object is.
unsafe impl<U: ?Sized + Sync> Send for Part<U> {}
// SAFETY: as for Send.
unsafe impl<U: ?Sized + Sync> Sync for Part<U> {}
impl<U: ?Sized + RefUnwindSafe> UnwindSafe for Part<U> {}
impl<U: ?Sized + RefUnwindSafe> RefUnwindSafe for Part<U> {}

impl<U: ?Sized> Clone for Part<U> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<U: ?Sized> Copy for Part<U> {}

/// A pointer to a part of an object, which owns one strong count of the whole object. It comes from [`Ref::map`].
///
/// The type of the whole object does not appear in this type. A `MappedRef` is `Send` and `Sync` if the part is
/// `Sync`, as any field of an object is.
///
/// ```
/// use ebbpool::{MappedRef, Ref};
///
/// struct Atlas { pixels: Vec<u8> }
///
/// let atlas = Ref::new(Atlas { pixels: vec![1, 2, 3, 4] });
/// let sprite: MappedRef<[u8]> = Ref::map(atlas, |atlas| &atlas.pixels[2..]);
/// std::thread::spawn(move || assert_eq!(*sprite, [3, 4])).join().unwrap();
/// ```
pub struct MappedRef<U: ?Sized + 'static>(Part<U>);

/// A pointer to a part of an object that something else keeps alive for `'a`. It comes from [`Borrowed::map`].
///
/// It is to a [`MappedRef`] what a [`Borrowed`] is to a [`Ref`]: it is `Copy`, owns no count, and can
/// be retained.
///
/// ```
/// use ebbpool::{AutoreleasePool, Borrowed};
///
/// let pool = AutoreleasePool::new();
/// let verb = Borrowed::map(pool.create_str("open door"), |line| &line[..4]).retain();
/// drop(pool);
/// assert_eq!(&*verb, "open");
/// ```
pub struct MappedBorrowed<'a, U: ?Sized + 'static>(Part<U>, PhantomData<&'a ()>);

impl<'a, T: ?Sized> From<Borrowed<'a, T>> for MappedBorrowed<'a, T> {
    /// Converts the pointer into a mapped pointer to the whole value.
    #[inline]
    fn from(whole: Borrowed<'a, T>) -> Self {
        let object: pointer::Object<T> = Borrowed::object(whole);
        Self(
            Part { whole: object.header(), part: object.value, invariant: PhantomData },
            PhantomData,
        )
    }
}

impl<T: ?Sized> From<Ref<T>> for MappedRef<T> {
    /// Converts the pointer into a mapped pointer to the whole value.
    #[inline]
    fn from(whole: Ref<T>) -> Self {
        Self(MappedBorrowed::from(Ref::borrowed(&ManuallyDrop::new(whole))).0)
    }
}

impl<'a, U: ?Sized> MappedBorrowed<'a, U> {
    /// Narrows the pointer to a smaller part, which the closure selects.
    #[inline]
    #[must_use]
    pub fn map<V: ?Sized>(this: Self, part: impl FnOnce(&U) -> &V) -> MappedBorrowed<'a, V> {
        Self::filter_map(this, |value| Some(part(value))).expect("it has just been given")
    }

    /// Like [`Self::map`], but the closure may return `None` if the part does not exist.
    #[inline]
    #[must_use]
    pub fn filter_map<V: ?Sized>(
        this: Self,
        part: impl FnOnce(&U) -> Option<&V>,
    ) -> Option<MappedBorrowed<'a, V>> {
        // The closure must accept any lifetime, so its result is valid for as long as the object is.
        let part: NonNull<V> = NonNull::from(part(&this)?);
        Some(MappedBorrowed(
            Part { whole: this.0.whole, part, invariant: PhantomData },
            PhantomData,
        ))
    }

    /// Adds a strong count of the whole object, so that the part can outlive `'a`.
    ///
    /// This is the only inherent method of `MappedBorrowed` that takes `self`. It hides any `retain` method of `U`.
    #[inline]
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn retain(self) -> MappedRef<U> {
        // SAFETY: a count backs the whole for `'a`, and the result owns the new one.
        unsafe {
            tracking::retained(self.0.whole);
            pointer::share(self.0.whole, Counts::retain);
        }
        MappedRef(self.0)
    }

    /// Returns a reference to the part that lasts for all of `'a`. A reference from `Deref` lasts only as long as
    /// this copy of the pointer.
    #[inline(always)]
    #[must_use]
    pub fn get_ref(this: Self) -> &'a U {
        // SAFETY: a count backs the whole for `'a`, so nobody can destroy or change it.
        unsafe { this.0.part.as_ref() }
    }
}

impl<'a, T: ?Sized> Borrowed<'a, T> {
    /// Returns a pointer to the part of the object that the closure selects. Unlike a plain reference, the result
    /// can be retained.
    #[inline]
    #[must_use]
    pub fn map<U: ?Sized>(this: Self, part: impl FnOnce(&T) -> &U) -> MappedBorrowed<'a, U> {
        MappedBorrowed::map(this.into(), part)
    }

    /// Like [`Self::map`], but the closure may return `None` if the part does not exist.
    #[inline]
    #[must_use]
    #[doc(alias = "try_map")]
    pub fn filter_map<U: ?Sized>(
        this: Self,
        part: impl FnOnce(&T) -> Option<&U>,
    ) -> Option<MappedBorrowed<'a, U>> {
        MappedBorrowed::filter_map(this.into(), part)
    }
}

impl<U: ?Sized> MappedRef<U> {
    /// Lends the part as a `Copy` pointer that owns no count.
    #[inline]
    #[must_use]
    pub fn borrowed(this: &Self) -> MappedBorrowed<'_, U> {
        MappedBorrowed(this.0, PhantomData)
    }

    /// Narrows the pointer to a smaller part, which the closure selects. The count moves to the result.
    #[inline]
    #[must_use]
    pub fn map<V: ?Sized>(this: Self, part: impl FnOnce(&U) -> &V) -> MappedRef<V> {
        let part: Part<V> = MappedBorrowed::map(Self::borrowed(&this), part).0;
        std::mem::forget(this);
        MappedRef(part)
    }

    /// Like [`Self::map`], but the closure may return `None` if the part does not exist.
    ///
    /// # Errors
    /// Returns `this` unchanged if the closure returns `None`.
    #[inline]
    pub fn filter_map<V: ?Sized>(
        this: Self,
        part: impl FnOnce(&U) -> Option<&V>,
    ) -> Result<MappedRef<V>, Self> {
        let Some(MappedBorrowed(part, _)) = MappedBorrowed::filter_map(Self::borrowed(&this), part)
        else {
            return Err(this);
        };
        std::mem::forget(this);
        Ok(MappedRef(part))
    }

    #[cfg(feature = "leak-detection")]
    pub(super) fn whole(this: &Self) -> HeaderPtr {
        this.0.whole
    }

    /// Returns the number of strong counts of the whole object, including those that pools own.
    #[must_use]
    pub fn strong_count(this: &Self) -> usize {
        // SAFETY: this count keeps the header.
        unsafe { this.0.whole.counts() }.strong()
    }
}

impl<T: ?Sized> Ref<T> {
    /// Converts this `Ref` into a pointer to a part of the object. The result keeps the whole object alive.
    ///
    /// See [`MappedRef`] for an example.
    #[inline]
    #[must_use]
    pub fn map<U: ?Sized>(this: Self, part: impl FnOnce(&T) -> &U) -> MappedRef<U> {
        MappedRef::map(this.into(), part)
    }

    /// Like [`Self::map`], but the closure may return `None` if the part does not exist.
    ///
    /// ```
    /// use ebbpool::Ref;
    ///
    /// let frames = Ref::new(vec!["idle", "run"]);
    /// let frames = Ref::filter_map(frames, |frames| frames.get(2)).unwrap_err();
    /// assert_eq!(*Ref::filter_map(frames, |frames| frames.get(1)).unwrap(), "run");
    /// ```
    ///
    /// # Errors
    /// Returns `this` unchanged if the closure returns `None`.
    #[inline]
    #[doc(alias = "try_map")]
    pub fn filter_map<U: ?Sized>(
        this: Self,
        part: impl FnOnce(&T) -> Option<&U>,
    ) -> Result<MappedRef<U>, Self> {
        let Some(MappedBorrowed(part, _)) = Borrowed::filter_map(Self::borrowed(&this), part)
        else {
            return Err(this);
        };
        std::mem::forget(this);
        Ok(MappedRef(part))
    }
}

impl<U: ?Sized> Clone for MappedBorrowed<'_, U> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<U: ?Sized> Copy for MappedBorrowed<'_, U> {}

impl<U: ?Sized> Deref for MappedBorrowed<'_, U> {
    type Target = U;

    #[inline(always)]
    fn deref(&self) -> &U {
        Self::get_ref(*self)
    }
}

impl<U: ?Sized> Clone for MappedRef<U> {
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn clone(&self) -> Self {
        Self::borrowed(self).retain()
    }
}

impl<U: ?Sized> Deref for MappedRef<U> {
    type Target = U;

    #[inline(always)]
    fn deref(&self) -> &U {
        MappedBorrowed::get_ref(Self::borrowed(self))
    }
}

impl<U: ?Sized> Drop for MappedRef<U> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` owns the count, and is not used again.
        unsafe { destroy::release(self.0.whole) }
    }
}
