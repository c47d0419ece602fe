//! The tagged words that let a drain walk a page without a separate list of its contents.
//!
//! Each item in a page starts with a word whose low bits say what the item is:
//!
//! | Low bits | Item | The word holds |
//! |---|---|---|
//! | `xx0` | An object | The first word of the object's header |
//! | `001` | A **record**: a count that the pool holds of an existing object | The address of that object's header |
//! | `011` | A **skip**: bytes that the drain must ignore, such as padding or survivors | The number of bytes |
//! | `111` | The length word before the header of a slice or a string | The length. It reads as a skip of one word |

use std::ptr::{self, NonNull};

use super::header::HeaderPtr;
use super::layout::WORD;

/// The mask of a word's tag, which says what kind of word it is. Bit 0 is clear only in a header's first word.
const TAG_MASK: usize = 0b111;
const RECORD_TAG: usize = 0b001;
const SKIP_TAG: usize = 0b011;
const LENGTH_TAG: usize = 0b111;

pub(in crate::raw) enum Word {
    /// The header of an object that the pool created here. The pool owns the object's first count.
    Object(HeaderPtr),
    /// A count that the pool holds of an object stored elsewhere.
    Record(HeaderPtr),
    /// A number of bytes, including this word, in which the pool holds no count.
    Skip(usize),
}

impl Word {
    pub(in crate::raw) const SIZE: usize = WORD;

    /// # Safety
    /// `at` must hold a header, or a word that one of the functions below wrote.
    #[inline(always)]
    pub(in crate::raw) unsafe fn read(at: *mut u8) -> Self {
        // SAFETY: a header and a written word each begin with a pointer-sized value, and no header is at null.
        unsafe {
            let word = at.cast::<*mut u8>().read();
            let header =
                |at: *mut u8| -> HeaderPtr { HeaderPtr(NonNull::new_unchecked(at).cast()) };
            if word.addr() & 1 == 0 {
                return Self::Object(header(at));
            }
            match word.addr() & TAG_MASK {
                RECORD_TAG => Self::Record(header(word.sub(RECORD_TAG))),
                SKIP_TAG => Self::Skip(word.addr() - SKIP_TAG),
                _ => Self::Skip(Self::SIZE),
            }
        }
    }

    /// # Safety
    /// `at` must be an aligned word that the caller may write.
    #[inline(always)]
    unsafe fn write(at: *mut u8, word: *mut u8) {
        // SAFETY: the caller guarantees that `at` is aligned and writable.
        unsafe { at.cast::<*mut u8>().write(word) }
    }

    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub(in crate::raw) unsafe fn write_record(at: *mut u8, header: HeaderPtr) {
        // SAFETY: the caller guarantees that `at` is aligned and writable.
        unsafe { Self::write(at, header.start().wrapping_add(RECORD_TAG)) }
    }

    /// # Safety
    /// As for [`Self::write`]. `bytes` must be a multiple of a word.
    #[inline(always)]
    pub(in crate::raw) unsafe fn write_skip(at: *mut u8, bytes: usize) {
        // SAFETY: the caller guarantees that `at` is aligned and writable.
        unsafe { Self::write(at, ptr::without_provenance_mut(bytes + SKIP_TAG)) }
    }

    /// Writes the length word of a slice or a string. `read_length` can recover any length. If the length is small
    /// enough for an object in a page, `read` also sees the word as a skip.
    ///
    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub(in crate::raw) unsafe fn write_length(at: *mut u8, len: usize) {
        // SAFETY: the caller guarantees that `at` is aligned and writable.
        unsafe { Self::write(at, ptr::without_provenance_mut(len.rotate_left(3) ^ LENGTH_TAG)) }
    }

    /// # Safety
    /// `at` must hold what [`Self::write_length`] wrote.
    #[inline(always)]
    pub(in crate::raw) unsafe fn read_length(at: *mut u8) -> usize {
        // SAFETY: `write_length` wrote the word as a pointer.
        (unsafe { at.cast::<*mut u8>().read() }.addr() ^ LENGTH_TAG).rotate_right(3)
    }
}
