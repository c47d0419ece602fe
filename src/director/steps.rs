//! Turns the time between loops into updates.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct FixedStep {
    pub(super) step: Duration,
    pub(super) most_per_loop: u32,
}

pub(super) struct Steps {
    fixed: Option<FixedStep>,
    max_delta: Duration,
    last: Option<Duration>,
    /// Time that has passed and is not yet a whole step.
    owed: Duration,
}

/// What is left of `time` once all whole `unit`s are taken out.
pub(super) fn remainder(time: Duration, unit: Duration) -> Duration {
    let nanos: u128 = time.as_nanos().checked_rem(unit.as_nanos()).unwrap_or(0);
    Duration::new((nanos / 1_000_000_000) as u64, (nanos % 1_000_000_000) as u32)
}

impl Steps {
    pub(super) fn new(fixed: Option<FixedStep>, max_delta: Duration) -> Self {
        Self { fixed, max_delta, last: None, owed: Duration::ZERO }
    }

    /// Makes the next delta zero.
    pub(super) fn restart(&mut self) {
        self.last = None;
    }

    /// Leaves this much time out of the next delta.
    pub(super) fn skip(&mut self, time: Duration) {
        self.last = self.last.map(|last| last.saturating_add(time));
    }

    /// How many updates are due, and the delta of each.
    pub(super) fn take(&mut self, now: Duration) -> (u32, Duration) {
        let delta: Duration =
            now.saturating_sub(self.last.replace(now).unwrap_or(now)).min(self.max_delta);
        let Some(FixedStep { step, most_per_loop }) = self.fixed else {
            return (1, delta);
        };
        let owed: Duration = self.owed.saturating_add(delta);
        self.owed = remainder(owed, step);
        ((owed.as_nanos() / step.as_nanos()).min(most_per_loop.into()) as u32, step)
    }

    pub(super) fn interpolation(&self) -> f32 {
        self.fixed.map_or(1.0, |fixed| self.owed.div_duration_f32(fixed.step))
    }
}
