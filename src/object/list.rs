//! A `Vec` of pointers, kept as three addresses.
//!
//! `create` pops one list and pushes another, and is bound by its number of instructions. With the
//! end of the items as an address rather than a length, each step is a comparison and an addition.

use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;

/// The parts of a `Vec<T>`: its buffer, the end of its items, and the end of its capacity.
pub(super) struct List<T: Copy> {
    start: NonNull<T>,
    top: NonNull<T>,
    end: NonNull<T>,
}

// SAFETY: it owns its buffer, as a `Vec` does.
unsafe impl<T: Copy + Send> Send for List<T> {}

impl<T: Copy> List<T> {
    pub(super) const fn new() -> Self {
        assert!(size_of::<T>() > 0);
        Self { start: NonNull::dangling(), top: NonNull::dangling(), end: NonNull::dangling() }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        // SAFETY: both are in one buffer, in this order.
        unsafe { self.top.offset_from_unsigned(self.start) }
    }

    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        // SAFETY: both are in one buffer, in this order.
        unsafe { self.end.offset_from_unsigned(self.start) }
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.top == self.end
    }

    #[inline(always)]
    pub(super) fn as_slice(&self) -> &[T] {
        // SAFETY: the items up to `top` were written.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len()) }
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.top = self.start;
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<T> {
        if self.top == self.start {
            return None;
        }
        // SAFETY: there is an item just below `top`.
        unsafe {
            self.top = self.top.sub(1);
            Some(self.top.read())
        }
    }

    /// # Safety
    /// It must not be full.
    #[inline(always)]
    pub(super) unsafe fn push_unchecked(&mut self, item: T) {
        let top: NonNull<T> = self.top;
        // SAFETY: there is room at `top`.
        unsafe {
            top.write(item);
            self.top = top.add(1);
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        if self.is_full() {
            self.grow();
        }
        // SAFETY: it is not full now.
        unsafe { self.push_unchecked(item) }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        self.edit(|items| items.reserve(1));
    }

    /// Lends it as a `Vec`, for everything that is not hot.
    #[inline]
    pub(super) fn edit<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        let mut items: Vec<T> = self.take();
        let result: R = change(&mut items);
        let mut items: ManuallyDrop<Vec<T>> = ManuallyDrop::new(items);
        // SAFETY: a `Vec`'s pointer is not null, and its length and capacity are within its buffer.
        unsafe {
            self.start = NonNull::new_unchecked(items.as_mut_ptr());
            self.top = self.start.add(items.len());
            self.end = self.start.add(items.capacity());
        }
        result
    }

    #[inline]
    fn take(&mut self) -> Vec<T> {
        let old: ManuallyDrop<Self> = ManuallyDrop::new(mem::take(self));
        // SAFETY: these are the parts of a `Vec`, or of an empty one, and the list has given them up.
        unsafe { Vec::from_raw_parts(old.start.as_ptr(), old.len(), old.capacity()) }
    }
}

impl<T: Copy> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Drop for List<T> {
    #[inline]
    fn drop(&mut self) {
        drop(self.take());
    }
}
