//! Allocates and frees the block of an object that is not in a page.

use std::ptr::NonNull;

use super::header::{Header, HeaderPtr};
use super::layout::ObjectLayout;
use crate::raw::blocks;

impl ObjectLayout {
    /// Allocates a block for an object of this layout, and returns the address for its header. The memory is
    /// uninitialised.
    #[inline(always)]
    pub(in crate::raw) fn allocate(self) -> HeaderPtr {
        let block: NonNull<u8> = blocks::allocate(self.size(), self.align);
        // SAFETY: the header's offset is within the block.
        HeaderPtr(unsafe { block.add(self.header_offset()) }.cast())
    }

    /// # Safety
    /// `header` must come from [`Self::allocate`] with this layout, and must not be used again.
    #[inline(always)]
    pub(in crate::raw) unsafe fn deallocate(self, header: HeaderPtr) {
        // SAFETY: this is the block that was allocated, with its size and alignment.
        unsafe {
            let block: NonNull<u8> = header.0.cast().sub(self.header_offset());
            blocks::deallocate(block, self.size(), self.align);
        }
    }

    #[inline(always)]
    const fn header_offset(self) -> usize {
        self.value_offset() - size_of::<Header>()
    }
}
