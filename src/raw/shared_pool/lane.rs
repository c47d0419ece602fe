//! A *lane*, which is one thread's part of a `SharedPool`, and the reuse of lanes.
//!
//! A drained lane becomes *idle*. It goes to a short thread-local list or, if that is full, to a process-wide list.
//! If both are full, it is freed. All lanes get their memory from one process-wide heap.

use std::cell::RefCell;
use std::ptr;
use std::sync::Arc;

use crate::raw::heap::KeepLimits;
use crate::raw::heap::unmanaged::UnmanagedHeap;
use crate::raw::pool::Pool;
use crate::raw::sync::{self, Mutex, RaceCheck, Singleton, singleton};
use crate::raw::thread::{self, LazyLocal};

/// The memory that an idle lane keeps. It is enough for a server request that allocates a few hundred values, so
/// that such a request takes no lock. It is no larger, since the next pool may hold the lane through a long wait.
const FOR_NEXT_POOL: KeepLimits = KeepLimits { pages: 1, scratch_bytes: 16 << 10, list_len: 64 };
/// How many idle lanes a thread keeps.
const MOST_IDLE_IN_THREAD: usize = 4;
/// How many more idle lanes the process keeps. This list carries lanes from threads that drop pools to threads that
/// fill them. It is unused under loom, since its lock would order a model's threads and hide races.
const MOST_IDLE_IN_PROCESS: usize = 64;

singleton!(fn heap() -> Arc<UnmanagedHeap>);
singleton!(fn idle_in_process() -> Mutex<Vec<Box<Lane>>>);

#[derive(Default)]
#[expect(clippy::vec_box, reason = "a lane is lent by its address, so it stays in its box")]
struct IdleInThread(RefCell<Vec<Box<Lane>>>);

impl LazyLocal for IdleInThread {
    const INDEX: usize = 3;
}

/// One thread's pool within a `SharedPool`. It is aligned so that it shares no cache line with other data.
#[repr(align(64))]
pub(super) struct Lane {
    pub(super) pool: Pool,
    /// The number of the only thread that may use `pool`. Neither this nor `next` changes while the lane is
    /// in a `SharedPool`.
    pub(super) thread: u64,
    pub(super) next: *mut Lane,
    /// Lets loom check accesses to `thread` and `next` for races.
    pub(super) race_check: RaceCheck,
    heap: Singleton<Arc<UnmanagedHeap>>,
}

// SAFETY: nothing in a pool is tied to a thread, and `next` is followed only by the list that owns the lane.
unsafe impl Send for Lane {}

impl Lane {
    /// Returns an empty lane for the calling thread, reusing an idle lane if there is one.
    #[inline]
    pub(super) fn take() -> Box<Self> {
        let own = thread::with_lazy_local(|idle: Option<&IdleInThread>| idle?.0.borrow_mut().pop());
        let mut lane: Box<Self> = own.unwrap_or_else(Self::take_from_process);
        lane.thread = thread::number();
        lane
    }

    #[cold]
    fn take_from_process() -> Box<Self> {
        if !sync::MODELLED
            && let Some(lane) = idle_in_process().lock().pop()
        {
            return lane;
        }
        let heap: Singleton<Arc<UnmanagedHeap>> = heap();
        let pool = Pool::new(heap.heap());
        Box::new(Self {
            pool,
            thread: 0,
            next: ptr::null_mut(),
            race_check: RaceCheck::default(),
            heap,
        })
    }

    /// Resets the lane and makes it idle. If any lane has used the heap since the heap was last trimmed, this
    /// returns the heap, which the caller must then [trim](UnmanagedHeap::trim).
    ///
    /// # Safety
    /// As for [`Pool::recycle`].
    #[inline]
    #[must_use]
    pub(super) unsafe fn recycle(self: Box<Self>) -> Option<Singleton<Arc<UnmanagedHeap>>> {
        // SAFETY: `Pool::recycle` has the same contract as this function.
        unsafe { self.pool.recycle(FOR_NEXT_POOL) };
        let heap: Singleton<Arc<UnmanagedHeap>> = Clone::clone(&self.heap);

        let unwanted: Option<Box<Self>> = thread::with_lazy_local(|idle: Option<&IdleInThread>| {
            let Some(idle) = idle else { return Some(self) };
            self.keep_in(&mut idle.0.borrow_mut(), MOST_IDLE_IN_THREAD)
        });
        if let Some(lane) = unwanted {
            drop(lane.keep_in_process());
        }
        heap.heap().take_was_used().then_some(heap)
    }

    #[cold]
    fn keep_in_process(self: Box<Self>) -> Option<Box<Self>> {
        if sync::MODELLED {
            return Some(self);
        }
        self.keep_in(&mut idle_in_process().lock(), MOST_IDLE_IN_PROCESS)
    }

    /// Adds the lane to `idle`, or returns the lane if that list already has `most` lanes.
    #[inline]
    #[expect(clippy::vec_box, reason = "as for `IdleInThread`")]
    fn keep_in(self: Box<Self>, idle: &mut Vec<Box<Self>>, most: usize) -> Option<Box<Self>> {
        if idle.len() == most {
            return Some(self);
        }
        idle.push(self);
        None
    }
}
