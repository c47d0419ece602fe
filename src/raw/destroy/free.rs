//! Giving an object's memory back, to the allocator or to its page.

use crate::raw::header::{HeaderPtr, ObjectLayout};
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
        if header.table().is_in_page {
            unpin(header, layout())
        } else {
            layout().deallocate(header)
        }
    }
}

/// Within a destructor or a drain, neighbours are likely to follow, so the write is put off.
///
/// # Safety
/// The object must be in a page, of this layout, and have no count left. Its pool pinned it before
/// letting go of its count, or never had one.
#[inline(always)]
unsafe fn unpin(header: HeaderPtr, layout: ObjectLayout) {
    poison::forbid(header.start().wrapping_sub(layout.prefix), layout.unpadded_size());
    // SAFETY: it was pinned, and only its last count gets here.
    thread::with(|thread| unsafe {
        if !thread.unpins.try_add(header, layout) {
            thread.unpins.add(header, layout);
            if thread.depth.get() == 0 { flush_unpins() } else { thread.has_loose_ends.set(true) }
        }
    });
}

/// Writes the unpins that were put off, so that their pages can be seen to be empty.
#[inline(never)]
pub(crate) fn flush_unpins() {
    thread::with(|thread| thread.unpins.flush());
}
