//! The pages that one pool is filling, and the spans that it has filled.

use std::cell::{Cell, RefCell, RefMut};
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::demand::Demand;
use super::owner::{Holes, Page};
use super::page::{FIRST, PAGE, SHORT_PAGE};
use super::pins::Pins;
use super::poison;
use super::shelves::Heap;
use crate::gauge::Gauge;
use crate::raw::header::{Header, HeaderPtr, ObjectLayout, Word};
use crate::sync::{self, RaceCheck};

const LARGEST_VALUE: usize = if sync::MODELLED { 256 } else { 4096 };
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

/// What a claim adds to its span. It is two sums in one word, so that `create` makes one addition.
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
#[derive(Clone, Copy)]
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

// SAFETY: they are addresses, which only whoever has their pool follows.
unsafe impl Send for Spans {}

#[derive(Default)]
struct Pages {
    /// Those before `used` have been filled, and the rest are at hand.
    all: Vec<Page>,
    used: usize,
    /// What is left of the last used page, after the open span.
    holes: Holes,
    spans: Spans,
    /// How many counts the gauge has been told of.
    gauged: usize,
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
    /// Of objects that were never the pool's.
    pins: RefCell<Pins<true>>,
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
            pins: RefCell::new(Pins::NONE),
            pages: RefCell::default(),
            heap,
            gauge,
            one_thread: RaceCheck::default(),
        }
    }

    /// Takes room from the open span. Any padding before it becomes a skip.
    ///
    /// # Safety
    /// The claim's size and offset must be multiples of a word, and its alignment a power of two.
    /// Before anything else uses the arena, the caller must fill the room with words and objects that
    /// match its weight.
    #[inline(always)]
    pub(in crate::raw) unsafe fn try_claim(&self, claim: &Claim) -> Option<NonNull<u8>> {
        self.one_thread.write();
        let at: *mut u8 = self.cursor.get();
        let is_padded: bool = claim.align > Word::SIZE;
        let to_aligned: usize = (at.addr() + claim.aligned_at).wrapping_neg() & (claim.align - 1);
        let padding: usize = if is_padded { to_aligned } else { 0 };
        if padding + claim.size > self.limit.get().addr() - at.addr() {
            return None;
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

    /// Pins an object that is made in these pages, but that the pool has no count of.
    ///
    /// # Safety
    /// It must be of this layout, within a claim of this arena's, and not pinned yet.
    #[inline]
    pub(in crate::raw) unsafe fn pin(&self, header: HeaderPtr, layout: ObjectLayout) {
        // SAFETY: the arena owns the page until `recycle`, which flushes first.
        unsafe { self.pins.borrow_mut().add(header, layout) }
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
        self.start.set(span.end);
        self.weight.set(0);
        self.correction.set(0);
    }

    /// False if no page at hand has another.
    fn open_next_hole(&self) -> bool {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        self.close_span(&mut pages.spans);
        loop {
            if let Some(page) = pages.all[..pages.used].last()
                && let Some(hole) = pages.holes.take(page)
            {
                self.start.set(hole.start);
                self.cursor.set(hole.start);
                self.limit.set(hole.end);
                return true;
            }
            let Some(page) = pages.all.get(pages.used) else { return false };
            // SAFETY: this pool has not filled it yet, and the last that did has been recycled.
            pages.holes = unsafe { page.open() };
            pages.used += 1;
        }
    }

    fn draw(&self, takes_holed: bool, needed: usize) {
        if let Some(gauge) = &self.gauge {
            let len: usize = self.len();
            let gauged: usize = mem::replace(&mut self.pages.borrow_mut().gauged, len);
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
        !self.cursor.get().is_null()
    }

    /// Whether it can be seen at a glance that a drain would have nothing to do.
    #[inline]
    pub(in crate::raw) fn has_only_unshared_plain_objects(&self) -> bool {
        let pages: &Pages = &self.pages.borrow();
        let has_marks: bool = pages.all[..pages.used].last().is_some_and(Page::has_marks);
        pages.spans.len == 0 && !self.open_span().needs_walk && !has_marks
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

    /// Hands over its counts, to be released. Their pages stay until [`Self::recycle`].
    #[inline]
    pub(in crate::raw) fn take_spans(&self) -> Spans {
        self.one_thread.write();
        let spans: &mut Spans = &mut self.pages.borrow_mut().spans;
        self.close_span(spans);
        mem::take(spans)
    }

    /// Takes back the room of a list from [`Self::take_spans`], unless it has better.
    #[inline]
    pub(in crate::raw) fn reuse(&self, mut list: Vec<Span>) {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        if pages.spans.list.is_empty() && pages.spans.list.capacity() < list.capacity() {
            let room: usize = list.capacity().max(pages.all.capacity());
            let room: usize = pages.demand.review(list.len().max(pages.used), room);
            list.clear();
            list.shrink_to(room);
            pages.all.shrink_to(room);
            pages.spans.list = list;
        }
    }

    /// Starts afresh. Up to `most` of the pages that it used stay at hand if they are empty, and the
    /// rest go to the heap. Returns whether any did.
    ///
    /// # Safety
    /// Any counts that it still has must be of unshared plain objects. The pins of the others must have
    /// been flushed, and nothing may use a claim that is not a pinned object.
    pub(in crate::raw) unsafe fn recycle(&self, most: usize) -> bool {
        self.one_thread.write();
        self.pins.borrow_mut().flush();
        [&self.start, &self.cursor, &self.limit].iter().for_each(|at| at.set(ptr::null_mut()));
        self.weight.set(0);
        self.correction.set(0);
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        let used: usize = mem::take(&mut pages.used);
        (pages.holes, pages.gauged) = (Holes::default(), 0);
        // What was filled last is the likeliest to be in the cache, so it is filled first.
        pages.all[..used].reverse();
        let mut kept: usize = 0;
        for index in 0..used {
            pages.all[index].poison_holes();
            if kept < most && pages.all[index].is_empty() {
                pages.all.swap(kept, index);
                kept += 1;
            }
        }
        let has_others: bool = kept < pages.all.len();
        if has_others {
            self.heap.take_back(pages.all.drain(kept..).rev());
        }
        has_others
    }

    /// How many pages it has, and their size.
    pub(in crate::raw) fn pages(&self) -> (usize, usize) {
        let all: &Vec<Page> = &self.pages.borrow().all;
        (all.len(), all.iter().map(Page::size).sum())
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let pages: &mut Pages = self.pages.get_mut();
        // Objects that were never released are leaked, and so must their pages be.
        pages.all.drain(..pages.used).for_each(mem::forget);
        if !pages.all.is_empty() {
            self.heap.take_back(pages.all.drain(..));
        }
    }
}
