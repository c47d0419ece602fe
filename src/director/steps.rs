//! Turns the time between loops into updates.
//!
//! Without a fixed step, each loop has one update, whose delta is the time since the last loop. With a fixed step,
//! the time accumulates, and each update uses one step of it.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct FixedStep {
    pub(super) step: Duration,
    pub(super) most_per_loop: u32,
}

/// A loop still counts as on time if it is early or late by at most `step / JITTER_DIVISOR`. That error is called
/// *jitter*. At 60 Hz the limit is 2 ms, which covers the usual error of a sleep or of a display's timing.
const JITTER_DIVISOR: i128 = 8;

pub(super) struct UpdateTimer {
    fixed: Option<FixedStep>,
    max_delta: Duration,
    /// The moment from which the next delta is measured. `None` makes that delta zero.
    last: Option<Duration>,
    /// Nanoseconds that have passed and that no update has used yet. This is between zero and one step, give or take
    /// the jitter that is tolerated.
    owed: i128,
}

/// `time` modulo `unit`, or zero if `unit` is zero.
pub(super) fn remainder(time: Duration, unit: Duration) -> Duration {
    let nanos: u128 = time.as_nanos().checked_rem(unit.as_nanos()).unwrap_or(0);
    Duration::new((nanos / 1_000_000_000) as u64, (nanos % 1_000_000_000) as u32)
}

fn nanos(time: Duration) -> i128 {
    time.as_nanos() as i128
}

impl UpdateTimer {
    pub(super) fn new(fixed: Option<FixedStep>, max_delta: Duration) -> Self {
        Self { fixed, max_delta, last: None, owed: 0 }
    }

    /// Makes the next delta zero.
    pub(super) fn restart(&mut self) {
        self.last = None;
        // Jitter may have left `owed` below zero or above one step. Without this clamp, that error would add up over
        // several pauses, until a loop gained or lost an update.
        self.owed = self.owed.clamp(0, self.fixed.map_or(0, |fixed| nanos(fixed.step) - 1));
    }

    /// Leaves this much time out of the next delta.
    pub(super) fn skip(&mut self, time: Duration) {
        self.last = self.last.map(|last| last.saturating_add(time));
    }

    /// How many updates are due, and the delta of each.
    pub(super) fn take(&mut self, now: Duration) -> (u32, Duration) {
        let last: Duration = self.last.replace(now).unwrap_or(now);
        let delta: Duration = now.saturating_sub(last).min(self.max_delta);
        let Some(FixedStep { step, most_per_loop }) = self.fixed else {
            return (1, delta);
        };

        let length: i128 = nanos(step);
        let passed: i128 = nanos(delta);
        let owed: i128 = self.owed + passed;
        let jitter: i128 = length / JITTER_DIVISOR;

        // If the loop took about a whole number of steps, it gets that many updates, so long as the error that has
        // built up stays small. Rounding down instead would give 0 or 2 updates whenever jitter crossed a step's edge.
        let nearest: i128 = (passed + length / 2) / length;
        let is_on_time = (passed - nearest * length).abs() <= jitter
            && (-jitter..length + jitter).contains(&(owed - nearest * length));
        let updates: i128 = if is_on_time && nearest > 0 { nearest } else { owed.max(0) / length };

        self.owed = owed - updates * length;
        (updates.min(most_per_loop.into()) as u32, step)
    }

    pub(super) fn interpolation(&self) -> f32 {
        let share = |fixed: FixedStep| self.owed as f32 / nanos(fixed.step) as f32;
        self.fixed.map_or(1.0, share).clamp(0.0, 1.0)
    }
}
