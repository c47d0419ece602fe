//! Counting survivors in and out of their lines.
//!
//! An object is pinned when it leaves its pool's hands, and unpinned when it is freed. Neighbours
//! mostly come and go together, so their changes are summed and written at once. An unpin may so reach
//! the page before its pin. That is harmless: sums wrap, and the page's owner adds all of its pins
//! before it looks at them.

use std::cell::Cell;
use std::ptr;

use super::owner;
use super::page::{GROUP, LINE, PAGE, PagePtr};
use crate::raw::header::{HeaderPtr, ObjectLayout};
use crate::raw::sync::Ordering;

/// The bytes whose lines' counts are in one word.
const GROUP_BYTES: usize = GROUP * LINE;
/// One in each of that word's counts.
const ONES: u64 = u64::from_le_bytes([1; GROUP]);

/// Changes to one group of lines, not yet written: pins if `ADDS`, and otherwise unpins.
pub(in crate::raw) struct Pins<const ADDS: bool> {
    /// Where the group's first line begins, or null if there are none.
    group: Cell<*mut u8>,
    lines: Cell<u64>,
}

/// One for each line that so many bytes touch, from this offset in a group and within it.
#[inline(always)]
fn lines_of(offset: usize, size: usize) -> u64 {
    let (first, last): (usize, usize) = (offset / LINE * 8, (offset + size - 1) / LINE * 8);
    if size <= LINE { 1 << first | 1 << last } else { (ONES << first) & (u64::MAX >> (56 - last)) }
}

impl<const ADDS: bool> Pins<ADDS> {
    pub(in crate::raw) const fn new() -> Self {
        Self { group: Cell::new(ptr::null_mut()), lines: Cell::new(0) }
    }

    /// [`Self::add`], if the object is within the group that it has changes for already.
    ///
    /// # Safety
    /// As for `add`.
    #[inline(always)]
    pub(in crate::raw) unsafe fn try_add(&self, header: HeaderPtr, layout: ObjectLayout) -> bool {
        let size: usize = layout.unpadded_size();
        let start: usize = header.start().addr() - layout.prefix;
        let offset: usize = start.wrapping_sub(self.group.get().addr());
        let is_within: bool = GROUP_BYTES.checked_sub(size).is_some_and(|room| offset <= room);
        if is_within {
            self.lines.set(self.lines.get() + lines_of(offset, size));
        }
        is_within
    }

    /// # Safety
    /// The object must be in a page, and of this layout. To pin it, the caller must own the page
    /// until it has flushed. To unpin it, the caller must be freeing it, and it must have been
    /// pinned. Either is done once.
    #[inline(always)]
    pub(in crate::raw) unsafe fn add(&self, header: HeaderPtr, layout: ObjectLayout) {
        // SAFETY: both have this function's contract.
        unsafe {
            if !self.try_add(header, layout) {
                self.add_elsewhere(
                    header.start().wrapping_sub(layout.prefix),
                    layout.unpadded_size(),
                );
            }
        }
    }

    /// # Safety
    /// As for [`Self::add`], of the object that has so many bytes from `at`.
    #[inline(never)]
    unsafe fn add_elsewhere(&self, mut at: *mut u8, mut left: usize) {
        while left > 0 {
            let offset: usize = at.addr() % GROUP_BYTES;
            let (group, size) = (at.wrapping_sub(offset), left.min(GROUP_BYTES - offset));
            if group != self.group.get() {
                self.flush();
                self.group.set(group);
            }
            self.lines.set(self.lines.get() + lines_of(offset, size));
            (at, left) = (at.wrapping_add(size), left - size);
        }
    }

    #[inline]
    pub(in crate::raw) fn flush(&self) {
        let group: *mut u8 = self.group.get();
        if group.is_null() {
            return;
        }
        self.group.set(ptr::null_mut());
        let (index, lines): (usize, u64) = (group.addr() % PAGE / GROUP_BYTES, self.lines.take());
        // No group has room for 256 pins, so their sum fits the top byte.
        let sum: u32 = (lines.wrapping_mul(ONES) >> 56) as u32;
        // SAFETY: by the contract of `add`, the page is owned, or these pins are still on it.
        unsafe {
            let page: PagePtr = PagePtr::containing(group);
            if ADDS {
                // Relaxed: only the owner acts on the counts while it has the page.
                page.header().lines[index].fetch_add(lines, Ordering::Relaxed);
                page.header().pins.fetch_add(sum, Ordering::Relaxed);
            } else {
                owner::unpin(page, index, lines, sum);
            }
        }
    }
}
