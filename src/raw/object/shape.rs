//! Builds each type's `TypeTable`, and defines the functions that the table points to.
//!
//! The table lets code that has only a header find the object's layout and run its destructor. A *run* is a series
//! of adjacent objects of one type in a page, which a drain destroys with a single call through the table.

use std::any::{TypeId, type_name};
use std::mem::needs_drop;
use std::ptr::{self, NonNull};

use crate::raw::header::{DestroyedRun, HeaderPtr, ObjectLayout, TableAndPlace, TypeTable, Word};
use crate::raw::heap::LARGEST_VALUE;
use crate::raw::poison;
use crate::raw::{destroy, tracking};

/// Whether a `T` must be boxed immediately, to save stack in a debug build. A value that fits in a page is never
/// bulky, so boxing adds no allocator call to a frame that would otherwise make none.
pub(crate) const fn is_bulky<T>() -> bool {
    cfg!(debug_assertions) && size_of::<T>() > LARGEST_VALUE
}

/// A type that an object can be made as: a sized one, a slice or `str`.
pub(in crate::raw) trait Shape: 'static {
    /// The object's layout, or `None` if the layout depends on a length.
    const LAYOUT: Option<ObjectLayout> = None;
    /// Whether a drain can skip an unshared object of this type: it has no destructor, and no leak registry to
    /// inform.
    const IS_PLAIN: bool = !needs_drop::<Self>() && !cfg!(feature = "leak-detection");

    const TABLE: &'static TypeTable = &TypeTable {
        is_plain: Self::IS_PLAIN,
        fixed: if let Some(layout) = Self::LAYOUT { Some((layout, layout.size())) } else { None },
        layout: Self::layout,
        destroy: destroy::<Self>,
        destroy_run: destroy_run::<Self>,
        type_id: TypeId::of::<Self>,
        type_name: type_name::<Self>,
    };

    /// # Safety
    /// The header must be that of a `Self`, and not freed.
    unsafe fn value(header: HeaderPtr) -> *mut Self;

    /// # Safety
    /// As for [`Self::value`].
    unsafe fn layout(header: HeaderPtr) -> ObjectLayout;
}

impl<T: 'static> Shape for T {
    const LAYOUT: Option<ObjectLayout> = Some(ObjectLayout::of::<T>());

    #[inline(always)]
    unsafe fn value(header: HeaderPtr) -> *mut T {
        header.value().cast()
    }

    #[inline(always)]
    unsafe fn layout(_: HeaderPtr) -> ObjectLayout {
        ObjectLayout::of::<T>()
    }
}

impl<T: 'static> Shape for [T] {
    #[inline]
    unsafe fn value(header: HeaderPtr) -> *mut [T] {
        // SAFETY: a slice has its length before its header.
        let len: usize = unsafe { Word::read_length(header.length()) };
        ptr::slice_from_raw_parts_mut(header.value().cast(), len)
    }

    #[inline]
    unsafe fn layout(header: HeaderPtr) -> ObjectLayout {
        // SAFETY: it is a slice's header.
        ObjectLayout::of_slice::<T>(unsafe { Self::value(header) }.len())
    }
}

impl Shape for str {
    #[inline]
    unsafe fn value(header: HeaderPtr) -> *mut str {
        // SAFETY: a string is laid out as its bytes are.
        unsafe { <[u8]>::value(header) as *mut str }
    }

    #[inline]
    unsafe fn layout(header: HeaderPtr) -> ObjectLayout {
        // SAFETY: a string is laid out as its bytes are.
        unsafe { <[u8]>::layout(header) }
    }
}

/// Runs the destructor, storing any panic for later. Then frees the memory, unless a `Weak` still points to it.
///
/// # Safety
/// The object must be a `T`, and the caller must have released its last strong count.
#[inline]
unsafe fn destroy<T: Shape + ?Sized>(header: HeaderPtr) {
    tracking::died(header);
    // SAFETY: the caller owns the value, and with it the weak count that the strong counts shared.
    unsafe {
        destroy::catching(|| T::value(header).drop_in_place());
        destroy::release_weak(header, || T::layout(header));
    }
}

/// Destroys `first` and the objects that follow it, for as long as they have the same type and are unique. It stops at
/// `end`, or after `most` objects. These objects were never pinned, so there is no memory to free.
///
/// # Safety
/// `first` must be a `T` whose count is unique, in a span that extends to `end`. The caller must own the pool's
/// count of each object in that span, and gives up the counts of the objects that are destroyed.
unsafe fn destroy_run<T: Shape + ?Sized>(
    first: HeaderPtr,
    end: *mut u8,
    most: usize,
) -> DestroyedRun {
    // SAFETY: a span contains only tagged words and objects, and an object with this table is a `T`. The owner of a
    // unique count owns the value.
    unsafe {
        let table_and_place: TableAndPlace = (*first.0.as_ptr()).table_and_place;
        let layout: ObjectLayout = T::layout(first);
        let mut header: HeaderPtr = first;
        let mut objects: usize = 0;
        loop {
            if !T::IS_PLAIN {
                header.counts().release_unique();
                tracking::died(header);
                destroy::catching(|| T::value(header).drop_in_place());
            }
            poison::forbid(header.value(), layout.value_size);
            objects += 1;

            let mut at: *mut u8 = header.value().add(layout.value_size);
            if layout.align > Word::SIZE
                && at < end
                && let Word::Skip(padding) = Word::read(at)
            {
                at = at.add(padding);
            }
            header = HeaderPtr(NonNull::new_unchecked(at).cast());

            // Slices differ in size, so each is a run of its own.
            let continues: bool = T::LAYOUT.is_some()
                && at < end
                && objects < most
                && at.cast::<TableAndPlace>().read() == table_and_place
                && header.counts().is_unique();
            if !continues {
                return DestroyedRun { objects, end: at };
            }
        }
    }
}
