//! Tells AddressSanitizer which bytes are dead in the memory that this crate keeps for reuse. Marking a byte as
//! dead is called *poisoning* it. Nothing is poisoned unless the crate is built with `--cfg ebbpool_asan`.

use std::alloc::Layout;

use crate::raw::sync;

#[cfg(ebbpool_asan)]
unsafe extern "C" {
    fn __asan_poison_memory_region(start: *const u8, size: usize);
    fn __asan_unpoison_memory_region(start: *const u8, size: usize);
}

pub(super) const IS_ON: bool = cfg!(ebbpool_asan);

/// Makes any use of these bytes an error.
#[inline(always)]
pub(super) fn forbid(_start: *mut u8, _size: usize) {
    #[cfg(ebbpool_asan)]
    // SAFETY: it changes only what the sanitizer reports.
    unsafe {
        __asan_poison_memory_region(_start, _size);
    }
}

/// Undoes [`forbid`] for these bytes.
#[inline(always)]
pub(super) fn allow(_start: *mut u8, _size: usize) {
    #[cfg(ebbpool_asan)]
    // SAFETY: it changes only what the sanitizer reports.
    unsafe {
        __asan_unpoison_memory_region(_start, _size);
    }
}

/// Returns memory that may be poisoned to the global allocator. It removes the poison first, because the sanitizer does
/// not see a custom allocator reuse the memory, and would report the next owner's use of it.
///
/// # Safety
/// As for [`std::alloc::dealloc`].
#[inline(always)]
pub(super) unsafe fn dealloc(start: *mut u8, layout: Layout) {
    allow(start, layout.size());
    // SAFETY: the caller meets the same requirements.
    unsafe { sync::dealloc(start, layout) }
}
