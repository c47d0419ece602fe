//! Giving an object's memory back, to the allocator or to its page.

use crate::raw::header::{HeaderPtr, ObjectLayout};
use crate::raw::heap::PagePtr;
use crate::raw::poison;
use crate::raw::thread;

/// Gives up a weak count, and frees the object's memory if that was its last count.
///
/// # Safety
/// The caller must own that count, and `layout` must give this object's.
// Inlined in a debug build, it would swell each frame of a deep destruction.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(in crate::raw) unsafe fn release_weak(
    header: HeaderPtr,
    layout: impl FnOnce() -> ObjectLayout,
) {
    // SAFETY: the count keeps the header until it is released, and the last one owns the memory.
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

/// Frees an object of `size` bytes in a page, whose header follows `prefix` of them. Within a destructor
/// or a drain, neighbours are likely to follow, so the write to the page is put off.
///
/// # Safety
/// The object must have no count left. Its pool pinned it before letting go of its count.
#[inline(never)]
unsafe fn unpin(header: HeaderPtr, prefix: usize, size: usize) {
    let start: *mut u8 = header.start().wrapping_sub(prefix);
    // SAFETY: it was pinned, and only its last count gets here.
    unsafe {
        if thread::with(|thread| thread.unpins.try_add(start, size)) {
            // An earlier unpin is waiting to be written, and so this one will be too.
            poison::forbid(start, size);
        } else {
            unpin_in_another_group(header, start, size);
        }
    }
}

/// # Safety
/// As for [`unpin`].
#[inline(never)]
unsafe fn unpin_in_another_group(header: HeaderPtr, start: *mut u8, size: usize) {
    // SAFETY: the header is still there.
    let page: PagePtr = unsafe { PagePtr::of(header) };
    poison::forbid(start, size);
    thread::with(|thread| {
        // SAFETY: it was pinned, and only its last count gets here.
        unsafe { thread.unpins.add(page, start, size) };
        if thread.depth.get() == 0 {
            thread.unpins.flush()
        } else {
            thread.has_loose_ends.set(true)
        }
    });
}

/// Writes the unpins that were put off, so that their pages can be seen to be empty.
#[inline(never)]
pub(crate) fn flush_unpins() {
    thread::with(|thread| thread.unpins.flush());
}
