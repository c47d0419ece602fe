//! A page, and the header at its start.
//!
//! ```text
//! ┌────────┬──────────┬──────────┬──────────┬─ ─ ─┐
//! │ header │   line   │   line   │   line   │     │   each object's `Place` leads to the header
//! └────────┴──────────┴──────────┴──────────┴─ ─ ─┘
//! ```

use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use super::lines::{GROUP, LINE, LINES, LineSet, PAGE};
use crate::raw::header::{HeaderPtr, Place, Word};
use crate::raw::one_copy::CrateCopy;
use crate::raw::sync::{self, AtomicBool, AtomicU32, AtomicU64, Ordering, RaceCheck};
use crate::raw::{blocks, poison};

/// A pool's first page is a short one, so that a pool of three objects is cheap.
pub(super) const SHORT_PAGE: usize = if sync::SMALL { PAGE } else { 4 << 10 };
/// The first line that objects go in. The header takes those before it.
pub(super) const FIRST_LINE: usize = size_of::<PageHeader>().div_ceil(LINE);
/// What `pins` has on top while the page has an owner. No page has room for so many objects.
pub(super) const OWNED: u32 = 1 << 30;
/// The bytes whose marks share an atomic word.
const MARKED_TOGETHER: usize = u64::BITS as usize * Word::SIZE;
/// A page asks the allocator for no alignment, and starts at the first aligned address in what it gets.
/// mimalloc pads for even an alignment of 8, and the next size that it has is a quarter larger.
/// A small page has no room for padding, and under loom each run of a model must get the same room.
const ALLOCATION_ALIGN: usize = if sync::SMALL { Place::PAGE_ALIGN } else { 1 };

const _: () = assert!(PAGE <= Place::LARGEST_PAGE);

#[repr(C)]
pub(super) struct PageHeader {
    /// All the pins on its lines, plus `OWNED` while it has an owner. Whoever makes it 0 frees the page.
    pub(super) pins: AtomicU32,
    /// Whether any of `marks` may be set.
    has_marks: AtomicBool,
    /// What the allocator gave, and its size.
    allocation: *mut u8,
    pub(super) size: usize,
    /// One past its last line.
    pub(super) end_line: usize,
    /// The lines that were free when its owner last opened it. Only the owner uses this.
    pub(super) open_lines: Cell<LineSet>,
    /// Its key in the commons. It is used only under their lock.
    pub(super) key_in_commons: Cell<i64>,
    /// The copy of this crate whose commons it is in. Its owner sets this before it lets the page go.
    pub(super) left_by: Cell<CrateCopy>,
    /// The page's memory, for loom.
    pub(super) memory: RaceCheck,
    pub(super) line_pins: [GroupPins; LINES / GROUP],
    /// A bit for each word, set at the header of an object with no destructor that has been shared.
    marks: [AtomicU64; PAGE / MARKED_TOGETHER],
}

/// How many survivors touch each line of a group: `added - removed`, wrapping, has a byte for each line.
pub(super) struct GroupPins {
    /// Only the page's owner changes this.
    pub(super) added: Cell<u64>,
    pub(super) removed: AtomicU64,
}

/// The address of a page. It owns nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::raw) struct PagePtr(NonNull<PageHeader>);

// SAFETY: the header's fields are atomic, constant, the owner's alone, or used under one lock.
unsafe impl Send for PagePtr {}

impl Default for PagePtr {
    fn default() -> Self {
        Self::NONE
    }
}

impl PagePtr {
    /// Stands in where there is no page yet. It is never followed.
    pub(super) const NONE: Self = Self(NonNull::dangling());

    /// A new page, whose owner is the caller.
    pub(super) fn allocate(size: usize) -> Self {
        assert!((SHORT_PAGE..=PAGE).contains(&size));
        let allocation: *mut u8 = blocks::allocate(size, ALLOCATION_ALIGN).as_ptr();
        assert!(allocation.addr() <= usize::MAX - 2 * PAGE, "a page is at the end of memory");
        let padding: usize = allocation.addr().wrapping_neg() % Place::PAGE_ALIGN;
        let empty = PageHeader {
            pins: AtomicU32::new(OWNED),
            has_marks: AtomicBool::new(false),
            allocation,
            size,
            end_line: (size - (Place::PAGE_ALIGN - ALLOCATION_ALIGN)) / LINE,
            open_lines: Cell::default(),
            key_in_commons: Cell::new(0),
            left_by: Cell::new(CrateCopy::this()),
            memory: RaceCheck::default(),
            line_pins: std::array::from_fn(|_| GroupPins {
                added: Cell::new(0),
                removed: AtomicU64::new(0),
            }),
            marks: std::array::from_fn(|_| AtomicU64::new(0)),
        };
        // SAFETY: the allocation is new, and has room for the padding and a header.
        let page = Self(unsafe {
            let start: NonNull<PageHeader> = NonNull::new_unchecked(allocation.add(padding)).cast();
            start.write(empty);
            start
        });
        poison::forbid(page.at(FIRST_LINE * LINE), size - padding - FIRST_LINE * LINE);
        page
    }

    /// # Safety
    /// It must have no pin and no owner, and nothing may use it again.
    pub(super) unsafe fn free(self) {
        // SAFETY: the page is the caller's alone, and was allocated with this size and alignment.
        unsafe {
            self.header().memory.write();
            let (allocation, size) = (self.header().allocation, self.header().size);
            blocks::deallocate(NonNull::new_unchecked(allocation), size, ALLOCATION_ALIGN);
        }
    }

    /// # Safety
    /// The object must be in a page, and its header must not have been freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn of(object: HeaderPtr) -> Self {
        // SAFETY: the object's place gives its distance from the start of its page.
        Self(
            unsafe { object.0.byte_sub(object.place().offset_in_page(object.start().addr())) }
                .cast(),
        )
    }

    #[inline(always)]
    pub(super) fn place(self) -> Place {
        Place::in_page(self.0.addr().get())
    }

    #[inline(always)]
    pub(super) fn at(self, offset: usize) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    #[inline(always)]
    pub(super) fn offset_of(self, inside: *mut u8) -> usize {
        inside.addr() - self.0.addr().get()
    }

    /// # Safety
    /// The caller must own the page, or have a pin or a live object in it, while it uses the result.
    #[inline(always)]
    pub(super) unsafe fn header<'a>(self) -> &'a PageHeader {
        // SAFETY: any of those keeps the page.
        unsafe { self.0.as_ref() }
    }

    /// Notes that an object with no destructor is shared, so that its drain must look at it.
    ///
    /// The marks are Relaxed. The pool's first sharer borrows the pool, and so comes before the drain.
    /// An object that has outlived its pool may be marked too, at any time. That is harmless:
    /// `each_marked` ignores the lines of survivors, and `clear_marks` runs before they are reused.
    ///
    /// # Safety
    /// The object must be alive, and in a page.
    #[inline]
    pub(in crate::raw) unsafe fn mark(object: HeaderPtr) {
        // SAFETY: the object keeps its page.
        let (page, own) = unsafe { (Self::of(object), Self::of(object).header()) };
        let offset: usize = page.offset_of(object.start());
        let bit: u64 = 1 << (offset % MARKED_TOGETHER / Word::SIZE);
        own.marks[offset / MARKED_TOGETHER].fetch_or(bit, Ordering::Relaxed);
        if !own.has_marks.load(Ordering::Relaxed) {
            own.has_marks.store(true, Ordering::Relaxed);
        }
    }

    /// # Safety
    /// The caller must own the page.
    #[inline]
    pub(in crate::raw) unsafe fn has_marks(self) -> bool {
        // SAFETY: its owner keeps it.
        unsafe { self.header() }.has_marks.load(Ordering::Relaxed)
    }

    /// Visits, in order, the marked objects that were made between two addresses of this page since
    /// it was last opened.
    ///
    /// # Safety
    /// The caller must own the page.
    #[inline]
    pub(in crate::raw) unsafe fn each_marked(
        self,
        within: Range<*mut u8>,
        mut visit: impl FnMut(HeaderPtr),
    ) {
        // SAFETY: its owner keeps it.
        let own: &PageHeader = unsafe { self.header() };
        let open_lines: LineSet = own.open_lines.get();
        let within: Range<usize> = self.offset_of(within.start)..self.offset_of(within.end);
        for index in within.start / MARKED_TOGETHER..within.end.div_ceil(MARKED_TOGETHER) {
            let mut marks: u64 = own.marks[index].load(Ordering::Relaxed);
            while marks != 0 {
                let offset: usize =
                    index * MARKED_TOGETHER + marks.trailing_zeros() as usize * Word::SIZE;
                marks &= marks - 1;
                if within.contains(&offset) && open_lines.contains(offset / LINE) {
                    // SAFETY: the offset is within the page.
                    visit(HeaderPtr(unsafe { self.0.byte_add(offset) }.cast()));
                }
            }
        }
    }

    /// Forgets every mark, before the page is filled again. While it `has_survivors`, one of them may
    /// be marked at any moment, so `has_marks` stays set.
    ///
    /// # Safety
    /// The caller must own the page, and no pool may have objects in it.
    #[inline]
    pub(super) unsafe fn clear_marks(self, has_survivors: bool) {
        // SAFETY: its owner keeps it.
        let own: &PageHeader = unsafe { self.header() };
        if own.has_marks.load(Ordering::Relaxed) {
            own.marks.iter().for_each(|marks| marks.store(0, Ordering::Relaxed));
            if !has_survivors {
                own.has_marks.store(false, Ordering::Relaxed);
            }
        }
    }
}
