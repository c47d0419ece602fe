//! Who has a page.
//!
//! A page has one owner, a [`Page`], which alone may fill it. An owner that lets go of a page with
//! survivors leaves it in the commons. From there another owner may adopt it; if none does, its last
//! survivor frees it, on whichever thread. The page's count of pins decides the race between them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::lines::{LINE, LineSet};
use super::page::{FIRST_LINE, GroupPins, OWNED, PageHeader, PagePtr};
use crate::raw::one_copy::CrateCopy;
use crate::raw::poison;
use crate::raw::sync::{Mutex, MutexGuard, Ordering, Singleton, singleton, unique_id};

/// A page is sparse while it has no more than one pin for this many lines. Past that, a survivor of 64
/// bytes costs under 800, so the page can afford to rest. With 3, pages are filled through smaller holes,
/// and frames that keep one object in 16 take a sixth longer.
const LINES_PER_PIN_IF_SPARSE: usize = 4;
/// A page is roomy while one in this many of its lines is free. A fuller page has too few holes to repay opening it.
const LINES_PER_FREE_LINE_IF_ROOMY: usize = 4;

/// Each heap has one, and each page that it leaves in the commons has a clone, which so counts them.
pub(super) type Counter = Arc<()>;

/// The pages that have survivors and no owner, with the roomy ones first.
#[derive(Default)]
struct Commons(Mutex<BTreeMap<i64, Abandoned>>);

struct Abandoned {
    page: PagePtr,
    _counter: Option<Counter>,
    /// Under loom, the commons last only while something refers to them.
    _commons: Singleton<Commons>,
}

singleton!(fn commons() -> Commons);

/// The owner of a page. Dropping it leaks the page, since a pool may still have objects in it. [`Page::give_up`]
/// lets the page go.
pub(super) struct Page(PagePtr);

impl Page {
    pub(super) fn new(size: usize) -> Self {
        Self(PagePtr::allocate(size))
    }

    #[inline]
    fn header(&self) -> &PageHeader {
        // SAFETY: this is its owner, or else `adopt` has the commons' lock, which keeps it too.
        unsafe { self.0.header() }
    }

    #[inline]
    pub(super) fn address(&self) -> PagePtr {
        self.0
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.header().size
    }

    #[inline]
    pub(super) fn has_marks(&self) -> bool {
        // SAFETY: this is its owner.
        unsafe { self.0.has_marks() }
    }

    #[inline]
    fn pins(&self) -> usize {
        // Acquire pairs with the Release of `pins` in `unpin`: the survivors' last uses come before
        // the page is filled again. Model: `a_page_is_filled_again_as_its_survivor_dies`.
        self.header().pins.load(Ordering::Acquire).wrapping_sub(OWNED) as usize
    }

    /// Whether no survivor is in it.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.pins() == 0
    }

    /// Whether it has so few survivors that it should be filled again at once.
    #[inline]
    pub(super) fn is_sparse(&self) -> bool {
        self.pins() <= self.all_lines().len() / LINES_PER_PIN_IF_SPARSE
    }

    /// Whether it has so few survivors that it need not finish its rest. The margin keeps a page from going back
    /// to rest after each fill. Without this, survivors take up to 40% more memory in the benchmarks.
    pub(super) fn is_very_sparse(&self) -> bool {
        self.pins() * 3 <= self.all_lines().len() / LINES_PER_PIN_IF_SPARSE
    }

    /// Whether it is worth filling.
    pub(super) fn is_roomy(&self) -> bool {
        self.free_lines().len() * LINES_PER_FREE_LINE_IF_ROOMY >= self.all_lines().len()
    }

    #[inline]
    fn all_lines(&self) -> Range<usize> {
        FIRST_LINE..self.header().end_line
    }

    /// The lines that no survivor touches. Any that a pool has objects in are among them.
    #[inline(never)]
    fn free_lines(&self) -> LineSet {
        LineSet::unpinned(self.all_lines(), |group| {
            let GroupPins { added, removed } = &self.header().line_pins[group];
            // Acquire pairs with the Release in `unpin_lines`, as in `Page::pins`.
            // Model: `a_line_is_filled_again_as_its_survivor_dies`.
            added.get().wrapping_sub(removed.load(Ordering::Acquire))
        })
    }

    #[inline]
    fn bytes_of(&self, lines: Range<usize>) -> Range<*mut u8> {
        self.0.at(lines.start * LINE)..self.0.at(lines.end * LINE)
    }

    /// Makes it ready to be filled, and gives its first hole. Lines that are freed later wait for the
    /// next time that it is opened.
    ///
    /// # Safety
    /// No pool may have objects in it, nor pins that it has yet to add.
    ///
    /// # Panics
    /// If it has no free line. A page that was sparse or roomy has one, since pins only leave it.
    #[inline]
    pub(super) unsafe fn open(&self) -> Range<*mut u8> {
        let has_survivors: bool = !self.is_empty();
        let (open_lines, first_hole): (LineSet, Range<usize>) = if has_survivors {
            let free: LineSet = self.free_lines();
            (free, free.next_run(0).expect("only a page with room is opened"))
        } else {
            (LineSet::ALL, self.all_lines())
        };
        self.header().open_lines.set(open_lines);
        // SAFETY: this is its owner, and no pool has objects in it.
        unsafe { self.0.clear_marks(has_survivors) };
        self.bytes_of(first_hole)
    }

    #[inline]
    fn open_lines(&self) -> &LineSet {
        // SAFETY: only `open` writes it, and no caller keeps the result across that.
        unsafe { &*self.header().open_lines.as_ptr() }
    }

    /// Whether it had survivors when it was opened, which divide its room into holes.
    #[inline]
    pub(super) fn has_holes(&self) -> bool {
        // The header's own lines are in the set only if the whole page is.
        !self.open_lines().contains(0)
    }

    /// The hole that follows the line with this address in it. The page must [have holes](Self::has_holes).
    #[inline]
    pub(super) fn hole_after(&self, address: *mut u8) -> Option<Range<*mut u8>> {
        let next_line: usize = self.0.offset_of(address) / LINE + 1;
        Some(self.bytes_of(self.open_lines().next_run(next_line)?))
    }

    /// Tells AddressSanitizer that only survivors are alive in it.
    #[inline]
    pub(super) fn poison_holes(&self) {
        if poison::IS_ON {
            let free: LineSet = self.free_lines();
            for line in self.all_lines().filter(|&line| free.contains(line)) {
                poison::forbid(self.0.at(line * LINE), LINE);
            }
        }
    }

    /// Frees it if it is empty, and otherwise leaves it in the commons, under the heap's counter.
    ///
    /// # Safety
    /// Only survivors may be alive in it, and all of their pins must have been added.
    pub(super) unsafe fn give_up(self, counter: Option<&Counter>) {
        let page: PagePtr = self.0;
        if self.is_empty() {
            // SAFETY: it has no pin, and its owner has just gone.
            return unsafe { page.free() };
        }
        let order: i64 = unique_id() as i64;
        let key: i64 = if self.is_roomy() { -order } else { order };
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        self.header().key_in_commons.set(key);
        self.header().left_by.set(CrateCopy::this());
        pages
            .insert(key, Abandoned { page, _counter: counter.cloned(), _commons: self::commons() });
        // From here on its last survivor may want to free it, but must take the lock first.
        // Acquire pairs with the Release of `pins` in `unpin`, as in `Page::pins`.
        // Model: `a_page_is_left_as_its_survivor_dies`.
        if self.header().pins.fetch_sub(OWNED, Ordering::Acquire) == OWNED {
            pages.remove(&key);
            // SAFETY: it has no pin, and its owner has just gone.
            unsafe { page.free() };
        }
    }

    /// Takes the first page of the commons, if it has room. If it has none, it goes to the back.
    pub(super) fn adopt() -> Option<Self> {
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        let (_, abandoned): (i64, Abandoned) = pages.pop_first()?;

        // The page is not owned yet. It stays allocated because whoever would free it must take the lock first.
        let candidate = Self(abandoned.page);
        // Relaxed: the lock orders this after the last owner, and opening it orders it after the survivors.
        let own = |pins: u32| -> Option<u32> { (pins > 0).then_some(pins + OWNED) };
        let pins = &candidate.header().pins;
        if candidate.is_roomy()
            && pins.fetch_update(Ordering::Relaxed, Ordering::Relaxed, own).is_ok()
        {
            return Some(candidate);
        }

        let key: i64 = unique_id() as i64;
        candidate.header().key_in_commons.set(key);
        pages.insert(key, abandoned);
        None
    }
}

/// Takes pins off one group of a page's lines. The caller must then pass their number to [`unpin`].
///
/// # Safety
/// The pins must be those of objects that the caller has freed, and be taken off only once.
#[inline]
pub(super) unsafe fn unpin_lines(page: PagePtr, group: usize, lines: u64) {
    // SAFETY: these pins keep the page until they are subtracted from its total. If they have yet to be
    // added, its owner keeps it.
    let header: &PageHeader = unsafe { page.header() };
    header.memory.read();
    // Release pairs with the Acquire in `free_lines`.
    header.line_pins[group].removed.fetch_add(lines, Ordering::Release);
}

/// Subtracts pins from a page's total, and frees the page if nothing else keeps it.
///
/// # Safety
/// The caller must have taken so many pins off its lines, and subtract them only once.
#[inline]
pub(super) unsafe fn unpin(page: PagePtr, pins: u32) {
    // SAFETY: as in `unpin_lines`.
    let total = unsafe { &page.header().pins };
    // Release pairs with the Acquires of `pins` in `Page::pins`, `give_up` and `free_abandoned`.
    if total.fetch_sub(pins, Ordering::Release) == pins {
        // SAFETY: this took the total to 0.
        unsafe { free_abandoned(page) };
    }
}

/// # Safety
/// The caller must have taken the page's pins to 0, after which nobody can adopt it.
#[cold]
unsafe fn free_abandoned(page: PagePtr) {
    // SAFETY: only the caller may free it, and once it is out of the commons nobody can see it.
    unsafe {
        // Acquire pairs with the Release of every other survivor's `unpin`.
        // Model: `the_last_of_two_survivors_frees_their_page`.
        page.header().pins.load(Ordering::Acquire);
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        page.header().left_by.get().check();
        pages.remove(&page.header().key_in_commons.get());
        drop(pages);
        page.free();
    }
}
