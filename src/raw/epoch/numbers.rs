//! Global frame numbers, which encode both a manager and a frame, so that a slot checks both with one test.
//!
//! A slot's **threshold** is the global number of the first frame that may use the slot's fast path.
//!
//! Each manager has a range of numbers that no other shares while it or any of its slots exists. A
//! frame's global number is its own number within that range. Where ranges or numbers run out, the
//! test just fails, and the load takes the slow way.

use std::sync::{Mutex, MutexGuard, PoisonError};

const RANGE_BITS: u32 = 44;
/// Only the lower half of a range is used, so the numbers of different ranges are at least this far apart.
const NUMBERS: u64 = 1 << (RANGE_BITS - 1);
/// The first range is for frames that have none, and the last for thresholds that have none.
const LAST_RANGE: u64 = u64::MAX >> RANGE_BITS;

/// The ranges that were given back, and the highest that was ever taken.
static RANGES: Mutex<(Vec<u64>, u64)> = Mutex::new((Vec::new(), 0));

fn ranges() -> MutexGuard<'static, (Vec<u64>, u64)> {
    RANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct NumberRange(Option<u64>);

impl NumberRange {
    pub(super) fn take() -> Self {
        let (vacant, highest) = &mut *ranges();
        Self(vacant.pop().or_else(|| {
            *highest = (*highest + 1).min(LAST_RANGE);
            (*highest < LAST_RANGE).then_some(*highest)
        }))
    }

    fn at(&self, number: u64) -> Option<u64> {
        self.0.filter(|_| number < NUMBERS).map(|range| (range << RANGE_BITS) | number)
    }

    pub(super) fn global(&self, frame: u64) -> u64 {
        self.at(frame).unwrap_or(0)
    }

    pub(super) fn threshold(&self, first_frame: u64) -> u64 {
        self.at(first_frame).unwrap_or(LAST_RANGE << RANGE_BITS)
    }
}

impl Drop for NumberRange {
    fn drop(&mut self) {
        ranges().0.extend(self.0);
    }
}

/// True only if both are of one range, and the frame is not before the threshold's.
#[inline(always)]
pub(super) fn passes(global: u64, threshold: u64) -> bool {
    global.wrapping_sub(threshold) < NUMBERS
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;

    use super::*;

    #[test]
    fn a_frame_passes_only_its_own_ranges_thresholds_up_to_its_frame() {
        let ranges: [ManuallyDrop<NumberRange>; 4] =
            [None, Some(1), Some(2), Some(LAST_RANGE - 1)].map(NumberRange).map(ManuallyDrop::new);
        let numbers: [u64; 5] = [0, 1, NUMBERS - 1, NUMBERS, u64::MAX];
        let all = || ranges.iter().flat_map(|range| numbers.map(|number| (range, number)));
        for (frames, frame) in all() {
            for (slots, first) in all() {
                let expected: bool =
                    frames.0.is_some() && frames.0 == slots.0 && (first..NUMBERS).contains(&frame);
                assert_eq!(passes(frames.global(frame), slots.threshold(first)), expected);
            }
        }
    }
}
