//! A pool that the ledger lends to one thread for a frame, and takes back for the drain.

use std::mem;
use std::ptr::NonNull;
use std::thread::Thread;

use crate::raw::destroy::Drain;
use crate::raw::heap::{Keep, LARGEST_SHARED_CHUNK, Recycled};
use crate::raw::pool::{Pool, Tally, Walk};
use crate::raw::tracking::Origin;

/// A pool keeps so many pages for its thread's next frame. More would not stay in its caches.
const MOST_KEPT_PAGES: usize = 256;
const FOR_NEXT_FRAME: Keep =
    Keep { pages: MOST_KEPT_PAGES, scratch_bytes: LARGEST_SHARED_CHUNK, list_len: usize::MAX };
const NO_PAGES: Keep = Keep { pages: 0, scratch_bytes: 0, ..FOR_NEXT_FRAME };

/// It has its cache lines to itself.
#[repr(align(128))]
struct Parts {
    pool: Pool,
    walk: Walk,
    thread: Thread,
}

/// Owns a pool, which may be lent. It is a raw pointer because moving a `Box` would invalidate the
/// lent `&Pool`.
pub(super) struct FramePool(NonNull<Parts>);

// SAFETY: nothing in a pool is tied to a thread. It is marked otherwise to keep each `&Pool` on one.
unsafe impl Send for FramePool {}

impl FramePool {
    pub(super) fn new(pool: Pool) -> Self {
        let parts: Parts = Parts { pool, walk: Walk::default(), thread: std::thread::current() };
        Self(NonNull::from(Box::leak(Box::new(parts))))
    }

    #[inline]
    fn parts(&self) -> &Parts {
        // SAFETY: it is owned, and by the contract of `lend` no thread is using it.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn parts_mut(&mut self) -> &mut Parts {
        // SAFETY: as in `parts`.
        unsafe { self.0.as_mut() }
    }

    /// # Safety
    /// Until `'a` is over, and all that was borrowed from the pool and all of its keys are out of use,
    /// it must not be dropped, and the only call on it must be this one, on this thread.
    #[inline]
    pub(super) unsafe fn lend<'a>(&self) -> &'a Pool {
        // SAFETY: it stays alive, and is this thread's alone.
        unsafe { &(*self.0.as_ptr()).pool }
    }

    /// The thread that last had it.
    #[inline]
    pub(super) fn thread(&self) -> &Thread {
        &self.parts().thread
    }

    pub(super) fn give_to_this_thread(&mut self) {
        self.parts_mut().thread = std::thread::current();
    }

    #[inline]
    pub(super) fn set_origin(&mut self, origin: Origin) {
        self.parts_mut().pool.origin = origin;
    }

    /// If a drain would have nothing to do, releases all of its counts by starting afresh.
    #[inline]
    pub(super) fn try_rewind(&mut self) -> Option<(Tally, Recycled)> {
        let pool: &Pool = &self.parts().pool;
        assert!(self.walk().len() == 0);
        let (objects, bytes): (usize, usize) =
            pool.arena.unshared_plain_objects(MOST_KEPT_PAGES)?;
        // SAFETY: it is not lent, and has only such objects. No walk is under way.
        Some((Tally { objects, bytes }, unsafe { pool.recycle(FOR_NEXT_FRAME) }))
    }

    /// Returns the size of the memory that it holds.
    #[inline]
    pub(super) fn begin_walk(&mut self) -> usize {
        let parts: &mut Parts = self.parts_mut();
        assert!(parts.walk.len() == 0);
        // SAFETY: it is not lent.
        parts.walk = unsafe { parts.pool.begin_walk() };
        parts.pool.bytes_held()
    }

    #[inline]
    pub(super) fn walk(&self) -> &Walk {
        &self.parts().walk
    }

    #[inline]
    pub(super) fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        // SAFETY: `recycle` takes the walk away first.
        unsafe { self.parts_mut().walk.release(drain, most) }
    }

    /// Starts afresh, with the pages that it has just used or with none.
    ///
    /// # Panics
    /// If it has counts left.
    #[inline]
    pub(super) fn recycle(&mut self, keeps_pages: bool) -> Recycled {
        let Parts { pool, walk, .. } = self.parts_mut();
        assert!(walk.len() == 0 && pool.is_empty());
        pool.end_walk(mem::take(walk));
        // SAFETY: it is empty and not lent, and its walk is over.
        unsafe { pool.recycle(if keeps_pages { FOR_NEXT_FRAME } else { NO_PAGES }) }
    }
}

impl Drop for FramePool {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and by the contract of `lend` no thread is using it.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
