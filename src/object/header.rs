//! The header before each value, and the per-type table that it points to.

use std::any::{TypeId, type_name};
use std::ptr::{self, NonNull};

use super::bins::Bins;
use super::counts::Counts;
use super::entries::{Tally, release_run};
use super::layout::BlockLayout;
use super::{cascade, tracking};

#[repr(C, align(8))]
pub(super) struct Header {
    pub(super) counts: Counts,
    pub(super) table: &'static TypeTable,
}

/// The address of a header, with the right to reach its whole block.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct HeaderPtr(pub(super) NonNull<Header>);

// SAFETY: every managed value is Send and Sync, and the header is an atomic and a constant.
unsafe impl Send for HeaderPtr {}

impl HeaderPtr {
    /// # Safety
    /// A count of either kind must keep the block allocated for `'a`.
    #[inline(always)]
    pub(super) unsafe fn counts<'a>(self) -> &'a Counts {
        // SAFETY: the caller's. Only the atomic is borrowed, so its last release may free it.
        unsafe { &(*self.0.as_ptr()).counts }
    }

    /// # Safety
    /// The block must be allocated.
    #[inline(always)]
    pub(super) unsafe fn table(self) -> &'static TypeTable {
        // SAFETY: the caller's. The field never changes.
        unsafe { (*self.0.as_ptr()).table }
    }

    #[inline(always)]
    pub(super) fn value(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// Asks for the header's cache line, where stable Rust has a way to.
    #[inline(always)]
    pub(super) fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has SSE, and a prefetch accesses no memory.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(self.0.as_ptr().cast()) }
        }
    }

    /// Where a slice's length is. Other blocks have none.
    #[inline(always)]
    pub(super) fn length(self) -> *mut usize {
        self.0.as_ptr().cast::<usize>().wrapping_sub(1)
    }

    /// # Safety
    /// `layout` must be the one that this block was made with.
    #[inline(always)]
    pub(super) unsafe fn block(self, layout: BlockLayout) -> NonNull<u8> {
        // SAFETY: the value is that far into the same allocation.
        unsafe { self.0.add(1).cast::<u8>().sub(layout.value_offset) }
    }

    /// Gives up a weak count, and frees the block if it was the last.
    ///
    /// # Safety
    /// The caller must own that count, and `layout` must give this block's.
    #[inline(always)]
    pub(super) unsafe fn release_weak(self, layout: impl FnOnce() -> BlockLayout) {
        // SAFETY: the count keeps the block until it is released, and the last one owns the block.
        unsafe {
            if self.counts().release_weak() {
                let layout: BlockLayout = layout();
                cascade::recycle(self.block(layout), layout);
            }
        }
    }

    /// [`Self::release_weak`], for a caller that does not know the type.
    ///
    /// # Safety
    /// The caller must own a weak count.
    pub(super) unsafe fn release_weak_erased(self) {
        // SAFETY: the caller's, and the table is this block's own.
        unsafe { self.release_weak(|| (self.table().layout)(self)) }
    }
}

/// What is known of a value once its type is erased.
pub(super) struct TypeTable {
    pub(super) release_run: unsafe fn(&[HeaderPtr], &Bins) -> Tally,
    pub(super) destroy: unsafe fn(HeaderPtr),
    pub(super) layout: unsafe fn(HeaderPtr) -> BlockLayout,
    pub(super) type_id: fn() -> TypeId,
    pub(super) type_name: fn() -> &'static str,
}

/// A type that a block can be made for: a sized one, a slice or `str`.
pub(super) trait Shape: 'static {
    const TABLE: &'static TypeTable = &TypeTable {
        release_run: release_run::<Self>,
        destroy: destroy::<Self>,
        layout: Self::layout,
        type_id: TypeId::of::<Self>,
        type_name: type_name::<Self>,
    };

    const IS_SIZED: bool = false;

    /// # Safety
    /// The block must be allocated, and made for `Self`.
    unsafe fn value(header: HeaderPtr) -> *mut Self;

    /// # Safety
    /// As for [`Self::value`].
    unsafe fn layout(header: HeaderPtr) -> BlockLayout;
}

impl<T: 'static> Shape for T {
    const IS_SIZED: bool = true;

    #[inline(always)]
    unsafe fn value(header: HeaderPtr) -> *mut T {
        header.value().cast()
    }

    #[inline(always)]
    unsafe fn layout(_: HeaderPtr) -> BlockLayout {
        BlockLayout::of::<T>()
    }
}

impl<T: 'static> Shape for [T] {
    unsafe fn value(header: HeaderPtr) -> *mut [T] {
        // SAFETY: a slice's block has its length.
        ptr::slice_from_raw_parts_mut(header.value().cast(), unsafe { *header.length() })
    }

    unsafe fn layout(header: HeaderPtr) -> BlockLayout {
        // SAFETY: a slice's block has its length.
        BlockLayout::of_slice::<T>(unsafe { *header.length() })
    }
}

impl Shape for str {
    unsafe fn value(header: HeaderPtr) -> *mut str {
        // SAFETY: a string's block is that of its bytes.
        unsafe { <[u8]>::value(header) as *mut str }
    }

    unsafe fn layout(header: HeaderPtr) -> BlockLayout {
        // SAFETY: a string's block is that of its bytes.
        unsafe { <[u8]>::layout(header) }
    }
}

/// Runs the destructor, keeping any panic for later, and lets the block go.
///
/// # Safety
/// The block must be made for `T`, and the caller must have released its last strong count.
#[inline]
pub(super) unsafe fn destroy<T: Shape + ?Sized>(header: HeaderPtr) {
    tracking::died(header);
    // SAFETY: the caller owns the value, and with it the weak count that the strong ones shared.
    unsafe {
        cascade::catching(|| T::value(header).drop_in_place());
        header.release_weak(|| T::layout(header));
    }
}
