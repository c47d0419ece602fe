//! One number that tells a slot both whose a frame is and how old, so that a load makes one test.
//!
//! Each manager has a lane: a range of numbers that no other shares while it or any of its slots
//! exists. A frame's stamp is its number within its lane. Where lanes or numbers run out, the test
//! just fails, and the load takes the slow way.

#![deny(unsafe_code)]

use std::sync::{Mutex, MutexGuard, PoisonError};

const LANE_BITS: u32 = 44;
/// Only the lower half of a lane is used, so stamps of different lanes are at least this far apart.
const NUMBERS: u64 = 1 << (LANE_BITS - 1);
/// The first lane is for frames that have none, and the last for thresholds that have none.
const LAST_LANE: u64 = u64::MAX >> LANE_BITS;

/// The lanes that were given back, and the highest that was ever taken.
static LANES: Mutex<(Vec<u64>, u64)> = Mutex::new((Vec::new(), 0));

fn lanes() -> MutexGuard<'static, (Vec<u64>, u64)> {
    LANES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Lane(Option<u64>);

impl Lane {
    pub(super) fn take() -> Self {
        let (vacant, highest) = &mut *lanes();
        Self(vacant.pop().or_else(|| {
            *highest = (*highest + 1).min(LAST_LANE);
            (*highest < LAST_LANE).then_some(*highest)
        }))
    }

    fn at(&self, number: u64) -> Option<u64> {
        self.0.filter(|_| number < NUMBERS).map(|lane| (lane << LANE_BITS) | number)
    }

    pub(super) fn stamp(&self, frame: u64) -> u64 {
        self.at(frame).unwrap_or(0)
    }

    pub(super) fn threshold(&self, first_frame: u64) -> u64 {
        self.at(first_frame).unwrap_or(LAST_LANE << LANE_BITS)
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        lanes().0.extend(self.0);
    }
}

/// True only if both are of one lane, and the stamp's frame is not before the threshold's.
#[inline(always)]
pub(super) fn passes(stamp: u64, threshold: u64) -> bool {
    stamp.wrapping_sub(threshold) < NUMBERS
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;

    use super::*;

    #[test]
    fn a_stamp_passes_only_its_own_lanes_thresholds_up_to_its_frame() {
        let lanes: [ManuallyDrop<Lane>; 4] =
            [None, Some(1), Some(2), Some(LAST_LANE - 1)].map(Lane).map(ManuallyDrop::new);
        let numbers: [u64; 5] = [0, 1, NUMBERS - 1, NUMBERS, u64::MAX];
        let all = || lanes.iter().flat_map(|lane| numbers.map(|number| (lane, number)));
        for (frames, frame) in all() {
            for (slots, first) in all() {
                let expected: bool =
                    frames.0.is_some() && frames.0 == slots.0 && (first..NUMBERS).contains(&frame);
                assert_eq!(passes(frames.stamp(frame), slots.threshold(first)), expected);
            }
        }
    }
}
