//! The value that every case shares.

use std::hint::black_box;

/// 48 bytes by default, with a destructor that the compiler cannot see through.
pub struct Payload<const WORDS: usize = 6>([u64; WORDS]);

impl<const WORDS: usize> Payload<WORDS> {
    #[inline(always)]
    pub fn new(seed: u64) -> Self {
        Self([seed; WORDS])
    }

    /// Reads it from memory, so that no contender's writes can be optimised away.
    #[inline(always)]
    pub fn read(&self) -> u64 {
        black_box(self).0[WORDS - 1]
    }
}

impl<const WORDS: usize> Drop for Payload<WORDS> {
    #[inline(always)]
    fn drop(&mut self) {
        black_box(self.0[0]);
    }
}
