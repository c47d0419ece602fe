//! Who has a page.
//!
//! A page has one owner, a [`Page`], which alone may fill it. An owner that lets go of a page with
//! survivors leaves it in the commons. From there another owner may adopt it; if none does, its last
//! survivor frees it, on whichever thread. The page's count of pins decides the race between them.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use super::page::{FIRST, GROUP, LINE, OWNED, PageHeader, PagePtr};
use crate::raw::poison;
use crate::raw::sync::{Mutex, MutexGuard, Ordering, Singleton, singleton, unique_id};

/// How many crowded pages of the commons one search looks at.
const MOST_PROBES: usize = 4;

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

/// The owner of a page. Dropping it lets the page go, so no pool may have objects in it then.
pub(super) struct Page(PagePtr);

/// The lines of a page that can be filled, a bit each.
#[derive(Clone, Copy, Default)]
pub(super) struct Holes(u128);

impl Holes {
    /// Takes out the first run of free lines, and gives its bytes.
    #[inline]
    pub(super) fn take(&mut self, page: &Page) -> Option<Range<*mut u8>> {
        let first: u32 = std::num::NonZero::new(self.0)?.trailing_zeros();
        let end: u32 = first + (self.0 >> first).trailing_ones();
        self.0 &= u128::MAX.checked_shl(end).unwrap_or(0);
        let at = |line: u32| page.0.at((line as usize * LINE).clamp(FIRST, page.size()));
        Some(at(first)..at(end))
    }
}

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
    pub(super) fn size(&self) -> usize {
        // SAFETY: as in `header`.
        unsafe { self.0.size() }
    }

    #[inline]
    pub(super) fn has_marks(&self) -> bool {
        // SAFETY: this is its owner.
        unsafe { self.0.has_marks() }
    }

    /// Whether no survivor is in it.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        // Acquire pairs with the Release of `pins` in `unpin`: the survivors' last uses come before
        // the page is filled again. Model: `a_page_is_filled_again_as_its_survivor_dies`.
        self.header().pins.load(Ordering::Acquire) == OWNED
    }

    fn all_lines(&self) -> u128 {
        u128::MAX >> (128 - self.size().div_ceil(LINE)) >> (FIRST / LINE) << (FIRST / LINE)
    }

    /// The lines that no survivor touches. Any that a pool has objects in are among them.
    fn holes(&self) -> Holes {
        let mut free: u128 = 0;
        for (group, counts) in self.header().lines.iter().enumerate() {
            // Acquire pairs with the Release of `lines` in `unpin`, as in `is_empty`.
            // Model: `a_line_is_filled_again_as_its_survivor_dies`.
            let counts: [u8; GROUP] = counts.load(Ordering::Acquire).to_le_bytes();
            let bits: u8 = counts.iter().rfold(0, |bits, &count| bits << 1 | u8::from(count == 0));
            free |= u128::from(bits) << (group * GROUP);
        }
        Holes(free & self.all_lines())
    }

    /// How many eighths of its lines are free, rounded down.
    pub(super) fn free_eighths(&self) -> u32 {
        self.holes().0.count_ones() * 8 / self.all_lines().count_ones()
    }

    /// Whether it is worth filling.
    pub(super) fn is_roomy(&self) -> bool {
        self.free_eighths() >= 1
    }

    /// Makes its holes ready to be filled.
    ///
    /// # Safety
    /// No pool may have objects in it, nor pins that it has yet to add.
    pub(super) unsafe fn open_holes(&self) -> Holes {
        let holes: Holes = self.holes();
        // SAFETY: this is its owner, and the holes have neither survivors nor a pool's objects.
        unsafe { self.0.unmark(holes.0, false) };
        holes
    }

    /// Makes all of it ready to be filled.
    ///
    /// # Safety
    /// As for [`Self::open_holes`], and it must be [empty](Self::is_empty).
    #[inline]
    pub(super) unsafe fn open_whole(&self) -> Range<*mut u8> {
        // SAFETY: this is its owner, and it has no object.
        unsafe { self.0.unmark(0, true) };
        self.0.at(FIRST)..self.0.at(self.size())
    }

    /// Tells AddressSanitizer that only survivors are alive in it.
    #[inline]
    pub(super) fn poison_holes(&self) {
        if poison::IS_ON {
            let mut holes: Holes = self.holes();
            while let Some(hole) = holes.take(self) {
                poison::forbid(hole.start, hole.end.addr() - hole.start.addr());
            }
        }
    }

    /// Frees it if it is empty, and otherwise leaves it in the commons, under the heap's counter.
    pub(super) fn give_up(self, counter: Option<&Counter>) {
        let this: ManuallyDrop<Self> = ManuallyDrop::new(self);
        let page: PagePtr = this.0;
        if this.is_empty() {
            // SAFETY: it has no pin, and its owner has just gone.
            return unsafe { page.free() };
        }
        let order: i64 = unique_id() as i64;
        let place: i64 = if this.is_roomy() { -order } else { order };
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        this.header().place.set(place);
        pages.insert(
            place,
            Abandoned { page, _counter: counter.cloned(), _commons: self::commons() },
        );
        // From here on its last survivor may want to free it, but must take the lock first.
        // Acquire pairs with the Release of `pins` in `unpin`, as in `is_empty`.
        // Model: `a_page_is_left_as_its_survivor_dies`.
        if this.header().pins.fetch_sub(OWNED, Ordering::Acquire) == OWNED {
            pages.remove(&place);
            // SAFETY: it has no pin, and its owner has just gone.
            unsafe { page.free() };
        }
    }

    /// Takes a page with room from the commons, if one of the first few has any.
    pub(super) fn adopt() -> Option<Self> {
        let commons: Singleton<Commons> = commons();
        let mut pages: MutexGuard<'_, _> = commons.0.lock();
        for _ in 0..MOST_PROBES.min(pages.len()) {
            let (_, abandoned): (i64, Abandoned) = pages.pop_first()?;
            // It is only looked at so far. Whoever would free it must take the lock first.
            let candidate: ManuallyDrop<Self> = ManuallyDrop::new(Self(abandoned.page));
            // Relaxed: the lock orders this after the last owner, and opening it after the survivors.
            let own = |pins: u32| -> Option<u32> { (pins > 0).then_some(pins + OWNED) };
            let pins = &candidate.header().pins;
            if candidate.is_roomy()
                && pins.fetch_update(Ordering::Relaxed, Ordering::Relaxed, own).is_ok()
            {
                return Some(ManuallyDrop::into_inner(candidate));
            }
            let place: i64 = unique_id() as i64;
            candidate.header().place.set(place);
            pages.insert(place, abandoned);
        }
        None
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        Self(self.0).give_up(None);
    }
}

/// Takes pins off one group of a page's lines, and frees the page if nothing else keeps it.
///
/// # Safety
/// The pins must be those of objects that the caller has freed, and be taken off only once.
#[inline]
pub(super) unsafe fn unpin(page: PagePtr, group: usize, lines: u64, pins: u32) {
    // SAFETY: these pins keep the page until they are subtracted from its total, which comes last.
    // If they have yet to be added, its owner keeps it.
    let total = unsafe {
        page.header().memory.read();
        // Release pairs with the Acquire in `holes`.
        page.header().lines[group].fetch_sub(lines, Ordering::Release);
        &page.header().pins
    };
    // Release pairs with the Acquires of `pins` in `is_empty`, `give_up` and `free_abandoned`.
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
        pages.remove(&page.header().place.get());
        drop(pages);
        page.free();
    }
}
