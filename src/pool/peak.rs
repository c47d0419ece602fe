//! The highest recent value of something that is measured at each drain.

#![deny(unsafe_code)]

/// A peak is remembered for one to two windows of this many drains, so that a load that varies
/// from drain to drain does not free and allocate in turn.
pub(super) const WINDOW: u32 = if crate::sync::MODELLED { 2 } else { 8 };

#[derive(Clone, Copy, Default)]
pub(super) struct RecentPeak {
    this_window: usize,
    last_window: usize,
    age: u32,
}

impl RecentPeak {
    #[inline]
    pub(super) fn get(self) -> usize {
        self.this_window.max(self.last_window)
    }

    /// Records the highest value of the last `drains` drains.
    #[inline]
    pub(super) fn record(&mut self, value: usize, drains: u32, window: u32) {
        self.this_window = self.this_window.max(value);
        self.age += drains;
        if self.age >= window {
            *self = Self { this_window: 0, last_window: self.this_window, age: 0 };
        }
    }
}
