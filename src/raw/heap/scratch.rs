//! A pool's scratch memory: blocks that are not objects, cut from a chunk by bumping a cursor.
//!
//! They are kept apart from the pool's pages. So a drain never walks past one, and the newest block
//! can go on growing while objects are made. A pool that overflows its chunk takes one twice as large,
//! and keeps only that for its next frame.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::arena::{Kept, Recycled};
use super::chunks::Chunk;
use super::demand::Demand;
use super::shelves::Heap;
use crate::gauge::Gauge;
use crate::raw::header::Word;
use crate::raw::poison;

/// To the gauge, so many bytes are as one object.
const BYTES_PER_COUNT: usize = 4096;

#[derive(Default)]
struct Held {
    current: Option<Chunk>,
    /// Those that it has overflowed since it was recycled, and how much of them was used.
    full: Vec<Chunk>,
    used_of_full: usize,
    has_drawn: bool,
    demand: Demand,
}

pub(in crate::raw) struct Scratch {
    /// The free part of the current chunk. Both are null if there is none.
    cursor: Cell<*mut u8>,
    limit: Cell<*mut u8>,
    /// The highest address that the cursor has come back from.
    furthest: Cell<usize>,
    held: RefCell<Held>,
    heap: Arc<Heap>,
    gauge: Option<Arc<Gauge>>,
}

/// Blocks are whole words, so that most need no padding.
#[inline(always)]
fn padded_size(layout: Layout) -> usize {
    (layout.size() + Word::SIZE - 1) & !(Word::SIZE - 1)
}

impl Scratch {
    pub(in crate::raw) fn new(heap: Arc<Heap>, gauge: Option<Arc<Gauge>>) -> Self {
        let (cursor, limit) = (Cell::new(ptr::null_mut()), Cell::new(ptr::null_mut()));
        Self { cursor, limit, furthest: Cell::new(0), held: RefCell::default(), heap, gauge }
    }

    #[inline(always)]
    pub(in crate::raw) fn has_chunk(&self) -> bool {
        !self.cursor.get().is_null()
    }

    #[inline(always)]
    fn room(&self) -> usize {
        self.limit.get().addr() - self.cursor.get().addr()
    }

    /// A block that is the caller's until [`Self::recycle`], or `None` if there is no memory for it.
    /// It may call the user's logger.
    #[inline(always)]
    pub(in crate::raw) fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return NonNull::new(ptr::without_provenance_mut(layout.align()));
        }
        self.try_allocate(layout).or_else(|| self.allocate_in_new_chunk(layout))
    }

    #[inline(always)]
    fn try_allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (at, size): (*mut u8, usize) = (self.cursor.get(), padded_size(layout));
        let padding: usize = at.addr().wrapping_neg() & (layout.align() - 1) & !(Word::SIZE - 1);
        // A layout's size and alignment together fit an `isize`, so this cannot overflow.
        if padding + size > self.room() {
            return None;
        }
        self.cursor.set(at.wrapping_add(padding + size));
        poison::allow(at.wrapping_add(padding), size);
        NonNull::new(at.wrapping_add(padding))
    }

    #[cold]
    #[inline(never)]
    fn allocate_in_new_chunk(&self, layout: Layout) -> Option<NonNull<u8>> {
        let least: usize = padded_size(layout).checked_add(layout.align())?;
        let (doubled, lately): (usize, usize) = {
            let held: &mut Held = &mut self.held.borrow_mut();
            held.full.reserve(usize::from(held.current.is_some()));
            (held.current.as_ref().map_or(0, |it| it.size() * 2 - Word::SIZE), held.demand.kept())
        };
        let lend = |room: usize| -> Option<Chunk> { self.heap.lend_chunk(room, lately) };
        let chunk: Chunk = lend(least.max(doubled)).or_else(|| lend(least))?;
        let size: usize = chunk.size();
        {
            let held: &mut Held = &mut self.held.borrow_mut();
            held.used_of_full += self.used_of_current(held);
            held.has_drawn = true;
            held.full.extend(held.current.replace(chunk));
            self.rewind(held);
        }
        let block: Option<NonNull<u8>> = self.try_allocate(layout);
        if let Some(gauge) = &self.gauge {
            // Nothing is borrowed, since the user's logger may use this pool.
            gauge.add(size / BYTES_PER_COUNT);
        }
        block
    }

    fn used_of_current(&self, held: &Held) -> usize {
        let start = |chunk: &Chunk| -> usize { chunk.room().start.addr() };
        self.cursor.get().addr().max(self.furthest.get()) - held.current.as_ref().map_or(0, start)
    }

    fn rewind(&self, held: &Held) {
        let room = held.current.as_ref().map_or(ptr::null_mut()..ptr::null_mut(), Chunk::room);
        self.cursor.set(room.start);
        self.limit.set(room.end);
        self.furthest.set(0);
    }

    /// Gives up the last `size` bytes of a block, which ends at `end`. Only the newest's are reused.
    #[inline(always)]
    fn give_up(&self, end: usize, size: usize) {
        let cursor: *mut u8 = self.cursor.get();
        poison::forbid(ptr::without_provenance_mut(end - size), size);
        if cursor.addr() == end {
            self.furthest.set(self.furthest.get().max(end));
            self.cursor.set(cursor.wrapping_sub(size));
        }
    }

    /// # Safety
    /// The block must be of this scratch and this layout, and nothing may use it again.
    #[inline(always)]
    pub(in crate::raw) unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        self.give_up(block.addr().get() + padded_size(layout), padded_size(layout));
    }

    /// Gives a block of the `new` layout that begins with the same bytes. Any block shrinks in place,
    /// and the newest grows in place while its chunk has room. With `None`, the old block stays.
    ///
    /// # Safety
    /// The block must be of this scratch and the `old` layout. After `Some`, nothing may use it again.
    #[inline]
    pub(in crate::raw) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let (old_size, new_size): (usize, usize) = (padded_size(old), padded_size(new));
        let (cursor, end): (*mut u8, usize) = (self.cursor.get(), block.addr().get() + old_size);
        if block.addr().get() & (new.align() - 1) == 0 {
            if new_size <= old_size {
                self.give_up(end, old_size - new_size);
                return Some(block);
            }
            if cursor.addr() == end && new_size - old_size <= self.room() {
                poison::allow(cursor, new_size - old_size);
                self.cursor.set(cursor.wrapping_add(new_size - old_size));
                return NonNull::new(cursor.wrapping_sub(old_size));
            }
        }
        let moved: NonNull<u8> = self.allocate(new)?;
        // SAFETY: both blocks have so many bytes, and the old one is the caller's to give up.
        unsafe {
            moved.copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.deallocate(block, old);
        }
        Some(moved)
    }

    /// Starts afresh. If it `may_keep` its largest chunk, it does so while that suits it.
    ///
    /// # Safety
    /// Nothing may use any of its blocks again.
    #[inline(never)]
    pub(in crate::raw) unsafe fn recycle(&self, may_keep: bool) -> Recycled {
        let held: &mut Held = &mut self.held.borrow_mut();
        let used: usize = mem::take(&mut held.used_of_full) + self.used_of_current(held);
        held.demand.note(used);
        held.demand.learn();
        held.demand.age(1);
        for chunk in held.full.iter().chain(&held.current) {
            poison::forbid(chunk.room().start, chunk.size());
        }
        let is_wanted = |chunk: &Chunk| -> bool { may_keep && chunk.suits(held.demand.kept()) };
        let unwanted: Option<Chunk> = held.current.take_if(|chunk| !is_wanted(chunk));
        self.rewind(held);
        let used_heap: bool = mem::take(&mut held.has_drawn) || unwanted.is_some();
        if used_heap {
            self.heap.take_back_chunks(held.full.drain(..).chain(unwanted));
        }
        let spare_bytes: usize = held.current.as_ref().map_or(0, Chunk::size);
        Recycled { kept: Kept { spare_bytes, ..Kept::default() }, used_heap }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Held { current, full, .. } = self.held.get_mut();
        if current.is_some() {
            self.heap.take_back_chunks(full.drain(..).chain(current.take()));
        }
    }
}
