//! The pages that one pool is filling, and the spans that it has filled.

use std::cell::{Cell, RefCell, RefMut};
use std::mem;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::demand::Demand;
use super::owner::{Holes, Page};
use super::page::{FIRST, PAGE, SHORT_PAGE};
use super::prefetch::prefetch;
use super::shelves::Heap;
use crate::gauge::Gauge;
use crate::raw::header::{Header, HeaderPtr, ObjectLayout, Word};
use crate::raw::poison;
use crate::raw::sync::{self, RaceCheck};

/// A claim asks the cache for the memory that is this far ahead of it, and so much of that at most.
const WRITE_AHEAD: usize = 2048;
const MOST_PREFETCHED: usize = 512;
const CACHE_LINE: usize = 64;

pub(in crate::raw) const LARGEST_VALUE: usize = if sync::MODELLED { 256 } else { 4096 };
const LARGEST_ALIGN: usize = if sync::MODELLED { 64 } else { 256 };
/// A pool draws half as many pages as it has, up to this, so that it seldom takes the heap's lock.
const LARGEST_DRAW: usize = 16;
/// After so many draws whose holes were all too small for an object, only an empty page will do.
const MOST_HOLED_DRAWS: u32 = 3;

/// Other objects get blocks of their own.
#[inline(always)]
pub(in crate::raw) const fn fits_in_page(layout: ObjectLayout) -> bool {
    layout.value_size <= LARGEST_VALUE && layout.align <= LARGEST_ALIGN
}

/// What a claim adds to its span: to its counts, and to its reasons for a walk. They are in one word,
/// so that `create` makes one addition.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Weight(u64);

impl Weight {
    /// A count that a drain can drop without a look, unless it is marked.
    pub(in crate::raw) const PLAIN: Self = Self(1);
    /// Memory that is no count of the pool's, but that only a walk can tell from one.
    pub(in crate::raw) const UNCOUNTED: Self = Self(1 << 32);
    /// A count that a drain must walk to.
    pub(in crate::raw) const WALKED: Self = Self(Self::PLAIN.0 + Self::UNCOUNTED.0);
}

/// Room that is asked of an arena.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Claim {
    pub(in crate::raw) size: usize,
    /// `align` must divide the address of the byte at this offset.
    pub(in crate::raw) aligned_at: usize,
    pub(in crate::raw) align: usize,
    pub(in crate::raw) weight: Weight,
    /// What reports count for it beyond `size`, wrapping.
    pub(in crate::raw) extra_bytes: usize,
}

impl Claim {
    pub(in crate::raw) const fn words(size: usize, weight: Weight) -> Self {
        Self { size, aligned_at: 0, align: Word::SIZE, weight, extra_bytes: 0 }
    }
}

/// A stretch of one page that was filled without a break.
#[derive(Clone, Copy, Default)]
pub(in crate::raw) struct Span {
    pub(in crate::raw) start: *mut u8,
    pub(in crate::raw) end: *mut u8,
    /// The counts that the pool has in it.
    pub(in crate::raw) len: usize,
    /// The size of their objects. It is known only if it needs no walk.
    pub(in crate::raw) bytes: usize,
    /// If not, it has only objects with no destructor that were created in the pool.
    pub(in crate::raw) needs_walk: bool,
}

/// Spans, oldest first, and the sum of their counts.
#[derive(Default)]
pub(in crate::raw) struct Spans {
    pub(in crate::raw) list: Vec<Span>,
    pub(in crate::raw) len: usize,
}

/// How [`Arena::recycle`] left an arena.
#[derive(Clone, Copy, Default)]
pub(in crate::raw) struct Recycled {
    /// The pages that it still has, and their size.
    pub(in crate::raw) pages: usize,
    pub(in crate::raw) bytes: usize,
    /// Whether it had drawn pages, or gave any back.
    pub(in crate::raw) used_heap: bool,
}

#[derive(Default)]
struct Pages {
    /// Those before `used` have been filled, and the rest are at hand.
    all: Vec<Page>,
    used: usize,
    /// What is left of the last used page, after the open span.
    holes: Holes,
    spans: Spans,
    /// If it has drawn pages since it was recycled, how many counts it had then.
    drew_at: Option<usize>,
    demand: Demand,
}

/// What `create` touches comes first, and shares a cache line.
#[repr(C)]
pub(in crate::raw) struct Arena {
    /// The open span runs from `start` to `cursor`, and may grow to `limit`.
    cursor: Cell<*mut u8>,
    limit: Cell<*mut u8>,
    weight: Cell<u64>,
    /// What to add to its length, wrapping, to get the size of its objects.
    correction: Cell<usize>,
    start: Cell<*mut u8>,
    /// Where the cursor was when it was last recycled.
    home: Cell<*mut u8>,
    pages: RefCell<Pages>,
    heap: Arc<Heap>,
    gauge: Option<Arc<Gauge>>,
    one_thread: RaceCheck,
}

impl Arena {
    pub(in crate::raw) fn new(heap: Arc<Heap>, gauge: Option<Arc<Gauge>>) -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            weight: Cell::new(0),
            correction: Cell::new(0),
            start: Cell::new(ptr::null_mut()),
            home: Cell::new(ptr::null_mut()),
            pages: RefCell::default(),
            heap,
            gauge,
            one_thread: RaceCheck::default(),
        }
    }

    /// Takes room from the open span. Any padding before it becomes a skip.
    ///
    /// # Safety
    /// The claim's size must not be zero. That and its offset must be multiples of a word, and its
    /// alignment a power of two.
    /// Before anything else uses the arena, the caller must fill the room with words and objects that
    /// match its weight.
    #[inline(always)]
    pub(in crate::raw) unsafe fn try_claim(&self, claim: &Claim) -> Option<NonNull<u8>> {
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
            Some(NonNull::new_unchecked(at.add(padding)))
        }
    }

    /// [`Self::try_claim`], in a later hole if need be. It may call the user's logger first.
    ///
    /// # Safety
    /// As for `try_claim`.
    #[inline(always)]
    pub(in crate::raw) unsafe fn claim(&self, claim: &Claim) -> NonNull<u8> {
        // SAFETY: both have this function's contract.
        unsafe { self.try_claim(claim).unwrap_or_else(|| self.claim_further_on(*claim)) }
    }

    /// # Safety
    /// As for [`Self::try_claim`].
    #[cold]
    #[inline(never)]
    unsafe fn claim_further_on(&self, claim: Claim) -> NonNull<u8> {
        let needed: usize = FIRST + claim.size + claim.align;
        assert!(needed < PAGE - 64, "no page could hold it");
        let mut draws: u32 = 0;
        loop {
            if !self.open_next_hole() {
                self.draw(draws < MOST_HOLED_DRAWS, needed);
                draws += 1;
            }
            // SAFETY: it has this function's contract.
            if let Some(claimed) = unsafe { self.try_claim(&claim) } {
                return claimed;
            }
        }
    }

    /// Changes the weight of the newest claim, if that is the one that ends at `end`.
    ///
    /// # Safety
    /// It must have been claimed as `UNCOUNTED`. If this is true, the caller must make it match `weight`.
    #[inline]
    pub(in crate::raw) unsafe fn reweigh(&self, end: *mut u8, weight: Weight) -> bool {
        let is_newest: bool = self.cursor.get() == end && self.start.get() != end;
        if is_newest {
            self.weight.set(self.weight.get() - Weight::UNCOUNTED.0 + weight.0);
        }
        is_newest
    }

    #[inline]
    fn open_span(&self) -> Span {
        let (start, end, weight) = (self.start.get(), self.cursor.get(), self.weight.get());
        let bytes: usize = (end.addr() - start.addr()).wrapping_add(self.correction.get());
        Span { start, end, len: weight as u32 as usize, bytes, needs_walk: weight >> 32 != 0 }
    }

    /// Ends the open span, and begins another where it stopped.
    #[inline]
    fn close_span(&self, spans: &mut Spans) {
        let span: Span = self.open_span();
        if span.len > 0 {
            spans.list.push(span);
            spans.len += span.len;
        }
        self.begin_span();
    }

    #[inline]
    fn begin_span(&self) {
        self.start.set(self.cursor.get());
        self.weight.set(0);
        self.correction.set(0);
    }

    #[inline]
    fn move_to(&self, hole: Range<*mut u8>) {
        self.start.set(hole.start);
        self.cursor.set(hole.start);
        self.limit.set(hole.end);
    }

    /// False if no page at hand has another.
    fn open_next_hole(&self) -> bool {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        self.close_span(&mut pages.spans);
        loop {
            if let Some(page) = pages.all[..pages.used].last()
                && let Some(hole) = pages.holes.take(page)
            {
                self.move_to(hole);
                return true;
            }
            let Some(page) = pages.all.get(pages.used) else { return false };
            pages.used += 1;
            // SAFETY: this pool has not filled it yet, and the last that did has been recycled.
            unsafe {
                if page.is_empty() {
                    self.move_to(page.open_whole());
                    return true;
                }
                pages.holes = page.open_holes();
            }
        }
    }

    fn draw(&self, takes_holed: bool, needed: usize) {
        let len: usize = self.len();
        let gauged: usize = self.pages.borrow_mut().drew_at.replace(len).unwrap_or(0);
        if let Some(gauge) = &self.gauge {
            // Nothing is borrowed, since the user's logger may use this pool.
            gauge.add_draw(len.saturating_sub(gauged));
        }
        let all: &mut Vec<Page> = &mut self.pages.borrow_mut().all;
        let is_short: bool = all.is_empty() && needed <= SHORT_PAGE / 2;
        let most: usize = (all.len() / 2).clamp(1, LARGEST_DRAW);
        self.heap.lend(all, most, takes_holed, if is_short { SHORT_PAGE } else { PAGE });
    }

    /// The counts that it has.
    #[inline]
    pub(in crate::raw) fn len(&self) -> usize {
        self.pages.borrow().spans.len + self.weight.get() as u32 as usize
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
            pages.demand.note(list.len());
            list.clear();
            pages.spans.list = list;
        }
    }

    /// Starts afresh. Up to `most` of the pages that it used stay at hand if they are empty, and the
    /// rest go to the heap.
    ///
    /// # Safety
    /// Any counts that it still has must be of unshared plain objects. The pins of the others must have
    /// been flushed, and nothing may use a claim that is not a pinned object.
    #[inline]
    pub(in crate::raw) unsafe fn recycle(&self, most: usize) -> Recycled {
        self.one_thread.write();
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        self.weight.set(0);
        self.correction.set(0);
        if let [only] = &pages.all[..]
            && most > 0
            && pages.drew_at.is_none()
            && pages.spans.len == 0
            && pages.demand.kept() <= 1
            && only.is_empty()
        {
            only.poison_holes();
            // SAFETY: it is empty, and no count of this pool's needs it any more.
            self.move_to(unsafe { only.open_whole() });
            return Recycled { pages: 1, bytes: only.size(), used_heap: false };
        }
        // SAFETY: it has this function's contract.
        unsafe { self.sort_pages(pages, most) }
    }

    /// The rest of [`Self::recycle`], unless it has kept to the one page that it had.
    ///
    /// # Safety
    /// As for `recycle`.
    #[inline(never)]
    unsafe fn sort_pages(&self, pages: &mut Pages, most: usize) -> Recycled {
        let used: usize = mem::take(&mut pages.used);
        let mut left: Recycled =
            Recycled { used_heap: pages.drew_at.take().is_some(), ..Recycled::default() };
        pages.demand.note(used.max(pages.spans.list.len()));
        pages.spans.list.clear();
        (pages.spans.len, pages.holes) = (0, Holes::default());
        self.move_to(ptr::null_mut()..ptr::null_mut());
        // What was filled last is the likeliest to be in the cache, so it is filled first.
        pages.all[..used].reverse();
        for index in 0..used {
            pages.all[index].poison_holes();
            if left.pages < most && pages.all[index].is_empty() {
                left.bytes += pages.all[index].size();
                pages.all.swap(left.pages, index);
                left.pages += 1;
            }
        }
        if let Some(first) = pages.all[..left.pages].first() {
            // SAFETY: it is empty, and no count of this pool's needs it any more.
            self.move_to(unsafe { first.open_whole() });
            pages.used = 1;
        }
        self.home.set(self.cursor.get());
        if left.pages < pages.all.len() {
            left.used_heap = true;
            // SAFETY: no count of this pool's needs them any more.
            unsafe { self.heap.take_back(pages.all.drain(left.pages..).rev()) };
        }
        pages.demand.learn();
        pages.demand.age(1);
        pages.all.shrink_to(pages.demand.room());
        pages.spans.list.shrink_to(pages.demand.room());
        left
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let in_use: usize = if self.is_in_use() { self.pages.get_mut().used } else { 0 };
        let pages: &mut Pages = self.pages.get_mut();
        // Objects that were never released are leaked, and so must their pages be.
        pages.all.drain(..in_use).for_each(mem::forget);
        if !pages.all.is_empty() {
            // SAFETY: nothing has been claimed from these.
            unsafe { self.heap.take_back(pages.all.drain(..)) };
        }
    }
}
