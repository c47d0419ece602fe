//! Strong counts with their types erased, and a plain list of them.

use std::mem::ManuallyDrop;

use crate::raw::destroy::{self, Drain};
use crate::raw::header::{Counts, HeaderPtr};
use crate::raw::object::Ref;
use crate::raw::tracking;

/// One strong count, on its way into a pool or a list.
pub(crate) struct Entry(HeaderPtr);

impl Entry {
    #[inline(always)]
    pub(crate) fn new<T: ?Sized>(object: Ref<T>) -> Self {
        // SAFETY: the count was the `Ref`'s.
        unsafe { Self::adopt(Ref::into_object(object).header()) }
    }

    /// # Safety
    /// The caller must own a strong count, and gives it up.
    #[inline(always)]
    pub(in crate::raw) unsafe fn adopt(header: HeaderPtr) -> Self {
        // SAFETY: whoever gives up a count has no `&mut` from it in use.
        unsafe { tracking::shared(header) };
        tracking::pooled(header);
        Self(header)
    }

    /// Tells the leak registry that the count is a retired one.
    #[inline(always)]
    pub(in crate::raw) fn note_retired(&self) {
        tracking::count_retired(self.0, 1);
    }

    /// Leaves the count with the caller.
    #[inline(always)]
    pub(super) fn into_header(self) -> HeaderPtr {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        tracking::unpooled(self.0);
        // SAFETY: the entry owns a count.
        unsafe { destroy::release(self.0) }
    }
}

/// How many counts were released, and the size of their objects.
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

/// Releases one pooled count, by one of the two ways that `Counts` has.
///
/// # Safety
/// The caller must own that count. If the object is in a page, it must be pinned, or else the pool
/// that made it must still own its first count.
#[inline(always)]
pub(super) unsafe fn release(
    header: HeaderPtr,
    drain: &Drain,
    way: unsafe fn(&Counts) -> bool,
) -> Tally {
    tracking::unpooled(header);
    // SAFETY: the count keeps the header until it is released, and the last one owns the value.
    unsafe {
        let bytes: usize = header.size();
        if way(header.counts()) {
            drain.destroy(header);
        }
        Tally { objects: 1, bytes }
    }
}

/// Counts, first in and first out. Those from `released` on are still owned, and leak if it is dropped.
#[derive(Default)]
pub(in crate::raw) struct Entries {
    headers: Vec<HeaderPtr>,
    released: usize,
}

impl Entries {
    #[inline]
    pub(in crate::raw) fn len(&self) -> usize {
        self.headers.len() - self.released
    }

    #[inline]
    pub(in crate::raw) fn capacity(&self) -> usize {
        self.headers.capacity()
    }

    #[inline]
    pub(in crate::raw) fn reserve(&mut self, more: usize) {
        self.headers.reserve(more);
    }

    pub(in crate::raw) fn shrink_to(&mut self, capacity: usize) {
        self.headers.shrink_to(capacity);
    }

    /// If there is no room and none can be had, the count leaks rather than being released early.
    #[inline]
    pub(in crate::raw) fn push(&mut self, entry: Entry) {
        let header: HeaderPtr = entry.into_header();
        self.headers.push(header);
    }

    pub(in crate::raw) fn contains(&self, address: usize) -> bool {
        self.headers[self.released..].iter().any(|header| header.value().addr() == address)
    }

    /// Releases the oldest counts, `most` of them at most.
    pub(in crate::raw) fn release(
        &mut self,
        drain: &Drain,
        most: usize,
        are_retired: bool,
    ) -> Tally {
        let mut total: Tally = Tally::default();
        for _ in 0..most.min(self.len()) {
            if are_retired {
                tracking::count_retired(self.headers[self.released], -1);
            }
            self.released += 1;
            // SAFETY: the list has just given up this count. It came from a `Ref`, and so the object's
            // own pool, if it has one, pins it before it could be the last.
            total += unsafe {
                release(self.headers[self.released - 1], drain, Counts::release_expecting_last)
            };
        }
        if self.len() == 0 {
            self.headers.clear();
            self.released = 0;
        }
        total
    }
}
