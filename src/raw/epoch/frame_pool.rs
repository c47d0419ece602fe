//! A frame's pool, in its two states: lent to a thread, or idle.
//!
//! [`IdlePool::lend`] turns an idle pool into a lent one. [`LentPool::take_back`] is the only way back. It is `unsafe`,
//! since the thread must have finished with the pool.
//!
//! An idle pool's counts are released in one of two ways. A **walk** goes through the pool's pages and runs
//! destructors. A **rewind** visits no object, and is possible only if every object has no destructor and was never
//! shared. The pool is then **recycled**: it is reset, so that another frame can fill its pages.

use std::mem;
use std::ptr::NonNull;
use std::thread::Thread;

use crate::raw::destroy::Drain;
use crate::raw::heap::{KeepLimits, KeptMemory, LARGEST_SHARED_CHUNK};
use crate::raw::pool::{Pool, Tally, Walk};
use crate::raw::tracking::Origin;

/// A pool keeps at most this many pages for its thread's next frame. More would not stay in the CPU's caches.
const MOST_KEPT_PAGES: usize = 256;
const FOR_NEXT_FRAME: KeepLimits = KeepLimits {
    pages: MOST_KEPT_PAGES,
    scratch_bytes: LARGEST_SHARED_CHUNK,
    list_len: usize::MAX,
};
const NO_MEMORY: KeepLimits = KeepLimits { pages: 0, scratch_bytes: 0, ..FOR_NEXT_FRAME };

/// A pool and its bookkeeping, aligned so that they share no cache line with another thread's.
#[repr(align(128))]
struct PoolParts {
    pool: Pool,
    /// The counts that a drain has taken out of the pool, and has yet to release.
    walk: Walk,
    /// The thread that the pool was last lent to.
    thread: Thread,
    /// The memory that the pool kept when it was recycled, or `None` if it has been lent since.
    kept: Option<KeptMemory>,
}

/// A pool that one thread may be using. Dropping it leaks the pool.
pub(super) struct LentPool(NonNull<PoolParts>);

// SAFETY: a `LentPool` gives access to the pool only through a raw pointer.
unsafe impl Send for LentPool {}

impl LentPool {
    #[inline]
    pub(super) fn as_ptr(&self) -> NonNull<Pool> {
        // SAFETY: the parts are allocated until `take_back`, and this makes no reference to them.
        unsafe { NonNull::new_unchecked(&raw mut (*self.0.as_ptr()).pool) }
    }

    /// # Safety
    /// None of these may be used again: the pointer from `as_ptr`, anything borrowed from the pool, and any key whose
    /// object the pool keeps alive.
    #[inline]
    pub(super) unsafe fn take_back(self) -> IdlePool {
        // SAFETY: the pointer came from `Box::leak` in `lend`, and nothing else points to the parts any more.
        IdlePool(unsafe { Box::from_raw(self.0.as_ptr()) })
    }
}

/// A pool that no thread is using, and from which nothing is borrowed. It may still have counts to release.
pub(super) struct IdlePool(Box<PoolParts>);

// SAFETY: nothing in a pool is tied to a thread, and every object in it is `Send`.
unsafe impl Send for IdlePool {}

impl IdlePool {
    pub(super) fn new(pool: Pool) -> Self {
        let walk = Walk::default();
        let thread: Thread = std::thread::current();
        Self(Box::new(PoolParts { pool, walk, thread, kept: None }))
    }

    /// # Panics
    /// If the pool is partly drained.
    #[inline]
    pub(super) fn lend(mut self) -> LentPool {
        assert!(self.0.walk.len() == 0);
        self.0.kept = None;
        LentPool(NonNull::from(Box::leak(self.0)))
    }

    #[inline]
    pub(super) fn thread(&self) -> &Thread {
        &self.0.thread
    }

    pub(super) fn assign_to_this_thread(&mut self) {
        self.0.thread = std::thread::current();
    }

    #[inline]
    pub(super) fn set_origin(&mut self, origin: Origin) {
        self.0.pool.origin = origin;
    }

    /// The counts that are yet to be released.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.pool.len() + self.0.walk.len()
    }

    #[inline]
    pub(super) fn bytes_held(&self) -> usize {
        self.0.pool.bytes_held()
    }

    /// Rewinds and recycles the pool, and returns what that released. Returns `None` if the pool needs a walk, or has
    /// more than `MOST_KEPT_PAGES` pages to check.
    #[inline]
    pub(super) fn try_rewind(&mut self) -> Option<Tally> {
        let PoolParts { pool, walk, kept, .. } = &mut *self.0;
        if walk.len() > 0 {
            return None;
        }
        let (objects, bytes) = pool.arena.unshared_plain_objects(MOST_KEPT_PAGES)?;
        // SAFETY: the pool is idle, all its objects are plain and unshared, and no walk is under way.
        *kept = Some(unsafe { pool.recycle(FOR_NEXT_FRAME) });
        Some(Tally { objects, bytes })
    }

    /// Returns the walk over the pool's counts, and begins that walk if necessary.
    #[inline]
    pub(super) fn walk(&mut self) -> &Walk {
        let PoolParts { pool, walk, .. } = &mut *self.0;
        if walk.len() == 0 && !pool.is_empty() {
            // SAFETY: the pool is idle.
            *walk = unsafe { pool.begin_walk() };
        }
        walk
    }

    /// See [`Walk::release`].
    #[inline]
    pub(super) fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        self.walk();
        // SAFETY: the pool is recycled only when its walk has nothing left.
        unsafe { self.0.walk.release(drain, most) }
    }

    /// Resets the pool for its next frame, keeping the memory that it has just used, up to `FOR_NEXT_FRAME`. Returns
    /// how much it kept.
    ///
    /// # Panics
    /// If the pool has counts left.
    #[inline]
    pub(super) fn recycle(&mut self) -> KeptMemory {
        self.0.kept.unwrap_or_else(|| self.recycle_keeping(FOR_NEXT_FRAME))
    }

    /// Like [`Self::recycle`], but gives all of the pool's memory to the heap.
    pub(super) fn give_up_memory(&mut self) {
        self.recycle_keeping(NO_MEMORY);
    }

    #[inline]
    fn recycle_keeping(&mut self, limits: KeepLimits) -> KeptMemory {
        assert!(self.len() == 0);
        let PoolParts { pool, walk, kept, .. } = &mut *self.0;
        pool.end_walk(mem::take(walk));
        // SAFETY: the pool is idle and empty, and its walk is over.
        *kept.insert(unsafe { pool.recycle(limits) })
    }
}
