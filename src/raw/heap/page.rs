//! A page, and the header at its start.
//!
//! ```text
//! ┌────────┬──────────┬──────────┬──────────┬─ ─ ─┐
//! │ header │   line   │   line   │   line   │     │   aligned to PAGE, so a mask finds the header
//! └────────┴──────────┴──────────┴──────────┴─ ─ ─┘
//! ```

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use crate::raw::header::{HeaderPtr, Word};
use crate::raw::poison;
use crate::raw::sync::{self, AtomicBool, AtomicU32, AtomicU64, Ordering, RaceCheck};

pub(super) const PAGE: usize = if sync::MODELLED { 1 << 10 } else { 32 << 10 };
/// A pool's first page is a short one, so that a pool of three objects is cheap.
pub(super) const SHORT_PAGE: usize = if sync::MODELLED { PAGE } else { 4 << 10 };
pub(super) const LINE: usize = if sync::MODELLED { 128 } else { 256 };
pub(super) const LINES: usize = PAGE / LINE;
/// The lines whose counts share an atomic word, a byte each. No line has room for 256 objects.
pub(super) const GROUP: usize = 8;
/// Where objects begin.
pub(super) const FIRST: usize = size_of::<PageHeader>().next_multiple_of(64);
/// What `pins` has on top while the page has an owner. No page has room for so many objects.
pub(super) const OWNED: u32 = 1 << 30;
/// A page stops this far short of its size. That leaves room for the allocator's own header, without
/// which glibc could not put two aligned pages side by side. It also keeps a span's end within its page.
const SLACK: usize = 16;

#[repr(C)]
pub(super) struct PageHeader {
    /// All the pins on its lines, plus `OWNED` while it has an owner. Whoever makes it 0 frees the page.
    pub(super) pins: AtomicU32,
    /// Whether any of `marks` may be set.
    has_marks: AtomicBool,
    size: usize,
    /// Its key in the commons. It is used only under their lock.
    pub(super) place: Cell<i64>,
    /// The page's memory, for loom.
    pub(super) memory: RaceCheck,
    /// How many survivors touch each line.
    pub(super) lines: [AtomicU64; LINES / GROUP],
    /// A bit for each word, set at the header of an object with no destructor that has been shared.
    marks: [AtomicU32; LINES],
}

/// The address of a page. It owns nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::raw) struct PagePtr(NonNull<PageHeader>);

// SAFETY: the header's fields are atomic, constant, or used under one lock.
unsafe impl Send for PagePtr {}

impl PagePtr {
    /// A new page, whose owner is the caller.
    pub(super) fn allocate(size: usize) -> Self {
        let size: usize = size - SLACK;
        let own: NonNull<PageHeader> =
            crate::raw::blocks::allocate_uncached(Self::layout(size)).cast();
        assert!(own.addr().get() <= usize::MAX - 2 * PAGE, "a page is at the end of memory");
        let empty: PageHeader = PageHeader {
            pins: AtomicU32::new(OWNED),
            has_marks: AtomicBool::new(false),
            size,
            place: Cell::new(0),
            memory: RaceCheck::default(),
            lines: std::array::from_fn(|_| AtomicU64::new(0)),
            marks: std::array::from_fn(|_| AtomicU32::new(0)),
        };
        // SAFETY: the block is new, aligned, and no smaller than a header.
        unsafe { own.write(empty) };
        poison::forbid(Self(own).at(FIRST), size - FIRST);
        Self(own)
    }

    fn layout(size: usize) -> Layout {
        assert!((FIRST..PAGE).contains(&size));
        Layout::from_size_align(size, PAGE).expect("a page is small")
    }

    /// # Safety
    /// It must have no pin and no owner, and nothing may use it again.
    pub(super) unsafe fn free(self) {
        // SAFETY: the page is the caller's alone, and was allocated with this layout.
        unsafe {
            self.header().memory.write();
            sync::dealloc(self.at(0), Self::layout(self.size()));
        }
    }

    /// # Safety
    /// `inside` must point into a page.
    #[inline(always)]
    pub(in crate::raw) unsafe fn containing(inside: *mut u8) -> Self {
        // SAFETY: the page begins at the aligned address below, which is not null.
        Self(unsafe { NonNull::new_unchecked(inside.map_addr(|at| at & !(PAGE - 1))) }.cast())
    }

    #[inline(always)]
    pub(super) fn at(self, offset: usize) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    /// # Safety
    /// The caller must own the page, or have a pin or a live object in it, while it uses the result.
    #[inline(always)]
    pub(super) unsafe fn header<'a>(self) -> &'a PageHeader {
        // SAFETY: any of those keeps the page.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// As for [`Self::header`].
    #[inline]
    pub(super) unsafe fn size(self) -> usize {
        // SAFETY: the page is kept.
        unsafe { self.header() }.size
    }

    /// Notes that an object with no destructor is shared, so that its drain must look at it.
    ///
    /// The marks are Relaxed. The pool's first sharer borrows the pool, and so comes before the drain.
    /// An object that has outlived its pool may be marked too, which is harmless: its lines are in
    /// no span until it has died, and `unmark` then comes after.
    ///
    /// # Safety
    /// The object must be alive, and in a page.
    #[inline]
    pub(in crate::raw) unsafe fn mark(header: HeaderPtr) {
        let offset: usize = header.start().addr() % PAGE;
        // SAFETY: the object keeps its page.
        let own: &PageHeader = unsafe { Self::containing(header.start()).header() };
        own.marks[offset / LINE].fetch_or(1 << (offset % LINE / Word::SIZE), Ordering::Relaxed);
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

    /// Visits the marked objects between two addresses of this page, in order.
    ///
    /// # Safety
    /// The caller must own the page.
    #[inline]
    pub(in crate::raw) unsafe fn each_marked(
        self,
        within: Range<*mut u8>,
        mut visit: impl FnMut(HeaderPtr),
    ) {
        let (start, end): (usize, usize) = (within.start.addr() % PAGE, within.end.addr() % PAGE);
        for line in start / LINE..end.div_ceil(LINE) {
            // SAFETY: its owner keeps it.
            let mut marks: u32 = unsafe { self.header() }.marks[line].load(Ordering::Relaxed);
            while marks != 0 {
                let offset: usize = line * LINE + marks.trailing_zeros() as usize * Word::SIZE;
                marks &= marks - 1;
                if (start..end).contains(&offset) {
                    // SAFETY: the offset is within the page.
                    visit(HeaderPtr(unsafe { self.0.byte_add(offset) }.cast()));
                }
            }
        }
    }

    /// Forgets the marks of the `free` lines, a bit each, before they are filled again.
    ///
    /// # Safety
    /// The caller must own the page, and those lines must hold no object.
    #[inline]
    pub(super) unsafe fn unmark(self, free: u128, is_all: bool) {
        // SAFETY: its owner keeps it.
        let own: &PageHeader = unsafe { self.header() };
        if own.has_marks.load(Ordering::Relaxed) {
            for line in (0..LINES).filter(|line| is_all || free >> line & 1 == 1) {
                own.marks[line].store(0, Ordering::Relaxed);
            }
            if is_all {
                own.has_marks.store(false, Ordering::Relaxed);
            }
        }
    }
}
