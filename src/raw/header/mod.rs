//! The two words before each value: its type's table, and its counts.
//!
//! Typed pointers aim at the value, so that they coerce like any raw pointer. Pools keep the header's
//! address, which is one word whatever the type.

mod counts;
mod layout;
mod word;

use std::any::TypeId;
use std::ptr::NonNull;

pub(super) use counts::Counts;
pub(super) use layout::{ObjectLayout, allocate};
pub(super) use word::Word;

/// The table comes first, so that a walk of a page meets it as a [`Word`].
#[repr(C, align(8))]
pub(super) struct Header {
    pub(super) table: &'static TypeTable,
    pub(super) counts: Counts,
}

/// What is known of a value once its type is erased. A type has one table for objects in pages, and
/// one for objects in blocks of their own from the allocator.
#[repr(align(8))]
pub(super) struct TypeTable {
    pub(super) is_in_page: bool,
    /// Whether it is in a page and has no destructor, so that a drain passes it by unless it is marked.
    pub(super) needs_mark: bool,
    /// Its layout and [size](ObjectLayout::size), unless it is a slice or a string.
    pub(super) fixed: Option<(ObjectLayout, usize)>,
    pub(super) layout: unsafe fn(HeaderPtr) -> ObjectLayout,
    pub(super) destroy: unsafe fn(HeaderPtr),
    pub(super) destroy_run: unsafe fn(HeaderPtr, *mut u8, usize) -> Run,
    pub(super) type_id: fn() -> TypeId,
    pub(super) type_name: fn() -> &'static str,
}

/// Neighbours of one type that died together in a page.
pub(super) struct Run {
    pub(super) objects: usize,
    /// The first word after them.
    pub(super) end: *mut u8,
}

/// The address of a header, with the right to reach all of its object.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct HeaderPtr(pub(super) NonNull<Header>);

// SAFETY: every managed value is Send and Sync, and the header is an atomic and a constant.
unsafe impl Send for HeaderPtr {}

impl HeaderPtr {
    /// # Safety
    /// A count of either kind must keep the header for `'a`.
    #[inline(always)]
    pub(super) unsafe fn counts<'a>(self) -> &'a Counts {
        // SAFETY: the header is kept. Only the atomic is borrowed, so its last release may free it.
        unsafe { &(*self.0.as_ptr()).counts }
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline(always)]
    pub(super) unsafe fn table(self) -> &'static TypeTable {
        // SAFETY: the header is there, and this field never changes.
        unsafe { (*self.0.as_ptr()).table }
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline]
    pub(super) unsafe fn layout(self) -> ObjectLayout {
        // SAFETY: the header is there, and the function is that of its own type.
        unsafe {
            self.table().fixed.map_or_else(|| (self.table().layout)(self), |(layout, _)| layout)
        }
    }

    /// [`ObjectLayout::size`], with no call for a sized type.
    ///
    /// # Safety
    /// The header must not have been freed.
    #[inline]
    pub(super) unsafe fn size(self) -> usize {
        // SAFETY: the header is there.
        unsafe { self.table().fixed.map_or_else(|| self.layout().size(), |(_, size)| size) }
    }

    #[inline(always)]
    pub(super) fn start(self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    pub(super) fn value(self) -> *mut u8 {
        self.start().wrapping_add(size_of::<Header>())
    }

    /// Where a slice's or a string's length is. Other objects have none.
    #[inline(always)]
    pub(super) fn length(self) -> *mut u8 {
        self.start().wrapping_sub(Word::SIZE)
    }
}
