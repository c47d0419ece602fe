//! `Batch`, the unit of a drain: the counts that one thread gave to one frame, in one pool or one list.
//!
//! A list's **route** says whether its counts were autoreleased or retired.

use std::ptr::NonNull;
use std::thread::Thread;

use super::frame_pool::IdlePool;
use crate::raw::destroy::{self, Drain};
use crate::raw::pool::{Entries, Tally};
use crate::raw::sync;
use crate::raw::thread::IncrementalDrop;

/// Freeing this many versions takes about 50 microseconds. A longer list is freed one version at a time, so that a
/// budgeted drain can stop partway.
const MOST_VERSIONS_FREED_AT_ONCE: usize = if sync::SMALL { 20 } else { 2048 };

/// The `Version` of a value that a slot has replaced, with its type erased. A version records which frames see the
/// value, and owns no count: see `versions`. It is freed when the list that it was retired in is released.
pub(super) struct OldVersion {
    version: NonNull<()>,
    free: unsafe fn(NonNull<()>),
}

impl OldVersion {
    /// # Safety
    /// The caller must give up ownership of `version`, and retire the result at once. `free` must be the function
    /// that frees `version`.
    pub(super) unsafe fn new(version: NonNull<()>, free: unsafe fn(NonNull<()>)) -> Self {
        Self { version, free }
    }
}

// SAFETY: an `OldVersion` owns its memory, and that memory holds only addresses.
unsafe impl Send for OldVersion {}

impl Drop for OldVersion {
    fn drop(&mut self) {
        // SAFETY: `free` matches the version's type. The version's list is ready, or its manager has ended, so no
        // frame can reach the version.
        unsafe { (self.free)(self.version) }
    }
}

impl IncrementalDrop for Vec<OldVersion> {
    fn destroy_next(&mut self) -> bool {
        self.pop().is_some()
    }
}

/// The counts that one thread has autoreleased into a manager, or the counts and slot versions that it has retired.
#[derive(Default)]
pub(super) struct List {
    pub(super) entries: Entries,
    /// Private, because removing a version frees it. Only [`Batch::release`] may do that.
    versions: Vec<OldVersion>,
}

impl List {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.len() == 0 && self.versions.is_empty()
    }

    pub(super) fn reserve_versions(&mut self, more: usize) {
        self.versions.reserve(more);
    }

    pub(super) fn push_version(&mut self, version: OldVersion) {
        self.versions.push(version);
    }

    pub(super) fn shrink_versions_to(&mut self, capacity: usize) {
        self.versions.shrink_to(capacity);
    }
}

/// How a list's counts were given to the frame, which decides when they are ready. See the ledger's rules 5 and 6.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Autorelease,
    Retire,
}

pub(super) enum BatchContents {
    Pool(IdlePool),
    List(Route, Box<List>),
}

/// How a batch's counts came into their frame.
pub(crate) enum BatchSource<'a> {
    Pool(&'a Thread),
    Autoreleased,
    Retired,
}

/// One pool or list of one frame. Once a batch has left the ledger, no hold can reach it. Dropping a batch leaks any
/// counts that are still in it.
pub(crate) struct Batch {
    frame: u64,
    /// The [number](crate::raw::thread::number) of the thread that filled it, or 0 for a list that was filled from the
    /// real-time rings.
    thread: u64,
    /// The size when the batch was created: a list's length, or a pool's memory in bytes.
    pub(super) initial_size: usize,
    pub(super) contents: BatchContents,
}

impl Batch {
    #[inline]
    pub(super) fn of_pool(frame: u64, thread: u64, pool: IdlePool) -> Self {
        Self { frame, thread, initial_size: pool.bytes_held(), contents: BatchContents::Pool(pool) }
    }

    pub(super) fn of_list(frame: u64, thread: u64, route: Route, list: Box<List>) -> Self {
        let initial_size: usize = list.entries.len().max(list.versions.len());
        Self { frame, thread, initial_size, contents: BatchContents::List(route, list) }
    }

    pub(super) fn as_list(&self) -> Option<(Route, &List)> {
        match &self.contents {
            BatchContents::Pool(_) => None,
            BatchContents::List(route, list) => Some((*route, list)),
        }
    }

    /// The bytes of memory in the batch's pool, or 0 for a list. Even a pool of one object has a whole page.
    #[inline]
    pub(crate) fn pool_bytes(&self) -> usize {
        if matches!(self.contents, BatchContents::Pool(_)) { self.initial_size } else { 0 }
    }

    #[inline]
    pub(crate) fn frame(&self) -> u64 {
        self.frame
    }

    #[inline]
    pub(crate) fn thread_number(&self) -> u64 {
        self.thread
    }

    #[inline]
    pub(crate) fn source(&self) -> BatchSource<'_> {
        match &self.contents {
            BatchContents::Pool(pool) => BatchSource::Pool(pool.thread()),
            BatchContents::List(Route::Autorelease, _) => BatchSource::Autoreleased,
            BatchContents::List(Route::Retire, _) => BatchSource::Retired,
        }
    }

    /// The counts that are yet to be released.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.contents {
            BatchContents::Pool(pool) => pool.len(),
            BatchContents::List(_, list) => list.entries.len(),
        }
    }

    /// How many of the remaining counts a drain has to visit one by one. The others are in spans whose objects have no
    /// destructor, and each such span is released in one step.
    pub(crate) fn len_to_visit(&mut self) -> usize {
        match &mut self.contents {
            BatchContents::Pool(pool) => pool.walk().len_to_walk(),
            BatchContents::List(_, list) => list.entries.len(),
        }
    }

    /// If the batch is a pool whose objects have no destructor and were never shared, releases them all at once,
    /// without visiting them. Returns `None` for any other batch, and for a very large pool.
    #[inline]
    pub(crate) fn try_rewind(&mut self) -> Option<Tally> {
        let BatchContents::Pool(pool) = &mut self.contents else { return None };
        pool.try_rewind()
    }

    /// If the batch is a fully drained pool, prepares the pool for its next frame. This visits every page, so it is
    /// best called before the manager's lock is taken.
    #[inline]
    pub(crate) fn recycle(&mut self) {
        if let BatchContents::Pool(pool) = &mut self.contents
            && pool.len() == 0
        {
            pool.recycle();
        }
    }

    /// Releases counts, oldest first, and stops after visiting about `most` of them. An object whose last count is
    /// released is destroyed, so this runs user code. The first call on a retired list also frees its old versions.
    #[inline]
    pub(crate) fn release(&mut self, drain: &Drain, most: usize) -> Tally {
        match &mut self.contents {
            BatchContents::Pool(pool) => pool.release(drain, most),
            BatchContents::List(route, list) => {
                if list.versions.len() > MOST_VERSIONS_FREED_AT_ONCE {
                    destroy::incrementally(Box::new(std::mem::take(&mut list.versions)));
                }
                list.versions.clear();
                list.entries.release(drain, most, *route == Route::Retire)
            }
        }
    }
}
