//! A pool's scratch memory, as an allocator for collections. One macro implements `allocator_api2`'s trait for both
//! `&Pool` and `&SharedPool`, by forwarding to the calling thread's `Scratch`.

use super::pool::Pool;

/// Implements `Allocator` for `&$type`, given an expression that gets the calling thread's `Pool` from such a
/// reference. All the pools that one value returns must be recycled together, and only when nothing borrows the
/// value.
macro_rules! impl_allocator {
    ($(#[$doc:meta])* $type:ty, |$this:ident| $pool:expr) => {
        const _: () = {
            use std::alloc::Layout;
            use std::ptr::NonNull;

            use allocator_api2::alloc::{AllocError, Allocator};

            type Block = Result<NonNull<[u8]>, AllocError>;

            #[inline(always)]
            fn scratch_of($this: &$type) -> &$crate::raw::heap::Scratch {
                &$pool.scratch
            }

            #[inline(always)]
            fn with_size(block: Option<NonNull<u8>>, layout: Layout) -> Block {
                Ok(NonNull::slice_from_raw_parts(block.ok_or(AllocError)?, layout.size()))
            }

            $(#[$doc])*
            // SAFETY: blocks last until their pool is recycled, and the reference cannot outlive that. Every copy
            // of the reference is the same allocator, since each of its pools accepts blocks from the others.
            unsafe impl Allocator for &$type {
                #[inline(always)]
                fn allocate(&self, layout: Layout) -> Block {
                    with_size(scratch_of(self).allocate(layout), layout)
                }

                #[inline(always)]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    // SAFETY: the block is this allocator's, and is given up. Only its own layout fits it.
                    unsafe { scratch_of(self).deallocate(block, layout) }
                }

                #[inline]
                unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
                    // SAFETY: as in `deallocate`, if this succeeds.
                    with_size(unsafe { scratch_of(self).resize(block, old, new) }, new)
                }

                #[inline]
                unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
                    // SAFETY: `grow` has this function's contract, and gives room for the added bytes.
                    unsafe {
                        let grown: NonNull<[u8]> = self.grow(block, old, new)?;
                        grown.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
                        Ok(grown)
                    }
                }

                #[inline]
                unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
                    // SAFETY: as in `deallocate`, if this succeeds.
                    with_size(unsafe { scratch_of(self).resize(block, old, new) }, new)
                }
            }
        };
    };
}

pub(in crate::raw) use impl_allocator;

impl_allocator! {
    /// Allocates from the pool's scratch memory, which the pool reclaims when it drains. An allocation is not an
    /// object, and has no reference count.
    ///
    /// The newest allocation shrinks and is freed in place, and grows in place while there is room after it. The
    /// memory of any other allocation is not reused until the drain. A collection still drops its own items, so
    /// they need not be `Send` or `'static`.
    ///
    /// ```
    /// let frame = ebbpool::PoolManager::new().enter();
    /// let mut hits = ebbpool::allocator_api2::vec::Vec::new_in(frame.pool());
    /// hits.extend([3, 5, 8]);
    /// assert!(frame.pool().is_empty());
    /// assert_eq!(*frame.create_slice(hits), [3, 5, 8]); // now an object, after one copy
    /// ```
    Pool, |pool| pool
}
