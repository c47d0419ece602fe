//! The values that the cases share.

use std::hint::black_box;

pub trait Value: Send + Sync + 'static {
    fn new(seed: u64) -> Self;

    /// Reads it from memory, so that no contender's writes can be optimised away.
    fn read(&self) -> u64;
}

/// 48 bytes by default, with no destructor.
pub struct Plain<const WORDS: usize = 6>([u64; WORDS]);

impl<const WORDS: usize> Value for Plain<WORDS> {
    #[inline(always)]
    fn new(seed: u64) -> Self {
        Self([seed; WORDS])
    }

    #[inline(always)]
    fn read(&self) -> u64 {
        black_box(self).0[WORDS - 1]
    }
}

/// The same, with a destructor that the compiler cannot see through.
pub struct Payload<const WORDS: usize = 6>(Plain<WORDS>);

impl<const WORDS: usize> Value for Payload<WORDS> {
    #[inline(always)]
    fn new(seed: u64) -> Self {
        Self(Plain::new(seed))
    }

    #[inline(always)]
    fn read(&self) -> u64 {
        self.0.read()
    }
}

impl<const WORDS: usize> Drop for Payload<WORDS> {
    #[inline(always)]
    fn drop(&mut self) {
        black_box(self.0.0[0]);
    }
}
