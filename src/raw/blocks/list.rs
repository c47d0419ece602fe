//! Free lists: unused blocks of one size class, linked through their first words. A **bundle** is the contents of a
//! free list, detached so that it can be stored or passed to another thread.

use std::cell::Cell;
use std::ptr::NonNull;

use super::class::Class;
use crate::raw::poison;

/// The first word of an unused block: the next block in its list.
type NextBlock = Option<NonNull<u8>>;

/// The most *waypoints* that a bundle has. Waypoints are evenly spaced blocks of the bundle's list. They split the list
/// into parts that [`Bundle::warm_cache`] follows side by side: a list of 64 blocks has waypoints at blocks 0, 8, 16
/// and so on. A core can wait for about ten cache misses at a time.
const WAYPOINTS: usize = 8;

/// A list of unused blocks. It owns them but does not know their class, so dropping it leaks any that remain.
pub(super) struct FreeList(Cell<NextBlock>);

impl FreeList {
    pub(super) const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// # Safety
    /// The caller gives up the block. That block, and every other block in the list, must be of `class`.
    #[inline(always)]
    pub(super) unsafe fn push(&self, block: NonNull<u8>, class: Class) {
        // SAFETY: the block is unused, and every class has aligned room for a link.
        unsafe { block.cast::<NextBlock>().write(self.0.replace(Some(block))) };
        // Leave the link unpoisoned, because LeakSanitizer does not follow pointers in poisoned memory.
        let link_size = size_of::<NextBlock>();
        poison::forbid(block.as_ptr().wrapping_add(link_size), class.size() - link_size);
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Option<NonNull<u8>> {
        let block: NonNull<u8> = self.0.get()?;
        // SAFETY: the list owns the block, and `push` wrote its link.
        self.0.set(unsafe { block.cast::<NextBlock>().read() });
        Some(block)
    }

    /// Takes out every block.
    ///
    /// # Safety
    /// The blocks must be of `class`.
    pub(super) unsafe fn take_bundle(&self, class: Class) -> Bundle {
        Bundle { blocks: Self(Cell::new(self.0.take())), class, waypoints: [None; WAYPOINTS] }
    }

    /// Moves a bundle's blocks into this list. Any blocks that were already in the list are leaked.
    ///
    /// # Safety
    /// The bundle must be of the class that this list is used for.
    pub(super) unsafe fn refill(&self, bundle: Bundle) {
        self.0.set(bundle.blocks.0.take());
    }
}

/// The blocks of a free list, in a stock or on their way between threads. Dropping the bundle frees them.
pub(super) struct Bundle {
    blocks: FreeList,
    class: Class,
    /// Evenly spaced blocks of the list, once [`Self::find_waypoints`] has run. Unused entries are `None`. A waypoint
    /// is never stale when it is read, because blocks leave a bundle only when the bundle is consumed or dropped.
    waypoints: [NextBlock; WAYPOINTS],
}

// SAFETY: a bundle owns its blocks, and they hold no values.
unsafe impl Send for Bundle {}

impl Bundle {
    pub(super) fn class(&self) -> Class {
        self.class
    }

    fn blocks_per_waypoint(&self) -> usize {
        (self.class.bundle_len() as usize).div_ceil(WAYPOINTS)
    }

    /// Finds the waypoints for [`Self::warm_cache`]. This reads the whole list, so call it while the blocks are still
    /// in the processor's cache.
    pub(super) fn find_waypoints(&mut self) {
        // SAFETY: the bundle owns every block of its list, and `push` wrote each link.
        let next = |block: &NonNull<u8>| unsafe { block.cast::<NextBlock>().read() };
        let blocks =
            std::iter::successors(self.blocks.0.get(), next).step_by(self.blocks_per_waypoint());
        for (waypoint, block) in self.waypoints.iter_mut().zip(blocks) {
            *waypoint = Some(block);
        }
    }

    /// Brings the first cache line of each block into this core's cache. It does nothing if the bundle has no
    /// waypoints.
    ///
    /// A list that another core has written costs one cache miss for each block, and each miss must end before the
    /// next address is known. Following the list from every waypoint at once lets those misses overlap.
    pub(super) fn warm_cache(&self) {
        let mut cursors: [NextBlock; WAYPOINTS] = self.waypoints;
        for _ in 0..self.blocks_per_waypoint() {
            for cursor in &mut cursors {
                let Some(link) = cursor.map(NonNull::cast::<NextBlock>) else { continue };
                // SAFETY: each cursor starts at a waypoint and follows links that `push` wrote, so it points to a block
                // of the list, which the bundle owns. Writing the link back changes nothing, but makes the cache line
                // writable for the object that will use the block.
                unsafe {
                    *cursor = link.read();
                    link.write_volatile(*cursor);
                }
            }
        }
    }

    /// The total size of the bundle's blocks, assuming that it was made from a full list.
    pub(super) fn bytes(&self) -> usize {
        self.class.size() * self.class.bundle_len() as usize
    }
}

impl Drop for Bundle {
    #[inline]
    fn drop(&mut self) {
        while let Some(block) = self.blocks.pop() {
            // SAFETY: the bundle owned the block, which was allocated with its class's layout.
            unsafe { poison::dealloc(block.as_ptr(), self.class.layout()) };
        }
    }
}
