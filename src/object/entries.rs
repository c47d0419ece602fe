//! Strong counts with their types erased, and their release in order.

use std::ptr;

use super::bins::Bins;
use super::cascade::{self, Doomed};
use super::header::{self, HeaderPtr, Shape, TypeTable};
use super::layout::BlockLayout;
use super::list::List;
use super::pointer::Object;
use super::strong::Ref;
use super::tracking;

/// How many entries ahead of each run a drain asks for a header.
const LOOK_AHEAD: usize = 16;

/// One strong count, on its way into a pool.
pub(crate) struct Entry(HeaderPtr);

impl Entry {
    #[inline(always)]
    pub(crate) fn new<T: ?Sized>(object: Ref<T>) -> Self {
        let header: HeaderPtr = Ref::into_object(object).header();
        tracking::pooled(header);
        Self(header)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        tracking::unpooled(self.0);
        // SAFETY: the entry owns a count, and the last one owns the value.
        unsafe {
            if self.0.counts().release() {
                cascade::destroy(Doomed::object(self.0));
            }
        }
    }
}

/// How many counts were released, and the size of their objects' blocks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
}

impl std::ops::AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.objects += other.objects;
        // One large object can be pooled many times.
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// What a dump shows of one entry.
pub(crate) struct EntryInfo {
    pub(crate) address: usize,
    pub(crate) type_name: &'static str,
    pub(crate) strong_count: usize,
}

/// Strong counts, first in and first out. Those from `released` on are still owned.
#[derive(Default)]
pub(crate) struct Entries {
    headers: List<HeaderPtr>,
    released: usize,
}

impl Entries {
    #[inline]
    fn pending(&self) -> &[HeaderPtr] {
        &self.headers.as_slice()[self.released..]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.headers.len() - self.released
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.headers.capacity()
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.headers.is_full()
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        self.headers.edit(|headers| headers.reserve(more));
    }

    pub(crate) fn shrink_to(&mut self, capacity: usize) {
        self.headers.edit(|headers| headers.shrink_to(capacity));
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, entry: Entry) {
        self.headers.push(entry.0);
        std::mem::forget(entry);
    }

    /// Takes over the first count of an object that was born in a pool.
    ///
    /// # Safety
    /// The caller must own that count, and the list must not be full.
    #[inline(always)]
    pub(crate) unsafe fn push_newborn<T>(&mut self, object: Object<T>) {
        // SAFETY: the caller's.
        unsafe { self.headers.push_unchecked(object.header()) }
    }

    pub(crate) fn contains(&self, address: usize) -> bool {
        self.pending().iter().any(|header| header.value().addr() == address)
    }

    pub(crate) fn describe(&self) -> Vec<EntryInfo> {
        let describe = |&header: &HeaderPtr| -> EntryInfo {
            // SAFETY: each pending entry owns a count.
            let (table, strong_count) = unsafe { (header.table(), header.counts().strong()) };
            EntryInfo {
                address: header.value().addr(),
                type_name: (table.type_name)(),
                strong_count,
            }
        };
        self.pending().iter().map(describe).collect()
    }
}

impl Drop for Entries {
    #[inline]
    fn drop(&mut self) {
        for &header in self.pending() {
            drop(Entry(header));
        }
    }
}

/// The right to release entries: it exists only while panics are gathered and blocks recycled.
pub(crate) struct Drainer<'a> {
    bins: &'a Bins,
    /// False if the stack is too deep to run destructors here.
    has_room: bool,
}

impl Drainer<'_> {
    /// Runs `drain`, with dead blocks going to `bins`. A destructor's panic resumes after it.
    #[inline]
    pub(crate) fn run(bins: &Bins, drain: impl FnOnce(&Drainer<'_>)) {
        cascade::unqueued(|| {
            let drainer: Drainer<'_> = Drainer { bins, has_room: cascade::has_room() };
            cascade::gathering_drain_panics(|| cascade::recycling_into(bins, || drain(&drainer)));
        });
    }

    /// Releases the oldest entries, `most` of them at most.
    #[inline]
    pub(crate) fn release(&self, entries: &mut Entries, most: usize) -> Tally {
        let start: usize = entries.released;
        entries.released += entries.len().min(most);
        let mut rest: &[HeaderPtr] = &entries.headers.as_slice()[start..entries.released];
        let mut total: Tally = Tally::default();
        while let Some(&first) = rest.first() {
            // Where types are mixed, runs are short and their blocks are scattered.
            if let Some(ahead) = rest.get(LOOK_AHEAD) {
                ahead.prefetch();
            }
            // SAFETY: these counts were the list's, which has just given them up. Each is released
            // once, by a function of its own table.
            let run: Tally = unsafe {
                if self.has_room {
                    (first.table().release_run)(rest, self.bins)
                } else {
                    release_deep(first)
                }
            };
            rest = &rest[run.objects..];
            total += run;
        }
        if entries.is_empty() {
            entries.headers.clear();
            entries.released = 0;
        }
        total
    }
}

/// # Safety
/// The caller must own a pooled count of the object.
#[cold]
unsafe fn release_deep(header: HeaderPtr) -> Tally {
    // SAFETY: the count keeps the block.
    let layout: BlockLayout = unsafe { (header.table().layout)(header) };
    cascade::finishing_deep(|| drop(Entry(header)));
    Tally { objects: 1, bytes: layout.whole.size() }
}

/// Releases the first entry, and goes on for as long as the next has the same table, in a loop
/// compiled for their type. A run is all of objects that die, or all of shared ones.
///
/// # Safety
/// The caller must own each entry's count. There must be a first entry, made for `T`.
pub(super) unsafe fn release_run<T: Shape + ?Sized>(entries: &[HeaderPtr], bins: &Bins) -> Tally {
    // SAFETY: each count keeps its block until it is released here, and a block with this table is
    // made for `T`. A count that is the only one owns the value and its block.
    unsafe {
        let first: HeaderPtr = *entries.get_unchecked(0);
        let (table, layout): (&'static TypeTable, BlockLayout) = (first.table(), T::layout(first));
        if !first.counts().is_unique() {
            return release_shared_run::<T>(entries);
        }
        // Nobody else can look at the counts again, so they need no write.
        let mut header: HeaderPtr = first;
        let mut objects: usize = 0;
        loop {
            tracking::died(header);
            cascade::catching(|| T::value(header).drop_in_place());
            objects += 1;
            // Slices differ in size, so each is a run of its own.
            let Some(&next) = entries.get(objects).filter(|_| T::IS_SIZED) else { break };
            if !ptr::eq(next.table(), table) || !next.counts().is_unique() {
                break;
            }
            header = next;
        }
        bins.give_all(entries.get_unchecked(..objects), layout);
        Tally { objects, bytes: objects * layout.whole.size() }
    }
}

/// Out of line, so that the other loop holds one copy of the destructor.
///
/// # Safety
/// As for [`release_run`].
#[inline(never)]
unsafe fn release_shared_run<T: Shape + ?Sized>(entries: &[HeaderPtr]) -> Tally {
    // SAFETY: as in `release_run`. The last count owns the value.
    unsafe {
        let table: &'static TypeTable = entries.get_unchecked(0).table();
        let mut run: Tally = Tally::default();
        for &header in entries {
            if run.objects > 0 && (!ptr::eq(header.table(), table) || header.counts().is_unique()) {
                break;
            }
            run += Tally { objects: 1, bytes: T::layout(header).whole.size() };
            tracking::unpooled(header);
            if header.counts().release() {
                header::destroy::<T>(header);
            }
        }
        run
    }
}
