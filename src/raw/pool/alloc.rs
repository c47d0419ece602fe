//! `Pool::alloc` and its variants, for values that have no header and no reference count. Such a value lives as
//! long as its pool is borrowed.
//!
//! The values are stored in the pool's scratch memory, so a drain never visits them. That is why they may hold
//! borrows, and why they may not have destructors.

// Each call returns memory that no other call has returned.
#![allow(clippy::mut_from_ref)]

use std::alloc::{Layout, handle_alloc_error};
use std::fmt::{self, Write};
use std::mem;
use std::ptr::NonNull;

use super::pool::Pool;
use crate::raw::object::bulky::unbox_into;

/// A slice whose length is not known in advance starts with room for this many items, as a `Vec` does.
const FIRST_SLICE_CAPACITY: usize = 4;

const fn refuse_destructor<T>() {
    assert!(
        !mem::needs_drop::<T>(),
        "`alloc` never runs destructors, and this type has one. Make the value with `create` instead, \
         and keep the `Borrowed` that it returns"
    );
}

#[inline(always)]
fn array_of<T>(len: usize) -> Layout {
    Layout::array::<T>(len).expect("the slice is too large for memory")
}

impl Pool {
    /// Moves the value into this pool, and returns an ordinary reference that lasts as long as the pool.
    ///
    /// The value has no header and no reference count, so it cannot outlive the pool. In return, it may hold
    /// references to other values in the pool, `Cell`s for cycles, and [`Borrowed`](crate::Borrowed)s. It need not
    /// be `Send`, `Sync` or `'static`.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// struct Room<'a> { name: &'a str, next: Cell<Option<&'a Room<'a>>> }
    ///
    /// let pool = ebbpool::AutoreleasePool::new();
    /// let hall = &*pool.alloc(Room { name: "hall", next: Cell::new(None) });
    /// let cellar = pool.alloc(Room { name: "cellar", next: Cell::new(Some(hall)) });
    /// hall.next.set(Some(cellar));
    /// assert_eq!(hall.next.get().unwrap().name, "cellar");
    /// ```
    ///
    /// # Destructors
    /// A type that has a destructor is a compile error, because the pool would never run it. `cargo build`
    /// reports that error, but `cargo check` does not. Make such a value with [`Self::create`], and store
    /// the `Borrowed` that it returns.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        let mut place: NonNull<T> = self.room_for_values(Layout::new::<T>());
        // SAFETY: the room is new, and lasts while the pool is borrowed.
        unsafe {
            place.write(value);
            place.as_mut()
        }
    }

    /// Like `alloc`, for a value that [is bulky](crate::raw::is_bulky).
    pub(crate) fn alloc_boxed<T>(&self, value: Box<T>) -> &mut T {
        let mut place: NonNull<T> = self.room_for_values(Layout::new::<T>());
        // SAFETY: as in `alloc`.
        unsafe {
            unbox_into(value, place.as_ptr());
            place.as_mut()
        }
    }

    /// Like [`Self::alloc`], but reserves the memory first and then calls `build` for the value. An optimised build
    /// can then write a large value directly into the pool, with no copy on the stack.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// let heights = pool.alloc_with(|| [0.0_f32; 4096]);
    /// heights[7] = 1.5;
    /// ```
    #[inline(always)]
    pub fn alloc_with<T>(&self, build: impl FnOnce() -> T) -> &mut T {
        let mut place: NonNull<T> = self.room_for_values(Layout::new::<T>());
        // SAFETY: the room is new, and lasts while the pool is borrowed. If `build` uses the pool, it is given
        // different memory.
        unsafe {
            place.write(build());
            place.as_mut()
        }
    }

    /// Collects the items into a slice in this pool, as [`Self::alloc`] does for one value. The iterator
    /// may use the pool too.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// let labels = pool.alloc_slice((1..3).map(|n| &*pool.alloc_fmt(format_args!("slot {n}"))));
    /// assert_eq!(labels, ["slot 1", "slot 2"]);
    /// ```
    ///
    /// # Panics
    /// If the size of the slice overflows, as for a `Vec`.
    #[inline]
    pub fn alloc_slice<T>(&self, items: impl IntoIterator<Item = T>) -> &mut [T] {
        let items = items.into_iter();
        let mut capacity: usize = items.size_hint().0;
        let mut start: NonNull<T> = self.room_for_values(array_of::<T>(capacity));
        let mut len: usize = 0;

        // SAFETY: `start` is always this call's own room for `capacity` items, of which `len` are written.
        unsafe {
            for item in items {
                if len == capacity {
                    capacity = capacity.saturating_mul(2).max(FIRST_SLICE_CAPACITY);
                    start = self.resize_values(start, len, capacity);
                }
                start.add(len).write(item);
                len += 1;
            }
            if len < capacity {
                start = self.resize_values(start, capacity, len);
            }
            NonNull::slice_from_raw_parts(start, len).as_mut()
        }
    }

    /// Copies the items into a slice in this pool.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// let depths = pool.alloc_slice_copy(&[3, 1, 2]);
    /// depths.sort();
    /// assert_eq!(depths, [1, 2, 3]);
    /// ```
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, items: &[T]) -> &mut [T] {
        let start: NonNull<T> = self.room_for_values(Layout::for_value(items));
        // SAFETY: the room is new, has the layout of the items, and lasts while the pool is borrowed.
        unsafe {
            start.as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len());
            NonNull::slice_from_raw_parts(start, items.len()).as_mut()
        }
    }

    /// Copies the text into this pool.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// let name = pool.alloc_str("orc");
    /// name.make_ascii_uppercase();
    /// assert_eq!(name, "ORC");
    /// ```
    #[inline]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        // SAFETY: the bytes were copied from a `str`.
        unsafe { str::from_utf8_unchecked_mut(self.alloc_slice_copy(text.as_bytes())) }
    }

    /// Formats text into this pool, with no intermediate `String`.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert_eq!(pool.alloc_fmt(format_args!("{} fps", 60)), "60 fps");
    /// ```
    ///
    /// # Panics
    /// If a formatting trait returns an error, as `format!` does.
    pub fn alloc_fmt(&self, text: fmt::Arguments<'_>) -> &mut str {
        let mut builder = self.str_builder();
        builder.write_fmt(text).expect("a formatting trait returned an error");
        builder.leave_in_pool()
    }

    #[inline(always)]
    fn room_for_values<T>(&self, layout: Layout) -> NonNull<T> {
        const { refuse_destructor::<T>() };
        self.scratch.allocate(layout).unwrap_or_else(|| handle_alloc_error(layout)).cast()
    }

    /// Resizes a scratch block from `old` values to `new` values, keeping its leading bytes. The block may move.
    ///
    /// # Safety
    /// `start` must be this pool's scratch block for `old` values, and must not be used again.
    #[inline(never)]
    pub(super) unsafe fn resize_values<T>(
        &self,
        start: NonNull<T>,
        old: usize,
        new: usize,
    ) -> NonNull<T> {
        let layout: Layout = array_of::<T>(new);
        // SAFETY: this function's contract covers the requirements of `resize`.
        let resized = unsafe { self.scratch.resize(start.cast(), array_of::<T>(old), layout) };
        resized.unwrap_or_else(|| handle_alloc_error(layout)).cast()
    }
}
