//! Builds slices and strings directly in their blocks.

use std::fmt::{self, Write};
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};

use super::cascade;
use super::counts::Counts;
use super::header::{Header, HeaderPtr, Shape};
use super::layout::BlockLayout;
use super::pointer::Object;
use super::strong::Ref;
use super::tracking::{self, Origin};

/// A block that is being filled. Dropping it drops the items so far, and frees it.
struct Unfinished<T> {
    block: NonNull<u8>,
    layout: BlockLayout,
    items: NonNull<T>,
    filled: usize,
}

impl<T> Unfinished<T> {
    /// # Safety
    /// `allocate` must return unused memory from the global allocator, of the layout asked for.
    #[inline]
    unsafe fn new(len: usize, allocate: impl FnOnce(BlockLayout) -> NonNull<u8>) -> Self {
        let layout: BlockLayout = BlockLayout::of_slice::<T>(len);
        let block: NonNull<u8> = allocate(layout);
        // SAFETY: the offset is within the block.
        let items: NonNull<T> = unsafe { block.add(layout.value_offset) }.cast();
        Self { block, layout, items, filled: 0 }
    }

    /// # Safety
    /// The block must be full, and its items must be a valid `S` that is Send and Sync.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    unsafe fn finish<S: Shape + ?Sized>(self, origin: Origin) -> Ref<S> {
        let this: ManuallyDrop<Self> = ManuallyDrop::new(self);
        // SAFETY: the layout has room for the length and the header, just before the items.
        unsafe {
            let header: HeaderPtr = HeaderPtr(this.items.cast::<Header>().sub(1));
            header.length().write(this.filled);
            header.0.write(Header { counts: Counts::unique(), table: S::TABLE });
            tracking::born(header, origin);
            Ref::from_object(Object::at(NonNull::new_unchecked(S::value(header))))
        }
    }

    /// Moves the items so far out, and frees the block.
    fn into_vec(mut self) -> Vec<T> {
        let filled: usize = mem::take(&mut self.filled);
        // SAFETY: each of these was written, is read once, and no longer counts as filled.
        (0..filled).map(|index| unsafe { self.items.add(index).read() }).collect()
    }
}

impl<T> Drop for Unfinished<T> {
    fn drop(&mut self) {
        // SAFETY: the block is owned, and is not used again.
        let _free = cascade::OnExit(|| unsafe { cascade::recycle(self.block, self.layout) });
        // SAFETY: this many items were written.
        unsafe { ptr::slice_from_raw_parts_mut(self.items.as_ptr(), self.filled).drop_in_place() };
    }
}

/// Collects the items into an object. A `Vec` is needed only if their number is not known, or if
/// the iterator was wrong about it.
///
/// # Safety
/// `allocate` must return unused memory from the global allocator, of the layout asked for.
#[inline]
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(crate) unsafe fn slice_in<T: Send + Sync>(
    mut items: impl Iterator<Item = T>,
    origin: Origin,
    allocate: impl Fn(BlockLayout) -> NonNull<u8>,
) -> Ref<[T]> {
    let collected: Vec<T> = match items.size_hint() {
        (len, Some(most)) if len == most => {
            // SAFETY: the caller's.
            let mut slice: Unfinished<T> = unsafe { Unfinished::new(len, &allocate) };
            while slice.filled < len
                && let Some(item) = items.next()
            {
                // SAFETY: there is room for `len` items.
                unsafe { slice.items.add(slice.filled).write(item) };
                slice.filled += 1;
            }
            if slice.filled < len {
                slice.into_vec()
            } else if let Some(extra) = items.next() {
                slice.into_vec().into_iter().chain([extra]).chain(items).collect()
            } else {
                // SAFETY: the block is full.
                return unsafe { slice.finish(origin) };
            }
        }
        _ => items.collect(),
    };
    // SAFETY: the caller's.
    unsafe { moved_in(collected, origin, allocate) }
}

/// Moves the items into an object, in one copy.
///
/// # Safety
/// As for [`slice_in`].
#[cfg_attr(feature = "leak-detection", track_caller)]
unsafe fn moved_in<T: Send + Sync>(
    mut collected: Vec<T>,
    origin: Origin,
    allocate: impl Fn(BlockLayout) -> NonNull<u8>,
) -> Ref<[T]> {
    // SAFETY: the caller's. The items move to a block of their number, and the `Vec` forgets them.
    unsafe {
        let mut slice: Unfinished<T> = Unfinished::new(collected.len(), allocate);
        ptr::copy_nonoverlapping(collected.as_ptr(), slice.items.as_ptr(), collected.len());
        slice.filled = collected.len();
        collected.set_len(0);
        slice.finish(origin)
    }
}

/// Copies the text into an object.
///
/// # Safety
/// As for [`slice_in`].
#[inline]
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(crate) unsafe fn str_in(
    text: &str,
    origin: Origin,
    allocate: impl FnOnce(BlockLayout) -> NonNull<u8>,
) -> Ref<str> {
    // SAFETY: the caller's. The block is filled with the bytes of a `str`.
    unsafe {
        let mut bytes: Unfinished<u8> = Unfinished::new(text.len(), allocate);
        ptr::copy_nonoverlapping(text.as_ptr(), bytes.items.as_ptr(), text.len());
        bytes.filled = text.len();
        bytes.finish(origin)
    }
}

/// Formats into an object, by way of the stack if the text is short enough for a reused block.
///
/// # Safety
/// As for [`slice_in`].
#[cfg_attr(feature = "leak-detection", track_caller)]
pub(crate) unsafe fn format_in(
    arguments: fmt::Arguments<'_>,
    origin: Origin,
    allocate: impl FnOnce(BlockLayout) -> NonNull<u8>,
) -> Ref<str> {
    let mut text: Text = Text { short: [0; SHORT_TEXT], len: 0, long: String::new() };
    text.write_fmt(arguments).expect("a formatting trait returned an error");
    // SAFETY: the caller's.
    unsafe { str_in(text.as_str(), origin, allocate) }
}

const SHORT_TEXT: usize = 288;

/// Text that is in `short` until it outgrows that, and in `long` from then on.
struct Text {
    short: [u8; SHORT_TEXT],
    len: usize,
    long: String,
}

impl Text {
    fn as_str(&self) -> &str {
        if self.long.is_empty() {
            // SAFETY: only whole strings are appended.
            unsafe { std::str::from_utf8_unchecked(&self.short[..self.len]) }
        } else {
            &self.long
        }
    }
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if !self.long.is_empty() {
            self.long.push_str(more);
        } else if let Some(room) = self.short.get_mut(self.len..self.len + more.len()) {
            room.copy_from_slice(more.as_bytes());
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
        // SAFETY: that is what `allocate` returns.
        unsafe { slice_in(items.into_iter(), Origin::PLAIN, BlockLayout::allocate) }
    }
}

impl<T: Send + Sync> From<Vec<T>> for Ref<[T]> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn from(items: Vec<T>) -> Self {
        // SAFETY: that is what `allocate` returns.
        unsafe { moved_in(items, Origin::PLAIN, BlockLayout::allocate) }
    }
}

impl From<&str> for Ref<str> {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn from(text: &str) -> Self {
        // SAFETY: that is what `allocate` returns.
        unsafe { str_in(text, Origin::PLAIN, BlockLayout::allocate) }
    }
}

impl From<Ref<str>> for Ref<[u8]> {
    fn from(text: Ref<str>) -> Self {
        let bytes: *const [u8] = Ref::into_raw(text) as *const [u8];
        // SAFETY: a string's block is that of its bytes, and its destructor does not read them.
        unsafe { Self::from_raw(bytes) }
    }
}
