//! Limits how long a drain runs.
//!
//! The **budget** is the time that the user configured. The **allowance** is the time that one drain really gets: the
//! budget, plus what `Stretch` adds while garbage arrives faster than drains clear it. A `Meter` enforces the allowance
//! by reading the clock after each **stride**, which is a short run of releases or destructors.

use std::time::Duration;

use crate::clock;

/// The most destructors between two readings of the clock. A reading costs about as much as three quick destructors.
const LONGEST_STRIDE: usize = 32;
/// A stride should take at most the allowance divided by this number. That bounds how far a drain overruns.
const STRIDES_PER_ALLOWANCE: u32 = 16;
/// The smallest unit by which a budget is stretched. Without it, a budget near zero could never grow enough to clear
/// anything.
const LEAST_STRETCH: Duration = Duration::from_micros(16);

/// Tracks a drain's deadline and the length of its strides. The first stride has length 1. The length doubles, up to
/// `LONGEST_STRIDE`, while destructors are quick, and falls back to 1 after a slow stride. With no allowance, a stride
/// has no limit, and the meter never reads the clock.
#[derive(Clone, Copy)]
pub(super) struct Meter {
    deadline: Option<Duration>,
    /// The longest that a stride should take.
    stride_time: Duration,
    last_reading: Duration,
    stride: usize,
}

impl Meter {
    pub(super) fn new(start: Duration, allowance: Option<Duration>) -> Self {
        Self {
            deadline: allowance.map(|allowance| start.saturating_add(allowance)),
            stride_time: allowance.unwrap_or_default() / STRIDES_PER_ALLOWANCE,
            last_reading: start,
            stride: if allowance.is_some() { 1 } else { usize::MAX },
        }
    }

    pub(super) fn is_bounded(&self) -> bool {
        self.deadline.is_some()
    }

    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    /// Ends a stride, and chooses the length of the next. Returns false if the time is up.
    pub(super) fn has_time(&mut self) -> bool {
        self.deadline.is_none() || self.has_time_at(clock::now())
    }

    fn has_time_at(&mut self, now: Duration) -> bool {
        let elapsed: Duration = now.saturating_sub(self.last_reading);
        self.last_reading = now;
        if elapsed > self.stride_time {
            self.stride = 1;
        } else if elapsed <= self.stride_time / 2 {
            self.stride = (self.stride * 2).min(LONGEST_STRIDE);
        }
        self.deadline.is_none_or(|deadline| now < deadline)
    }
}

/// Makes the allocator do its deferred work now, so that the time counts against the budget.
///
/// glibc merges small freed blocks only when a large block is next requested. After a million frees the merge takes
/// ten milliseconds, in whichever frame happens to make that request.
pub(super) fn settle_allocator() {
    std::hint::black_box(Vec::<u8>::with_capacity(4096));
}

/// How a budgeted drain ended.
pub(super) enum DrainProgress {
    /// No work is left. The field is the time that the drain took.
    Cleared(Duration),
    /// Some work is left, but the drain kept up with the garbage that arrived since the previous drain.
    Gaining,
    /// Some work is left, and at least as much garbage arrived as the drain cleared.
    Losing,
}

impl DrainProgress {
    pub(super) fn of(is_any_left: bool, is_gaining: bool, elapsed: Duration) -> Self {
        match (is_any_left, is_gaining) {
            (false, _) => Self::Cleared(elapsed),
            (_, true) => Self::Gaining,
            (_, false) => Self::Losing,
        }
    }
}

/// Lengthens the budget while garbage arrives faster than drains clear it. Each drain that falls behind is a
/// **loss**.
///
/// The allowance shrinks again only once the backlog is gone. Until then it grows with every loss, so it must
/// eventually overtake any steady rate of garbage. The first loss adds nothing, so one large teardown does not stretch
/// the budget: the later drains have a backlog, but they keep up with the new garbage, and so are not losses.
///
/// With a budget of 1 ms:
///
/// | `level` | 0 or 1 | 2 | 10 | 25 |
/// |---|---|---|---|---|
/// | Allowance | 1 ms | 1.06 ms | 1.94 ms | 8.95 ms |
#[derive(Default)]
pub(super) struct Stretch {
    /// Rises by one with each loss, and falls when a drain clears the backlog. The allowance grows with it.
    pub(super) level: u32,
}

impl Stretch {
    pub(super) fn allowance(&self, budget: Duration) -> Duration {
        let unit: Duration = (budget / 2).max(LEAST_STRETCH);
        let growth = 1.125_f64.powf(f64::from(self.level.saturating_sub(1))) - 1.0;
        let extra =
            Duration::try_from_secs_f64(unit.as_secs_f64() * growth).unwrap_or(Duration::MAX);
        budget.saturating_add(extra)
    }

    pub(super) fn record(&mut self, budget: Duration, progress: DrainProgress) {
        self.level = match progress {
            DrainProgress::Cleared(elapsed) if elapsed <= budget => self.level / 2,
            DrainProgress::Cleared(_) => self.level.saturating_sub(1),
            // With a budget below `LEAST_STRETCH`, a backlog would take too long to clear. So in that case even a
            // gain counts as a loss.
            DrainProgress::Gaining if budget >= LEAST_STRETCH => self.level,
            DrainProgress::Gaining | DrainProgress::Losing => self.level.saturating_add(1),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: Duration = Duration::from_millis(1);

    #[test]
    fn strides_lengthen_to_32_while_quick_and_fall_to_1_when_slow() {
        let mut meter = Meter::new(Duration::ZERO, Some(BUDGET));
        let strides: Vec<usize> = [1, 2, 3, 4, 5, 6, 500]
            .map(|micros| {
                assert!(meter.has_time_at(Duration::from_micros(micros)));
                meter.stride()
            })
            .into();
        assert_eq!(strides, [2, 4, 8, 16, 32, 32, 1]);
        assert!(!meter.has_time_at(BUDGET));
    }

    #[test]
    fn one_teardown_does_not_stretch_the_budget() {
        let mut stretch = Stretch::default();
        stretch.record(BUDGET, DrainProgress::Losing);
        for _ in 0..1000 {
            stretch.record(BUDGET, DrainProgress::Gaining);
        }
        assert_eq!(stretch.allowance(BUDGET), BUDGET);
    }

    #[test]
    fn losses_stretch_it_gradually_and_a_calm_undoes_that() {
        let mut stretch = Stretch::default();
        for _ in 0..25 {
            let before: Duration = stretch.allowance(BUDGET);
            stretch.record(BUDGET, DrainProgress::Losing);
            assert!(stretch.allowance(BUDGET) <= before + before / 8);
        }
        assert!(stretch.allowance(BUDGET) > BUDGET * 5);
        for _ in 0..5 {
            stretch.record(BUDGET, DrainProgress::Cleared(Duration::ZERO));
        }
        assert_eq!(stretch.allowance(BUDGET), BUDGET);
    }
}
