//! The words of a page, which say what follows them, so that a drain can walk it with no list.

use std::ptr::{self, NonNull};

use super::header::HeaderPtr;
use super::layout::WORD;

/// The three low bits of a word say what it is. The lowest is clear only in a header's first word.
const TAG: usize = 0b111;
const RECORD: usize = 0b001;
const SKIP: usize = 0b011;
const LENGTH: usize = 0b111;

pub(in crate::raw) enum Word {
    /// The header of an object that was created in the pool, which owns its first count.
    Object(HeaderPtr),
    /// A count of an object that is elsewhere.
    Record(HeaderPtr),
    /// So many bytes, this word included, that the pool has no count in.
    Skip(usize),
}

impl Word {
    pub(in crate::raw) const SIZE: usize = WORD;

    /// # Safety
    /// `at` must hold a header, or a word that one of the functions below wrote.
    #[inline(always)]
    pub(in crate::raw) unsafe fn read(at: *mut u8) -> Self {
        // SAFETY: each of those begins with a pointer's worth of bytes, and none is at null.
        unsafe {
            let word: *mut u8 = at.cast::<*mut u8>().read();
            let header =
                |at: *mut u8| -> HeaderPtr { HeaderPtr(NonNull::new_unchecked(at).cast()) };
            if word.addr() & 1 == 0 {
                return Self::Object(header(at));
            }
            match word.addr() & TAG {
                RECORD => Self::Record(header(word.sub(RECORD))),
                SKIP => Self::Skip(word.addr() - SKIP),
                _ => Self::Skip(Self::SIZE),
            }
        }
    }

    /// # Safety
    /// `at` must be an aligned word that the caller may write.
    #[inline(always)]
    unsafe fn write(at: *mut u8, word: *mut u8) {
        // SAFETY: the caller may write it.
        unsafe { at.cast::<*mut u8>().write(word) }
    }

    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub(in crate::raw) unsafe fn write_record(at: *mut u8, header: HeaderPtr) {
        // SAFETY: the caller may write it.
        unsafe { Self::write(at, header.start().wrapping_add(RECORD)) }
    }

    /// # Safety
    /// As for [`Self::write`]. `bytes` must be a multiple of a word.
    #[inline(always)]
    pub(in crate::raw) unsafe fn write_skip(at: *mut u8, bytes: usize) {
        // SAFETY: the caller may write it.
        unsafe { Self::write(at, ptr::without_provenance_mut(bytes + SKIP)) }
    }

    /// Any length can be read back. One that is short enough for a page also reads as a skip.
    ///
    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub(in crate::raw) unsafe fn write_length(at: *mut u8, len: usize) {
        // SAFETY: the caller may write it.
        unsafe { Self::write(at, ptr::without_provenance_mut(len.rotate_left(3) ^ LENGTH)) }
    }

    /// # Safety
    /// `at` must hold what [`Self::write_length`] wrote.
    #[inline(always)]
    pub(in crate::raw) unsafe fn read_length(at: *mut u8) -> usize {
        // SAFETY: it was written as a pointer.
        (unsafe { at.cast::<*mut u8>().read() }.addr() ^ LENGTH).rotate_right(3)
    }
}
