//! Releases a pool's counts, by walking its spans in order.

use super::entries::{self, Tally};
use crate::raw::destroy::Drain;
use crate::raw::header::{Counts, Header, HeaderPtr, Run, Word};
use crate::raw::heap::{Pins, Span, Spans, prefetch};
use crate::raw::panic::all_or_abort;

/// Where types are mixed, each step waits for the last, so memory is asked for this far ahead.
const READ_AHEAD: usize = 1024;

/// A pool's counts, on their way out. It can stop between any two.
#[derive(Default)]
pub(in crate::raw) struct Walk {
    spans: Vec<Span>,
    next: usize,
    /// It is kept apart, so that a small pool needs no list.
    last: Span,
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

    /// The counts that it will have to look at, shared plain objects aside.
    pub(in crate::raw) fn len_to_walk(&self) -> usize {
        let spans = self.spans.iter().skip(self.next).chain([&self.last]);
        spans.filter(|span| span.needs_walk).map(|span| span.len).sum()
    }

    #[inline]
    pub(super) fn into_list(self) -> Vec<Span> {
        self.spans
    }

    /// Releases the oldest counts, until it has looked at about `most` objects or spans.
    ///
    /// # Safety
    /// The pool that the spans came from must not have been recycled since.
    pub(in crate::raw) unsafe fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        let (mut left, mut total): (usize, Tally) = (most, Tally::default());
        while left > 0 && self.len > 0 {
            let span: &mut Span = self.spans.get_mut(self.next).unwrap_or(&mut self.last);
            assert!(span.len > 0);
            let before: usize = span.len;
            // SAFETY: the pool still has the span's page, and the span has what is left of its counts.
            all_or_abort(|| unsafe {
                let mut step = Step { drain, pins: Pins::on(span.page), left, total };
                if span.needs_walk {
                    step.walk(span)
                } else {
                    step.pass(span)
                }
                (left, total) = (step.left, step.total);
            });
            self.len -= before - span.len;
            self.next += usize::from(span.len == 0);
        }
        total
    }
}

/// One call's share of one span. Dropping it adds its pins to the page's total.
struct Step<'a> {
    drain: &'a Drain,
    pins: Pins,
    left: usize,
    total: Tally,
}

impl Step<'_> {
    /// Releases an object of the span that may outlive it.
    ///
    /// # Safety
    /// The caller must own the object's page, and the pool's count, which it gives up.
    #[inline(always)]
    unsafe fn pin_and_release(&mut self, header: HeaderPtr) -> Tally {
        // SAFETY: the count keeps the header. The object is in the span's page, and is passed once.
        unsafe {
            self.pins.add(header, header.layout());
            entries::release(header, self.drain, Counts::release)
        }
    }

    /// Releases a whole span of plain objects. Those that were never shared need nothing done.
    ///
    /// # Safety
    /// The caller must own the span's page and counts, and the span must need no walk.
    #[inline]
    unsafe fn pass(&mut self, span: &mut Span) {
        self.total += Tally { objects: std::mem::take(&mut span.len), bytes: span.bytes };
        self.left -= 1;
        // SAFETY: the page is owned. In such a span, each mark that is visited is on one of its own objects.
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

    /// Releases from the front of the span.
    ///
    /// # Safety
    /// The caller must own the span's page and counts, and abort if this unwinds.
    #[inline]
    unsafe fn walk(&mut self, span: &mut Span) {
        let (mut at, end, has_room) = (span.start, span.end, self.drain.has_room);
        let most: usize = self.left.min(span.len);
        let (mut left, mut bytes): (usize, usize) = (most, 0);
        while left > 0 {
            prefetch(at.wrapping_add(READ_AHEAD));
            // SAFETY: the span has a count left, so a word is next. An object's header and a record each
            // stand for one count of the pool's, which keeps the object until it is given up here. One
            // that is not unique is pinned first, and a record's is pinned by the pool that made it.
            let released: Tally = unsafe {
                match Word::read(at) {
                    Word::Object(header) if has_room && header.counts().is_unique() => {
                        let size: usize = header.size();
                        let run: Run = (header.table().destroy_run)(header, end, left);
                        (at, left) = (run.end, left - run.objects);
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
            self.total += Tally { objects: 0, ..released };
        }
        (span.start, span.len, self.left) = (at, span.len - most, self.left - most);
        self.total += Tally { objects: most, bytes };
    }
}
