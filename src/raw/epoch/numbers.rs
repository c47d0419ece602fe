//! Global frame numbers, which let a slot decide with one comparison whether a load may take the fast path.
//!
//! The fast path returns the slot's newest value. That is right only if the frame belongs to the slot's manager, and is
//! new enough to see that value. A frame's **global number** encodes both its manager and its own number, so `passes`
//! can test both conditions at once.
//!
//! A slot's **threshold** is the global number of the first frame that may use the slot's fast path.
//!
//! Each manager has a **range** of global numbers that no other manager shares, for as long as the manager or any of
//! its slots exists. A global number has the range's index in its high bits, and the frame's own number in its low
//! bits. If the process runs out of ranges, or a manager runs out of numbers in its range, `passes` returns false, and
//! the load takes the slow path.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// How many low bits of a global number are for the frame's own number. The range's index is in the other 20 bits.
const FRAME_BITS: u32 = 44;
/// How many numbers of each range are used. Only the lower half is, so the numbers of different ranges are at least
/// this far apart.
const NUMBERS_PER_RANGE: u64 = 1 << (FRAME_BITS - 1);
/// No manager gets range 0 or this last range. A frame with no valid global number is put in range 0, and a threshold
/// with none is put in this range, so `passes` returns false for either.
const LAST_RANGE: u64 = u64::MAX >> FRAME_BITS;

/// The ranges that are free for reuse, and the highest range that was ever taken.
static RANGES: Mutex<(Vec<u64>, u64)> = Mutex::new((Vec::new(), 0));

fn ranges() -> MutexGuard<'static, (Vec<u64>, u64)> {
    RANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One manager's range, or `None` if no range was free.
pub(super) struct NumberRange(Option<u64>);

impl NumberRange {
    pub(super) fn take() -> Self {
        let (vacant, highest) = &mut *ranges();
        if let Some(range) = vacant.pop() {
            return Self(Some(range));
        }
        *highest = (*highest + 1).min(LAST_RANGE);
        Self((*highest < LAST_RANGE).then_some(*highest))
    }

    /// The global number for the manager's frame `number`, or `None` if there is no range or the number is too high.
    fn at(&self, number: u64) -> Option<u64> {
        let range: u64 = self.0?;
        (number < NUMBERS_PER_RANGE).then_some((range << FRAME_BITS) | number)
    }

    pub(super) fn global(&self, frame: u64) -> u64 {
        self.at(frame).unwrap_or(0)
    }

    pub(super) fn threshold(&self, first_frame: u64) -> u64 {
        self.at(first_frame).unwrap_or(LAST_RANGE << FRAME_BITS)
    }
}

impl Drop for NumberRange {
    fn drop(&mut self) {
        let (vacant, _) = &mut *ranges();
        if let Some(range) = self.0 {
            vacant.push(range);
        }
    }
}

/// Returns true only if `global` and `threshold` are in the same range, and the frame is not before the threshold's
/// frame.
#[inline(always)]
pub(super) fn passes(global: u64, threshold: u64) -> bool {
    global.wrapping_sub(threshold) < NUMBERS_PER_RANGE
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;

    use super::*;

    #[test]
    fn a_frame_passes_only_its_own_ranges_thresholds_up_to_its_frame() {
        let ranges: [ManuallyDrop<NumberRange>; 4] =
            [None, Some(1), Some(2), Some(LAST_RANGE - 1)].map(NumberRange).map(ManuallyDrop::new);
        let numbers: [u64; 5] = [0, 1, NUMBERS_PER_RANGE - 1, NUMBERS_PER_RANGE, u64::MAX];
        let all = || ranges.iter().flat_map(|range| numbers.map(|number| (range, number)));
        for (frames, frame) in all() {
            for (slots, first) in all() {
                let expected: bool = frames.0.is_some()
                    && frames.0 == slots.0
                    && (first..NUMBERS_PER_RANGE).contains(&frame);
                assert_eq!(passes(frames.global(frame), slots.threshold(first)), expected);
            }
        }
    }
}
