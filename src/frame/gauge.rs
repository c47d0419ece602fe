//! Notices a manager that keeps filling while no barrier runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::clock;
use crate::raw::Growth;

/// The gauge warns at this many counts since the last barrier, or at four times the largest drain so far if that
/// is more.
/// At 64 bytes each they are 32 MiB, which is far more than a usual frame.
pub(super) const FLOOD: usize = 1 << 19;
/// This many are suspect if no barrier has run for `PATIENCE`, which is longer than a loading screen's frame.
const TRICKLE: usize = 1 << 12;
const PATIENCE: Duration = Duration::from_secs(5);

/// A pool that takes pages gains at least this many counts. Otherwise many threads with a few objects and a
/// page each would go unnoticed.
const LEAST_COUNTS_PER_PAGE: usize = 150;
/// Scratch memory has no counts, and one large list is no cause for alarm. So it takes 2 GiB to be a flood.
const SCRATCH_BYTES_PER_COUNT: usize = 4096;

#[derive(Default)]
struct Level {
    counts: usize,
    since: Option<Duration>,
    largest_frame: usize,
    has_warned: bool,
}

/// No safety rests on it, so its lock is std's even under loom.
#[derive(Default)]
pub(super) struct Gauge {
    level: Mutex<Level>,
    /// Whether anything was added since the last barrier. It is only a hint, so it is Relaxed.
    has_risen: AtomicBool,
}

impl Gauge {
    fn level(&self) -> MutexGuard<'_, Level> {
        self.level.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the open frame has grown. It may call the user's logger.
    pub(super) fn add(&self, growth: Growth) {
        let counts: usize = match growth {
            Growth::Pages { counts } => counts.max(LEAST_COUNTS_PER_PAGE),
            Growth::Scratch { bytes } => bytes.div_ceil(SCRATCH_BYTES_PER_COUNT),
            Growth::List { counts } => counts,
        };
        if let Some(total) = self.add_at(counts, clock::now()) {
            log::warn!(
                "a PoolManager has gathered about {total} objects since its last barrier, and \
                 only a barrier frees them: call `Frame::end`, `PoolManager::end_frame` or \
                 `PoolManager::advance` regularly, or do this work under an `AutoreleasePool`"
            );
        }
    }

    fn add_at(&self, counts: usize, now: Duration) -> Option<usize> {
        let mut level: MutexGuard<'_, Level> = self.level();
        self.has_risen.store(true, Ordering::Relaxed);
        level.counts = level.counts.saturating_add(counts);
        let waited: Duration = now.saturating_sub(*level.since.get_or_insert(now));
        let is_flood: bool = level.counts >= FLOOD.max(level.largest_frame.saturating_mul(4));
        let is_trickle: bool = level.counts >= TRICKLE && waited >= PATIENCE;
        let warns: bool =
            (is_flood || is_trickle) && !std::mem::replace(&mut level.has_warned, true);
        warns.then_some(level.counts)
    }

    /// Notes a barrier, which found this many counts to release.
    #[inline]
    pub(super) fn reset(&self, found: usize) {
        if found < FLOOD / 4 && !self.has_risen.load(Ordering::Relaxed) {
            return;
        }
        let mut level: MutexGuard<'_, Level> = self.level();
        self.has_risen.store(false, Ordering::Relaxed);
        level.counts = 0;
        level.since = None;
        level.largest_frame = level.largest_frame.max(found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_fill_warns_once_and_only_if_no_barrier_ran_meanwhile() {
        let gauge: Gauge = Gauge::default();
        assert_eq!(gauge.add_at(TRICKLE, Duration::ZERO), None);
        gauge.reset(TRICKLE);
        assert_eq!(gauge.add_at(TRICKLE, PATIENCE), None);
        assert_eq!(gauge.add_at(1, PATIENCE * 2), Some(TRICKLE + 1));
        assert_eq!(gauge.add_at(FLOOD, PATIENCE * 3), None);
    }

    #[test]
    fn a_frame_like_earlier_ones_is_no_flood() {
        let gauge: Gauge = Gauge::default();
        gauge.reset(FLOOD);
        assert_eq!(gauge.add_at(FLOOD * 2, Duration::ZERO), None);
        assert_eq!(gauge.add_at(FLOOD * 2, Duration::ZERO), Some(FLOOD * 4));
    }
}
