//! Lines, which are the unit in which a survivor keeps a page's memory, and sets of them.

use std::ops::Range;

use crate::raw::sync;

/// Large enough that moving to the next page is under 1% of filling one, and small enough to fit an L1 cache.
pub(super) const PAGE: usize = if sync::SMALL { 1 << 10 } else { 32 << 10 };
/// A survivor of 64 bytes touches 184 bytes of lines on average. With lines of 256 it would be 312.
pub(super) const LINE: usize = 128;
pub(super) const LINES: usize = PAGE / LINE;
/// The lines whose pin counts share an atomic word, a byte each. No line has room for 128 objects.
pub(super) const GROUP: usize = 8;
/// One in each of that word's counts.
pub(super) const ONE_IN_EACH: u64 = u64::from_le_bytes([1; GROUP]);

const BITS: usize = u64::BITS as usize;

/// Some of a page's lines, a bit each.
#[derive(Clone, Copy, Default)]
pub(super) struct LineSet([u64; LINES.div_ceil(BITS)]);

impl LineSet {
    pub(super) const ALL: Self = Self([u64::MAX; LINES.div_ceil(BITS)]);

    /// The lines `within` a range that have no pin. `pins_of` gives the counts of a group of lines.
    #[inline]
    pub(super) fn unpinned(within: Range<usize>, pins_of: impl Fn(usize) -> u64) -> Self {
        let mut set = Self::default();
        for group in 0..LINES / GROUP {
            // Adding 127 sets the top bit of each count but zero, and the product gathers those bits.
            let is_zero: u64 = !(pins_of(group) + ONE_IN_EACH * 0x7f) >> 7 & ONE_IN_EACH;
            let bits: u64 = is_zero.wrapping_mul(0x0102_0408_1020_4080) >> 56;
            set.0[group * GROUP / BITS] |= bits << (group * GROUP % BITS);
        }
        for (index, bits) in set.0.iter_mut().enumerate() {
            let from = |line: usize| {
                u64::MAX.checked_shl(line.saturating_sub(index * BITS) as u32).unwrap_or(0)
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
        self.0[line / BITS] >> (line % BITS) & 1 == 1
    }

    /// The first run of lines that starts at `from` or later.
    #[inline]
    pub(super) fn next_run(&self, from: usize) -> Option<Range<usize>> {
        let start: usize = self.find(from, 0)?;
        Some(start..self.find(start, u64::MAX).unwrap_or(LINES))
    }

    /// The first line from `from` on whose bit is set once each word is XORed with `flip`.
    #[inline]
    fn find(&self, from: usize, flip: u64) -> Option<usize> {
        let mut index: usize = from / BITS;
        let mut bits: u64 = (self.0.get(index)? ^ flip) & u64::MAX << (from % BITS);
        while bits == 0 {
            index += 1;
            bits = self.0.get(index)? ^ flip;
        }
        Some(index * BITS + bits.trailing_zeros() as usize)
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
            let pins: [u8; LINES] =
                std::array::from_fn(
                    |_| if random.u32(..rarity) == 0 { random.u8(1..10) } else { 0 },
                );
            let within = random.usize(..10)..random.usize(10..=LINES);
            let pins_of = |group| u64::from_le_bytes(pins.as_chunks().0[group]);
            let set = LineSet::unpinned(within.clone(), pins_of);

            let runs = std::iter::successors(set.next_run(0), |run| set.next_run(run.end));
            let expected = Vec::from_iter(within.filter(|&line| pins[line] == 0));
            assert_eq!(Vec::from_iter(runs.flatten()), expected);
            assert_eq!(set.len(), expected.len());
        }
    }
}
