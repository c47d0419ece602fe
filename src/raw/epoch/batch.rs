//! The unit of a drain: the counts that one frame got from one thread, by one route.

use std::ptr::NonNull;
use std::thread::Thread;

use crossbeam_utils::CachePadded;

use crate::raw::destroy::{self, Drain};
use crate::raw::pool::{Entries, Pool, Tally, Walk};
use crate::raw::thread::Pieces;

/// More records than this are freed a few at a time, so that a budget can stop between them.
const MOST_FREED_AT_ONCE: usize = 2048;

/// A frame's pool. It is not a `Box`, whose moves would claim that no thread has a pointer to it.
pub(super) struct OwnedPool(NonNull<CachePadded<Pool>>);

// SAFETY: nothing in a pool is tied to a thread. It is marked otherwise to keep each `&Pool` on one.
unsafe impl Send for OwnedPool {}

impl OwnedPool {
    pub(super) fn new(pool: Pool) -> Self {
        Self(NonNull::from(Box::leak(Box::new(CachePadded::new(pool)))))
    }

    /// # Safety
    /// No other thread may use the pool, and it must not be dropped, for `'a`.
    #[inline]
    pub(super) unsafe fn get<'a>(&self) -> &'a Pool {
        // SAFETY: it is alive, and this thread's.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// The pool must be lent to no thread.
    #[inline]
    pub(super) unsafe fn get_mut(&mut self) -> &mut Pool {
        // SAFETY: it is owned, and not lent.
        unsafe { self.0.as_mut() }
    }
}

impl Drop for OwnedPool {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and by the contract of `get` it is not lent.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// A slot's record of a value that it has replaced. It is freed with what was retired beside it.
pub(super) struct OldVersion {
    pub(super) version: NonNull<()>,
    pub(super) free: unsafe fn(NonNull<()>),
}

// SAFETY: it is owned memory that holds only addresses.
unsafe impl Send for OldVersion {}

impl Drop for OldVersion {
    fn drop(&mut self) {
        // SAFETY: `free` is of the version's type. Its list is ready or its manager is gone, so no
        // frame can reach it.
        unsafe { (self.free)(self.version) }
    }
}

impl Pieces for Vec<OldVersion> {
    fn destroy_next(&mut self) -> bool {
        self.pop().is_some()
    }
}

/// What a thread has autoreleased into a manager, or retired.
#[derive(Default)]
pub(super) struct List {
    pub(super) entries: Entries,
    pub(super) versions: Vec<OldVersion>,
}

impl List {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.len() == 0 && self.versions.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Autorelease,
    Retire,
}

pub(super) enum Contents {
    Pool { pool: OwnedPool, walk: Walk, thread: Thread },
    List(Route, List),
}

/// How a batch's counts came into their frame.
pub(crate) enum Source<'a> {
    Pool(&'a Thread),
    Autoreleased,
    Retired,
}

/// Outside the ledger, no hold can reach it. What is not released of it leaks when it is dropped.
pub(crate) struct Batch {
    pub(super) frame: u64,
    /// The [number](crate::raw::thread::number) of the thread that filled it, or 0.
    pub(super) thread: u64,
    /// How many counts it began with.
    pub(super) first_len: usize,
    pub(super) contents: Contents,
}

impl Batch {
    pub(super) fn of_list(frame: u64, thread: u64, route: Route, list: List) -> Self {
        Self { frame, thread, first_len: list.entries.len(), contents: Contents::List(route, list) }
    }

    pub(crate) fn frame(&self) -> u64 {
        self.frame
    }

    pub(crate) fn thread_number(&self) -> u64 {
        self.thread
    }

    pub(crate) fn source(&self) -> Source<'_> {
        match &self.contents {
            Contents::Pool { thread, .. } => Source::Pool(thread),
            Contents::List(Route::Autorelease, _) => Source::Autoreleased,
            Contents::List(Route::Retire, _) => Source::Retired,
        }
    }

    /// The counts that are yet to be released.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.contents {
            Contents::Pool { walk, .. } => walk.len(),
            Contents::List(_, list) => list.entries.len(),
        }
    }

    /// Those of them that take any time.
    pub(crate) fn costly_len(&self) -> usize {
        match &self.contents {
            Contents::Pool { walk, .. } => walk.len_to_walk(),
            Contents::List(_, list) => list.entries.len(),
        }
    }

    /// Releases the oldest counts, until it has looked at about `most` of them.
    #[inline]
    pub(crate) fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        match &mut self.contents {
            // SAFETY: the pool is recycled only once it has left the batch.
            Contents::Pool { walk, .. } => unsafe { walk.release(drain, most) },
            Contents::List(_, list) => {
                if list.versions.len() > MOST_FREED_AT_ONCE {
                    destroy::pieces(Box::new(std::mem::take(&mut list.versions)));
                }
                list.versions.clear();
                list.entries.release(drain, most)
            }
        }
    }
}
