//! `Weak`: a pointer that keeps the block but not the value.

use std::fmt;
use std::ptr::{self, NonNull};

use super::counts::Counts;
use super::pointer::Object;
use super::strong::Ref;

/// A pointer that does not keep its object alive. It expires before the destructor runs.
///
/// ```
/// use ebbpool::Ref;
///
/// let target = Ref::new(7);
/// let weak = Ref::downgrade(&target);
/// assert_eq!(weak.upgrade().as_deref(), Some(&7));
/// drop(target);
/// assert!(weak.upgrade().is_none());
/// ```
pub struct Weak<T: ?Sized + 'static>(pub(super) Object<T>);

/// No value is here, since each is aligned to 8.
const NOWHERE: usize = usize::MAX;

impl<T> Weak<T> {
    /// Makes a pointer to nothing, without allocating.
    #[must_use]
    pub const fn new() -> Self {
        Self(Object::at(NonNull::new(ptr::without_provenance_mut(NOWHERE)).expect("not null")))
    }
}

impl<T: ?Sized> Weak<T> {
    /// # Safety
    /// The caller must own a weak count of the object, and gives it up.
    pub(super) unsafe fn from_object(object: Object<T>) -> Self {
        Self(object)
    }

    #[inline]
    fn counts(&self) -> Option<&Counts> {
        // SAFETY: this count keeps the block, if there is one.
        (self.0.address() != NOWHERE).then(|| unsafe { self.0.header().counts() })
    }

    /// Retains the object, unless its last strong count is gone.
    #[inline]
    #[must_use]
    pub fn upgrade(&self) -> Option<Ref<T>> {
        // SAFETY: the count has just been added.
        self.counts()?.try_retain().then(|| unsafe { Ref::from_object(self.0) })
    }

    /// The number of strong counts.
    #[must_use]
    pub fn strong_count(&self) -> usize {
        self.counts().map_or(0, Counts::strong)
    }

    /// The number of `Weak`s to the object, or 0 once it has no strong count.
    #[must_use]
    pub fn weak_count(&self) -> usize {
        self.counts().map_or(0, Counts::weak)
    }

    /// Whether both point to the same object, or both to none.
    #[must_use]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.0.address() == other.0.address()
    }

    /// The value's address. It may be read only while a strong count exists.
    #[must_use]
    pub fn as_ptr(&self) -> *const T {
        self.0.value.as_ptr()
    }
}

impl<T: ?Sized> Clone for Weak<T> {
    fn clone(&self) -> Self {
        if let Some(counts) = self.counts() {
            counts.retain_weak();
        }
        Self(self.0)
    }
}

impl<T: ?Sized> Drop for Weak<T> {
    fn drop(&mut self) {
        if self.counts().is_some() {
            // SAFETY: this is the count, and it is not used again.
            unsafe { self.0.header().release_weak_erased() }
        }
    }
}

impl<T> Default for Weak<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> fmt::Debug for Weak<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(Weak)")
    }
}
