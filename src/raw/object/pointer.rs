//! The typed pointer inside `Ref`, `Weak`, `Borrowed` and `Key`.

use std::alloc::Layout;
use std::any::TypeId;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::shape::Shape;
use crate::raw::destroy;
use crate::raw::header::{Counts, Header, HeaderPtr, ObjectLayout, Place};
use crate::raw::heap::PagePtr;
use crate::raw::tracking::{self, Origin};

/// Points at a managed value, and owns nothing.
///
/// The pointer is invariant in `T`. The header's table runs the destructor of the type that the object was created
/// as, so it must not be possible to write a value of a supertype through `get_mut`.
#[repr(transparent)]
pub(in crate::raw) struct Object<T: ?Sized + 'static> {
    pub(in crate::raw) value: NonNull<T>,
    invariant: PhantomData<*mut T>,
}

// SAFETY: an object can only be created from a value that is Send and Sync, whatever it is coerced to later.
unsafe impl<T: ?Sized> Send for Object<T> {}
// SAFETY: as for Send.
unsafe impl<T: ?Sized> Sync for Object<T> {}

impl<T: ?Sized> Clone for Object<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Object<T> {}

impl<T: Send + Sync> Object<T> {
    /// Makes an object with a count of 1, which the caller owns.
    ///
    /// # Safety
    /// There must be unused room for an object of type `T` at `header`, and `place` must say where that room is.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(in crate::raw) unsafe fn emplace(
        header: HeaderPtr,
        place: Place,
        value: T,
        origin: Origin,
    ) -> Self {
        // SAFETY: there is aligned room for the header and the value. Every path that destroys or moves the value
        // tells the leak registry, as `born` requires.
        unsafe {
            header.0.write(Header::new(T::TABLE, place, Counts::unique()));
            let object = Self::of(header);
            object.value.write(value);
            tracking::born(header, origin);
            object
        }
    }
}

impl<T: ?Sized> Object<T> {
    /// Whether pointers to `T` have no metadata. If so, the value is sized, and the object was created as exactly
    /// `T`.
    pub(in crate::raw) const IS_THIN: bool = size_of::<*const T>() == size_of::<*const u8>();

    /// # Safety
    /// `value` must be, or have been, the address of a managed value, or else be the sentinel that `Weak::new`
    /// uses.
    #[inline(always)]
    pub(in crate::raw) const unsafe fn at(value: NonNull<T>) -> Self {
        Self { value, invariant: PhantomData }
    }

    /// # Safety
    /// The header must be that of a `T`, and not freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn of(header: HeaderPtr) -> Self
    where
        T: Shape,
    {
        // SAFETY: the header belongs to a `T`, and a value that follows its header is not at null.
        unsafe { Self::at(NonNull::new_unchecked(T::value(header))) }
    }

    /// The value's address, which tells live objects apart.
    #[inline(always)]
    pub(in crate::raw) fn address(self) -> usize {
        self.value.addr().get()
    }

    #[inline(always)]
    pub(in crate::raw) fn header(self) -> HeaderPtr {
        let header = self.value.as_ptr().cast::<Header>().wrapping_sub(1);
        // SAFETY: a value lies after its header, in one allocation. The sentinel of `Weak::new` is also far from
        // null.
        HeaderPtr(unsafe { NonNull::new_unchecked(header) })
    }

    /// The same object as a `U`, if that is the type it was made as.
    ///
    /// # Safety
    /// The header must not have been freed.
    pub(super) unsafe fn downcast<U>(self) -> Option<Object<U>> {
        // SAFETY: the caller guarantees that the header has not been freed.
        let made_as: TypeId = unsafe { (self.header().table().type_id)() };
        // SAFETY: the address is still that of the same managed value.
        (made_as == TypeId::of::<U>()).then(|| unsafe { Object::at(self.value.cast()) })
    }

    /// # Safety
    /// The caller must own a strong count, which this gives up.
    #[inline(always)]
    pub(super) unsafe fn release(self) {
        // SAFETY: the count keeps the header alive until it is released, and whoever releases the last count owns
        // the value.
        unsafe {
            // A `Ref` that is dropped inside a destructor is usually the only one to its object.
            let counts: &Counts = self.header().counts();
            let was_last: bool = if destroy::is_running() {
                counts.release_expecting_last()
            } else {
                counts.release()
            };
            if was_last {
                self.destroy();
            }
        }
    }

    /// # Safety
    /// The caller must have released the last strong count.
    #[inline(never)]
    unsafe fn destroy(self) {
        let header: HeaderPtr = self.header();
        if !Self::IS_THIN || !destroy::can_destroy_now() {
            // SAFETY: its last strong count has been released.
            return unsafe { destroy::now_or_later(header) };
        }
        // SAFETY: the caller owns the value, which has not been dropped yet.
        let layout = Layout::for_value(unsafe { self.value.as_ref() });
        tracking::died(header);
        // SAFETY: the caller owns the value, and with it the weak count that the strong counts shared. The pointer
        // is thin, so the object has no length prefix and its layout follows from `T`.
        destroy::nested(|| unsafe {
            destroy::catching(|| self.value.drop_in_place());
            destroy::release_weak(header, || ObjectLayout::around(layout, 0));
        });
    }
}

/// Adds a count by calling `add`, for a caller that owns no count and so may be the first to share the object.
///
/// `add` returns true if the object had only one count. If such an object is in a page and has no destructor, this
/// sets its mark in the page, because a drain skips unmarked objects of that kind.
///
/// # Safety
/// A strong count must keep the object alive throughout the call. If a pool owns that count, the call must happen
/// before the pool's drain.
#[inline(always)]
pub(super) unsafe fn share(header: HeaderPtr, add: impl FnOnce(&Counts) -> bool) {
    // SAFETY: the backing count keeps the object alive, and `mark` is called only for an object in a page.
    unsafe {
        if add(header.counts()) && header.place().is_in_page() && header.table().is_plain {
            PagePtr::mark(header);
        }
    }
}
