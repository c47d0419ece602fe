//! Releases a pool's counts, by walking its spans in order.

use super::entries::{self, Tally};
use crate::raw::destroy::Drain;
use crate::raw::header::{Header, HeaderPtr, Run, Word};
use crate::raw::heap::{PagePtr, Pins, Span, Spans};

/// A pool's counts, on their way out. It can stop between any two.
#[derive(Default)]
pub(in crate::raw) struct Walk {
    spans: Spans,
    next: usize,
}

impl Walk {
    #[inline]
    pub(super) fn new(spans: Spans) -> Self {
        Self { spans, next: 0 }
    }

    #[inline]
    pub(in crate::raw) fn len(&self) -> usize {
        self.spans.len
    }

    /// The counts that it will have to look at, shared plain objects aside.
    pub(in crate::raw) fn len_to_walk(&self) -> usize {
        let spans: &[Span] = &self.spans.list[self.next..];
        spans.iter().filter(|span| span.needs_walk).map(|span| span.len).sum()
    }

    #[inline]
    pub(super) fn into_list(self) -> Vec<Span> {
        self.spans.list
    }

    /// Releases the oldest counts, until it has looked at about `most` objects or spans.
    ///
    /// # Safety
    /// The pool that the spans came from must not have been recycled since.
    pub(in crate::raw) unsafe fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        let mut step: Step<'_> =
            Step { drain, pins: Pins::NONE, left: most, total: Tally::default() };
        while step.left > 0
            && let Some(span) = self.spans.list.get_mut(self.next)
        {
            let before: usize = span.len;
            // SAFETY: the pool still has the span's page, and the span has what is left of its counts.
            unsafe { if span.needs_walk { step.walk(span) } else { step.pass(span) } }
            self.spans.len -= before - span.len;
            self.next += usize::from(span.len == 0);
        }
        step.total
    }
}

/// One call's share of a walk. Dropping it adds its pins to their pages.
struct Step<'a> {
    drain: &'a Drain,
    pins: Pins<true>,
    left: usize,
    total: Tally,
}

impl Step<'_> {
    /// Releases an object of the span that may outlive it.
    ///
    /// # Safety
    /// The caller must own the object's page, and the pool's count, which it gives up.
    #[inline]
    unsafe fn pin_and_release(&mut self, header: HeaderPtr) -> Tally {
        // SAFETY: the count keeps the header. The pin is flushed before the page is recycled.
        unsafe {
            self.pins.add(header, header.layout());
            entries::release(header, self.drain)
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
        // SAFETY: the page is owned. A mark within such a span is on one of its own objects.
        unsafe {
            let page: PagePtr = PagePtr::containing(span.start);
            if page.has_marks() {
                page.each_marked(span.start..span.end, |header| {
                    self.left = self.left.saturating_sub(1);
                    if !header.counts().is_unique() {
                        self.pin_and_release(header);
                    }
                });
            }
        }
    }

    /// Releases from the front of the span, which gives up each count before its destructor runs.
    ///
    /// # Safety
    /// The caller must own the span's page and counts.
    #[inline]
    unsafe fn walk(&mut self, span: &mut Span) {
        while span.len > 0 && self.left > 0 {
            // SAFETY: the span has a count left, so a word is next, and its objects are alive.
            let released: Tally = unsafe {
                match Word::read(span.start) {
                    Word::Skip(bytes) => {
                        span.start = span.start.add(bytes);
                        continue;
                    }
                    Word::Object(header) if self.drain.has_room && header.counts().is_unique() => {
                        let size: usize = header.size();
                        let run: Run = (header.table().destroy_run)(header, span.end, self.left);
                        (span.start, span.len) = (run.end, span.len - run.objects);
                        Tally { objects: run.objects, bytes: run.objects * size }
                    }
                    Word::Object(header) => {
                        let size: usize = size_of::<Header>() + header.layout().value_size;
                        (span.start, span.len) = (span.start.add(size), span.len - 1);
                        self.pin_and_release(header)
                    }
                    Word::Record(header) => {
                        (span.start, span.len) = (span.start.add(Word::SIZE), span.len - 1);
                        entries::release(header, self.drain)
                    }
                }
            };
            self.left -= released.objects;
            self.total += released;
        }
    }
}

impl Drop for Step<'_> {
    #[inline]
    fn drop(&mut self) {
        self.pins.flush();
    }
}
