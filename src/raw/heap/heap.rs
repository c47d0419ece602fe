//! The **heap**: the pages and chunks that no pool is using. A heap serves the pools of one manager, of one thread's
//! guards, or of all `SharedPool`s.
//!
//! A page that a pool returns goes on one of three lists, the **shelves**:
//!
//! - `empty`, if it has no survivors.
//! - `holed`, if it has few enough survivors to be sparse, so that its holes are worth filling now.
//! - `resting`, otherwise. The page **rests** there for a few drains while survivors die. It is then **woken**, and
//!   moves to `empty` if it has no survivors left, or to `holed` if it is roomy.
//!
//! A page that is still not roomy after its rest goes to the commons. `page` defines sparse and roomy. A pool that
//! needs a page gets an empty one first, then a holed one, then one from the commons, and last a new one.
//!
//! The heap also **sheds** memory beyond the recent demand. Shedding frees a chunk or an empty page, and leaves a page
//! with survivors in the commons.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use super::chunks::{Chunk, Chunks};
use super::demand::Demand;
use super::lines::PAGE_SIZE;
use super::page::{AbandonedPageCount, Page};
use crate::raw::sync::{Mutex, MutexGuard};

/// A page that is not sparse rests for this many drains, so that survivors die and its holes grow.
const DRAINS_OF_REST: u64 = 8;
/// When more pages than this are resting, the oldest is woken early. Otherwise frames with many survivors would
/// need nine times the memory of one frame.
const MOST_RESTING_PAGES: usize = (16 << 20) / PAGE_SIZE;

/// Each drain sheds the surplus pages divided by this, so that freeing the pages of a spike does not itself stall a
/// frame.
const SHED_DIVISOR: usize = 8;

/// How many pages a heap has, of each kind.
#[derive(Clone, Copy, Default)]
pub(crate) struct Census {
    /// Pages that are lent to pools.
    pub(crate) in_use: usize,
    /// Pages that had survivors when the heap last checked, including those that it left in the commons.
    pub(crate) pinned: usize,
    /// How many of the `pinned` pages are in the commons.
    abandoned: usize,
    /// Pages on the `empty` shelf.
    pub(crate) spare: usize,
    /// The size of the spare pages and of the idle chunks.
    pub(crate) spare_bytes: usize,
}

impl Census {
    /// An upper bound on the size of everything on the shelves, including pages with survivors.
    pub(super) fn shelved_bytes(&self) -> usize {
        self.spare_bytes + (self.pinned - self.abandoned) * PAGE_SIZE
    }
}

/// A page that no pool is using, so only survivors are alive in it. Dropping this gives the page up.
struct Shelved(ManuallyDrop<Page>);

impl Shelved {
    fn into_page(self) -> Page {
        // SAFETY: the wrapper is never dropped, so the page is taken once.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }
    }

    /// Frees the page if it is empty. Otherwise leaves it in the commons, counted by a heap's `counter`.
    fn free_or_abandon(self, counter: &AbandonedPageCount) {
        // SAFETY: no pool is using the page.
        unsafe { self.into_page().free_or_abandon(Some(counter)) }
    }
}

impl Deref for Shelved {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.0
    }
}

impl Drop for Shelved {
    fn drop(&mut self) {
        // SAFETY: no pool is using the page, and `self.0` is not used again.
        unsafe { ManuallyDrop::take(&mut self.0).free_or_abandon(None) }
    }
}

#[derive(Default)]
struct Shelves {
    /// Full-size pages with no survivors. An empty short page is freed instead, and `blocks` reuses its memory.
    empty: Vec<Shelved>,
    /// Pages that had survivors when they were shelved, and have enough room to be worth filling.
    holed: VecDeque<Shelved>,
    /// Resting pages, each with the value of `drains` at which its rest ends.
    resting: VecDeque<(Shelved, u64)>,
    abandoned: AbandonedPageCount,
    /// How many pages the pools have.
    lent: usize,
    /// How many drains the heap has counted. It is the clock for `resting`.
    drains: u64,
    demand: Demand,
    /// How many more pages to shed, out of the surplus that the last drain found.
    to_shed: usize,
    chunks: Chunks,
}

impl Shelves {
    /// Puts the page on the shelf that suits it. An empty short page is freed instead, and a page that is too full to
    /// fill and does not rest goes to the commons.
    fn shelve(&mut self, page: Shelved, may_rest: bool) {
        if page.is_empty() {
            if page.size() == PAGE_SIZE {
                self.empty.push(page);
            }
            return;
        }
        if may_rest && !page.is_sparse() {
            self.resting.push_back((page, self.drains + DRAINS_OF_REST));
            if self.resting.len() > MOST_RESTING_PAGES {
                self.wake_oldest();
            }
        } else if page.is_roomy() {
            self.holed.push_back(page);
        } else {
            page.free_or_abandon(&self.abandoned);
        }
    }

    fn wake_oldest(&mut self) {
        if let Some((page, _)) = self.resting.pop_front() {
            self.shelve(page, false);
        }
    }

    /// Takes a page from the `empty` shelf, if `may_be_empty` and there is one. Otherwise takes the holed page that has
    /// waited longest. If it finds no empty page at first, it wakes the oldest resting page early, provided that page
    /// is very sparse.
    fn take_best(&mut self, may_be_empty: bool) -> Option<Shelved> {
        if may_be_empty && let Some(page) = self.empty.pop() {
            return Some(page);
        }
        if self.resting.front().is_some_and(|(page, _)| page.is_very_sparse()) {
            self.wake_oldest();
        }
        let woken: Option<Shelved> = if may_be_empty { self.empty.pop() } else { None };
        woken.or_else(|| self.holed.pop_front())
    }

    fn census(&self) -> Census {
        let abandoned: usize = AbandonedPageCount::strong_count(&self.abandoned) - 1;
        Census {
            in_use: self.lent,
            pinned: self.holed.len() + self.resting.len() + abandoned,
            abandoned,
            spare: self.empty.len(),
            spare_bytes: self.empty.len() * PAGE_SIZE + self.chunks.idle_bytes,
        }
    }
}

/// A report that a manager's open frame has taken more memory. The manager adds these up, and logs a warning if a frame
/// grows very large with no barrier. So any call that reports growth may run the user's logger.
pub(crate) enum Growth {
    /// A pool needs more pages. It has gained `counts` reference counts since it last needed some.
    Pages {
        counts: usize,
    },
    Scratch {
        bytes: usize,
    },
    /// A list of autoreleased or retired counts has grown by this capacity.
    List {
        counts: usize,
    },
}

type GrowthListener = Box<dyn Fn(Growth) + Send + Sync>;

/// Lends pages and chunks to pools, and takes them back. Dropping the heap gives up all of its pages.
pub(crate) struct Heap {
    shelves: Mutex<Shelves>,
    /// Whether a pool has taken or returned anything since the last `take_was_used`. It only decides when to check
    /// for surplus memory, so it is Relaxed, and is a std atomic even under loom.
    was_used: AtomicBool,
    /// The listener for `report_growth`. Only a manager's heap has one.
    on_growth: Option<GrowthListener>,
}

impl Heap {
    pub(super) fn unmanaged() -> Self {
        Self { shelves: Mutex::default(), was_used: AtomicBool::new(false), on_growth: None }
    }

    pub(in crate::raw) fn of_manager(on_growth: GrowthListener) -> Self {
        Self { on_growth: Some(on_growth), ..Self::unmanaged() }
    }

    /// Whether this heap belongs to no manager. A manager drains once a frame, but other pools drain at no fixed
    /// interval.
    fn drains_irregularly(&self) -> bool {
        self.on_growth.is_none()
    }

    /// Reports growth to the heap's manager, if it has one. This may run the user's logger, which may use any pool.
    pub(in crate::raw) fn report_growth(&self, growth: Growth) {
        if let Some(on_growth) = &self.on_growth {
            on_growth(growth);
        }
    }

    #[inline]
    pub(crate) fn take_was_used(&self) -> bool {
        let was_used: bool = self.was_used.load(Ordering::Relaxed);
        if was_used {
            self.was_used.store(false, Ordering::Relaxed);
        }
        was_used
    }

    fn lock_for_pool(&self) -> MutexGuard<'_, Shelves> {
        self.was_used.store(true, Ordering::Relaxed);
        self.shelves.lock()
    }

    /// Appends between one and `most` pages to a pool's list. If the shelves have none, it adopts a page from the
    /// commons, or else allocates one of `new_size` bytes. A pool that asks for a short page is not given a page from
    /// the `empty` shelf, since a small pool may live long and would tie up the full-size page.
    pub(super) fn lend(&self, to: &mut Vec<Page>, most: usize, new_size: usize) {
        to.reserve(most);
        let before: usize = to.len();
        let mut shelves: MutexGuard<'_, Shelves> = self.lock_for_pool();
        let shelved = std::iter::from_fn(|| shelves.take_best(new_size == PAGE_SIZE));
        to.extend(shelved.take(most).map(Shelved::into_page));

        // If the shelves had no page, this counts the page that is adopted or allocated below.
        shelves.lent += (to.len() - before).max(1);
        let lent: usize = shelves.lent;
        shelves.demand.note(lent);

        if to.len() == before {
            if self.drains_irregularly() {
                shelves.demand.extend_lifetime_if_peak_returned();
            }
            drop(shelves);
            to.push(Page::adopt().unwrap_or_else(|| Page::new(new_size)));
        }
    }

    /// Takes back pages that were lent to a pool, and shelves them.
    ///
    /// # Safety
    /// Only survivors may be alive in the pages, and all of their pins must have been added to the pages' totals.
    pub(super) unsafe fn take_back(&self, pages: impl Iterator<Item = Page>) {
        let mut shelves: MutexGuard<'_, Shelves> = self.lock_for_pool();
        for page in pages {
            shelves.lent -= 1;
            shelves.shelve(Shelved(ManuallyDrop::new(page)), true);
        }
    }

    /// Lends a chunk with at least `room` bytes. Returns `None` if the allocation fails.
    pub(super) fn lend_chunk(&self, room: usize) -> Option<Chunk> {
        if let Some(idle) = self.lock_for_pool().chunks.take(room) {
            return Some(idle);
        }
        let chunk = Chunk::new(room)?;
        let chunks: &mut Chunks = &mut self.shelves.lock().chunks;
        chunks.note_lent(&chunk);
        if self.drains_irregularly() {
            chunks.demand.extend_lifetime_if_peak_returned();
        }
        Some(chunk)
    }

    pub(super) fn take_back_chunks(&self, chunks: impl Iterator<Item = Chunk>) {
        let mut shelves: MutexGuard<'_, Shelves> = self.lock_for_pool();
        chunks.for_each(|chunk| shelves.chunks.keep(chunk));
    }

    /// Records that `drains` more drains have run, and wakes the pages whose rest is over. Returns a census, and
    /// whether there is anything to [`shed`](Self::shed).
    pub(crate) fn age(&self, drains: u32) -> (Census, bool) {
        let shelves: &mut Shelves = &mut self.shelves.lock();
        shelves.drains += u64::from(drains);
        while shelves.resting.front().is_some_and(|&(_, end)| end <= shelves.drains) {
            shelves.wake_oldest();
        }

        shelves.demand.age(drains);
        shelves.demand.note(shelves.lent);
        let idle: usize = shelves.empty.len() + shelves.holed.len();
        let surplus: usize = (idle + shelves.lent).saturating_sub(shelves.demand.amount_to_keep());
        shelves.to_shed = surplus.div_ceil(SHED_DIVISOR).min(idle);

        let capacity: usize =
            shelves.demand.list_capacity().max(idle.max(shelves.resting.len()) * 3);
        shelves.empty.shrink_to(capacity);
        shelves.holed.shrink_to(capacity);
        shelves.resting.shrink_to(capacity);

        shelves.chunks.age(drains);
        (shelves.census(), shelves.to_shed > 0 || shelves.chunks.has_surplus())
    }

    /// Gives up one surplus page or chunk, after releasing the lock. Returns false if there was none.
    pub(crate) fn shed(&self) -> bool {
        let mut shelves: MutexGuard<'_, Shelves> = self.shelves.lock();
        if shelves.chunks.has_surplus() {
            return Self::shed_chunk(shelves);
        }
        let Some(left) = shelves.to_shed.checked_sub(1) else { return false };
        shelves.to_shed = left;
        Self::shed_page(shelves)
    }

    /// Like `shed`, but ignores the demand: it sheds if the shelves hold more than `limit` bytes, and otherwise
    /// returns false.
    pub(super) fn shed_beyond(&self, limit: usize) -> bool {
        let mut shelves: MutexGuard<'_, Shelves> = self.shelves.lock();
        if shelves.census().shelved_bytes() <= limit {
            return false;
        }
        shelves.wake_oldest();
        if shelves.holed.is_empty() && shelves.chunks.idle_bytes > shelves.empty.len() * PAGE_SIZE {
            Self::shed_chunk(shelves);
        } else {
            Self::shed_page(shelves);
        }
        true
    }

    fn shed_chunk(mut shelves: MutexGuard<'_, Shelves>) -> bool {
        let chunk: Option<Chunk> = shelves.chunks.take_oldest();
        drop(shelves);
        chunk.is_some()
    }

    fn shed_page(mut shelves: MutexGuard<'_, Shelves>) -> bool {
        let Some(page) = shelves.holed.pop_front().or_else(|| shelves.empty.pop()) else {
            return false;
        };
        let counter: AbandonedPageCount = shelves.abandoned.clone();
        drop(shelves);
        page.free_or_abandon(&counter);
        true
    }

    pub(crate) fn census(&self) -> Census {
        self.shelves.lock().census()
    }

    /// Gives up every page and chunk that is not lent to a pool.
    pub(crate) fn clear(&self) {
        let shelves: &mut Shelves = &mut self.shelves.lock();
        *shelves = Shelves { lent: shelves.lent, ..Shelves::default() };
    }
}
