//! The pages that one pool is filling, and the spans that it has filled.
//!
//! The cursor moves through each page once, from hole to hole. When it leaves a hole, it writes a skip
//! that leads over the survivors to the next one. The last word of every hole is kept for that skip.
//!
//! An object that does not fit the rest of a hole wastes that rest until the next drain. If large objects
//! could pass over any number of small holes, the pool would keep asking for new pages, and each new page
//! would gain survivors. So the arena may waste only as much as it has filled. Beyond that it refuses the
//! claim, and the object **overflows** into a block of its own.

use std::cell::{Cell, RefCell, RefMut};
use std::mem;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::claim::{Claim, Span, Spans};
use super::demand::Demand;
use super::lines::PAGE;
use super::owner::Page;
use super::page::{PagePtr, SHORT_PAGE};
use super::prefetch::prefetch;
use super::shelves::{Growth, Heap};
use crate::raw::header::{Header, HeaderPtr, Place, Word};
use crate::raw::poison;
use crate::raw::sync::RaceCheck;

/// A claim prefetches the memory this far ahead of it, which is about 100 ns of small objects: the latency of memory.
const WRITE_AHEAD: usize = 2048;
/// For a larger object than this, the processor's own prefetcher takes over.
const MOST_PREFETCHED: usize = 512;
const CACHE_LINE: usize = 64;

/// A pool draws half as many pages as it has, up to this, so that it seldom takes the heap's lock.
const LARGEST_DRAW: usize = 16;

/// What a pool may keep for its next use, when it is recycled.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Keep {
    pub(in crate::raw) pages: usize,
    /// The size of one chunk.
    pub(in crate::raw) scratch_bytes: usize,
    /// The capacity of its lists of pages and spans.
    pub(in crate::raw) list_len: usize,
}

/// The memory that pools have kept for their next use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Kept {
    pub(crate) empty_pages: usize,
    pub(crate) pinned_pages: usize,
    /// The size of the empty pages and of the scratch memory.
    pub(crate) spare_bytes: usize,
}

impl Kept {
    #[inline]
    fn add_page(&mut self, page: &Page) {
        if page.is_empty() {
            self.empty_pages += 1;
            self.spare_bytes += page.size();
        } else {
            self.pinned_pages += 1;
        }
    }
}

impl std::ops::AddAssign for Kept {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.empty_pages += other.empty_pages;
        self.pinned_pages += other.pinned_pages;
        self.spare_bytes += other.spare_bytes;
    }
}

#[derive(Default)]
struct Pages {
    /// The first `used` have been opened, and the cursor is in the last of those. The rest are at hand.
    all: Vec<Page>,
    used: usize,
    /// The bytes that have been wasted in holes, less the size of the holes that have been opened.
    /// Waste counts twice, so that this stays below zero while more is filled than wasted.
    waste: isize,
    spans: Spans,
    /// If it has drawn pages since it was recycled, how many counts it had then.
    drew_at: Option<usize>,
    demand: Demand,
}

/// What `create` touches comes first, and shares a cache line.
#[repr(C)]
pub(in crate::raw) struct Arena {
    /// The open span runs from `start` to `cursor`. The cursor's hole has room up to `limit`.
    cursor: Cell<*mut u8>,
    limit: Cell<*mut u8>,
    weight: Cell<u64>,
    /// The place of the objects in `page`.
    place: Cell<Place>,
    /// What to add to the open span's length, wrapping, to get the size of its objects.
    correction: Cell<usize>,
    start: Cell<*mut u8>,
    page: Cell<PagePtr>,
    /// Where the cursor was when the arena was last recycled.
    home: Cell<*mut u8>,
    pages: RefCell<Pages>,
    heap: Arc<Heap>,
    one_thread: RaceCheck,
}

impl Arena {
    pub(in crate::raw) fn new(heap: Arc<Heap>) -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            weight: Cell::new(0),
            place: Cell::new(Place::OWN_BLOCK),
            correction: Cell::new(0),
            start: Cell::new(ptr::null_mut()),
            page: Cell::default(),
            home: Cell::new(ptr::null_mut()),
            pages: RefCell::default(),
            heap,
            one_thread: RaceCheck::default(),
        }
    }

    /// Takes room from the cursor's hole, and gives it with its place. Padding before it becomes a skip.
    ///
    /// # Safety
    /// The claim's size must not be zero. That and its offset must be multiples of a word, and its
    /// alignment a power of two.
    /// Before anything else uses the arena, the caller must fill the room with words and objects that
    /// match its weight.
    #[inline(always)]
    pub(in crate::raw) unsafe fn try_claim(&self, claim: &Claim) -> Option<(NonNull<u8>, Place)> {
        self.one_thread.write();
        let at: *mut u8 = self.cursor.get();
        let is_padded: bool = claim.align > Word::SIZE;
        let to_aligned: usize = (at.addr() + claim.aligned_at).wrapping_neg() & (claim.align - 1);
        let padding: usize = if is_padded { to_aligned } else { 0 };
        // No page is near enough to the last address for this to overflow.
        if at.addr() + padding + claim.size > self.limit.get().addr() {
            return None;
        }
        // A page that has rested is out of the cache, and a retain would wait for each write to it.
        prefetch(at.wrapping_add(WRITE_AHEAD));
        let mut line: usize = CACHE_LINE;
        while line < claim.size.min(MOST_PREFETCHED) {
            prefetch(at.wrapping_add(WRITE_AHEAD + line));
            line += CACHE_LINE;
        }
        poison::allow(at, padding + claim.size);
        self.weight.set(self.weight.get() + claim.weight.0);
        if is_padded || claim.extra_bytes != 0 {
            let change: usize = claim.extra_bytes.wrapping_sub(padding);
            self.correction.set(self.correction.get().wrapping_add(change));
        }
        // SAFETY: all of it is within the hole. With no padding, the caller overwrites the skip.
        unsafe {
            self.cursor.set(at.add(padding + claim.size));
            if is_padded {
                Word::write_skip(at, padding);
            }
            Some((NonNull::new_unchecked(at.add(padding)), self.place.get()))
        }
    }

    /// [`Self::try_claim`], in a later hole if need be. It gives `None` if that would waste too much,
    /// which a claim of one word never does. It may call the user's logger first.
    ///
    /// # Safety
    /// As for `try_claim`. The claim must also fit an empty page of the full size.
    #[inline(always)]
    pub(in crate::raw) unsafe fn claim(&self, claim: &Claim) -> Option<(NonNull<u8>, Place)> {
        // SAFETY: both have this function's contract.
        unsafe { self.try_claim(claim).or_else(|| self.claim_further_on(*claim)) }
    }

    /// # Safety
    /// As for [`Self::claim`].
    #[cold]
    #[inline(never)]
    unsafe fn claim_further_on(&self, claim: Claim) -> Option<(NonNull<u8>, Place)> {
        loop {
            match self.leave_hole() {
                Moved::On => {}
                Moved::TooWasteful => return None,
                Moved::OutOfPages => self.draw(claim.size + claim.align),
            }
            // SAFETY: it has this function's contract.
            if let Some(claimed) = unsafe { self.try_claim(&claim) } {
                return Some(claimed);
            }
        }
    }

    /// Moves the cursor to the next hole, in its own page or in the next that is at hand.
    #[inline]
    fn leave_hole(&self) -> Moved {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        let (cursor, limit): (*mut u8, *mut u8) = (self.cursor.get(), self.limit.get());
        let mut waste: isize = pages.waste;
        if let Some(page) = pages.all[..pages.used].last().filter(|page| page.has_holes()) {
            waste += 2 * (limit.addr() - cursor.addr()) as isize;
            if waste > 0 {
                return Moved::TooWasteful;
            }
            if let Some(hole) = page.hole_after(limit) {
                let skipped: usize = hole.start.addr() - cursor.addr();
                poison::allow(cursor, Word::SIZE);
                // SAFETY: the limit leaves a word of the hole unclaimed, so the cursor is at such a word.
                unsafe { Word::write_skip(cursor, skipped) };
                self.correction.set(self.correction.get().wrapping_sub(skipped));
                // SAFETY: the hole is further on in the open page.
                pages.waste = waste - unsafe { self.enter_hole(hole) };
                return Moved::On;
            }
        }
        if pages.used == pages.all.len() {
            return Moved::OutOfPages;
        }

        let span: Span = self.open_span();
        if span.len > 0 {
            pages.spans.list.push(span);
            pages.spans.len += span.len;
        }
        pages.waste = waste;
        // SAFETY: this pool has not filled the next page yet, and the last that did has been recycled.
        unsafe { self.open_next_page(pages) };
        Moved::On
    }

    /// Begins a new span in the first page that is at hand.
    ///
    /// # Safety
    /// As for [`Page::open`], of that page.
    #[inline]
    unsafe fn open_next_page(&self, pages: &mut Pages) {
        let page: &Page = &pages.all[pages.used];
        // SAFETY: it has this function's contract.
        let size: isize = unsafe { self.enter_hole(page.open()) };
        if page.has_holes() {
            pages.waste -= size;
        }
        self.page.set(page.address());
        self.place.set(page.address().place());
        pages.used += 1;
        self.begin_span();
    }

    /// Returns the room that the hole has.
    ///
    /// # Safety
    /// The hole must be of a page that this arena has opened, and the cursor must not have been in it since.
    #[inline]
    unsafe fn enter_hole(&self, hole: Range<*mut u8>) -> isize {
        self.cursor.set(hole.start);
        self.limit.set(hole.end.wrapping_sub(Word::SIZE));
        (self.limit.get().addr() - hole.start.addr()) as isize
    }

    /// Puts more pages at hand. It opens none, so the cursor and the spans stay as they are.
    fn draw(&self, needed: usize) {
        let len: usize = self.len();
        let reported: usize = self.pages.borrow_mut().drew_at.replace(len).unwrap_or(0);
        // Nothing is borrowed, since the user's logger may use this pool.
        self.heap.report_growth(Growth::Pages { counts: len.saturating_sub(reported) });
        let all: &mut Vec<Page> = &mut self.pages.borrow_mut().all;
        let is_short: bool = all.is_empty() && needed <= SHORT_PAGE / 2;
        let most: usize = (all.len() / 2).clamp(1, LARGEST_DRAW);
        self.heap.lend(all, most, if is_short { SHORT_PAGE } else { PAGE });
    }

    /// Counts a gap as the claim that it stood in for, if the gap is the newest claim and ends at `end`.
    ///
    /// # Safety
    /// It must have been claimed as [`Claim::as_gap`]. If this is true, the caller must make it match `claim`.
    #[inline]
    pub(in crate::raw) unsafe fn fill_gap(&self, end: *mut u8, claim: &Claim) -> bool {
        let is_newest: bool = self.cursor.get() == end && self.start.get() != end;
        if is_newest {
            self.weight.set(self.weight.get() + claim.weight.0);
            let bytes: usize = claim.size.wrapping_add(claim.extra_bytes);
            self.correction.set(self.correction.get().wrapping_add(bytes));
        }
        is_newest
    }

    #[inline]
    fn open_span(&self) -> Span {
        let (start, end, weight) = (self.start.get(), self.cursor.get(), self.weight.get());
        Span {
            page: self.page.get(),
            start,
            end,
            len: weight as u32 as usize,
            bytes: (end.addr() - start.addr()).wrapping_add(self.correction.get()),
            needs_walk: weight >> 32 != 0,
        }
    }

    #[inline]
    fn begin_span(&self) {
        self.start.set(self.cursor.get());
        self.weight.set(0);
        self.correction.set(0);
    }

    /// The counts that it has.
    #[inline]
    pub(in crate::raw) fn len(&self) -> usize {
        self.pages.borrow().spans.len + self.weight.get() as u32 as usize
    }

    /// About the size of the pages that it has. Only a pool's first page is likely to be a short one.
    #[inline]
    pub(in crate::raw) fn bytes_held(&self) -> usize {
        let all: &[Page] = &self.pages.borrow().all;
        all.split_first().map_or(0, |(first, others)| first.size() + others.len() * PAGE)
    }

    /// Whether anything has been claimed since it was last recycled.
    #[inline]
    pub(in crate::raw) fn is_in_use(&self) -> bool {
        self.cursor.get() != self.home.get()
    }

    /// If a drain would have nothing to do, and it has no more than `most` pages to look at, its counts
    /// and the size of their objects.
    #[inline]
    pub(in crate::raw) fn unshared_plain_objects(&self, most: usize) -> Option<(usize, usize)> {
        let (pages, open): (&Pages, Span) = (&self.pages.borrow(), self.open_span());
        let add = |sum: usize, span: &Span| (!span.needs_walk).then_some(sum + span.bytes);
        if pages.used > most {
            return None;
        }
        let bytes: usize = pages.spans.list.iter().try_fold(add(0, &open)?, add)?;
        let has_marks: bool = pages.all[..pages.used].iter().any(Page::has_marks);
        (!has_marks).then_some((pages.spans.len + open.len, bytes))
    }

    /// Visits the object of each count that it has, in order. `visit` cannot change the arena.
    pub(in crate::raw) fn each_object(&self, mut visit: impl FnMut(HeaderPtr)) {
        let pages: RefMut<'_, Pages> = self.pages.borrow_mut();
        for span in pages.spans.list.iter().chain([&self.open_span()]) {
            let mut at: *mut u8 = span.start;
            while at < span.end {
                // SAFETY: a span is all words and objects, and those with a count are alive.
                let size: usize = unsafe {
                    match Word::read(at) {
                        Word::Skip(bytes) => bytes,
                        Word::Record(header) => (visit(header), Word::SIZE).1,
                        Word::Object(header) => {
                            visit(header);
                            size_of::<Header>() + header.layout().value_size
                        }
                    }
                };
                at = at.wrapping_add(size);
            }
        }
    }

    /// Hands over its counts, to be released: the closed spans, and the open one. Their pages stay
    /// until [`Self::recycle`].
    #[inline]
    pub(in crate::raw) fn take_spans(&self) -> (Spans, Span) {
        self.one_thread.write();
        let last: Span = self.open_span();
        self.begin_span();
        (mem::take(&mut self.pages.borrow_mut().spans), last)
    }

    /// Takes back the room of a list from [`Self::take_spans`], unless it has better.
    #[inline]
    pub(in crate::raw) fn reuse(&self, mut list: Vec<Span>) {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        if pages.spans.list.capacity() < list.capacity() && pages.spans.list.is_empty() {
            list.clear();
            pages.spans.list = list;
        }
    }

    /// Starts afresh. Of the pages that it used, those that are [sparse](Page::is_sparse) stay at hand,
    /// as many as it may `keep`. The rest go to the heap.
    ///
    /// # Safety
    /// Any counts that it still has must be of unshared plain objects. The pins of the others must have
    /// been flushed, and nothing may use a claim that is not a pinned object.
    #[inline]
    pub(in crate::raw) unsafe fn recycle(&self, keep: Keep) -> Kept {
        self.one_thread.write();
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        let mut kept = Kept::default();
        if pages.all.is_empty() {
            return kept;
        }
        if let [only] = &pages.all[..]
            && keep.pages > 0
            && pages.drew_at.is_none()
            && pages.spans.len == 0
            && pages.demand.kept() <= 1
            && only.is_sparse()
        {
            only.poison_holes();
            kept.add_page(only);
        } else {
            // SAFETY: it has this function's contract.
            kept = unsafe { self.sort_pages(pages, keep) };
        }

        (pages.used, pages.waste) = (0, 0);
        if pages.all.is_empty() {
            self.cursor.set(ptr::null_mut());
            self.limit.set(ptr::null_mut());
            self.begin_span();
        } else {
            // SAFETY: no count of this pool's needs the page any more, and its pins have been flushed.
            unsafe { self.open_next_page(pages) };
        }
        self.home.set(self.cursor.get());
        kept
    }

    /// Keeps some pages and gives the others to the heap. A pool that has stayed within one page
    /// can mostly skip this.
    ///
    /// # Safety
    /// As for [`Self::recycle`].
    #[inline(never)]
    unsafe fn sort_pages(&self, pages: &mut Pages, keep: Keep) -> Kept {
        pages.demand.note(pages.used);
        pages.spans.list.clear();
        pages.spans.len = 0;

        // What was filled last is the likeliest to be in the cache, so it is filled first. But after
        // a spike the pool keeps its oldest pages, since the newest would stop the allocator shrinking.
        let oldest: usize = if pages.used > keep.pages { keep.pages } else { 0 };
        pages.all[oldest..pages.used].reverse();
        let (mut kept, mut staying): (Kept, usize) = Default::default();
        for index in 0..pages.used {
            pages.all[index].poison_holes();
            if staying < keep.pages && pages.all[index].is_sparse() {
                kept.add_page(&pages.all[index]);
                pages.all.swap(staying, index);
                staying += 1;
            }
        }
        if staying < pages.all.len() {
            // SAFETY: no count of this pool's needs them any more.
            unsafe { self.heap.take_back(pages.all.drain(staying..).rev()) };
        }

        pages.demand.learn();
        pages.demand.age(1);
        let room: usize = pages.demand.room().min(keep.list_len);
        pages.all.shrink_to(room);
        pages.spans.list.shrink_to(room);
        pages.drew_at = None;
        kept
    }
}

/// What came of [`Arena::leave_hole`].
enum Moved {
    On,
    TooWasteful,
    OutOfPages,
}

impl Drop for Arena {
    fn drop(&mut self) {
        let in_use: usize = if self.is_in_use() { self.pages.get_mut().used } else { 0 };
        let pages: &mut Pages = self.pages.get_mut();
        // Objects that were never released are leaked, and so must their pages be.
        pages.all.drain(..in_use);
        if !pages.all.is_empty() {
            // SAFETY: nothing has been claimed from these.
            unsafe { self.heap.take_back(pages.all.drain(..)) };
        }
    }
}
