//! The lanes of one `SharedPool`, as a lock-free linked list that only grows while the pool is shared.
//!
//! Each list has a unique id. A thread caches its own lane under that id in `ThreadState::lanes`, so it searches
//! the list only when the cache misses.

use std::mem;
use std::ptr::{self, NonNull};

use super::lane::Lane;
use crate::raw::one_copy::CrateCopy;
use crate::raw::pool::Pool;
use crate::raw::sync::{AtomicPtr, Ordering, first_id};
use crate::raw::thread;

/// A thread reserves this many ids at a time, so that threads that create pools rarely touch the shared counter.
const IDS_PER_BATCH: u64 = 1 << 10;

/// Returns an id that is never zero, and that no other list of lanes has had.
#[inline]
fn new_id() -> u64 {
    // Only uniqueness matters, so this is Relaxed, and std's even under loom.
    static NEXT_BATCH: std::sync::atomic::AtomicU64 =
        std::sync::atomic::AtomicU64::new(IDS_PER_BATCH);
    thread::with(|thread| {
        let mut id: u64 = thread.next_shared_pool.get();
        if id.is_multiple_of(IDS_PER_BATCH) {
            id = first_id() + NEXT_BATCH.fetch_add(IDS_PER_BATCH, Ordering::Relaxed);
        }
        thread.next_shared_pool.set(id + 1);
        id
    })
}

/// The list of lanes. It owns them, and leaks any that it still has when it is dropped.
pub(super) struct Lanes {
    /// Threads cache their lane under this id, so the id changes whenever the lanes are taken out.
    id: u64,
    newest: AtomicPtr<Lane>,
    made_by: CrateCopy,
}

impl Lanes {
    #[inline]
    pub(super) fn new() -> Self {
        Self { id: new_id(), newest: AtomicPtr::new(ptr::null_mut()), made_by: CrateCopy::this() }
    }

    /// The calling thread's pool.
    #[inline(always)]
    pub(super) fn own_pool(&self) -> &Pool {
        self.cached_pool().unwrap_or_else(|| self.find_or_add())
    }

    /// The calling thread's pool, if this is the `SharedPool` that the thread used most recently.
    #[inline(always)]
    pub(super) fn cached_pool(&self) -> Option<&Pool> {
        let pool: NonNull<()> = thread::with(|thread| thread.lanes.latest(self.id))?;
        // SAFETY: `find_or_add` stored this thread's lane along with the id. The id is unchanged, so the
        // lane is still in the list, and it stays there while the list is borrowed.
        Some(unsafe { pool.cast().as_ref() })
    }

    #[cold]
    #[inline(never)]
    fn find_or_add(&self) -> &Pool {
        self.made_by.check();
        let pool = thread::with(|thread| thread.lanes.find(self.id)).unwrap_or_else(|| {
            let lane: &Lane = self.find(thread::number()).unwrap_or_else(|| self.add());
            NonNull::from(&lane.pool).cast()
        });
        thread::with(|thread| thread.lanes.promote(self.id, pool));
        // SAFETY: as in `cached_pool`.
        unsafe { pool.cast().as_ref() }
    }

    #[inline]
    fn find(&self, thread: u64) -> Option<&Lane> {
        // Acquire pairs with the Release in `add`, so that every lane in the list is seen fully initialised. Model:
        // `two_threads_add_their_lanes_at_once`.
        let mut next: *const Lane = self.newest.load(Ordering::Acquire);
        // SAFETY: lanes leave the list only through `&mut self`. Another thread's lane is changed only
        // inside the cells of its pool, which this does not read.
        while let Some(lane) = unsafe { next.as_ref() } {
            lane.race_check.read();
            if lane.thread == thread {
                return Some(lane);
            }
            next = lane.next;
        }
        None
    }

    #[inline]
    fn add(&self) -> &Lane {
        let lane = Box::into_raw(Lane::take());
        let link = |newest: *mut Lane| -> Option<*mut Lane> {
            // SAFETY: no other thread can see the lane until the exchange succeeds.
            unsafe {
                (*lane).race_check.write();
                (*lane).next = newest;
            }
            Some(lane)
        };
        // Release pairs with the Acquire in `find`, where the model is named. Later exchanges continue the
        // release sequence, so a reader of a newer lane sees this one too.
        _ = self.newest.fetch_update(Ordering::Release, Ordering::Relaxed, link);
        // SAFETY: the lane is now in the list, which keeps it alive while `self` is borrowed.
        unsafe { &*lane }
    }

    /// Removes every lane, and leaves an empty list with a new id.
    #[inline]
    pub(super) fn take(&mut self) -> TakenLanes {
        self.made_by.check();
        // Relaxed: whatever gave the caller `&mut self` has already ordered every earlier use before this load.
        let mut newest: *mut Lane = mem::replace(self, Self::new()).newest.load(Ordering::Relaxed);

        // Reverse the list, so that the oldest lane comes first.
        let mut reversed: *mut Lane = ptr::null_mut();
        while !newest.is_null() {
            // SAFETY: the list owned the lane, and nothing borrows it.
            let older: *mut Lane = unsafe { mem::replace(&mut (*newest).next, reversed) };
            reversed = newest;
            newest = older;
        }
        TakenLanes(reversed)
    }
}

/// Lanes that no thread can use any more, oldest first. Any that are not consumed through the iterator are leaked.
pub(super) struct TakenLanes(*mut Lane);

// SAFETY: `TakenLanes` owns its lanes, which are `Send`.
unsafe impl Send for TakenLanes {}

impl TakenLanes {
    #[inline]
    pub(super) fn pools(&self) -> impl Iterator<Item = &Pool> {
        // SAFETY: `self` owns the lanes.
        let follow = |lane: *mut Lane| -> Option<&Lane> { unsafe { lane.as_ref() } };
        std::iter::successors(follow(self.0), move |lane| follow(lane.next)).map(|lane| &lane.pool)
    }
}

impl Iterator for TakenLanes {
    type Item = Box<Lane>;

    #[inline]
    fn next(&mut self) -> Option<Box<Lane>> {
        // SAFETY: the lane came from `Box::into_raw`, and is removed here from the list that owned it.
        let lane: Box<Lane> = unsafe { Box::from_raw(NonNull::new(self.0)?.as_ptr()) };
        self.0 = lane.next;
        Some(lane)
    }
}
