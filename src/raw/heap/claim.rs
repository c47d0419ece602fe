//! The types that an arena exchanges with its pool.
//!
//! A **claim** is a request for room in a page. A **span** is the part of one page that a pool has filled, and is what
//! a drain works through. A span has two totals: how many reference counts the pool holds in it, and how many of those
//! a drain must visit by walking the span. A claim's **weight** is what it adds to those totals.

use super::page_header::PagePtr;
use crate::raw::header::{ObjectLayout, Word};
use crate::raw::sync;

/// The size of the largest value that goes in a page. It is an eighth of a page, so that little is wasted at the
/// end of a page.
pub(in crate::raw) const LARGEST_VALUE: usize = if sync::SMALL { 256 } else { 4096 };
/// The largest alignment of a value in a page, and the alignment of pages themselves. It covers cache lines, SIMD
/// vectors and GPU buffer offsets.
const LARGEST_ALIGN: usize = if sync::SMALL { 64 } else { 256 };

/// Whether an object of this layout can go in a page. If not, it gets a block of its own.
#[inline(always)]
pub(in crate::raw) const fn fits_in_page(layout: ObjectLayout) -> bool {
    layout.value_size <= LARGEST_VALUE && layout.align <= LARGEST_ALIGN
}

/// What a claim adds to its span's two totals. The low 32 bits total the reference counts in the span, and the high 32
/// bits total those that require a walk. They share a word so that `Pool::create` needs only one addition.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Weight(pub(super) u64);

impl Weight {
    /// A count of a plain object. A drain need not visit the object unless it is marked.
    pub(in crate::raw) const PLAIN: Self = Self(1);
    /// A count that a drain must visit by walking the span: a record, or an object that is not plain.
    pub(in crate::raw) const WALKED: Self = Self(Self::PLAIN.0 + (1 << 32));
    /// Memory that holds no object.
    pub(in crate::raw) const NONE: Self = Self(0);
}

/// A request for room in an arena.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Claim {
    pub(in crate::raw) size: usize,
    /// The offset in the room of the byte that must be aligned to `align`. For an object, it is the value's offset.
    pub(in crate::raw) aligned_offset: usize,
    pub(in crate::raw) align: usize,
    pub(in crate::raw) weight: Weight,
    /// What to add to `size` to get the claim's share of `Span::bytes`. It wraps if negative. For an object, that share
    /// is `ObjectLayout::size`, which includes the padding that the object would have in a block.
    pub(in crate::raw) extra_bytes: usize,
}

impl Claim {
    /// A claim for `size` bytes that are aligned to a word.
    pub(in crate::raw) const fn words(size: usize, weight: Weight) -> Self {
        Self { size, aligned_offset: 0, align: Word::SIZE, weight, extra_bytes: 0 }
    }

    /// Returns a claim for the same room as a *gap*, which adds nothing to its span's `len` or `bytes`. A gap reserves
    /// room for a slice whose items are not written yet. `Arena::fill_gap` then turns the gap into the original claim.
    #[inline(always)]
    pub(in crate::raw) const fn as_gap(self) -> Self {
        Self { weight: Weight::NONE, extra_bytes: self.size.wrapping_neg(), ..self }
    }
}

/// The part of one page that a pool has filled. Skip words lead past any survivors that lie within it.
#[derive(Clone, Copy, Default)]
pub(in crate::raw) struct Span {
    pub(in crate::raw) page: PagePtr,
    pub(in crate::raw) start: *mut u8,
    pub(in crate::raw) end: *mut u8,
    /// The number of reference counts that the pool holds in this span.
    pub(in crate::raw) len: usize,
    /// The total size of the span's objects. It is valid only if `needs_walk` is false.
    pub(in crate::raw) bytes: usize,
    /// Whether a drain must walk the span. If false, the span holds only plain objects that were created in the
    /// pool.
    pub(in crate::raw) needs_walk: bool,
}

/// A list of spans, oldest first, and the sum of their `len`s.
#[derive(Default)]
pub(in crate::raw) struct Spans {
    pub(in crate::raw) list: Vec<Span>,
    pub(in crate::raw) len: usize,
}
