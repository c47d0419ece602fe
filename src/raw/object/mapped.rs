//! Pointers to a part of an object, which keep the whole.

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

/// A reference that was taken from a shared borrow of a whole object, and that is valid for as long as
/// that object lives. It owns nothing, and like every pointer here it is invariant.
struct Part<U: ?Sized + 'static> {
    whole: HeaderPtr,
    part: NonNull<U>,
    invariant: PhantomData<*mut U>,
}

// SAFETY: it is a `&U`. The whole is Send and Sync, as every object is.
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

/// A part of an object, and one count of the whole. It comes from [`Ref::map`].
///
/// Its type does not name the whole. It is `Send` and `Sync` if the part is `Sync`, as any field is.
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

/// A part of an object that is kept alive for `'a`. It comes from [`Borrowed::map`].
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
    /// The whole, as a part of itself.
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
    /// The whole, as a part of itself.
    #[inline]
    fn from(whole: Ref<T>) -> Self {
        Self(MappedBorrowed::from(Ref::borrowed(&ManuallyDrop::new(whole))).0)
    }
}

impl<'a, U: ?Sized> MappedBorrowed<'a, U> {
    /// A part of this part.
    #[inline]
    #[must_use]
    pub fn map<V: ?Sized>(this: Self, part: impl FnOnce(&U) -> &V) -> MappedBorrowed<'a, V> {
        Self::filter_map(this, |value| Some(part(value))).expect("it has just been given")
    }

    /// [`Self::map`], for a part that may not be there.
    #[inline]
    #[must_use]
    pub fn filter_map<V: ?Sized>(
        this: Self,
        part: impl FnOnce(&U) -> Option<&V>,
    ) -> Option<MappedBorrowed<'a, V>> {
        // The closure works for any lifetime, so its result lasts for as long as its argument could.
        let part: NonNull<V> = NonNull::from(part(&this)?);
        Some(MappedBorrowed(
            Part { whole: this.0.whole, part, invariant: PhantomData },
            PhantomData,
        ))
    }

    /// Adds a count of the whole, so that the part can outlive `'a`.
    ///
    /// This is the one method, so it hides a `retain` of `U`'s own.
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

    /// The part, for the whole of `'a`. `Deref` lends it only while this copy lives.
    #[inline(always)]
    #[must_use]
    pub fn get_ref(this: Self) -> &'a U {
        // SAFETY: a count backs the whole for `'a`, so nobody can destroy or change it.
        unsafe { this.0.part.as_ref() }
    }
}

impl<'a, T: ?Sized> Borrowed<'a, T> {
    /// Points at a part of the object. Unlike a plain reference to it, the result can be retained.
    #[inline]
    #[must_use]
    pub fn map<U: ?Sized>(this: Self, part: impl FnOnce(&T) -> &U) -> MappedBorrowed<'a, U> {
        MappedBorrowed::map(this.into(), part)
    }

    /// [`Self::map`], for a part that may not be there.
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

    /// A part of this part, with the same count.
    #[inline]
    #[must_use]
    pub fn map<V: ?Sized>(this: Self, part: impl FnOnce(&U) -> &V) -> MappedRef<V> {
        let part: Part<V> = MappedBorrowed::map(Self::borrowed(&this), part).0;
        std::mem::forget(this);
        MappedRef(part)
    }

    /// [`Self::map`], for a part that may not be there.
    ///
    /// # Errors
    /// Gives this back if the closure gives `None`.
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

    /// The number of strong counts of the whole, pooled ones included.
    #[must_use]
    pub fn strong_count(this: &Self) -> usize {
        // SAFETY: this count keeps the header.
        unsafe { this.0.whole.counts() }.strong()
    }
}

impl<T: ?Sized> Ref<T> {
    /// Turns this count into a pointer to a part of the object, which keeps the whole alive.
    ///
    /// See [`MappedRef`] for an example.
    #[inline]
    #[must_use]
    pub fn map<U: ?Sized>(this: Self, part: impl FnOnce(&T) -> &U) -> MappedRef<U> {
        MappedRef::map(this.into(), part)
    }

    /// [`Self::map`], for a part that may not be there.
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
    /// Gives the count back if the closure gives `None`.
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
        // SAFETY: this is the count, and it is not used again.
        unsafe { destroy::release(self.0.whole) }
    }
}
