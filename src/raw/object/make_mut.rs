//! `Ref::make_mut`: copy on write.

use std::ffi::{CStr, OsStr};
use std::path::Path;

use super::pointer::Object;
use super::shape::Shape;
use super::strong::Ref;
use crate::raw::destroy;
use crate::raw::header::{Counts, Header, HeaderPtr, ObjectLayout, Place};
use crate::raw::tracking::{self, Origin};

/// The types that [`Ref::make_mut`] can copy. It cannot be named outside this crate.
pub trait CloneToRef: 'static {
    /// Points `this`, which is not the only count, at a new object with the same value.
    #[doc(hidden)]
    fn detach(this: &mut Ref<Self>);
}

impl<T: ?Sized + CloneToRef> Ref<T> {
    /// Returns a mutable reference to the value, first cloning it into a new object if other strong counts exist.
    ///
    /// If the only other pointers are [`Weak`](crate::Weak)s, they stop upgrading: a sized value is moved to a new
    /// object, and an unsized value is cloned into one.
    ///
    /// `T` must be a `Clone` type, a slice of `Clone` items, `str`, `Path`, `OsStr` or `CStr`.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn make_mut(this: &mut Self) -> &mut T {
        if !this.counts().is_unique() {
            T::detach(this);
        }
        Self::get_mut(this).expect("it has just been made unique")
    }
}

impl<T: Clone + Send + Sync + 'static> CloneToRef for T {
    #[inline(never)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn detach(this: &mut Ref<T>) {
        if !Ref::move_if_last(this) {
            *this = Ref::new(T::clone(this));
        }
    }
}

impl<T: Clone + Send + Sync + 'static> CloneToRef for [T] {
    #[inline(never)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn detach(this: &mut Ref<[T]>) {
        *this = Ref::from_iter(this.iter().cloned());
    }
}

macro_rules! copied {
    ($($type:ty),*) => {$(
        impl CloneToRef for $type {
            #[cfg_attr(feature = "leak-detection", track_caller)]
            fn detach(this: &mut Ref<Self>) {
                *this = Ref::from(&**this);
            }
        }
    )*};
}

copied!(str, Path, OsStr, CStr);

impl<T: Send + Sync> Ref<T> {
    /// If this is the only strong count, moves the value to a new object, away from its `Weak`s.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn move_if_last(this: &mut Self) -> bool {
        if this.counts().strong() > 1 {
            return false;
        }

        // A failed allocation may unwind, so it comes before anything changes.
        let header: HeaderPtr = ObjectLayout::of::<T>().allocate();
        // SAFETY: `this` owns the count, and is overwritten if the count is released.
        if !unsafe { this.counts().try_release_last() } {
            // SAFETY: the block is unused.
            unsafe { ObjectLayout::of::<T>().deallocate(header) };
            return false;
        }
        // SAFETY: that was the last count, so the value may move to the new block. `this` is then
        // overwritten without a second release, even if the leak registry fails to allocate.
        unsafe {
            tracking::died(this.0.header());
            header.0.write(Header::new(T::TABLE, Place::OWN_BLOCK, Counts::unique()));
            let old: Object<T> = std::mem::replace(&mut this.0, Object::of(header));
            this.0.value.copy_from_nonoverlapping(old.value, 1);
            destroy::release_weak(old.header(), ObjectLayout::of::<T>);
            tracking::born(header, Origin::NONE);
        }
        true
    }
}
