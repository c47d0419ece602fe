//! The one rule for giving memory back, be it pages, pools or the room of a list.
//!
//! Keep half as much again as the most that was lately needed. At each drain, give back an eighth
//! of whatever is over, so that the end of a spike is no spike itself.

/// A peak is remembered for this many drains, so that a load that varies does not free and allocate
/// in turn.
const MEMORY: u32 = if crate::sync::MODELLED { 1 } else { 10 };
const LONGEST_MEMORY: u32 = 4096;
/// A list with no more room than this is left alone.
const SHORT_LIST: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Demand {
    peak: usize,
    /// The drains since the peak, and the most that was needed in them.
    age: u32,
    since_peak: usize,
    memory: u32,
    /// A peak that was forgotten, and for how many more drains its return would be a lesson.
    forgotten: (usize, u32),
}

impl Default for Demand {
    fn default() -> Self {
        Self { peak: 0, age: 0, since_peak: 0, memory: MEMORY, forgotten: (0, 0) }
    }
}

impl Demand {
    #[inline]
    pub(crate) fn note(&mut self, needed: usize) {
        if needed >= self.peak {
            (self.peak, self.age, self.since_peak) = (needed, 0, 0);
        } else {
            self.since_peak = self.since_peak.max(needed);
        }
    }

    #[inline]
    pub(crate) fn age(&mut self, drains: u32) {
        self.age += drains;
        self.forgotten.1 = self.forgotten.1.saturating_sub(drains);
        if self.age > self.memory {
            if self.since_peak < self.peak / 2 {
                self.forgotten = (self.peak, LONGEST_MEMORY);
            }
            (self.peak, self.age, self.since_peak) = (self.since_peak, 0, 0);
        }
    }

    /// Doubles its memory if a peak that it lately forgot is back. It is for guards, which keep no
    /// beat: one large one may come between any number of small ones.
    pub(super) fn learn(&mut self) {
        if self.forgotten.1 > 0 && self.peak > self.forgotten.0 / 2 {
            (self.memory, self.forgotten) = ((self.memory * 2).min(LONGEST_MEMORY), (0, 0));
        }
    }

    /// How many to give back at this drain, of so many in all.
    #[inline]
    pub(crate) fn surplus(&self, have: usize) -> usize {
        have.saturating_sub(self.peak.saturating_add(self.peak / 2)).div_ceil(8)
    }

    /// The capacity to shrink a list to. One that grows by doubling may be half empty.
    #[inline]
    pub(crate) fn room(&self, capacity: usize) -> usize {
        (capacity - 2 * self.surplus(capacity / 2)).max(SHORT_LIST)
    }

    /// All three steps for one list, at a drain that needed `len` of its `capacity`.
    #[inline]
    pub(crate) fn review(&mut self, len: usize, capacity: usize) -> usize {
        self.note(len);
        self.age(1);
        self.room(capacity)
    }
}
