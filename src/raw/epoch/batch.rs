//! The unit of a drain: the counts that one frame got from one thread, by one route.

use std::ptr::NonNull;
use std::thread::Thread;

use super::frame_pool::FramePool;
use crate::raw::destroy::{self, Drain};
use crate::raw::pool::{Entries, Tally};
use crate::raw::thread::Pieces;

/// More versions than this are freed a few at a time, so that a budget can stop between them.
const MOST_FREED_AT_ONCE: usize = 2048;

/// A slot's version of a value that it has replaced. It is freed with what was retired beside it.
pub(super) struct OldVersion {
    version: NonNull<()>,
    free: unsafe fn(NonNull<()>),
}

impl OldVersion {
    /// # Safety
    /// The caller gives up the version, which `free` must free, and retires the result at once.
    pub(super) unsafe fn new(version: NonNull<()>, free: unsafe fn(NonNull<()>)) -> Self {
        Self { version, free }
    }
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
    Pool(FramePool),
    List(Route, Box<List>),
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
    /// How long its list was at first, if it is one.
    pub(super) first_len: usize,
    bytes_held: usize,
    pub(super) contents: Contents,
}

/// How much some batches amount to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) counts: usize,
    /// The memory of their pools. A pool of one object still holds a page, and one of none may hold scratch.
    pub(crate) bytes: usize,
}

impl Load {
    #[inline]
    pub(crate) fn add(&mut self, batch: &Batch) {
        self.counts += batch.len();
        self.bytes += batch.bytes_held;
    }

    #[inline]
    pub(crate) fn remove(&mut self, batch: &Batch) {
        self.counts -= batch.len();
        self.bytes -= batch.bytes_held;
    }

    /// Whether either measure is as large as the limit's.
    #[inline]
    pub(crate) fn reaches(self, limit: Self) -> bool {
        self.counts >= limit.counts || self.bytes >= limit.bytes
    }
}

impl Batch {
    /// No thread may be using the pool.
    #[inline]
    pub(super) fn of_pool(frame: u64, thread: u64, mut pool: FramePool) -> Self {
        let bytes_held: usize = pool.begin_walk();
        Self { frame, thread, first_len: 0, bytes_held, contents: Contents::Pool(pool) }
    }

    pub(super) fn of_list(frame: u64, thread: u64, route: Route, list: Box<List>) -> Self {
        Self {
            frame,
            thread,
            first_len: list.entries.len().max(list.versions.len()),
            bytes_held: 0,
            contents: Contents::List(route, list),
        }
    }

    pub(crate) fn frame(&self) -> u64 {
        self.frame
    }

    pub(crate) fn thread_number(&self) -> u64 {
        self.thread
    }

    pub(crate) fn source(&self) -> Source<'_> {
        match &self.contents {
            Contents::Pool(pool) => Source::Pool(pool.thread()),
            Contents::List(Route::Autorelease, _) => Source::Autoreleased,
            Contents::List(Route::Retire, _) => Source::Retired,
        }
    }

    /// The counts that are yet to be released.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.contents {
            Contents::Pool(pool) => pool.walk().len(),
            Contents::List(_, list) => list.entries.len(),
        }
    }

    /// Those of them that take any time.
    pub(crate) fn costly_len(&self) -> usize {
        match &self.contents {
            Contents::Pool(pool) => pool.walk().len_to_walk(),
            Contents::List(_, list) => list.entries.len(),
        }
    }

    /// Releases the oldest counts, until it has looked at about `most` of them.
    #[inline]
    pub(crate) fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        match &mut self.contents {
            Contents::Pool(pool) => pool.release(drain, most),
            Contents::List(route, list) => {
                if list.versions.len() > MOST_FREED_AT_ONCE {
                    destroy::pieces(Box::new(std::mem::take(&mut list.versions)));
                }
                list.versions.clear();
                list.entries.release(drain, most, *route == Route::Retire)
            }
        }
    }
}
