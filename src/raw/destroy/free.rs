//! Frees an object's memory once its last count is gone.
//!
//! An object with a block of its own is deallocated. An object in a page is *unpinned*: it gives up its pins on the
//! lines of the page that it occupies, so that those lines can be reused. If those were the last pins of a page in the
//! commons, the same thread frees the page. A unique object that a drain destroys in place was never pinned, and does
//! not come here.

use crate::raw::header::{HeaderPtr, ObjectLayout};
use crate::raw::heap::PagePtr;
use crate::raw::poison;
use crate::raw::thread;

/// Gives up a weak count, and frees the object's memory if that was its last count.
///
/// # Safety
/// The caller must own that weak count, and `layout` must return this object's layout.
// Not forced inline in a debug build, where it would enlarge every stack frame of a deeply nested destruction.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::raw) unsafe fn release_weak(
    header: HeaderPtr,
    layout: impl FnOnce() -> ObjectLayout,
) {
    // SAFETY: the count keeps the header alive until it is released, and whoever releases the last count owns the
    // memory.
    unsafe {
        if !header.counts().release_weak() {
            return;
        }
        if header.place().is_in_page() {
            let layout: ObjectLayout = layout();
            unpin(header, layout.prefix, layout.unpadded_size())
        } else {
            layout().deallocate(header)
        }
    }
}

/// Frees an object that occupies `size` bytes of a page, of which `prefix` bytes come before its header. Inside a
/// destructor or a drain, neighbouring objects are likely to be freed next, so the write to the page is deferred.
///
/// # Safety
/// The object must have no count left. (Its pool pinned it before releasing the pool's own count.)
#[inline(never)]
unsafe fn unpin(header: HeaderPtr, prefix: usize, size: usize) {
    let start: *mut u8 = header.start().wrapping_sub(prefix);
    // SAFETY: the object was pinned, and only the release of its last count reaches this point.
    unsafe {
        if thread::with(|thread| thread.unpins.try_add(start, size)) {
            // This unpin has joined an earlier one that is pending, and will be written with it.
            poison::forbid(start, size);
        } else {
            unpin_in_another_group(header, start, size);
        }
    }
}

/// The slow path of `unpin`, for an object that cannot be added to the pending unpins.
///
/// # Safety
/// As for [`unpin`].
#[inline(never)]
unsafe fn unpin_in_another_group(header: HeaderPtr, start: *mut u8, size: usize) {
    // SAFETY: the header has not been freed yet.
    let page = unsafe { PagePtr::of(header) };
    poison::forbid(start, size);
    thread::with(|thread| {
        // SAFETY: the object was pinned, and only the release of its last count reaches this point.
        unsafe { thread.unpins.add(page, start, size) };
        if thread.depth.get() == 0 {
            thread.unpins.flush()
        } else {
            thread.has_deferred_work.set(true)
        }
    });
}

/// Writes this thread's deferred unpins to their pages, so that empty pages can be recognised as empty.
#[inline(never)]
pub(crate) fn flush_unpins() {
    thread::with(|thread| thread.unpins.flush());
}
