//! Creates slice and string objects in a pool's pages. Those that are too large for a page get a block of their
//! own.

use std::fmt::{self, Write};
use std::ptr;

use super::pool::{Pool, claim_for};
use crate::raw::header::{HeaderPtr, ObjectLayout, Word};
use crate::raw::heap::{Claim, LARGEST_VALUE, fits_in_page};
use crate::raw::object::slices::{self, TextBuffer};
use crate::raw::object::{Borrowed, Shape};
use crate::raw::panic::OnExit;

/// Returns the layout of a slice of `len` items, if it can go in a page. The length is limited even for zero-sized
/// items, because a walk must read the length word as a skip, and a huge length would change the word's tag.
#[inline]
fn layout_in_page<T>(len: usize) -> Option<ObjectLayout> {
    let is_short: bool = len <= LARGEST_VALUE / size_of::<T>().max(1);
    if !is_short {
        return None;
    }
    let layout = ObjectLayout::of_slice::<T>(len);
    fits_in_page(layout).then_some(layout)
}

impl Pool {
    /// Collects the items into a slice that this pool owns.
    ///
    /// If the iterator knows its length, the items are written directly into the object, with no intermediate
    /// `Vec`.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert_eq!(*pool.create_slice((1..4).map(|n| n * n)), [1, 4, 9]);
    /// ```
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Borrowed<'_, [T]> {
        let items = items.into_iter();
        let Some(len) = slices::claimed_len(&items) else { return self.move_in(items.collect()) };
        let Some(layout) = layout_in_page::<T>(len) else {
            return self.autorelease(slices::collect(items, self.origin));
        };

        let room: Claim = claim_for::<[T]>(layout);
        // SAFETY: the iterator may use this pool, so the room is claimed as a gap, and reads as a skip until it is
        // full. The room becomes an object only if nothing was added to the pool in the meantime. A pool releases in
        // the order of its pages, and anything that the iterator added must be released before the slice.
        unsafe {
            let Some((at, place)) = self.arena.claim(&room.as_gap()) else {
                return self.autorelease(slices::collect(items, self.origin));
            };
            Word::write_skip(at.as_ptr(), room.size);
            let header = HeaderPtr(at.add(Word::SIZE).cast());
            if let Err(all) = slices::fill(header, len, items) {
                return self.move_in(all);
            }

            if self.arena.fill_gap(at.as_ptr().add(room.size), &room) {
                let origin = self.origin.pooled();
                return Borrowed::from_object(slices::finish(header, place, len, origin));
            }

            // The iterator added to this pool, so the items move to new room after what it added.
            let filled: *mut T = header.value().cast();
            let undo = OnExit(|| ptr::slice_from_raw_parts_mut(filled, len).drop_in_place());
            self.copy_in::<[T], T>(filled, len, layout, || std::mem::forget(undo))
        }
    }

    /// Creates a slice object by moving the items out of a `Vec`.
    #[inline(never)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn move_in<T: Send + Sync>(&self, mut items: Vec<T>) -> Borrowed<'_, [T]> {
        let Some(layout) = layout_in_page::<T>(items.len()) else {
            return self.autorelease(slices::move_in(items, self.origin));
        };
        // SAFETY: the `Vec` forgets its items once they have moved.
        unsafe { self.copy_in(items.as_ptr(), items.len(), layout, || items.set_len(0)) }
    }

    /// Creates an object from a bitwise copy of the items, and calls `disown` once they are copied.
    ///
    /// # Safety
    /// `layout` must be the items' layout, from [`layout_in_page`]. The items must form a valid `S` that is Send and
    /// Sync, and nothing else may drop them after `disown`. `disown` must neither panic nor use the pool.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    unsafe fn copy_in<S: Shape + ?Sized, T>(
        &self,
        items: *const T,
        len: usize,
        layout: ObjectLayout,
        disown: impl FnOnce(),
    ) -> Borrowed<'_, S> {
        // SAFETY: the room is filled at once, and the pool keeps the count until nothing borrows it.
        unsafe {
            let (header, place) = self.reserve_object::<S>(layout);
            ptr::copy_nonoverlapping(items, header.value().cast(), len);
            disown();
            Borrowed::from_object(slices::finish(header, place, len, self.origin.pooled()))
        }
    }

    /// Copies the text into a string that this pool owns.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str(&self, text: &str) -> Borrowed<'_, str> {
        match layout_in_page::<u8>(text.len()) {
            // SAFETY: the items are the bytes of a `str`, which need no drop.
            Some(layout) => unsafe { self.copy_in(text.as_ptr(), text.len(), layout, || ()) },
            None => self.autorelease(slices::copy_in(text, self.origin)),
        }
    }

    /// Formats text into a string that this pool owns. Text of up to 4 KiB needs no intermediate `String`.
    ///
    /// ```
    /// let pool = ebbpool::AutoreleasePool::new();
    /// assert_eq!(&*pool.create_fmt(format_args!("{} fps", 60)), "60 fps");
    /// ```
    ///
    /// # Panics
    /// If a formatting trait returns an error, as `format!` does.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_fmt(&self, text: fmt::Arguments<'_>) -> Borrowed<'_, str> {
        let mut formatted = TextBuffer::new();
        formatted.write_fmt(text).expect("a formatting trait returned an error");
        self.create_str(formatted.as_str())
    }
}
