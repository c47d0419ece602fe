//! The chunks that scratch memory is cut from, and those that a heap keeps for later.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::NonNull;

use super::demand::Demand;
use crate::raw::header::Word;
use crate::raw::poison;
use crate::raw::sync;

const SMALLEST: usize = if sync::MODELLED { 256 } else { 4 << 10 };
/// A chunk more than this many times the size that is needed is left to decay.
const MOST_OVERSIZE: usize = 4;

/// Memory from the allocator. No object is ever in it, so nothing outlives its pool's drain.
pub(super) struct Chunk(NonNull<u8>, Layout);

// SAFETY: it is owned memory.
unsafe impl Send for Chunk {}

impl Chunk {
    /// One with so much room at least, or `None` if the allocator has none.
    pub(super) fn new(room: usize) -> Option<Self> {
        let size: usize = room.checked_add(Word::SIZE)?.checked_next_multiple_of(SMALLEST)?;
        let layout: Layout = Layout::from_size_align(size, 16).ok()?;
        // SAFETY: its size is not zero.
        let start: NonNull<u8> = NonNull::new(unsafe { sync::alloc(layout) })?;
        poison::forbid(start.as_ptr(), size);
        Some(Self(start, layout))
    }

    pub(super) fn size(&self) -> usize {
        self.1.size()
    }

    /// Its last word is left out, so that no block ends where another chunk begins.
    pub(super) fn room(&self) -> Range<*mut u8> {
        self.0.as_ptr()..self.0.as_ptr().wrapping_add(self.size() - Word::SIZE)
    }

    /// Whether it is worth having, for a pool that needs so many bytes.
    pub(super) fn suits(&self, needed: usize) -> bool {
        needed > 0 && self.size() <= needed.max(SMALLEST).saturating_mul(MOST_OVERSIZE)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { sync::dealloc(self.0.as_ptr(), self.1) }
    }
}

/// A heap's chunks. All sizes are in bytes.
#[derive(Default)]
pub(super) struct Chunks {
    /// The oldest first.
    idle: VecDeque<Chunk>,
    pub(super) idle_bytes: usize,
    lent: usize,
    pub(super) demand: Demand,
}

impl Chunks {
    /// The largest that has this much `room`, and that suits a pool which has lately `needed` so much.
    pub(super) fn take(&mut self, room: usize, needed: usize) -> Option<Chunk> {
        let fits =
            |chunk: &Chunk| chunk.size() - Word::SIZE >= room && chunk.suits(needed.max(room));
        let fitting = self.idle.iter().enumerate().filter(|(_, chunk)| fits(chunk));
        let (index, _) = fitting.max_by_key(|(_, chunk)| chunk.size())?;
        self.idle.remove(index).inspect(|chunk| self.idle_bytes -= chunk.size())
    }

    pub(super) fn note_lent(&mut self, chunk: &Chunk) {
        self.lent += chunk.size();
        self.demand.note(self.lent);
    }

    pub(super) fn keep(&mut self, chunk: Chunk) {
        self.lent = self.lent.saturating_sub(chunk.size());
        self.idle.push_back(chunk);
        self.idle_bytes += self.idle.back().map_or(0, Chunk::size);
    }

    pub(super) fn age(&mut self, drains: u32) {
        self.demand.age(drains);
        self.demand.note(self.lent);
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.idle_bytes > self.demand.kept().saturating_sub(self.lent)
    }

    pub(super) fn take_surplus(&mut self) -> Option<Chunk> {
        let chunk: Chunk = self.has_surplus().then(|| self.idle.pop_front())??;
        self.idle_bytes -= chunk.size();
        Some(chunk)
    }
}
