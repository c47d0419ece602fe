//! Counting survivors in and out of their lines.
//!
//! An object is pinned when it leaves its pool's hands, and unpinned when it is freed. Neighbours
//! mostly come and go together, so their changes are summed and written at once. An unpin may so reach
//! the page before its pin. That is harmless: sums wrap, and the page's owner adds all of its pins
//! before it looks at them.

use std::mem;

use super::owner;
use super::page::{GROUP, LINE, PAGE, PagePtr};
use crate::raw::header::{HeaderPtr, ObjectLayout};
use crate::sync::Ordering;

/// The bytes whose lines' counts are in one word.
const GROUP_BYTES: usize = GROUP * LINE;
/// One in each of that word's counts.
const ONES: u64 = u64::from_le_bytes([1; GROUP]);

/// Changes to one group of lines, not yet written: pins if `ADDS`, and otherwise unpins.
pub(in crate::raw) struct Pins<const ADDS: bool> {
    /// Where the group's first line begins.
    group: *mut u8,
    lines: u64,
    /// An object counts once in each group that it touches.
    count: u32,
}

impl<const ADDS: bool> Pins<ADDS> {
    pub(in crate::raw) const NONE: Self = Self { group: std::ptr::null_mut(), lines: 0, count: 0 };

    /// # Safety
    /// The object must be in a page, and of this layout. To pin it, the caller must own the page
    /// until it has flushed. To unpin it, the caller must be freeing it, and it must have been
    /// pinned. Either is done once.
    #[inline]
    pub(in crate::raw) unsafe fn add(&mut self, header: HeaderPtr, layout: ObjectLayout) {
        let mut at: *mut u8 = header.start().wrapping_sub(layout.prefix);
        let last: usize = at.addr() + layout.unpadded_size() - 1;
        loop {
            let group: *mut u8 = at.map_addr(|at| at & !(GROUP_BYTES - 1));
            if group != self.group {
                self.flush();
                self.group = group;
            }
            let line = |address: usize| -> usize { (address - group.addr()) / LINE };
            let (from, to): (usize, usize) = (line(at.addr()), line(last));
            self.lines += (ONES << (8 * from)) & (u64::MAX >> (56 - 8 * to.min(GROUP - 1)));
            self.count += 1;
            if to < GROUP {
                return;
            }
            at = group.wrapping_add(GROUP_BYTES);
        }
    }

    #[inline]
    pub(in crate::raw) fn flush(&mut self) {
        if self.count == 0 {
            return;
        }
        let Self { group, lines, count } = mem::replace(self, Self::NONE);
        let index: usize = group.addr() % PAGE / GROUP_BYTES;
        // SAFETY: by the contract of `add`, the page is owned, or these pins are still on it.
        unsafe {
            let page: PagePtr = PagePtr::containing(group);
            if ADDS {
                // Relaxed: only the owner acts on the counts while it has the page.
                page.record().lines[index].fetch_add(lines, Ordering::Relaxed);
                page.record().pins.fetch_add(count, Ordering::Relaxed);
            } else {
                owner::unpin(page, index, lines, count);
            }
        }
    }
}
