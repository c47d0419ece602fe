//! `StrBuilder`: text that is written piece by piece in scratch memory, and then shared.

use std::alloc::Layout;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

use super::pool::Pool;
use crate::raw::object::Borrowed;

/// The smallest capacity that a builder allocates. Most labels fit in it, and so never need to grow.
const FIRST_TEXT_CAPACITY: usize = 64;

/// A growable string in a pool's scratch memory, for use with `write!`. Create one with [`Pool::str_builder`].
///
/// ```
/// use std::fmt::Write;
///
/// let pool = ebbpool::AutoreleasePool::new();
/// let mut party = pool.str_builder();
/// for (name, health) in [("elf", 7), ("orc", 9)] {
///     write!(party, "{name}: {health}. ")?;
/// }
/// assert_eq!(&*party.finish(), "elf: 7. orc: 9. ");
/// # Ok::<(), std::fmt::Error>(())
/// ```
#[must_use = "only `finish` makes an object of the text"]
pub struct StrBuilder<'a> {
    pool: &'a Pool,
    /// The pool's scratch memory for `capacity` bytes, whose first `len` bytes are UTF-8.
    block: NonNull<u8>,
    capacity: usize,
    len: usize,
}

impl Pool {
    /// Returns an empty builder, for a string that is written piece by piece. To format a string in one call, use
    /// [`Self::create_fmt`].
    #[inline]
    pub fn str_builder(&self) -> StrBuilder<'_> {
        StrBuilder { pool: self, block: NonNull::dangling(), capacity: 0, len: 0 }
    }
}

impl<'a> StrBuilder<'a> {
    /// Appends the text to the string.
    #[inline]
    pub fn push_str(&mut self, text: &str) {
        if text.len() > self.capacity - self.len {
            self.grow(self.len + text.len());
        }
        // SAFETY: the block has room for `text`. The builder is borrowed mutably, so `text` cannot overlap the
        // block.
        unsafe {
            self.block.as_ptr().add(self.len).copy_from_nonoverlapping(text.as_ptr(), text.len())
        };
        self.len += text.len();
    }

    /// Appends the character to the string.
    #[inline]
    pub fn push(&mut self, character: char) {
        self.push_str(character.encode_utf8(&mut [0; 4]));
    }

    fn grow(&mut self, least: usize) {
        let size: usize = least.max(self.capacity * 2).max(FIRST_TEXT_CAPACITY);
        // SAFETY: `block` is the pool's scratch block of `capacity` bytes, and the old pointer is overwritten.
        self.block = unsafe { self.pool.resize_values(self.block, self.capacity, size) };
        self.capacity = size;
    }

    /// Gives up the spare capacity, and leaves the text where it is for as long as the pool is borrowed.
    pub(super) fn leave_in_pool(self) -> &'a mut str {
        let this = ManuallyDrop::new(self);
        // SAFETY: `block` is the pool's scratch block of `capacity` bytes, and nothing will free it. Its first
        // `len` bytes are UTF-8.
        unsafe {
            let block: NonNull<u8> = this.pool.resize_values(this.block, this.capacity, this.len);
            str::from_utf8_unchecked_mut(NonNull::slice_from_raw_parts(block, this.len).as_mut())
        }
    }

    /// Copies the text into a string that the pool owns.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn finish(self) -> Borrowed<'a, str> {
        self.pool.create_str(&self)
    }
}

impl Deref for StrBuilder<'_> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        // SAFETY: the first `len` bytes of the block were written, all as whole strings.
        unsafe {
            str::from_utf8_unchecked(NonNull::slice_from_raw_parts(self.block, self.len).as_ref())
        }
    }
}

impl fmt::Write for StrBuilder<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}

impl fmt::Debug for StrBuilder<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        <str as fmt::Debug>::fmt(self, formatter)
    }
}

impl Drop for StrBuilder<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout, and is not used again.
        unsafe {
            self.pool
                .scratch
                .deallocate(self.block, Layout::from_size_align_unchecked(self.capacity, 1));
        }
    }
}
