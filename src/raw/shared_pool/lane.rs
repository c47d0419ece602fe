//! One thread's part of a `SharedPool`, and the reuse of those parts.

use std::cell::RefCell;
use std::ptr;
use std::sync::Arc;

use crate::raw::heap::Keep;
use crate::raw::heap::unmanaged::UnmanagedHeap;
use crate::raw::pool::Pool;
use crate::raw::sync::{self, Mutex, RaceCheck, Singleton, singleton};
use crate::raw::thread::{self, Belonging};

/// An idle lane keeps enough for a request of a few hundred values, so that such a request takes no lock.
/// It keeps no more, since the next pool may hold the lane through a long wait.
const FOR_NEXT_POOL: Keep = Keep { pages: 1, scratch_bytes: 16 << 10, list_len: 64 };
/// How many idle lanes a thread keeps.
const MOST_IDLE_IN_THREAD: usize = 4;
/// How many more the process keeps. They carry lanes from threads that drop pools to threads that fill them.
/// Under loom there are none, since their lock would order a model's threads and hide races.
const MOST_IDLE_IN_PROCESS: usize = 64;

singleton!(fn heap() -> Arc<UnmanagedHeap>);
singleton!(fn idle_in_process() -> Mutex<Vec<Box<Lane>>>);

#[derive(Default)]
#[expect(clippy::vec_box, reason = "a lane is lent by its address, so it stays in its box")]
struct IdleInThread(RefCell<Vec<Box<Lane>>>);

impl Belonging for IdleInThread {
    const PLACE: usize = 3;
}

/// It has its cache lines to itself.
#[repr(align(64))]
pub(super) struct Lane {
    pub(super) pool: Pool,
    /// The number of the only thread that may use `pool`. Neither this nor `next` changes while the lane is
    /// in a `SharedPool`.
    pub(super) thread: u64,
    pub(super) next: *mut Lane,
    /// Those two fields, for loom.
    pub(super) links: RaceCheck,
    heap: Singleton<Arc<UnmanagedHeap>>,
}

// SAFETY: nothing in a pool is tied to a thread, and `next` is followed only by the list that owns the lane.
unsafe impl Send for Lane {}

impl Lane {
    /// An empty lane for the calling thread.
    #[inline]
    pub(super) fn take() -> Box<Self> {
        let own = thread::with_belonging(|idle: Option<&IdleInThread>| idle?.0.borrow_mut().pop());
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
        Box::new(Self { pool, thread: 0, next: ptr::null_mut(), links: RaceCheck::default(), heap })
    }

    /// Makes it idle. If any lane has used the heap since its last trim, it returns the heap, which the caller must
    /// then [trim](UnmanagedHeap::trim).
    ///
    /// # Safety
    /// As for [`Pool::recycle`].
    #[inline]
    #[must_use]
    pub(super) unsafe fn recycle(self: Box<Self>) -> Option<Singleton<Arc<UnmanagedHeap>>> {
        // SAFETY: it has this function's contract.
        unsafe { self.pool.recycle(FOR_NEXT_POOL) };
        let heap: Singleton<Arc<UnmanagedHeap>> = Clone::clone(&self.heap);

        let unwanted: Option<Box<Self>> = thread::with_belonging(|idle: Option<&IdleInThread>| {
            let Some(idle) = idle else { return Some(self) };
            self.keep_in(&mut idle.0.borrow_mut(), MOST_IDLE_IN_THREAD)
        });
        drop(unwanted.and_then(Self::keep_in_process));
        heap.heap().take_was_used().then_some(heap)
    }

    #[cold]
    fn keep_in_process(self: Box<Self>) -> Option<Box<Self>> {
        if sync::MODELLED {
            return Some(self);
        }
        self.keep_in(&mut idle_in_process().lock(), MOST_IDLE_IN_PROCESS)
    }

    /// Gives it back if the list is full.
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
