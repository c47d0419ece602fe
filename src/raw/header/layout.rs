//! How an object is laid out: its header and its size.

use std::alloc::Layout;
use std::ptr::NonNull;

use super::counts::Counts;
use super::table::{Place, TableAndPlace, TypeTable};

/// It is the same on 32-bit targets, where half is unused.
pub(super) const WORD: usize = 8;

/// The table comes first, so that a walk of a page meets it as a `Word`.
#[repr(C, align(8))]
pub(in crate::raw) struct Header {
    pub(in crate::raw) kind: TableAndPlace,
    counts: Counts,
}

impl Header {
    #[inline(always)]
    pub(in crate::raw) fn new(table: &'static TypeTable, place: Place, counts: Counts) -> Self {
        Self { kind: TableAndPlace::new(table, place), counts }
    }
}

/// The address of a header, with the right to reach all of its object.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::raw) struct HeaderPtr(pub(in crate::raw) NonNull<Header>);

// SAFETY: every managed value is Send and Sync, and the header is an atomic and a constant.
unsafe impl Send for HeaderPtr {}

impl HeaderPtr {
    /// # Safety
    /// A count of either kind must keep the header for `'a`.
    #[inline(always)]
    pub(in crate::raw) unsafe fn counts<'a>(self) -> &'a Counts {
        // SAFETY: the header is kept. Only the atomic is borrowed, so its last release may free it.
        unsafe { &(*self.0.as_ptr()).counts }
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn table(self) -> &'static TypeTable {
        // SAFETY: the header is there, and this field changes only under a count that is unique.
        unsafe { (*self.0.as_ptr()).kind }.table()
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn place(self) -> Place {
        // SAFETY: as in `table`.
        unsafe { (*self.0.as_ptr()).kind }.place()
    }

    /// # Safety
    /// The header must not have been freed.
    #[inline]
    pub(in crate::raw) unsafe fn layout(self) -> ObjectLayout {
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
    pub(in crate::raw) unsafe fn size(self) -> usize {
        // SAFETY: the header is there.
        unsafe { self.table().fixed.map_or_else(|| self.layout().size(), |(_, size)| size) }
    }

    #[inline(always)]
    pub(in crate::raw) fn start(self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    pub(in crate::raw) fn value(self) -> *mut u8 {
        self.start().wrapping_add(size_of::<Header>())
    }

    /// Where a slice's or a string's length is. Other objects have none.
    #[inline(always)]
    pub(in crate::raw) fn length(self) -> *mut u8 {
        self.start().wrapping_sub(WORD)
    }
}

/// An object is a length if it is a slice or a string, then the header, then the value.
#[derive(Clone, Copy)]
pub(in crate::raw) struct ObjectLayout {
    /// The value's size, rounded up to a word.
    pub(in crate::raw) value_size: usize,
    /// The value's alignment, and at least a word's.
    pub(in crate::raw) align: usize,
    /// The bytes before the header: a length's, or none.
    pub(in crate::raw) prefix: usize,
}

impl ObjectLayout {
    #[inline(always)]
    pub(in crate::raw) const fn of<T>() -> Self {
        const { Self::around(Layout::new::<T>(), 0) }
    }

    #[inline]
    pub(in crate::raw) fn of_slice<T>(len: usize) -> Self {
        Self::around(Layout::array::<T>(len).expect("the slice is too large for memory"), WORD)
    }

    #[inline(always)]
    pub(in crate::raw) const fn around(value: Layout, prefix: usize) -> Self {
        let align: usize = if value.align() > WORD { value.align() } else { WORD };
        Self { value_size: (value.size() + WORD - 1) & !(WORD - 1), align, prefix }
    }

    /// Its bytes in a page, without any padding before them.
    #[inline(always)]
    pub(in crate::raw) const fn unpadded_size(self) -> usize {
        self.prefix + size_of::<Header>() + self.value_size
    }

    /// The size that reports give, wherever it is: that of a block of its own.
    #[inline(always)]
    pub(in crate::raw) const fn size(self) -> usize {
        self.value_offset() + self.value_size
    }

    #[inline(always)]
    pub(super) const fn value_offset(self) -> usize {
        (self.prefix + size_of::<Header>() + self.align - 1) & !(self.align - 1)
    }
}
