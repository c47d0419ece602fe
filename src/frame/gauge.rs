//! Logs a warning, once, when a manager keeps filling while no barrier runs.
//!
//! The **gauge** estimates how many counts the manager has gained since its last barrier. It warns of a **flood**,
//! which is a very large number of counts, or of a **trickle**, which is a smaller number left waiting for a long
//! time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::clock;
use crate::raw::Growth;

/// The gauge warns at this many counts since the last barrier, or at four times the largest drain so far if that is
/// more. At 64 bytes each, this many objects take 32 MiB, which is far more than a usual frame.
pub(super) const FLOOD_COUNTS: usize = 1 << 19;
/// The gauge also warns at this many counts if they have been gathering for `TRICKLE_TIME` with no barrier. That is
/// longer than a loading screen's frame.
const TRICKLE_COUNTS: usize = 1 << 12;
const TRICKLE_TIME: Duration = Duration::from_secs(5);

/// Each time a pool takes pages, the gauge adds at least this many counts. Otherwise it would miss many threads that
/// each have a whole page for a few objects.
const LEAST_COUNTS_PER_DRAW: usize = 150;
/// Scratch memory has no counts, so the gauge adds one count for this many bytes. One large list is no cause for
/// alarm, so the rate is low: a flood takes 2 GiB.
const SCRATCH_BYTES_PER_COUNT: usize = 4096;

#[derive(Default)]
struct GaugeLevel {
    /// The estimated number of counts that were added since the last barrier.
    counts: usize,
    /// When the first of those counts was added.
    since: Option<Duration>,
    /// The most counts that one barrier has found to release. `reset` may skip a figure that is too small to raise the
    /// level at which the gauge warns.
    largest_frame: usize,
    has_warned: bool,
}

/// Safety does not depend on the gauge, so it uses std's lock even under loom.
#[derive(Default)]
pub(super) struct Gauge {
    level: Mutex<GaugeLevel>,
    /// Whether anything was added since the last barrier. It is only a hint, so it is Relaxed.
    has_risen: AtomicBool,
}

impl Gauge {
    fn level(&self) -> MutexGuard<'_, GaugeLevel> {
        self.level.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the open frame has grown. It may call the user's logger.
    pub(super) fn add(&self, growth: Growth) {
        let counts: usize = match growth {
            Growth::Pages { counts } => counts.max(LEAST_COUNTS_PER_DRAW),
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

    /// Adds counts at the time `now`. Returns the total if the caller should warn of it.
    fn add_at(&self, counts: usize, now: Duration) -> Option<usize> {
        let mut level: MutexGuard<'_, GaugeLevel> = self.level();
        self.has_risen.store(true, Ordering::Relaxed);
        level.counts = level.counts.saturating_add(counts);
        let waited: Duration = now.saturating_sub(*level.since.get_or_insert(now));
        let is_flood: bool =
            level.counts >= FLOOD_COUNTS.max(level.largest_frame.saturating_mul(4));
        let is_trickle: bool = level.counts >= TRICKLE_COUNTS && waited >= TRICKLE_TIME;
        if level.has_warned || !(is_flood || is_trickle) {
            return None;
        }
        level.has_warned = true;
        Some(level.counts)
    }

    /// Resets the gauge after a barrier that found `found` counts to release.
    #[inline]
    pub(super) fn reset(&self, found: usize) {
        if found < FLOOD_COUNTS / 4 && !self.has_risen.load(Ordering::Relaxed) {
            return;
        }
        let mut level: MutexGuard<'_, GaugeLevel> = self.level();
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
        let gauge = Gauge::default();
        assert_eq!(gauge.add_at(TRICKLE_COUNTS, Duration::ZERO), None);
        gauge.reset(TRICKLE_COUNTS);
        assert_eq!(gauge.add_at(TRICKLE_COUNTS, TRICKLE_TIME), None);
        assert_eq!(gauge.add_at(1, TRICKLE_TIME * 2), Some(TRICKLE_COUNTS + 1));
        assert_eq!(gauge.add_at(FLOOD_COUNTS, TRICKLE_TIME * 3), None);
    }

    #[test]
    fn a_frame_like_earlier_ones_is_no_flood() {
        let gauge = Gauge::default();
        gauge.reset(FLOOD_COUNTS);
        assert_eq!(gauge.add_at(FLOOD_COUNTS * 2, Duration::ZERO), None);
        assert_eq!(gauge.add_at(FLOOD_COUNTS * 2, Duration::ZERO), Some(FLOOD_COUNTS * 4));
    }
}
