//! A pool's scratch memory: allocations that are not objects, cut from a chunk by bumping a cursor. In this file a
//! **block** is one such allocation, as in the `Allocator` trait. It is unrelated to the blocks of `raw::blocks`.
//!
//! Chunks are separate from the pool's pages. So a drain never has to walk past a scratch block, and the newest
//! block can keep growing while objects are created.
//!
//! Small blocks share chunks, which double in size up to a limit. A large block gets a chunk of its own
//! size, and what was left of the previous chunk is set aside for the small blocks that follow. So a pool
//! holds little more than the blocks that it was asked for.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::mem;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::arena::{KeepLimits, KeptMemory};
use super::chunks::{CHUNK_ALIGN, Chunk, SMALLEST_CHUNK};
use super::heap::{Growth, Heap};
use crate::raw::header::Word;
use crate::raw::{poison, sync};

/// The largest chunk that small blocks share.
pub(in crate::raw) const LARGEST_SHARED_CHUNK: usize =
    if sync::SMALL { 4 << 10 } else { 128 << 10 };
/// The largest block that counts as small. So when a small block does not fit the rest of a shared chunk, it wastes
/// less than this.
const LARGEST_SMALL_BLOCK: usize = LARGEST_SHARED_CHUNK / 8;

#[derive(Default)]
struct HeldChunks {
    chunks: Vec<Chunk>,
    /// The total size of `chunks`.
    bytes: usize,
    /// The largest unused range that the cursor has left behind in a chunk.
    set_aside: Range<*mut u8>,
}

/// One pool's scratch memory.
pub(in crate::raw) struct Scratch {
    /// The free part of the current chunk. Both are null if there is none.
    cursor: Cell<*mut u8>,
    limit: Cell<*mut u8>,
    held: RefCell<HeldChunks>,
    heap: Arc<Heap>,
}

fn len_of_range(room: &Range<*mut u8>) -> usize {
    room.end.addr() - room.start.addr()
}

/// Rounds a block's size up to whole words, so that most blocks need no alignment padding.
#[inline(always)]
fn padded_size(layout: Layout) -> usize {
    (layout.size() + Word::SIZE - 1) & !(Word::SIZE - 1)
}

impl Scratch {
    pub(in crate::raw) fn new(heap: Arc<Heap>) -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            held: RefCell::default(),
            heap,
        }
    }

    #[inline(always)]
    pub(in crate::raw) fn has_chunk(&self) -> bool {
        !self.cursor.get().is_null()
    }

    #[inline(always)]
    fn bytes_left(&self) -> usize {
        self.limit.get().addr() - self.cursor.get().addr()
    }

    /// Allocates a block, which is the caller's until [`Self::recycle`]. Returns `None` if there is no memory for
    /// it. This may call the user's logger.
    #[inline(always)]
    pub(in crate::raw) fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.allocate_expecting(layout, 0)
    }

    /// Like `allocate`, but if a large block needs a new chunk, it first tries for one of at least `expected`
    /// bytes.
    #[inline(always)]
    fn allocate_expecting(&self, layout: Layout, expected: usize) -> Option<NonNull<u8>> {
        self.try_allocate(layout).or_else(|| self.allocate_in_another_chunk(layout, expected))
    }

    #[inline(always)]
    fn try_allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return NonNull::new(ptr::without_provenance_mut(layout.align()));
        }
        let at: *mut u8 = self.cursor.get();
        let size: usize = padded_size(layout);
        let padding: usize = at.addr().wrapping_neg() & (layout.align() - 1) & !(Word::SIZE - 1);
        // A layout's size and alignment together fit an `isize`, so this cannot overflow.
        if padding + size > self.bytes_left() {
            return None;
        }
        self.cursor.set(at.wrapping_add(padding + size));
        poison::allow(at.wrapping_add(padding), size);
        // SAFETY: there was room for a size above zero, so the cursor was in a chunk.
        Some(unsafe { NonNull::new_unchecked(at.add(padding)) })
    }

    #[cold]
    #[inline(never)]
    fn allocate_in_another_chunk(&self, layout: Layout, expected: usize) -> Option<NonNull<u8>> {
        let padding: usize = layout.align().saturating_sub(CHUNK_ALIGN);
        let size: usize = padded_size(layout);
        let mut held = self.held.borrow_mut();
        if size + layout.align() <= len_of_range(&held.set_aside) {
            let room: Range<*mut u8> = mem::take(&mut held.set_aside);
            // SAFETY: nothing has been allocated from the room since it was set aside.
            unsafe { self.move_to(room, &mut held) };
            return self.try_allocate(layout);
        }

        let next_shared_size: usize =
            (held.bytes.min(LARGEST_SHARED_CHUNK - 1) + 1).next_power_of_two();
        let least: usize = (size + padding).max(SMALLEST_CHUNK);
        let wanted: usize =
            least.max(if size <= LARGEST_SMALL_BLOCK { next_shared_size } else { expected });

        held.chunks.reserve(1);
        let chunk: Chunk = self.heap.lend_chunk(wanted).or_else(|| self.heap.lend_chunk(least))?;
        let chunk_size: usize = chunk.size();
        // SAFETY: the chunk is unused, and the list has room reserved for it.
        unsafe { self.move_to(chunk.usable_range(), &mut held) };
        held.chunks.push(chunk);
        held.bytes += chunk_size;
        drop(held);

        let block: Option<NonNull<u8>> = self.try_allocate(layout);
        // `self.held` must not be borrowed here, since the user's logger may use this pool.
        self.heap.report_growth(Growth::Scratch { bytes: chunk_size });
        block
    }

    /// Moves the cursor to `room`. The range that the cursor leaves replaces `set_aside`, if it is larger.
    ///
    /// # Safety
    /// `room` must be unused, and in a chunk that this `Scratch` holds until it is recycled.
    unsafe fn move_to(&self, room: Range<*mut u8>, held: &mut HeldChunks) {
        let left: Range<*mut u8> = self.cursor.replace(room.start)..self.limit.replace(room.end);
        if len_of_range(&left) > len_of_range(&held.set_aside) {
            held.set_aside = left;
        }
    }

    /// The total size of the chunks held.
    #[inline]
    pub(in crate::raw) fn bytes_held(&self) -> usize {
        self.held.borrow().bytes
    }

    /// Frees the last `size` bytes of the block that ends at address `end`. The bytes are reused only if the block
    /// ends at the cursor.
    ///
    /// # Safety
    /// Those bytes must meet the requirements of [`Self::deallocate`].
    #[inline(always)]
    unsafe fn free_tail(&self, end: usize, size: usize) {
        let cursor: *mut u8 = self.cursor.get();
        poison::forbid(ptr::without_provenance_mut(end - size), size);
        if cursor.addr() == end {
            self.cursor.set(cursor.wrapping_sub(size));
        }
    }

    /// # Safety
    /// The block must have this layout, and must not be used again. It must come from this `Scratch`, or from
    /// another that outlives the call. A block from another never ends at this cursor, so it is left alone.
    #[inline(always)]
    pub(in crate::raw) unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: `free_tail` has the same contract as this function.
        unsafe { self.free_tail(block.addr().get() + padded_size(layout), padded_size(layout)) };
    }

    /// Returns a block of the `new` layout that begins with the same bytes. If its alignment suits `new`, any block
    /// shrinks in place, and the newest grows in place while its chunk has room. On `None`, the old block stays
    /// valid.
    ///
    /// # Safety
    /// As for [`Self::deallocate`] with the `old` layout, if it returns `Some`.
    #[inline]
    pub(in crate::raw) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let (old_size, new_size): (usize, usize) = (padded_size(old), padded_size(new));
        let cursor: *mut u8 = self.cursor.get();
        let end: usize = block.addr().get() + old_size;
        if block.addr().get() & (new.align() - 1) == 0 {
            if new_size <= old_size {
                // SAFETY: those bytes are past the new size, and the caller's to give up.
                unsafe { self.free_tail(end, old_size - new_size) };
                return Some(block);
            }
            if cursor.addr() == end && new_size - old_size <= self.bytes_left() {
                poison::allow(cursor, new_size - old_size);
                self.cursor.set(cursor.wrapping_add(new_size - old_size));
                return NonNull::new(cursor.wrapping_sub(old_size));
            }
        }

        // With room to double, a block that grows in small steps moves only a few times.
        let moved: NonNull<u8> = self.allocate_expecting(new, old_size.saturating_mul(2))?;
        // SAFETY: both blocks are at least as long as the copy, and the caller gives up the old block.
        unsafe {
            moved.copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.deallocate(block, old);
        }
        Some(moved)
    }

    /// Frees all blocks. Keeps the largest chunk that is no larger than `limits.scratch_bytes`, and returns the other
    /// chunks to the heap.
    ///
    /// # Safety
    /// No block from this `Scratch` may be used again.
    #[inline(never)]
    pub(in crate::raw) unsafe fn recycle(&self, limits: KeepLimits) -> KeptMemory {
        let held: &mut HeldChunks = &mut self.held.borrow_mut();
        for chunk in &held.chunks {
            poison::forbid(chunk.usable_range().start, chunk.size());
        }

        let sizes = held.chunks.iter().map(Chunk::size).zip(0..);
        let best: Option<(usize, usize)> =
            sizes.filter(|&(size, _)| size <= limits.scratch_bytes).max();
        if let Some((_, index)) = best {
            held.chunks.swap(0, index);
        }

        let staying = usize::from(best.is_some());
        if staying < held.chunks.len() {
            self.heap.take_back_chunks(held.chunks.drain(staying..));
            held.chunks.shrink_to(limits.list_len);
        }

        let room =
            held.chunks.first().map_or(ptr::null_mut()..ptr::null_mut(), Chunk::usable_range);
        held.bytes = len_of_range(&room);
        held.set_aside = Range::default();
        self.cursor.set(room.start);
        self.limit.set(room.end);
        KeptMemory { spare_bytes: held.bytes, ..KeptMemory::default() }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let chunks: &mut Vec<Chunk> = &mut self.held.get_mut().chunks;
        if !chunks.is_empty() {
            self.heap.take_back_chunks(chunks.drain(..));
        }
    }
}
