//! Builds slices and strings directly in their objects.

use std::cell::Cell;
use std::fmt::{self, Write};
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::pointer::Object;
use super::shape::Shape;
use super::strong::Ref;
use crate::raw::header::{Counts, Header, HeaderPtr, ObjectLayout, Place, Word};
use crate::raw::panic::OnExit;
use crate::raw::tracking::{self, Origin};

/// The iterator's length according to its `size_hint`, if both bounds agree. The hint may be wrong.
#[inline]
pub(in crate::raw) fn claimed_len(items: &impl Iterator) -> Option<usize> {
    let (least, most): (usize, Option<usize>) = items.size_hint();
    most.filter(|&most| most == least)
}

/// Writes the items after the header. If the iterator does not yield exactly `len` items, this returns them all in
/// a `Vec` instead. If the iterator panics, the items written so far are dropped.
///
/// # Safety
/// There must be room for `len` items, which nothing else uses.
#[inline]
pub(in crate::raw) unsafe fn fill<T>(
    header: HeaderPtr,
    len: usize,
    mut items: impl Iterator<Item = T>,
) -> Result<(), Vec<T>> {
    let start: *mut T = header.value().cast();
    let filled: Cell<usize> = Cell::new(0);
    // SAFETY: `filled` items were written, and have been neither moved out nor handed over to the caller.
    let _undo =
        OnExit(|| unsafe { ptr::slice_from_raw_parts_mut(start, filled.get()).drop_in_place() });
    while filled.get() < len
        && let Some(item) = items.next()
    {
        let index: usize = filled.get();
        filled.set(index + 1);
        // SAFETY: there is room for `len` items, and `index` is below `len`.
        unsafe { start.add(index).write(item) };
    }

    let extra: Option<T> = if filled.get() == len { items.next() } else { None };
    if filled.get() == len && extra.is_none() {
        // The iterator's destructor may panic, so it runs while `_undo` would still drop the items.
        drop(items);
        filled.set(0);
        return Ok(());
    }

    let mut all: Vec<T> = Vec::with_capacity(filled.get());
    // SAFETY: each of these was written, is read once, and no longer counts as filled.
    all.extend((0..filled.take()).map(|index| unsafe { start.add(index).read() }));
    if let Some(extra) = extra {
        all.push(extra);
        all.extend(&mut items);
    }
    drop(items);
    Err(all)
}

/// Writes the length and the header for items that are already in place. The result is an object with a count of 1,
/// which the caller owns.
///
/// # Safety
/// There must be room for a length and a header at `header`. The `len` items after it must be a
/// valid `S` that is Send and Sync. `place` must say where the room is.
#[inline]
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(in crate::raw) unsafe fn finish<S: Shape + ?Sized>(
    header: HeaderPtr,
    place: Place,
    len: usize,
    origin: Origin,
) -> Object<S> {
    // SAFETY: there is room for the length and the header. Every path that destroys or moves the value tells the
    // leak registry, as `born` requires.
    unsafe {
        Word::write_length(header.length(), len);
        header.0.write(Header::new(S::TABLE, place, Counts::unique()));
        tracking::born(header, origin);
        Object::of(header)
    }
}

/// Collects the items into a block of their own. A `Vec` is needed only if their number is not
/// known, or if the iterator was wrong about it.
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(in crate::raw) fn collect<T: Send + Sync>(
    items: impl Iterator<Item = T>,
    origin: Origin,
) -> Ref<[T]> {
    let Some(len) = claimed_len(&items) else { return move_in(items.collect(), origin) };
    let layout = ObjectLayout::of_slice::<T>(len);
    let header: HeaderPtr = layout.allocate();
    // SAFETY: the block is new, and is freed here only if it does not become an object.
    unsafe {
        let free = OnExit(|| layout.deallocate(header));
        if let Err(all) = fill(header, len, items) {
            return move_in(all, origin);
        }
        mem::forget(free);
        Ref::from_object(finish(header, Place::OWN_BLOCK, len, origin))
    }
}

/// Moves the items into a block of their own, in one copy.
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(in crate::raw) fn move_in<T: Send + Sync>(mut items: Vec<T>, origin: Origin) -> Ref<[T]> {
    let len: usize = items.len();
    let header: HeaderPtr = ObjectLayout::of_slice::<T>(len).allocate();
    // SAFETY: the items move to a new block with room for `len` of them, and the `Vec` forgets them.
    unsafe {
        items.set_len(0);
        ptr::copy_nonoverlapping(items.as_ptr(), header.value().cast(), len);
        Ref::from_object(finish(header, Place::OWN_BLOCK, len, origin))
    }
}

/// Copies the text into a block of its own.
#[inline]
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(in crate::raw) fn copy_in(text: &str, origin: Origin) -> Ref<str> {
    let header: HeaderPtr = ObjectLayout::of_slice::<u8>(text.len()).allocate();
    // SAFETY: the new block is filled with the bytes of a `str`.
    unsafe {
        ptr::copy_nonoverlapping(text.as_ptr(), header.value(), text.len());
        Ref::from_object(finish(header, Place::OWN_BLOCK, text.len(), origin))
    }
}

/// A buffer for formatted text. The text stays on the stack, in `short`, while it could still fit in a page, and
/// moves to `long` once it outgrows that.
pub(in crate::raw) struct TextBuffer {
    short: [MaybeUninit<u8>; 4096],
    len: usize,
    long: String,
}

impl TextBuffer {
    #[inline(always)]
    pub(in crate::raw) fn new() -> Self {
        Self { short: [const { MaybeUninit::uninit() }; 4096], len: 0, long: String::new() }
    }

    pub(in crate::raw) fn as_str(&self) -> &str {
        if !self.long.is_empty() {
            return &self.long;
        }
        // SAFETY: the first `len` bytes were written, all from complete strings.
        unsafe {
            let bytes: &[u8] = std::slice::from_raw_parts(self.short.as_ptr().cast(), self.len);
            std::str::from_utf8_unchecked(bytes)
        }
    }
}

impl Write for TextBuffer {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if !self.long.is_empty() {
            self.long.push_str(more);
        } else if let Some(room) = self.short.get_mut(self.len..self.len + more.len()) {
            // SAFETY: the room is of the same length, and is borrowed mutably.
            unsafe {
                ptr::copy_nonoverlapping(more.as_ptr(), room.as_mut_ptr().cast(), more.len())
            };
            self.len += more.len();
        } else {
            self.long = [self.as_str(), more].concat();
        }
        Ok(())
    }
}

impl<T: Send + Sync> FromIterator<T> for Ref<[T]> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        collect(items.into_iter(), Origin::NONE)
    }
}

impl<T: Send + Sync> From<Vec<T>> for Ref<[T]> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn from(items: Vec<T>) -> Self {
        move_in(items, Origin::NONE)
    }
}

impl From<&str> for Ref<str> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn from(text: &str) -> Self {
        copy_in(text, Origin::NONE)
    }
}

impl From<Ref<str>> for Ref<[u8]> {
    fn from(text: Ref<str>) -> Self {
        let bytes = Ref::into_raw(text) as *const [u8];
        // SAFETY: a string is laid out as its bytes are, and its destructor does not read them.
        unsafe { Self::from_raw(bytes) }
    }
}
