//! An object's own block from the allocator, when it is not in a page.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;

use super::layout::{Header, HeaderPtr, ObjectLayout};
use crate::raw::sync;

impl ObjectLayout {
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
