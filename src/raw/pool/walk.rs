//! Releases a pool's counts, by walking its spans in order.
//!
//! A **walk** reads the objects, records and skips of a span in order. A unique object is destroyed in place. Any other
//! object of the span is pinned before the pool's count is released. For a record, the walk only releases the count. A
//! span that holds only plain objects (those with no destructor) is not walked: only the objects marked as shared are
//! visited.
//!
//! Some drains may queue an object instead of destroying it at once: those that begin at the depth limit, and those
//! from `Drain::queueing`. Their walks pin every object that they read, even a unique one. A barrier's budget does not
//! have this effect: its walks still destroy unique objects in place.

use super::entries::{self, Tally};
use crate::raw::destroy::Drain;
use crate::raw::header::{Counts, DestroyedRun, Header, HeaderPtr, Word};
use crate::raw::heap::{Pins, Span, Spans, prefetch};
use crate::raw::panic::all_or_abort;

/// How many bytes ahead a walk prefetches. Where types are mixed, the address of each object depends on reading the
/// one before it.
const READ_AHEAD: usize = 1024;

/// The counts that a drain has taken from a pool and has yet to release. A walk can pause between any two counts,
/// except that a span of plain objects is released in one step.
#[derive(Default)]
pub(in crate::raw) struct Walk {
    spans: Vec<Span>,
    /// The index in `spans` of the span to release next. Once it is past the end, `last` is next.
    next: usize,
    /// The final span. It is stored outside `spans`, so that a small pool needs no list.
    last: Span,
    /// The number of counts that are left to release.
    len: usize,
}

impl Walk {
    #[inline]
    pub(super) fn new((spans, last): (Spans, Span)) -> Self {
        Self { len: spans.len + last.len, spans: spans.list, next: 0, last }
    }

    #[inline]
    pub(in crate::raw) fn len(&self) -> usize {
        self.len
    }

    /// The number of counts left in spans that need a walk. Marked objects in other spans are not included.
    pub(in crate::raw) fn len_to_walk(&self) -> usize {
        let spans = self.spans.iter().skip(self.next).chain([&self.last]);
        spans.filter(|span| span.needs_walk).map(|span| span.len).sum()
    }

    #[inline]
    pub(super) fn into_list(self) -> Vec<Span> {
        self.spans
    }

    /// Releases counts, oldest first, until it has taken about `most` steps. Each count in a span that needs a walk is
    /// one step. Any other span is released whole, and takes one step plus one for each marked object.
    ///
    /// # Safety
    /// The pool that the spans came from must not have been recycled since.
    pub(in crate::raw) unsafe fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        let mut left: usize = most;
        let mut total = Tally::default();
        while left > 0 && self.len > 0 {
            let span: &mut Span = self.spans.get_mut(self.next).unwrap_or(&mut self.last);
            assert!(span.len > 0);
            let before: usize = span.len;
            // SAFETY: the pool still owns the span's page, and the span covers exactly its unreleased counts.
            all_or_abort(|| unsafe {
                let mut release = SpanRelease { drain, pins: Pins::on(span.page), left, total };
                if span.needs_walk {
                    release.walk_span(span);
                } else {
                    release.release_plain_span(span);
                }
                left = release.left;
                total = release.total;
            });
            self.len -= before - span.len;
            self.next += usize::from(span.len == 0);
        }
        total
    }
}

/// The work that one call of `Walk::release` does on one span. Dropping it adds its pins to the page's total.
struct SpanRelease<'a> {
    drain: &'a Drain,
    pins: Pins,
    /// How many more steps the call may take.
    left: usize,
    /// What the call has released so far, including in earlier spans.
    total: Tally,
}

impl SpanRelease<'_> {
    /// Pins an object that may outlive the drain, and then releases the pool's count of it.
    ///
    /// # Safety
    /// The caller must own the object's page, and the pool's count, which it gives up.
    #[inline(always)]
    unsafe fn pin_and_release(&mut self, header: HeaderPtr) -> Tally {
        // SAFETY: the count keeps the header allocated. The object is in the span's page, and is visited only once.
        unsafe {
            self.pins.add(header, header.layout());
            entries::release(header, self.drain, Counts::release)
        }
    }

    /// Releases a whole span of plain objects. Only the marked objects are visited, since the others were never
    /// shared.
    ///
    /// # Safety
    /// The caller must own the span's page and counts, and the span must need no walk.
    #[inline]
    unsafe fn release_plain_span(&mut self, span: &mut Span) {
        self.total += Tally { objects: std::mem::take(&mut span.len), bytes: span.bytes };
        self.left -= 1;
        // SAFETY: the caller owns the page. In a span that needs no walk, each mark visited is on an object that
        // the pool created in that span.
        unsafe {
            if span.page.has_marks() {
                span.page.each_marked(span.start..span.end, |header| {
                    self.left = self.left.saturating_sub(1);
                    if !header.counts().is_unique() {
                        self.pin_and_release(header);
                    }
                });
            }
        }
    }

    /// Releases up to `self.left` counts from the front of the span, and advances the span past them.
    ///
    /// # Safety
    /// The caller must own the span's page and counts, and abort if this unwinds.
    #[inline]
    unsafe fn walk_span(&mut self, span: &mut Span) {
        let mut at: *mut u8 = span.start;
        let end: *mut u8 = span.end;
        let destroys_directly: bool = self.drain.destroys_directly;
        let most: usize = self.left.min(span.len);
        let mut left: usize = most;
        let mut bytes: usize = 0;

        while left > 0 {
            prefetch(at.wrapping_add(READ_AHEAD));
            // SAFETY: the span has a count left, so `at` points to a word. Each header and each record stands for
            // one of the pool's counts, which keeps the object alive until it is released here. An object of this
            // span that is not unique is pinned first. A record's object is pinned by the pool that created it.
            let released: Tally = unsafe {
                match Word::read(at) {
                    Word::Object(header) if destroys_directly && header.counts().is_unique() => {
                        let size: usize = header.size();
                        let run: DestroyedRun = (header.table().destroy_run)(header, end, left);
                        at = run.end;
                        left -= run.objects;
                        bytes += run.objects * size;
                        continue;
                    }
                    Word::Object(header) => {
                        at = at.add(size_of::<Header>() + header.layout().value_size);
                        self.pin_and_release(header)
                    }
                    Word::Record(header) => {
                        at = at.add(Word::SIZE);
                        entries::release(header, self.drain, Counts::release_expecting_last)
                    }
                    Word::Skip(size) => {
                        at = at.add(size);
                        continue;
                    }
                }
            };
            left -= 1;
            // The number of objects is added once, after the loop.
            self.total += Tally { objects: 0, ..released };
        }

        span.start = at;
        span.len -= most;
        self.left -= most;
        self.total += Tally { objects: most, bytes };
    }
}
