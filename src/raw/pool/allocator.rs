//! A pool's scratch memory, as an allocator for collections.

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator};

use super::pool::Pool;

#[inline(always)]
fn with_size(block: Option<NonNull<u8>>, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
    block.map(|block| NonNull::slice_from_raw_parts(block, layout.size())).ok_or(AllocError)
}

/// Scratch memory, which the pool takes back when it drains. It is no object, and has no count.
///
/// The newest block shrinks and is freed in place, and grows in place while there is room after it. The
/// memory of any other block waits for the drain.
/// A collection still drops its own items, so they need be neither `Send` nor `'static`.
///
/// ```
/// let frame = ebbpool::PoolManager::new().enter();
/// let mut hits = allocator_api2::vec::Vec::new_in(frame.pool());
/// hits.extend([3, 5, 8]);
/// assert!(frame.pool().is_empty());
/// assert_eq!(*frame.create_slice(hits), [3, 5, 8]); // now an object, after one copy
/// ```
// SAFETY: blocks last until the pool is recycled, which no `&Pool` outlives, and every copy of the
// reference is the same allocator.
unsafe impl Allocator for &Pool {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        with_size(self.scratch.allocate(layout), layout)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is this allocator's, and is given up. Only its own layout fits it.
        unsafe { self.scratch.deallocate(block, layout) }
    }

    #[inline]
    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: as in `deallocate`, if this succeeds.
        with_size(unsafe { self.scratch.resize(block, old, new) }, new)
    }

    #[inline]
    unsafe fn grow_zeroed(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: `grow` has this function's contract, and gives a block with room for the added bytes.
        unsafe {
            let grown: NonNull<[u8]> = self.grow(block, old, new)?;
            grown.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
            Ok(grown)
        }
    }

    #[inline]
    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: as in `deallocate`, if this succeeds.
        with_size(unsafe { self.scratch.resize(block, old, new) }, new)
    }
}
