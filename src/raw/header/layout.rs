//! `ObjectLayout`: the size and alignment of a whole object, which are derived from those of its value.

use std::alloc::Layout;

/// The size of a word in a page or a header. It is 8 on 32-bit targets too, where a pointer uses only half of it.
pub(super) const WORD: usize = 8;
pub(super) const HEADER_SIZE: usize = 2 * WORD;

/// The layout of an object: a length word (for a slice or a string only), then the header, then the value.
#[derive(Clone, Copy)]
pub(in crate::raw) struct ObjectLayout {
    /// The value's size, rounded up to a word.
    pub(in crate::raw) value_size: usize,
    /// The value's alignment, or a word's if that is larger.
    pub(in crate::raw) align: usize,
    /// The number of bytes before the header: one word for a length, or else 0.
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

    /// The object's size in a page, not counting any padding before it.
    #[inline(always)]
    pub(in crate::raw) const fn unpadded_size(self) -> usize {
        self.prefix + HEADER_SIZE + self.value_size
    }

    /// The object's size in a block of its own, including any padding before it. The byte totals that a drain reports
    /// use this size even for an object in a page.
    #[inline(always)]
    pub(in crate::raw) const fn size(self) -> usize {
        self.value_offset() + self.value_size
    }

    /// The offset of the value in a block of its own.
    #[inline(always)]
    pub(super) const fn value_offset(self) -> usize {
        (self.prefix + HEADER_SIZE + self.align - 1) & !(self.align - 1)
    }
}
