//! What a pool asks of its arena, and what the arena hands to a drain.

use super::page::PagePtr;
use crate::raw::header::{ObjectLayout, Word};
use crate::raw::sync;

/// An eighth of a page, so that the end of a page wastes little.
pub(in crate::raw) const LARGEST_VALUE: usize = if sync::SMALL { 256 } else { 4096 };
/// Pages are aligned to this. It covers cache lines, SIMD vectors and GPU buffer offsets.
const LARGEST_ALIGN: usize = if sync::SMALL { 64 } else { 256 };

/// Other objects get blocks of their own.
#[inline(always)]
pub(in crate::raw) const fn fits_in_page(layout: ObjectLayout) -> bool {
    layout.value_size <= LARGEST_VALUE && layout.align <= LARGEST_ALIGN
}

/// What a claim adds to its span: to its counts, and to its reasons for a walk. They are in one word,
/// so that `create` makes one addition.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Weight(pub(super) u64);

impl Weight {
    /// A count that a drain can drop without a look, unless it is marked.
    pub(in crate::raw) const PLAIN: Self = Self(1);
    /// A count that a drain must walk to.
    pub(in crate::raw) const WALKED: Self = Self(Self::PLAIN.0 + (1 << 32));
    /// Memory that holds no object.
    pub(in crate::raw) const NONE: Self = Self(0);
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

    /// The same room, as a gap that adds nothing to its span's counts or size.
    #[inline(always)]
    pub(in crate::raw) const fn as_gap(self) -> Self {
        Self { weight: Weight::NONE, extra_bytes: self.size.wrapping_neg(), ..self }
    }
}

/// What a pool has put in one page. Skips lead over any survivors that lie within it.
#[derive(Clone, Copy, Default)]
pub(in crate::raw) struct Span {
    pub(in crate::raw) page: PagePtr,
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
