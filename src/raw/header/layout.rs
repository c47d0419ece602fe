//! The size of an object, and its block when it is not in a page.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;

use super::{Header, HeaderPtr, Word};
use crate::sync;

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
        Self::around(
            Layout::array::<T>(len).expect("the slice is too large for memory"),
            Word::SIZE,
        )
    }

    #[inline(always)]
    pub(in crate::raw) const fn around(value: Layout, prefix: usize) -> Self {
        let align: usize = if value.align() > Word::SIZE { value.align() } else { Word::SIZE };
        Self { value_size: (value.size() + Word::SIZE - 1) & !(Word::SIZE - 1), align, prefix }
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
    const fn value_offset(self) -> usize {
        (self.prefix + size_of::<Header>() + self.align - 1) & !(self.align - 1)
    }

    #[inline(always)]
    fn block(self) -> Layout {
        Layout::from_size_align(self.size(), self.align).expect("the value is too large for memory")
    }

    /// Room for an object, in a block of its own. Nothing is written yet.
    #[inline(always)]
    pub(in crate::raw) fn allocate(self) -> HeaderPtr {
        let block: NonNull<u8> = allocate(self.block());
        // SAFETY: the header's place is within the block.
        HeaderPtr(unsafe { block.add(self.value_offset() - size_of::<Header>()) }.cast())
    }

    /// # Safety
    /// `header` must be from [`Self::allocate`] of this layout, and nothing may use it again.
    #[inline(always)]
    pub(in crate::raw) unsafe fn deallocate(self, header: HeaderPtr) {
        // SAFETY: this is the block that was allocated, with its layout.
        unsafe { sync::dealloc(header.value().sub(self.value_offset()), self.block()) }
    }
}

/// # Panics
/// If the layout has no size.
#[inline(always)]
pub(in crate::raw) fn allocate(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0);
    // SAFETY: its size is not zero.
    NonNull::new(unsafe { sync::alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}
