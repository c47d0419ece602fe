//! Objects that are allocated first and initialised afterwards, so that a large value never has to be on the stack.

use std::mem::MaybeUninit;

use super::pointer::Object;
use super::shape::Shape;
use super::slices;
use super::strong::Ref;
use crate::raw::header::{Counts, Header, HeaderPtr, ObjectLayout, Place, TableAndPlace};
use crate::raw::tracking::{self, Origin};

impl<T: Send + Sync> Ref<T> {
    /// Creates an object with an uninitialised value, without putting a copy of the value on the stack.
    ///
    /// ```
    /// use ebbpool::Ref;
    ///
    /// let mut score = Ref::<u32>::new_uninit();
    /// Ref::get_mut(&mut score).unwrap().write(7);
    /// // SAFETY: it has just been written.
    /// assert_eq!(*unsafe { Ref::assume_init(score) }, 7);
    /// ```
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_uninit() -> Ref<MaybeUninit<T>> {
        let header: HeaderPtr = ObjectLayout::of::<T>().allocate();
        // SAFETY: the block is new and of this layout, and the value needs no bytes written.
        unsafe {
            header.0.write(Header::new(
                MaybeUninit::<T>::TABLE,
                Place::OWN_BLOCK,
                Counts::unique(),
            ));
            tracking::born(header, Origin::NONE);
            Ref::from_object(Object::of(header))
        }
    }

    /// Like [`Self::new_uninit`], but fills the value with zero bytes.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_zeroed() -> Ref<MaybeUninit<T>> {
        let object: Ref<MaybeUninit<T>> = Self::new_uninit();
        tracking::lent_mutably(Ref::object(&object).header());
        // SAFETY: nothing else has the object yet.
        unsafe { Ref::object(&object).value.write_bytes(0, 1) };
        object
    }

    /// Converts the object to a `Ref<T>`, once its value has been initialised.
    ///
    /// # Safety
    /// As for [`MaybeUninit::assume_init`].
    ///
    /// # Panics
    /// If the object has any other count, strong or weak, since that pointer would be left with the wrong type.
    #[must_use]
    pub unsafe fn assume_init(this: Ref<MaybeUninit<T>>) -> Self {
        // SAFETY: `MaybeUninit<T>` has the layout of `T`, and the caller guarantees that the value is initialised.
        unsafe { Self::from_object(Object::at(retype::<_, T>(this).value.cast())) }
    }
}

impl<T: Send + Sync> Ref<[T]> {
    /// Like [`Ref::new_uninit`], but creates a slice of `len` uninitialised items.
    ///
    /// # Panics
    /// If the slice would be too large for memory.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_uninit_slice(len: usize) -> Ref<[MaybeUninit<T>]> {
        let header: HeaderPtr = ObjectLayout::of_slice::<T>(len).allocate();
        // SAFETY: the block is new and of this layout, and the items need no bytes written.
        unsafe { Ref::from_object(slices::finish(header, Place::OWN_BLOCK, len, Origin::NONE)) }
    }

    /// Like [`Self::new_uninit_slice`], but fills the items with zero bytes.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new_zeroed_slice(len: usize) -> Ref<[MaybeUninit<T>]> {
        let object: Ref<[MaybeUninit<T>]> = Self::new_uninit_slice(len);
        tracking::lent_mutably(Ref::object(&object).header());
        // SAFETY: nothing else has the object yet, and it has `len` items.
        unsafe { Ref::object(&object).value.cast::<T>().write_bytes(0, len) };
        object
    }

    /// Like [`Ref::assume_init`], but for a slice.
    ///
    /// # Safety
    /// As for [`MaybeUninit::assume_init`], for each item.
    ///
    /// # Panics
    /// If the object has any other count, strong or weak.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub unsafe fn assume_init_slice(this: Ref<[MaybeUninit<T>]>) -> Self {
        // SAFETY: the count keeps the header alive, and each item is initialised and is dropped only as a `T`.
        unsafe {
            if Ref::object(&this).header().table().fixed.is_none() {
                return Self::from_object(Object::of(retype::<_, [T]>(this).header()));
            }
            // The slice was coerced from an array, so the object has no length prefix. Its items move to a new
            // object.
            assert!(this.counts().is_unique(), "{SHARED_MESSAGE}");
            Self::from_iter(this.iter().map(|item| item.assume_init_read()))
        }
    }
}

const SHARED_MESSAGE: &str = "an object that is shared cannot be assumed to be initialised";

/// Gives the object the table of a `New`, and leaves its count with the caller.
///
/// # Safety
/// The object must have the layout of a `New`, and its value must be a valid `New`.
unsafe fn retype<Old: ?Sized, New: Shape + ?Sized>(this: Ref<Old>) -> Object<Old> {
    assert!(this.counts().is_unique(), "{SHARED_MESSAGE}");
    let object: Object<Old> = Ref::into_object(this);
    // SAFETY: the count is the only one, so no pool or other thread reads the header.
    unsafe {
        let header: HeaderPtr = object.header();
        (*header.0.as_ptr()).table_and_place = TableAndPlace::new(New::TABLE, header.place());
        tracking::retyped(header, New::TABLE);
    }
    object
}
