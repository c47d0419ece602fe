//! The size and alignment of an object.

use std::alloc::Layout;

/// It is the same on 32-bit targets, where half is unused.
pub(super) const WORD: usize = 8;
pub(super) const HEADER_SIZE: usize = 2 * WORD;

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
        self.prefix + HEADER_SIZE + self.value_size
    }

    /// The size that reports give, wherever it is: that of a block of its own.
    #[inline(always)]
    pub(in crate::raw) const fn size(self) -> usize {
        self.value_offset() + self.value_size
    }

    #[inline(always)]
    pub(super) const fn value_offset(self) -> usize {
        (self.prefix + HEADER_SIZE + self.align - 1) & !(self.align - 1)
    }
}
