//! **Chunks**, the allocations that scratch memory is cut from, and a heap's store of idle chunks.
//!
//! Idle chunks are kept in one bin per size. When there is a surplus, the chunk that has been idle longest is freed
//! first.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::NonNull;

use super::demand::Demand;
use crate::raw::header::Word;
use crate::raw::{poison, sync};

/// The size of a pool's first chunk. It is small so that a `SharedPool` with a few values is cheap.
pub(super) const SMALLEST_CHUNK: usize = if sync::SMALL { 256 } else { 1 << 10 };
/// A chunk's size is rounded up to one of this many sizes per doubling, and to a multiple of `SMALLEST_CHUNK`, so that
/// there are few sizes to search. From 8 KiB up, rounding adds at most an eighth.
const SIZES_PER_DOUBLING: usize = 8;
pub(super) const CHUNK_ALIGN: usize = 16;

/// An owned allocation. It never holds an object, so nothing in it outlives its pool's drain.
pub(super) struct Chunk(NonNull<u8>, Layout);

// SAFETY: a chunk owns its memory.
unsafe impl Send for Chunk {}

impl Chunk {
    /// Rounds `room` up to the next chunk size.
    fn rounded(room: usize) -> Option<usize> {
        let step: usize = (1 << room.checked_ilog2()?) / SIZES_PER_DOUBLING;
        room.checked_next_multiple_of(step.max(SMALLEST_CHUNK))
    }

    /// Allocates a chunk with at least `room` usable bytes. Returns `None` if the allocation fails.
    pub(super) fn new(room: usize) -> Option<Self> {
        let room: usize = Self::rounded(room)?;
        // `Scratch` recognises its newest allocation because that allocation ends at the cursor. The extra word means
        // that no allocation ends where another chunk begins, and so none is mistaken for that chunk's newest.
        let layout = Layout::from_size_align(room.checked_add(Word::SIZE)?, CHUNK_ALIGN).ok()?;
        // SAFETY: the layout's size is not zero.
        let start: NonNull<u8> = NonNull::new(unsafe { sync::alloc(layout) })?;
        poison::forbid(start.as_ptr(), layout.size());
        Some(Self(start, layout))
    }

    /// The number of usable bytes.
    pub(super) fn size(&self) -> usize {
        self.1.size() - Word::SIZE
    }

    pub(super) fn usable_range(&self) -> Range<*mut u8> {
        self.0.as_ptr()..self.0.as_ptr().wrapping_add(self.size())
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the chunk was allocated with this layout.
        unsafe { poison::dealloc(self.0.as_ptr(), self.1) }
    }
}

/// The idle chunks of one size, oldest first, each with a number that orders all idle chunks by age.
struct ChunkBin {
    size: usize,
    chunks: VecDeque<(u64, Chunk)>,
}

/// A heap's chunks. All sizes are in bytes.
#[derive(Default)]
pub(super) struct Chunks {
    /// Sorted by size.
    bins: Vec<ChunkBin>,
    /// How many chunks have become idle so far. It numbers them by age.
    arrivals: u64,
    pub(super) idle_bytes: usize,
    /// The total size of the chunks that pools have.
    lent: usize,
    pub(super) demand: Demand,
}

impl Chunks {
    /// Takes the smallest idle chunk with at least `room` bytes. A chunk of more than 1.5 times the rounded size is
    /// not used, since small requests would otherwise keep a spike's chunk from ever being freed.
    pub(super) fn take(&mut self, room: usize) -> Option<Chunk> {
        let room: usize = Chunk::rounded(room)?;
        let first: usize = self.bins.partition_point(|bin| bin.size < room);
        let largest: usize = room.saturating_add(room / 2);
        let mut fitting = self.bins[first..].iter_mut().take_while(|bin| bin.size <= largest);
        let (_, chunk) = fitting.find_map(|bin| bin.chunks.pop_back())?;
        self.idle_bytes -= chunk.size();
        self.note_lent(&chunk);
        Some(chunk)
    }

    pub(super) fn note_lent(&mut self, chunk: &Chunk) {
        self.lent += chunk.size();
        self.demand.note(self.lent);
    }

    /// Takes back a chunk that was lent, and stores it as the newest idle chunk.
    pub(super) fn keep(&mut self, chunk: Chunk) {
        let size: usize = chunk.size();
        self.lent = self.lent.saturating_sub(size);
        let index: usize =
            self.bins.binary_search_by_key(&size, |bin| bin.size).unwrap_or_else(|index| {
                self.bins.insert(index, ChunkBin { size, chunks: VecDeque::new() });
                index
            });
        self.arrivals += 1;
        self.bins[index].chunks.push_back((self.arrivals, chunk));
        self.idle_bytes += size;
    }

    pub(super) fn age(&mut self, drains: u32) {
        self.demand.age(drains);
        self.demand.note(self.lent);
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.idle_bytes > self.demand.amount_to_keep().saturating_sub(self.lent)
    }

    /// Takes out the chunk that has been idle longest.
    pub(super) fn take_oldest(&mut self) -> Option<Chunk> {
        let arrival = |(index, bin): (usize, &ChunkBin)| Some((bin.chunks.front()?.0, index));
        let (_, index) = self.bins.iter().enumerate().filter_map(arrival).min()?;
        let (_, chunk) = self.bins[index].chunks.pop_front()?;
        if self.bins[index].chunks.is_empty() {
            self.bins.remove(index);
        }
        self.idle_bytes -= chunk.size();
        Some(chunk)
    }
}
