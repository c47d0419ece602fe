//! The **arena**: the pages that one pool is filling, and the spans that it has filled.
//!
//! The arena allocates by bumping a cursor. A **hole** is a run of lines with no survivor in them, and the cursor
//! moves through each page once, from hole to hole. When it leaves a hole, it writes a **skip**: a word that leads
//! a drain past the survivors to the next hole. The last word of every hole is reserved for that skip.
//!
//! The arena **draws** pages from its heap several at a time, and keeps them in **reserve**. It **opens** each page
//! when the cursor reaches it. The span that the cursor is in is the **open span**, and the spans before it are
//! **closed**. After a drain, the arena is **recycled**: it keeps some pages, returns the others to the heap, and
//! starts again.
//!
//! If an object does not fit in the rest of a hole, and the cursor moves on, that space is wasted until the next drain.
//! If large objects could pass over any number of small holes, the pool would keep asking for new pages, and each new
//! page would gain survivors. So in pages that have survivors, the arena may waste only as many bytes as it has filled.
//! Beyond that it refuses the claim and leaves the cursor in the hole. The object then **overflows**: the pool gives it
//! a block of its own, and writes a one-word record in the hole. A page with no survivors never causes a refusal.
//!
//! For example, suppose that a pool starts in a hole of one line, which has 120 usable bytes, and creates 200-byte
//! objects. Moving on would waste 120 bytes with none filled, so the first object overflows. After eight objects have
//! overflowed, their records fill 64 bytes and 56 are left. The ninth object may then move on to the next hole.

use std::cell::{Cell, RefCell, RefMut};
use std::mem;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::claim::{Claim, Span, Spans};
use super::demand::Demand;
use super::heap::{Growth, Heap};
use super::lines::PAGE_SIZE;
use super::page::Page;
use super::page_header::{PagePtr, SHORT_PAGE_SIZE};
use super::prefetch::prefetch;
use crate::raw::header::{Header, HeaderPtr, Place, Word};
use crate::raw::poison;
use crate::raw::sync::RaceCheck;

/// How many bytes ahead of the cursor a claim prefetches. Filling them with small objects takes about 100 ns, which
/// is the latency of memory.
const WRITE_AHEAD: usize = 2048;
/// The most bytes that one claim prefetches. For larger objects, the processor's own prefetcher takes over.
const MOST_PREFETCHED: usize = 512;
const CACHE_LINE: usize = 64;

/// The most pages drawn at once. A pool draws half as many pages as it already has, so that it seldom takes the
/// heap's lock.
const LARGEST_DRAW: usize = 16;

/// The most memory that a pool may keep for its next use, when it is recycled.
#[derive(Clone, Copy)]
pub(in crate::raw) struct KeepLimits {
    pub(in crate::raw) pages: usize,
    /// The largest size of the one scratch chunk that the pool may keep.
    pub(in crate::raw) scratch_bytes: usize,
    /// The largest capacity of the pool's lists of pages, spans and chunks.
    pub(in crate::raw) list_len: usize,
}

/// The memory that pools have kept for their next use.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeptMemory {
    pub(crate) empty_pages: usize,
    pub(crate) pinned_pages: usize,
    /// The size of the empty pages and of the scratch memory.
    pub(crate) spare_bytes: usize,
}

impl KeptMemory {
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

impl std::ops::AddAssign for KeptMemory {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.empty_pages += other.empty_pages;
        self.pinned_pages += other.pinned_pages;
        self.spare_bytes += other.spare_bytes;
    }
}

/// The parts of an arena that a claim in the current hole does not need.
#[derive(Default)]
struct Pages {
    /// The first `used` pages have been opened, and the cursor is in the last of those. The rest are in reserve.
    all: Vec<Page>,
    used: usize,
    /// Twice the bytes wasted in holes, minus the size of all holes entered. Once the cursor leaves a hole, each byte
    /// of the hole is either wasted or filled, so this is then the bytes wasted minus the bytes filled. The cursor may
    /// not leave a hole if that would make this positive. Pages with no survivors are not counted.
    waste: isize,
    spans: Spans,
    /// The arena's `len` when it last drew pages, or `None` if it has drawn none since it was recycled.
    len_at_last_draw: Option<usize>,
    /// The recent peak of `used`, which sets the capacity of the lists.
    demand: Demand,
}

/// The bump allocator of one pool. The fields that `create` uses come first, so that they share a cache line.
#[repr(C)]
pub(in crate::raw) struct Arena {
    /// The open span runs from `start` to `cursor`. The cursor's hole has room up to `limit`.
    cursor: Cell<*mut u8>,
    limit: Cell<*mut u8>,
    /// The sum of the `Weight`s of the claims in the open span.
    weight: Cell<u64>,
    /// The place of the objects in `page`.
    place: Cell<Place>,
    /// Adding this to the open span's length in bytes, wrapping, gives `Span::bytes`. It subtracts the skips, and adds
    /// each claim's `extra_bytes`.
    size_correction: Cell<usize>,
    start: Cell<*mut u8>,
    page: Cell<PagePtr>,
    /// Where the cursor was when the arena was last recycled.
    cursor_at_recycle: Cell<*mut u8>,
    pages: RefCell<Pages>,
    heap: Arc<Heap>,
    /// Lets loom check that only one thread at a time uses the arena.
    one_thread: RaceCheck,
}

impl Arena {
    pub(in crate::raw) fn new(heap: Arc<Heap>) -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            weight: Cell::new(0),
            place: Cell::new(Place::OWN_BLOCK),
            size_correction: Cell::new(0),
            start: Cell::new(ptr::null_mut()),
            page: Cell::default(),
            cursor_at_recycle: Cell::new(ptr::null_mut()),
            pages: RefCell::default(),
            heap,
            one_thread: RaceCheck::default(),
        }
    }

    /// Claims room in the current hole, and returns its address and `Place`, or `None` if the claim does not fit.
    /// Any padding before the room becomes a skip.
    ///
    /// # Safety
    /// The claim's `size` must not be zero. Its `size` and `aligned_offset` must be multiples of a word, and its
    /// `align` a power of two. Before anything else uses the arena, the caller must fill the room with words and
    /// objects that match the claim's weight.
    #[inline(always)]
    pub(in crate::raw) unsafe fn try_claim(&self, claim: &Claim) -> Option<(NonNull<u8>, Place)> {
        self.one_thread.write();
        let at: *mut u8 = self.cursor.get();
        let is_padded: bool = claim.align > Word::SIZE;
        let to_aligned: usize =
            (at.addr() + claim.aligned_offset).wrapping_neg() & (claim.align - 1);
        let padding: usize = if is_padded { to_aligned } else { 0 };
        // This sum cannot overflow: `PagePtr::allocate` checks that no page is near the end of the address space.
        if at.addr() + padding + claim.size > self.limit.get().addr() {
            return None;
        }

        // A page that has rested in the heap is no longer in the processor's cache. Without a prefetch, retaining a new
        // object would stall, because its atomic operation waits for the earlier writes to the page.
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
            self.size_correction.set(self.size_correction.get().wrapping_add(change));
        }
        // SAFETY: the padding and the room are within the hole. If the padding is 0, the caller overwrites the
        // skip.
        unsafe {
            self.cursor.set(at.add(padding + claim.size));
            if is_padded {
                Word::write_skip(at, padding);
            }
            Some((NonNull::new_unchecked(at.add(padding)), self.place.get()))
        }
    }

    /// Like [`Self::try_claim`], but moves on to later holes and pages if necessary. Returns `None` if moving would
    /// waste too much. That never happens for a claim of one word, which leaves a hole only when the hole is full.
    /// Drawing pages reports growth, so this may call the user's logger before claiming.
    ///
    /// # Safety
    /// As for `try_claim`. The claim must also fit an empty page of the full size.
    #[inline(always)]
    pub(in crate::raw) unsafe fn claim(&self, claim: &Claim) -> Option<(NonNull<u8>, Place)> {
        // SAFETY: both calls have the same contract as this function.
        unsafe { self.try_claim(claim).or_else(|| self.claim_further_on(*claim)) }
    }

    /// # Safety
    /// As for [`Self::claim`].
    #[cold]
    #[inline(never)]
    unsafe fn claim_further_on(&self, claim: Claim) -> Option<(NonNull<u8>, Place)> {
        loop {
            match self.leave_hole() {
                LeaveOutcome::Moved => {}
                LeaveOutcome::TooWasteful => return None,
                LeaveOutcome::OutOfPages => self.draw(claim.size + claim.align),
            }
            // SAFETY: the callee's requirements are part of this function's contract.
            if let Some(claimed) = unsafe { self.try_claim(&claim) } {
                return Some(claimed);
            }
        }
    }

    /// Moves the cursor to the next hole, either in the current page or in the next page in reserve.
    #[inline]
    fn leave_hole(&self) -> LeaveOutcome {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        let cursor: *mut u8 = self.cursor.get();
        let limit: *mut u8 = self.limit.get();
        let mut waste: isize = pages.waste;

        // Try the next hole of the current page.
        if let Some(page) = pages.all[..pages.used].last().filter(|page| page.has_holes()) {
            waste += 2 * (limit.addr() - cursor.addr()) as isize;
            if waste > 0 {
                return LeaveOutcome::TooWasteful;
            }
            if let Some(hole) = page.hole_after(limit) {
                let skipped: usize = hole.start.addr() - cursor.addr();
                poison::allow(cursor, Word::SIZE);
                // SAFETY: `limit` reserves the last word of the hole, so the word at the cursor is unclaimed.
                unsafe { Word::write_skip(cursor, skipped) };
                self.size_correction.set(self.size_correction.get().wrapping_sub(skipped));
                // SAFETY: the hole is further on in the open page.
                pages.waste = waste - unsafe { self.enter_hole(hole) };
                return LeaveOutcome::Moved;
            }
        }

        // Otherwise close the open span, and open the next page.
        if pages.used == pages.all.len() {
            return LeaveOutcome::OutOfPages;
        }

        let span: Span = self.open_span();
        if span.len > 0 {
            pages.spans.list.push(span);
            pages.spans.len += span.len;
        }
        pages.waste = waste;
        // SAFETY: this pool has not filled the next page yet, and the last pool that filled it has been recycled.
        unsafe { self.open_next_page(pages) };
        LeaveOutcome::Moved
    }

    /// Opens the first page in reserve, and begins a new span in it.
    ///
    /// # Safety
    /// That page must meet the requirements of [`Page::open`].
    #[inline]
    unsafe fn open_next_page(&self, pages: &mut Pages) {
        let page: &Page = &pages.all[pages.used];
        // SAFETY: the callee's requirements are part of this function's contract.
        let size: isize = unsafe { self.enter_hole(page.open()) };
        if page.has_holes() {
            pages.waste -= size;
        }
        self.page.set(page.address());
        self.place.set(page.address().place());
        pages.used += 1;
        self.begin_span();
    }

    /// Moves the cursor to the start of `hole`, and returns the number of bytes that can be claimed there.
    ///
    /// # Safety
    /// The hole must be in a page that this arena has opened, and the cursor must not have entered the hole since.
    #[inline]
    unsafe fn enter_hole(&self, hole: Range<*mut u8>) -> isize {
        self.cursor.set(hole.start);
        self.limit.set(hole.end.wrapping_sub(Word::SIZE));
        (self.limit.get().addr() - hole.start.addr()) as isize
    }

    /// Adds pages from the heap to the reserve, for a claim of up to `needed` bytes. No page is opened, so the cursor
    /// and the spans do not change.
    fn draw(&self, needed: usize) {
        let len: usize = self.len();
        let len_at_last_draw: usize =
            self.pages.borrow_mut().len_at_last_draw.replace(len).unwrap_or(0);
        // `self.pages` must not be borrowed here, since the user's logger may use this pool.
        self.heap.report_growth(Growth::Pages { counts: len.saturating_sub(len_at_last_draw) });

        let all: &mut Vec<Page> = &mut self.pages.borrow_mut().all;
        let is_short: bool = all.is_empty() && needed <= SHORT_PAGE_SIZE / 2;
        let most: usize = (all.len() / 2).clamp(1, LARGEST_DRAW);
        self.heap.lend(all, most, if is_short { SHORT_PAGE_SIZE } else { PAGE_SIZE });
    }

    /// Turns the gap that ends at `end` into the `claim` that it was reserved for, by adding the claim to the open
    /// span's totals. Returns false, and does nothing, unless the gap is the newest claim.
    ///
    /// # Safety
    /// The gap must have been claimed with [`Claim::as_gap`]. If this returns true, the caller must make the gap's
    /// contents match `claim`.
    #[inline]
    pub(in crate::raw) unsafe fn fill_gap(&self, end: *mut u8, claim: &Claim) -> bool {
        let is_newest: bool = self.cursor.get() == end && self.start.get() != end;
        if is_newest {
            self.weight.set(self.weight.get() + claim.weight.0);
            let bytes: usize = claim.size.wrapping_add(claim.extra_bytes);
            self.size_correction.set(self.size_correction.get().wrapping_add(bytes));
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
            bytes: (end.addr() - start.addr()).wrapping_add(self.size_correction.get()),
            needs_walk: weight >> 32 != 0,
        }
    }

    #[inline]
    fn begin_span(&self) {
        self.start.set(self.cursor.get());
        self.weight.set(0);
        self.size_correction.set(0);
    }

    /// The number of reference counts that the arena holds.
    #[inline]
    pub(in crate::raw) fn len(&self) -> usize {
        self.pages.borrow().spans.len + self.weight.get() as u32 as usize
    }

    /// The approximate size of the arena's pages. It assumes that only the first page can be short, as is usual.
    #[inline]
    pub(in crate::raw) fn bytes_held(&self) -> usize {
        let all: &[Page] = &self.pages.borrow().all;
        all.split_first().map_or(0, |(first, others)| first.size() + others.len() * PAGE_SIZE)
    }

    /// Whether anything has been claimed since the arena was last recycled.
    #[inline]
    pub(in crate::raw) fn is_in_use(&self) -> bool {
        self.cursor.get() != self.cursor_at_recycle.get()
    }

    /// Returns the number and total size of the arena's objects, if all are plain and unmarked, so that a drain
    /// would have nothing to do. Returns `None` otherwise, or if more than `most` pages would need checking.
    #[inline]
    pub(in crate::raw) fn unshared_plain_objects(&self, most: usize) -> Option<(usize, usize)> {
        let pages: &Pages = &self.pages.borrow();
        let open: Span = self.open_span();
        if pages.used > most || open.needs_walk {
            return None;
        }

        let mut bytes: usize = open.bytes;
        for span in &pages.spans.list {
            if span.needs_walk {
                return None;
            }
            bytes += span.bytes;
        }

        let has_marks: bool = pages.all[..pages.used].iter().any(Page::has_marks);
        (!has_marks).then_some((pages.spans.len + open.len, bytes))
    }

    /// Visits the object of each count that the arena holds, in order. `visit` cannot change the arena.
    pub(in crate::raw) fn each_object(&self, mut visit: impl FnMut(HeaderPtr)) {
        let pages: RefMut<'_, Pages> = self.pages.borrow_mut();
        for span in pages.spans.list.iter().chain([&self.open_span()]) {
            let mut at: *mut u8 = span.start;
            while at < span.end {
                // SAFETY: a span consists only of words and objects, and each object that has a count there is
                // alive.
                let size: usize = unsafe {
                    match Word::read(at) {
                        Word::Skip(bytes) => bytes,
                        Word::Record(header) => {
                            visit(header);
                            Word::SIZE
                        }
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

    /// Takes out the closed spans and the open span, so that the caller can release their counts. Their pages stay
    /// in the arena until [`Self::recycle`].
    #[inline]
    pub(in crate::raw) fn take_spans(&self) -> (Spans, Span) {
        self.one_thread.write();
        let last: Span = self.open_span();
        self.begin_span();
        (mem::take(&mut self.pages.borrow_mut().spans), last)
    }

    /// Takes back a list from [`Self::take_spans`] to reuse its capacity, if the arena's own list is empty and has
    /// less.
    #[inline]
    pub(in crate::raw) fn reuse_span_list(&self, mut list: Vec<Span>) {
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        if pages.spans.list.capacity() < list.capacity() && pages.spans.list.is_empty() {
            list.clear();
            pages.spans.list = list;
        }
    }

    /// Resets the arena for its next use. It keeps up to `limits.pages` of the pages that it used, if they are
    /// [sparse](Page::is_sparse). All other pages go to the heap.
    ///
    /// # Safety
    /// Any counts that the arena still holds must be of unshared plain objects. The pins of all other objects must have
    /// been added to their pages' totals. No claimed memory may be used again, except for pinned objects.
    #[inline]
    pub(in crate::raw) unsafe fn recycle(&self, limits: KeepLimits) -> KeptMemory {
        self.one_thread.write();
        let pages: &mut Pages = &mut self.pages.borrow_mut();
        let mut kept = KeptMemory::default();
        if pages.all.is_empty() {
            return kept;
        }

        // The fast path is for a pool that has stayed within one page, and may keep that page. The pool must have drawn
        // no page since it was last recycled, and its recent peak must be at most one page, so that its lists need no
        // shrinking.
        if let [only] = &pages.all[..]
            && limits.pages > 0
            && pages.len_at_last_draw.is_none()
            && pages.spans.len == 0
            && pages.demand.amount_to_keep() <= 1
            && only.is_sparse()
        {
            only.poison_holes();
            kept.add_page(only);
        } else {
            // SAFETY: the callee's requirements are part of this function's contract.
            kept = unsafe { self.sort_pages(pages, limits) };
        }

        pages.used = 0;
        pages.waste = 0;
        if pages.all.is_empty() {
            self.cursor.set(ptr::null_mut());
            self.limit.set(ptr::null_mut());
            self.begin_span();
        } else {
            // SAFETY: none of this pool's counts needs the page any more, and all of the page's pins have been added.
            unsafe { self.open_next_page(pages) };
        }
        self.cursor_at_recycle.set(self.cursor.get());
        kept
    }

    /// Chooses which pages to keep, and gives the others to the heap. `recycle` can usually skip this for a pool
    /// that has stayed within one page.
    ///
    /// # Safety
    /// As for [`Self::recycle`].
    #[inline(never)]
    unsafe fn sort_pages(&self, pages: &mut Pages, limits: KeepLimits) -> KeptMemory {
        pages.demand.note(pages.used);
        pages.spans.list.clear();
        pages.spans.len = 0;

        // The pages that were filled last are the most likely to be in the processor's cache, so reverse the list to
        // refill them first. But if the pool used more pages than it may keep, its oldest pages stay at the front. The
        // newest were allocated last, and keeping them would stop the allocator from shrinking after a spike.
        let left_in_place: usize = if pages.used > limits.pages { limits.pages } else { 0 };
        pages.all[left_in_place..pages.used].reverse();

        // Move the pages that stay to the front of the list.
        let mut kept = KeptMemory::default();
        let mut staying: usize = 0;
        for index in 0..pages.used {
            pages.all[index].poison_holes();
            if staying < limits.pages && pages.all[index].is_sparse() {
                kept.add_page(&pages.all[index]);
                pages.all.swap(staying, index);
                staying += 1;
            }
        }

        if staying < pages.all.len() {
            // SAFETY: none of this pool's counts needs these pages any more.
            unsafe { self.heap.take_back(pages.all.drain(staying..).rev()) };
        }

        pages.demand.extend_lifetime_if_peak_returned();
        pages.demand.age(1);
        let capacity: usize = pages.demand.list_capacity().min(limits.list_len);
        pages.all.shrink_to(capacity);
        pages.spans.list.shrink_to(capacity);
        pages.len_at_last_draw = None;
        kept
    }
}

/// The result of [`Arena::leave_hole`].
enum LeaveOutcome {
    Moved,
    TooWasteful,
    OutOfPages,
}

impl Drop for Arena {
    fn drop(&mut self) {
        let in_use: usize = if self.is_in_use() { self.pages.get_mut().used } else { 0 };
        let pages: &mut Pages = self.pages.get_mut();
        // Objects that were never released are leaked, so their pages must be leaked too.
        pages.all.drain(..in_use);
        if !pages.all.is_empty() {
            // SAFETY: nothing has been claimed from the remaining pages.
            unsafe { self.heap.take_back(pages.all.drain(..)) };
        }
    }
}
