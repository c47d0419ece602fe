//! Pinning and unpinning the lines that survivors touch.
//!
//! An object is pinned when its pool's drain finds it shared, or cannot destroy it immediately. It is unpinned when it
//! is freed. Each pin is counted in two places: in the pin count of its line, which decides whether the line can be
//! reused, and in the page's **total**, which decides when the page is empty.
//!
//! Only a page's owner pins, so a line's pins are counted with non-atomic writes. Any thread may unpin, so a line's
//! unpins are counted separately, with atomics. Neighbouring objects usually die together, so each thread sums their
//! unpins in an `Unpins` buffer, and **flushes** them to the page in one step.
//!
//! A drain adds its pins to the page's total only when it finishes or pauses its work on the page, so an unpin may
//! reach the total before the matching pin. That is harmless: `OWNED` keeps the total above zero, and the owner adds
//! all of its pins before it reads the total.

use std::cell::Cell;
use std::ptr;

use super::lines::{LINE_SIZE, LINES_PER_GROUP, ONE_IN_EACH};
use super::page;
use super::page_header::{FIRST_LINE, PagePtr};
use crate::raw::header::{HeaderPtr, ObjectLayout};
use crate::raw::sync::{Ordering, SMALL};

/// The size in bytes of a group: the lines whose pin counts share one word.
const GROUP_BYTES: usize = LINES_PER_GROUP * LINE_SIZE;

/// Returns packed pin counts, with a 1 for each line touched by the `size` bytes at `offset` in a group. The bytes
/// must not extend past the group.
#[inline(always)]
fn lines_of(offset: usize, size: usize) -> u64 {
    // Each line has 8 bits.
    let first_shift: usize = offset / LINE_SIZE * 8;
    let last_shift: usize = (offset + size - 1) / LINE_SIZE * 8;
    (ONE_IN_EACH << first_shift) & (u64::MAX >> (56 - last_shift))
}

/// Visits each group touched by the `size` bytes at offset `start` in a page. `visit` receives the group's index,
/// and packed counts with a 1 for each line touched.
#[inline(always)]
fn each_group(mut start: usize, size: usize, mut visit: impl FnMut(usize, u64)) {
    let end: usize = start + size;
    while start < end {
        let part: usize = (end - start).min(GROUP_BYTES - start % GROUP_BYTES);
        visit(start / GROUP_BYTES, lines_of(start % GROUP_BYTES, part));
        start += part;
    }
}

/// The pins that a drain puts on one page. Dropping it adds them to the page's total.
pub(in crate::raw) struct Pins {
    page: PagePtr,
    total: u32,
}

impl Pins {
    /// # Safety
    /// The caller must own the page until the result is dropped.
    #[inline(always)]
    pub(in crate::raw) unsafe fn on(page: PagePtr) -> Self {
        Self { page, total: 0 }
    }

    /// Pins each line that the object touches.
    ///
    /// # Safety
    /// The object must be in this page, of this layout, and not pinned yet.
    #[inline(always)]
    pub(in crate::raw) unsafe fn add(&mut self, header: HeaderPtr, layout: ObjectLayout) {
        let start: usize = self.page.offset_of(header.start()) - layout.prefix;
        let size: usize = layout.unpadded_size();
        self.total += ((start + size - 1) / LINE_SIZE - start / LINE_SIZE + 1) as u32;
        each_group(start, size, |group, lines| {
            // SAFETY: the caller owns the page.
            let added: &Cell<u64> = &unsafe { self.page.header() }.line_pins[group].added;
            added.set(added.get().wrapping_add(lines));
        });
    }
}

impl Drop for Pins {
    #[inline]
    fn drop(&mut self) {
        if self.total > 0 {
            // Relaxed: while the page has an owner, only the owner acts on the total.
            // SAFETY: the page is still owned.
            unsafe { self.page.header() }.pins.fetch_add(self.total, Ordering::Relaxed);
        }
    }
}

/// A thread's buffer of unpins for one page, which have not been written to the page yet. The *current group* is the
/// group of lines that was unpinned last. Its unpins are written to its lines when the buffer moves to another group,
/// and the page's total is written only by `flush`.
pub(in crate::raw) struct Unpins {
    page: Cell<PagePtr>,
    /// Where the first line of the current group begins, or null if there are no unpins.
    group: Cell<*mut u8>,
    /// The unpins of the current group, a byte for each line.
    lines: Cell<u64>,
    /// The number of unpins in earlier groups. They have been removed from their lines, but not from the page's
    /// total.
    earlier: Cell<u32>,
}

impl Unpins {
    pub(in crate::raw) const fn new() -> Self {
        Self {
            page: Cell::new(PagePtr::NONE),
            group: Cell::new(ptr::null_mut()),
            lines: Cell::new(0),
            earlier: Cell::new(0),
        }
    }

    /// Buffers the unpins of the object of `size` bytes at `start`, if it lies wholly in the current group. Returns
    /// whether it did.
    ///
    /// # Safety
    /// The object must have been pinned, and the caller must be freeing it.
    #[inline(always)]
    pub(in crate::raw) unsafe fn try_add(&self, start: *mut u8, size: usize) -> bool {
        let offset: usize = start.addr().wrapping_sub(self.group.get().addr());
        let is_in_group: bool =
            !self.group.get().is_null() && offset < GROUP_BYTES && offset + size <= GROUP_BYTES;
        // A page's last group may extend past the page's end, over the start of another page. But a page's header
        // is larger than a group, so no object of that other page can be mistaken for an object of this one.
        const { assert!(SMALL || FIRST_LINE >= LINES_PER_GROUP) };
        if is_in_group {
            self.lines.set(self.lines.get() + lines_of(offset, size));
        }
        is_in_group
    }

    /// Buffers the unpins of the object of `size` bytes at `start` in `page`. Unpins that are buffered for another
    /// page are flushed first.
    ///
    /// # Safety
    /// As for [`Self::try_add`].
    #[inline(always)]
    pub(in crate::raw) unsafe fn add(&self, page: PagePtr, start: *mut u8, size: usize) {
        if page != self.page.get() {
            self.flush();
            self.page.set(page);
        }
        each_group(page.offset_of(start), size, |group, lines| {
            if page.at(group * GROUP_BYTES) != self.group.get() {
                self.leave_group();
                self.group.set(page.at(group * GROUP_BYTES));
            }
            self.lines.set(self.lines.get() + lines);
        });
    }

    /// Removes the buffered pins from the current group's lines. Returns false if there is no current group.
    #[inline]
    fn leave_group(&self) -> bool {
        let group: *mut u8 = self.group.replace(ptr::null_mut());
        if group.is_null() {
            return false;
        }

        let page: PagePtr = self.page.get();
        let lines: u64 = self.lines.take();
        // No group has room for 256 pins, so their sum fits the top byte.
        self.earlier.set(self.earlier.get() + (lines.wrapping_mul(ONE_IN_EACH) >> 56) as u32);
        // SAFETY: by the contract of `add`, these pins are of freed objects, and are still on the page.
        unsafe { page::unpin_lines(page, page.offset_of(group) / GROUP_BYTES, lines) };
        true
    }

    /// Writes all the buffered unpins to their page.
    #[inline]
    pub(in crate::raw) fn flush(&self) {
        if self.leave_group() {
            // SAFETY: `leave_group` has removed each of these pins from its line.
            unsafe { page::unpin(self.page.get(), self.earlier.take()) };
        }
    }
}
