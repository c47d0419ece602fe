//! The typed pointer inside `Ref`, `Weak`, `Borrowed` and `Key`.

use std::alloc::Layout;
use std::any::TypeId;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::cascade::{self, Doomed};
use super::counts::Counts;
use super::header::{Header, HeaderPtr, Shape};
use super::layout::BlockLayout;
use super::tracking::{self, Origin};

/// Points at a managed value, and owns nothing.
///
/// It is invariant in `T`. The block's table runs the destructor of the type that was put in, so
/// nobody may write a supertype over it through `get_mut`.
pub(crate) struct Object<T: ?Sized + 'static> {
    pub(crate) value: NonNull<T>,
    invariant: PhantomData<*mut T>,
}

// SAFETY: a block is only made for a value that is Send and Sync, whatever it is coerced to later.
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
    /// `block` must be unused memory from the global allocator, of `BlockLayout::of::<T>()`.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) unsafe fn emplace(block: NonNull<u8>, value: T, origin: Origin) -> Self {
        // SAFETY: the caller's.
        let object: Self = unsafe { Self::with_header(block, Counts::unique()) };
        // SAFETY: the layout has aligned room for the value.
        unsafe { object.value.write(value) };
        tracking::born(object.header(), origin);
        object
    }

    /// Writes the header, and leaves the value to the caller.
    ///
    /// # Safety
    /// As for [`Self::emplace`].
    #[inline(always)]
    pub(super) unsafe fn with_header(block: NonNull<u8>, counts: Counts) -> Self {
        // SAFETY: the layout has aligned room for the header, just before the value.
        unsafe {
            let object: Self = Self::at(block.add(BlockLayout::of::<T>().value_offset).cast());
            object.header().0.write(Header { counts, table: <T as Shape>::TABLE });
            object
        }
    }
}

impl<T: ?Sized> Object<T> {
    /// A pointer with no metadata is to a sized value, whose block was made for this very type.
    pub(crate) const IS_THIN: bool = size_of::<*const T>() == size_of::<*const u8>();

    #[inline(always)]
    pub(crate) const fn at(value: NonNull<T>) -> Self {
        Self { value, invariant: PhantomData }
    }

    /// The value's address, which tells live objects apart.
    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        self.value.addr().get()
    }

    #[inline(always)]
    pub(super) fn header(self) -> HeaderPtr {
        let header: *mut Header = self.value.as_ptr().cast::<Header>().wrapping_sub(1);
        // SAFETY: a value lies after its header, in one allocation; `Weak::new` is far from null too.
        HeaderPtr(unsafe { NonNull::new_unchecked(header) })
    }

    /// The same object as a `U`, if that is the type it was made as.
    ///
    /// # Safety
    /// The block must be allocated.
    pub(super) unsafe fn downcast<U>(self) -> Option<Object<U>> {
        // SAFETY: the caller's.
        let made_as: TypeId = unsafe { (self.header().table().type_id)() };
        (made_as == TypeId::of::<U>()).then(|| Object::at(self.value.cast()))
    }

    /// # Safety
    /// The caller must own a strong count, which this gives up.
    #[inline(always)]
    pub(super) unsafe fn release(self) {
        // SAFETY: the count keeps the block until it is released, and the last one owns the value.
        unsafe {
            // What a dying object holds is most often held by nothing else.
            let counts: &Counts = self.header().counts();
            let was_last: bool = if cascade::is_running() {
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
        if !Self::IS_THIN || !cascade::has_room() {
            // SAFETY: the caller's.
            return cascade::destroy(unsafe { Doomed::object(header) });
        }
        // SAFETY: the caller owns the value, which is still whole.
        let layout: Layout = Layout::for_value(unsafe { self.value.as_ref() });
        tracking::died(header);
        // SAFETY: the caller owns the value, and with it the weak count that the strong ones
        // shared. The pointer is thin, so the block has no length and its layout follows from `T`.
        cascade::gathering_panics(|| unsafe {
            cascade::catching(|| self.value.drop_in_place());
            header.release_weak(|| BlockLayout::around(layout, 0));
        });
    }
}
