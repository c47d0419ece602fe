//! `Page`, which is the ownership of a page, and the **commons**: the process-wide store of pages that have survivors
//! but no owner.
//!
//! A page has at most one owner, a [`Page`], and only the owner may fill it. An owner that gives up a page with
//! survivors **abandons** it: the page goes to the commons, where another owner may **adopt** it. If none does, the
//! thread that frees the last survivor frees the page.
//!
//! The page's total pin count decides the race between adopting and freeing. Adopting adds `OWNED` to the total only if
//! the total is above 0, and only the thread that brings the total to 0 frees the page.
//!
//! Two tests decide what happens to a page with survivors. A **sparse** page has few pins, and can be filled again at
//! once. A page that is not sparse first **rests**: it waits unused in its heap, while some of its survivors die. A
//! **roomy** page has enough unpinned lines to be worth filling after its rest. Every sparse page is roomy.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::lines::{LINE_SIZE, LineSet};
use super::page_header::{FIRST_LINE, GroupPins, OWNED, PageHeader, PagePtr};
use crate::raw::one_copy::CrateCopy;
use crate::raw::poison;
use crate::raw::sync::{Mutex, MutexGuard, Ordering, Singleton, singleton, unique_id};

/// A page is *sparse* while it has at most one pin per this many lines. A page with more pins has so many survivors
/// that it can afford to rest: if they are 64 bytes each, the idle page costs under 800 bytes per survivor. With a
/// value of 3, pages are filled through smaller holes, and frames that keep one object in 16 take a sixth longer.
const LINES_PER_PIN_IF_SPARSE: usize = 4;
/// A page is *roomy* while at least one in this many of its lines is free. A fuller page has too few holes to be
/// worth opening.
const LINES_PER_FREE_LINE_IF_ROOMY: usize = 4;

/// Counts the pages that a heap has left in the commons. The heap holds the `Arc`, and each such page holds a clone, so
/// the number of pages is the `Arc`'s strong count minus one.
pub(super) type AbandonedPageCount = Arc<()>;

/// The pages that have survivors and no owner, in the order in which `Page::adopt` tries them. A page that was roomy
/// when it was left has a negative key, so those pages come first, newest first. The other pages follow, oldest first.
#[derive(Default)]
struct Commons(Mutex<BTreeMap<i64, Abandoned>>);

/// A page in the commons.
struct Abandoned {
    page: PagePtr,
    _counter: Option<AbandonedPageCount>,
    /// Keeps the commons alive under loom, where a singleton lasts only while something refers to it.
    _commons: Singleton<Commons>,
}

singleton!(fn commons() -> Commons);

/// Ownership of a page. Dropping this leaks the page, since a pool may still have objects in it. Use
/// [`Page::free_or_abandon`] to release the page.
pub(super) struct Page(PagePtr);

impl Page {
    pub(super) fn new(size: usize) -> Self {
        Self(PagePtr::allocate(size))
    }

    #[inline]
    fn header(&self) -> &PageHeader {
        // SAFETY: `self` owns the page, or else `adopt` holds the commons' lock, which also keeps it allocated.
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
        // SAFETY: `self` owns the page.
        unsafe { self.0.has_marks() }
    }

    #[inline]
    fn pins(&self) -> usize {
        // Acquire pairs with the Release of `pins` in `unpin`: the survivors' last uses come before
        // the page is filled again. Model: `a_page_is_filled_again_as_its_survivor_dies`.
        self.header().pins.load(Ordering::Acquire).wrapping_sub(OWNED) as usize
    }

    /// Whether the page has no survivors.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.pins() == 0
    }

    /// Whether the page has so few survivors that it should be filled again without a rest.
    #[inline]
    pub(super) fn is_sparse(&self) -> bool {
        self.pins() <= self.all_lines().len() / LINES_PER_PIN_IF_SPARSE
    }

    /// Whether the page has so few survivors that its rest can end early. The test is stricter than `is_sparse`, so
    /// that a page does not go back to rest after each fill. With `is_sparse` here, the workload of short-lived survivors
    /// takes 13% more memory in guards and 16% less in frames. The other workloads change by 2% or less.
    pub(super) fn is_very_sparse(&self) -> bool {
        self.pins() * 3 <= self.all_lines().len() / LINES_PER_PIN_IF_SPARSE
    }

    /// Whether the page has enough free lines to be worth filling.
    pub(super) fn is_roomy(&self) -> bool {
        self.free_lines().len() * LINES_PER_FREE_LINE_IF_ROOMY >= self.all_lines().len()
    }

    #[inline]
    fn all_lines(&self) -> Range<usize> {
        FIRST_LINE..self.header().end_line
    }

    /// The lines that no survivor touches. While a pool is filling the page, this includes the lines of that pool's
    /// objects, since only a drain pins objects.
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
        self.0.at(lines.start * LINE_SIZE)..self.0.at(lines.end * LINE_SIZE)
    }

    /// Prepares the page to be filled, and returns its first hole: a run of unpinned lines, or all the lines after the
    /// header if the page has no survivors. Lines that are unpinned after this call are not used until the page is next
    /// opened.
    ///
    /// # Safety
    /// No pool may have objects in the page, or pins that it has yet to add.
    ///
    /// # Panics
    /// If the page has no free line. A page that was sparse or roomy still has one, since it can only have lost
    /// pins.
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
        // SAFETY: `self` owns the page, and no pool has objects in it.
        unsafe { self.0.clear_marks(has_survivors) };
        self.bytes_of(first_hole)
    }

    #[inline]
    fn open_lines(&self) -> &LineSet {
        // SAFETY: only `open` writes the field, and no caller keeps this reference across a call to `open`.
        unsafe { &*self.header().open_lines.as_ptr() }
    }

    /// Whether the page had survivors when it was opened. They divide its room into holes.
    #[inline]
    pub(super) fn has_holes(&self) -> bool {
        // Line 0 belongs to the page's header, so it is in the set only if `open` stored `LineSet::ALL`.
        !self.open_lines().contains(0)
    }

    /// Returns the next hole after the line that contains `address`. The page must [have holes](Self::has_holes).
    #[inline]
    pub(super) fn hole_after(&self, address: *mut u8) -> Option<Range<*mut u8>> {
        let next_line: usize = self.0.offset_of(address) / LINE_SIZE + 1;
        Some(self.bytes_of(self.open_lines().next_run(next_line)?))
    }

    /// Poisons the free lines, so that AddressSanitizer reports any access to them.
    #[inline]
    pub(super) fn poison_holes(&self) {
        if poison::IS_ON {
            let free: LineSet = self.free_lines();
            for line in self.all_lines().filter(|&line| free.contains(line)) {
                poison::forbid(self.0.at(line * LINE_SIZE), LINE_SIZE);
            }
        }
    }

    /// Frees the page if it is empty. Otherwise leaves it in the commons, counted by the heap's `counter`.
    ///
    /// # Safety
    /// Only survivors may be alive in the page, and all of their pins must have been added.
    pub(super) unsafe fn free_or_abandon(self, counter: Option<&AbandonedPageCount>) {
        let page: PagePtr = self.0;
        if self.is_empty() {
            // SAFETY: the page has no pins, and its owner has just given it up.
            return unsafe { page.free() };
        }

        let order = unique_id() as i64;
        let key: i64 = if self.is_roomy() { -order } else { order };
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        self.header().key_in_commons.set(key);
        self.header().left_by.set(CrateCopy::this());
        let abandoned = Abandoned { page, _counter: counter.cloned(), _commons: self::commons() };
        pages.insert(key, abandoned);

        // Once `OWNED` is subtracted, the last survivor's thread may try to free the page, but it must take the
        // lock first. Acquire pairs with the Release of `pins` in `unpin`, as in `Page::pins`.
        // Model: `a_page_is_left_as_its_survivor_dies`.
        if self.header().pins.fetch_sub(OWNED, Ordering::Acquire) == OWNED {
            pages.remove(&key);
            // SAFETY: the page has no pins, and its owner has just given it up.
            unsafe { page.free() };
        }
    }

    /// Takes ownership of the first page in the commons, if it is roomy and still has pins. Otherwise moves that
    /// page to the back, and returns `None`.
    pub(super) fn adopt() -> Option<Self> {
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        let (_, abandoned): (i64, Abandoned) = pages.pop_first()?;

        // The page is not owned yet. It stays allocated because whoever would free it must take the lock first.
        let candidate = Self(abandoned.page);
        // Relaxed is enough: the lock orders this thread after the previous owner, and opening the page orders it
        // after the survivors that have died.
        let own = |pins: u32| -> Option<u32> { (pins > 0).then_some(pins + OWNED) };
        let pins = &candidate.header().pins;
        if candidate.is_roomy()
            && pins.fetch_update(Ordering::Relaxed, Ordering::Relaxed, own).is_ok()
        {
            return Some(candidate);
        }

        let key = unique_id() as i64;
        candidate.header().key_in_commons.set(key);
        pages.insert(key, abandoned);
        None
    }
}

/// Removes pins from one group of a page's lines. `lines` holds a count for each line, a byte each. The caller must
/// then pass the number of pins removed to [`unpin`].
///
/// # Safety
/// The pins must belong to objects that the caller has freed, and must be removed only once.
#[inline]
pub(super) unsafe fn unpin_lines(page: PagePtr, group: usize, lines: u64) {
    // SAFETY: these pins keep the page allocated until they are subtracted from its total. If they have not been
    // added to the total yet, the page's owner keeps it allocated.
    let header: &PageHeader = unsafe { page.header() };
    header.memory.read();
    // Release pairs with the Acquire in `free_lines`.
    header.line_pins[group].removed.fetch_add(lines, Ordering::Release);
}

/// Subtracts pins from a page's total, and frees the page if it then has no pins and no owner.
///
/// # Safety
/// The caller must have removed `pins` pins from the page's lines, and must subtract them only once.
#[inline]
pub(super) unsafe fn unpin(page: PagePtr, pins: u32) {
    // SAFETY: as in `unpin_lines`.
    let total = unsafe { &page.header().pins };
    // Release pairs with the Acquires of `pins` in `Page::pins`, `free_or_abandon` and `free_abandoned`.
    if total.fetch_sub(pins, Ordering::Release) == pins {
        // SAFETY: this call brought the total to 0.
        unsafe { free_abandoned(page) };
    }
}

/// Removes a page from the commons, and frees it.
///
/// # Safety
/// The caller must have brought the page's total to 0, after which nobody can adopt the page.
#[cold]
unsafe fn free_abandoned(page: PagePtr) {
    // SAFETY: only the caller may free the page, and nobody else can reach it once it is out of the commons.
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
