//! Lines, and sets of lines.
//!
//! A page is divided into **lines** of 128 bytes, which are unrelated to the processor's cache lines. A survivor
//! prevents the reuse of only the lines that it touches. A line's **pin count** is the number of survivors that touch
//! it. A **group** is eight consecutive lines, whose pin counts are packed into one word.

use std::ops::Range;

use crate::raw::sync;

/// The size of a page. It is large enough that moving to the next page costs under 1% of filling one, and small
/// enough to fit an L1 cache.
pub(super) const PAGE_SIZE: usize = if sync::SMALL { 1 << 10 } else { 32 << 10 };
/// The size of a line. A 64-byte survivor pins 184 bytes on average. With 256-byte lines it would pin 312.
pub(super) const LINE_SIZE: usize = 128;
pub(super) const LINES_PER_PAGE: usize = PAGE_SIZE / LINE_SIZE;
/// The number of lines whose pin counts share an atomic word, a byte each. A count stays below 128, because no line
/// has room for that many objects.
pub(super) const LINES_PER_GROUP: usize = 8;
/// A group's word with a count of 1 for every line.
pub(super) const ONE_IN_EACH: u64 = u64::from_le_bytes([1; LINES_PER_GROUP]);

const BITS_PER_WORD: usize = u64::BITS as usize;

/// A set of a page's lines, with one bit per line.
#[derive(Clone, Copy, Default)]
pub(super) struct LineSet([u64; LINES_PER_PAGE.div_ceil(BITS_PER_WORD)]);

impl LineSet {
    pub(super) const ALL: Self = Self([u64::MAX; LINES_PER_PAGE.div_ceil(BITS_PER_WORD)]);

    /// Returns the unpinned lines in the range `within`. `pins_of` returns the packed pin counts of a group.
    #[inline]
    pub(super) fn unpinned(within: Range<usize>, pins_of: impl Fn(usize) -> u64) -> Self {
        let mut set = Self::default();
        for group in 0..LINES_PER_PAGE / LINES_PER_GROUP {
            // Adding 127 sets the top bit of every nonzero count. The multiplication then gathers the eight
            // `is_zero` flags into one byte.
            let is_zero: u64 = !(pins_of(group) + ONE_IN_EACH * 0x7f) >> 7 & ONE_IN_EACH;
            let bits: u64 = is_zero.wrapping_mul(0x0102_0408_1020_4080) >> 56;
            set.0[group * LINES_PER_GROUP / BITS_PER_WORD] |=
                bits << (group * LINES_PER_GROUP % BITS_PER_WORD);
        }

        // Clear the lines outside `within`. `from` gives the bits of one word for `line` and all later lines.
        for (index, bits) in set.0.iter_mut().enumerate() {
            let from = |line: usize| {
                u64::MAX.checked_shl(line.saturating_sub(index * BITS_PER_WORD) as u32).unwrap_or(0)
            };
            *bits &= from(within.start) & !from(within.end);
        }
        set
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    #[inline]
    pub(super) fn contains(&self, line: usize) -> bool {
        self.0[line / BITS_PER_WORD] >> (line % BITS_PER_WORD) & 1 == 1
    }

    /// Returns the first run of consecutive lines in the set, starting the search at line `from`.
    #[inline]
    pub(super) fn next_run(&self, from: usize) -> Option<Range<usize>> {
        let start: usize = self.find(from, 0)?;
        Some(start..self.find(start, u64::MAX).unwrap_or(LINES_PER_PAGE))
    }

    /// Returns the first line at or after `from` whose bit is set after XOR with `flip`. So a `flip` of 0 finds a
    /// line in the set, and `u64::MAX` finds a line outside it.
    #[inline]
    fn find(&self, from: usize, flip: u64) -> Option<usize> {
        let mut index: usize = from / BITS_PER_WORD;
        let mut bits = (self.0.get(index)? ^ flip) & u64::MAX << (from % BITS_PER_WORD);
        while bits == 0 {
            index += 1;
            bits = self.0.get(index)? ^ flip;
        }
        Some(index * BITS_PER_WORD + bits.trailing_zeros() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runs_of_a_set_are_exactly_the_unpinned_lines_in_its_range() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let rarity = random.choice([1, 2, 30, 1000]).unwrap();
            let pins: [u8; LINES_PER_PAGE] =
                std::array::from_fn(
                    |_| if random.u32(..rarity) == 0 { random.u8(1..10) } else { 0 },
                );
            let within = random.usize(..10)..random.usize(10..=LINES_PER_PAGE);
            let pins_of = |group| u64::from_le_bytes(pins.as_chunks().0[group]);
            let set = LineSet::unpinned(within.clone(), pins_of);

            let runs = std::iter::successors(set.next_run(0), |run| set.next_run(run.end));
            let expected = Vec::from_iter(within.filter(|&line| pins[line] == 0));
            assert_eq!(Vec::from_iter(runs.flatten()), expected);
            assert_eq!(set.len(), expected.len());
        }
    }
}
