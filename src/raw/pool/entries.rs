//! Type-erased strong counts. `Entry` owns one. `Entries` is a `Vec` of them, which a manager uses for counts that are
//! autoreleased or retired outside a `Pool`.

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
    /// The caller must own a strong count, which it transfers to the entry.
    #[inline(always)]
    pub(in crate::raw) unsafe fn adopt(header: HeaderPtr) -> Self {
        // SAFETY: `tracking::shared` requires that no `&mut` to the value is in use. A caller that gives up a count is
        // no longer using any `&mut` obtained through that count.
        unsafe { tracking::shared(header) };
        tracking::pooled(header);
        Self(header)
    }

    /// Tells the leak registry that this count has been retired.
    #[inline(always)]
    pub(in crate::raw) fn note_retired(&self) {
        tracking::count_retired(self.0, 1);
    }

    /// Returns the header, and transfers the count to the caller.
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
        // The sum can overflow, because one large object can be pooled many times.
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// Releases one pooled count, and destroys the object if that count was the last. `release_count` is either
/// `Counts::release` or `Counts::release_expecting_last`.
///
/// # Safety
/// The caller must own the count. If the object is in a page, either the object must be pinned, or the pool that
/// created it must still own its first count.
#[inline(always)]
pub(super) unsafe fn release(
    header: HeaderPtr,
    drain: &Drain,
    release_count: unsafe fn(&Counts) -> bool,
) -> Tally {
    tracking::unpooled(header);
    // SAFETY: the count keeps the header allocated until it is released, and whoever releases the last count owns
    // the value.
    unsafe {
        let bytes: usize = header.size();
        if release_count(header.counts()) {
            drain.destroy(header);
        }
        Tally { objects: 1, bytes }
    }
}

/// A first-in, first-out list of strong counts. It still owns the counts from index `released` on, and leaks them
/// if it is dropped.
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

    /// Appends a count. If the list cannot grow, the count is leaked rather than released early.
    #[inline]
    pub(in crate::raw) fn push(&mut self, entry: Entry) {
        let header: HeaderPtr = entry.into_header();
        self.headers.push(header);
    }

    pub(in crate::raw) fn contains(&self, address: usize) -> bool {
        self.headers[self.released..].iter().any(|header| header.value().addr() == address)
    }

    /// Releases up to `most` counts, oldest first. `are_retired` says whether `Entry::note_retired` was called for
    /// them, and affects only the leak registry.
    pub(in crate::raw) fn release(
        &mut self,
        drain: &Drain,
        most: usize,
        are_retired: bool,
    ) -> Tally {
        let mut total = Tally::default();
        for _ in 0..most.min(self.len()) {
            let header: HeaderPtr = self.headers[self.released];
            if are_retired {
                tracking::count_retired(header, -1);
            }
            self.released += 1;
            // SAFETY: the list has just given up this count. The count came from a `Ref`, so if a pool created the
            // object, that pool pins the object before this count can be the last.
            total += unsafe { release(header, drain, Counts::release_expecting_last) };
        }

        if self.len() == 0 {
            self.headers.clear();
            self.released = 0;
        }
        total
    }
}
