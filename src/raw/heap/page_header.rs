//! The header at the start of each page, and `PagePtr`, which points to that header.
//!
//! Pools create objects in pages. A page's header, which is distinct from the headers of its objects, counts the
//! **pins** on each line. A survivor has one pin on each line that it touches. The header also holds the **marks**:
//! bits that tell a drain which plain objects (those with no destructor) have been shared.
//!
//! A page's **owner** is the arena or heap that has the page. An arena **opens** a page when it starts to fill the
//! page, and fills only the lines that were unpinned at that moment.
//!
//! ```text
//! ┌────────┬──────────┬──────────┬──────────┬─ ─ ─┐
//! │ header │   line   │   line   │   line   │     │   each object's `Place` leads to the header
//! └────────┴──────────┴──────────┴──────────┴─ ─ ─┘
//! ```

use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use super::lines::{LINE_SIZE, LINES_PER_GROUP, LINES_PER_PAGE, LineSet, PAGE_SIZE};
use crate::raw::header::{HeaderPtr, Place, Word};
use crate::raw::one_copy::CrateCopy;
use crate::raw::sync::{self, AtomicBool, AtomicU32, AtomicU64, Ordering, RaceCheck};
use crate::raw::{blocks, poison};

/// The size of a **short page**, which a pool asks for as its first page unless its first object is large. It is small,
/// so that a pool with only a few objects is cheap.
pub(super) const SHORT_PAGE_SIZE: usize = if sync::SMALL { PAGE_SIZE } else { 4 << 10 };
/// The first line that can hold objects. The header occupies the lines before it.
pub(super) const FIRST_LINE: usize = size_of::<PageHeader>().div_ceil(LINE_SIZE);
/// Added to `PageHeader::pins` while the page has an owner, so that unpinning cannot bring the total to 0. No page has
/// room for this many pins.
pub(super) const OWNED: u32 = 1 << 30;
/// The number of page bytes whose marks share one atomic word.
const BYTES_PER_MARK_WORD: usize = u64::BITS as usize * Word::SIZE;
/// The alignment to request from the allocator. Normally none is requested, and the page starts at the first
/// aligned address in the allocation. The reason is that mimalloc pads a request even for an alignment of 8, and
/// its next size class is a quarter larger.
///
/// With `sync::SMALL`, the allocator aligns the page: such a small page has no room for padding, and under loom
/// each run of a model must get the same amount of room.
const ALLOCATION_ALIGN: usize = if sync::SMALL { Place::PAGE_ALIGN } else { 1 };

const _: () = assert!(PAGE_SIZE <= Place::LARGEST_PAGE);

#[repr(C)]
pub(super) struct PageHeader {
    /// The total of the pins on all lines, plus `OWNED` while the page has an owner. The thread that brings this to
    /// 0 frees the page.
    pub(super) pins: AtomicU32,
    /// Whether any of `marks` may be set.
    has_marks: AtomicBool,
    /// The start of the allocation, which is `size` bytes long.
    allocation: *mut u8,
    pub(super) size: usize,
    /// The index one past the page's last line.
    pub(super) end_line: usize,
    /// The lines that were unpinned when the owner last opened the page, or `LineSet::ALL` if the page had no
    /// survivors. Only the owner uses this field.
    pub(super) open_lines: Cell<LineSet>,
    /// The page's key in the commons. It is accessed only under the commons' lock.
    pub(super) key_in_commons: Cell<i64>,
    /// The copy of this crate whose commons holds the page, in case the process links two copies (see `one_copy`). The
    /// owner sets this before giving the page up.
    pub(super) left_by: Cell<CrateCopy>,
    /// Stands for the page's memory in loom's race detection.
    pub(super) memory: RaceCheck,
    pub(super) line_pins: [GroupPins; LINES_PER_PAGE / LINES_PER_GROUP],
    /// One bit for each word of the page. The bit at a plain object's header is set when that object is shared.
    marks: [AtomicU64; PAGE_SIZE / BYTES_PER_MARK_WORD],
}

/// The number of survivors that touch each line of a group. The wrapping difference `added - removed` holds one count
/// per line, a byte each. There are two fields so that pinning needs no atomic operation.
pub(super) struct GroupPins {
    /// Only the page's owner changes this.
    pub(super) added: Cell<u64>,
    /// Any thread that frees a survivor adds to this.
    pub(super) removed: AtomicU64,
}

/// The address of a page. It owns nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::raw) struct PagePtr(NonNull<PageHeader>);

// SAFETY: each field of the header is atomic, constant, used only by the owner, or used under one lock.
unsafe impl Send for PagePtr {}

impl Default for PagePtr {
    fn default() -> Self {
        Self::NONE
    }
}

impl PagePtr {
    /// A placeholder for when there is no page yet. It is never dereferenced.
    pub(super) const NONE: Self = Self(NonNull::dangling());

    /// Allocates a page. The caller becomes its owner.
    pub(super) fn allocate(size: usize) -> Self {
        assert!((SHORT_PAGE_SIZE..=PAGE_SIZE).contains(&size));
        let allocation: *mut u8 = blocks::allocate(size, ALLOCATION_ALIGN).as_ptr();
        assert!(allocation.addr() <= usize::MAX - 2 * PAGE_SIZE, "a page is at the end of memory");
        let padding: usize = allocation.addr().wrapping_neg() % Place::PAGE_ALIGN;

        let empty = PageHeader {
            pins: AtomicU32::new(OWNED),
            has_marks: AtomicBool::new(false),
            allocation,
            size,
            end_line: (size - (Place::PAGE_ALIGN - ALLOCATION_ALIGN)) / LINE_SIZE,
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
        poison::forbid(page.at(FIRST_LINE * LINE_SIZE), size - padding - FIRST_LINE * LINE_SIZE);
        page
    }

    /// # Safety
    /// The page must have no pins and no owner, and must not be used again.
    pub(super) unsafe fn free(self) {
        // SAFETY: the page is the caller's alone, and was allocated with this size and alignment.
        unsafe {
            self.header().memory.write();
            let (allocation, size) = (self.header().allocation, self.header().size);
            blocks::deallocate(NonNull::new_unchecked(allocation), size, ALLOCATION_ALIGN);
        }
    }

    /// Returns the page that contains `object`.
    ///
    /// # Safety
    /// The object must be in a page, and its header must not have been freed.
    #[inline(always)]
    pub(in crate::raw) unsafe fn of(object: HeaderPtr) -> Self {
        // SAFETY: the object's place gives its distance from the start of its page.
        unsafe {
            let offset: usize = object.place().offset_in_page(object.start().addr());
            Self(object.0.byte_sub(offset).cast())
        }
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
        // SAFETY: ownership, a pin or a live object each keeps the page allocated.
        unsafe { self.0.as_ref() }
    }

    /// Records that a plain object has been shared, so that its pool's drain must visit it.
    ///
    /// The marks use Relaxed ordering. The first thread to share a pooled object borrows the pool, so its write
    /// happens before the drain. An object that has outlived its pool may also be marked, at any time. That is
    /// harmless: `each_marked` ignores the lines of survivors, and `clear_marks` runs before those lines are
    /// reused.
    ///
    /// # Safety
    /// The object must be alive, and in a page.
    #[inline]
    pub(in crate::raw) unsafe fn mark(object: HeaderPtr) {
        // SAFETY: a live object keeps its page allocated.
        let (page, page_header) = unsafe { (Self::of(object), Self::of(object).header()) };
        let offset: usize = page.offset_of(object.start());
        let bit: u64 = 1 << (offset % BYTES_PER_MARK_WORD / Word::SIZE);
        page_header.marks[offset / BYTES_PER_MARK_WORD].fetch_or(bit, Ordering::Relaxed);
        if !page_header.has_marks.load(Ordering::Relaxed) {
            page_header.has_marks.store(true, Ordering::Relaxed);
        }
    }

    /// # Safety
    /// The caller must own the page.
    #[inline]
    pub(in crate::raw) unsafe fn has_marks(self) -> bool {
        // SAFETY: the caller owns the page, which keeps it allocated.
        unsafe { self.header() }.has_marks.load(Ordering::Relaxed)
    }

    /// Visits the marked objects in the address range `within`, in order. Only objects that were created since the
    /// page was last opened are visited.
    ///
    /// # Safety
    /// The caller must own the page.
    #[inline]
    pub(in crate::raw) unsafe fn each_marked(
        self,
        within: Range<*mut u8>,
        mut visit: impl FnMut(HeaderPtr),
    ) {
        // SAFETY: the caller owns the page, which keeps it allocated.
        let page_header: &PageHeader = unsafe { self.header() };
        let open_lines: LineSet = page_header.open_lines.get();
        let within: Range<usize> = self.offset_of(within.start)..self.offset_of(within.end);
        for index in within.start / BYTES_PER_MARK_WORD..within.end.div_ceil(BYTES_PER_MARK_WORD) {
            let mut marks: u64 = page_header.marks[index].load(Ordering::Relaxed);
            while marks != 0 {
                let offset =
                    index * BYTES_PER_MARK_WORD + marks.trailing_zeros() as usize * Word::SIZE;
                marks &= marks - 1;
                if within.contains(&offset) && open_lines.contains(offset / LINE_SIZE) {
                    // SAFETY: the offset is within the page.
                    visit(HeaderPtr(unsafe { self.0.byte_add(offset) }.cast()));
                }
            }
        }
    }

    /// Clears every mark, before the page is filled again.
    ///
    /// If the page `has_survivors`, `has_marks` stays set. Another thread may mark a survivor during this call, find
    /// `has_marks` already set, and not set it again. If the flag were then cleared, the next call would miss that
    /// mark.
    ///
    /// # Safety
    /// The caller must own the page, and no pool may have objects in it.
    #[inline]
    pub(super) unsafe fn clear_marks(self, has_survivors: bool) {
        // SAFETY: the caller owns the page, which keeps it allocated.
        let page_header: &PageHeader = unsafe { self.header() };
        if page_header.has_marks.load(Ordering::Relaxed) {
            page_header.marks.iter().for_each(|marks| marks.store(0, Ordering::Relaxed));
            if !has_survivors {
                page_header.has_marks.store(false, Ordering::Relaxed);
            }
        }
    }
}
