//! The one rule for giving memory back, be it pages, pools or the room of a list: keep half as much
//! again as the most that was lately needed.

/// A peak is remembered for this many drains, so that a load that varies does not free and allocate
/// in turn.
const DRAINS_REMEMBERED: u32 = if crate::raw::sync::MODELLED { 1 } else { 10 };
/// The limit of [`Demand::learn`]. It lets one large guard among a few thousand small ones keep its pages.
const MOST_DRAINS_REMEMBERED: u32 = 4096;
/// A list with no more capacity than this is never shrunk. Otherwise steady frames would shrink and regrow it.
const LEAST_LIST_CAPACITY: usize = 64;
/// While no pool uses the heap, spare memory is looked at only once in this many drains. A look takes three locks,
/// which would be a third of the time of a small frame.
const DRAINS_PER_UPKEEP: u32 = 8;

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
        Self { peak: 0, age: 0, since_peak: 0, memory: DRAINS_REMEMBERED, forgotten: (0, 0) }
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
                self.forgotten = (self.peak, MOST_DRAINS_REMEMBERED);
            }
            (self.peak, self.age, self.since_peak) = (self.since_peak, 0, 0);
        }
    }

    /// Doubles its memory if a peak that it lately forgot is back. Guards drain at no fixed
    /// interval: one large one may come between any number of small ones.
    pub(super) fn learn(&mut self) {
        if self.forgotten.1 > 0 && self.peak > self.forgotten.0 / 2 {
            (self.memory, self.forgotten) = ((self.memory * 2).min(MOST_DRAINS_REMEMBERED), (0, 0));
        }
    }

    /// How many to keep.
    #[inline]
    pub(crate) fn kept(&self) -> usize {
        self.peak.saturating_add(self.peak / 2)
    }

    /// The capacity to shrink a list to. One that grows by doubling may be half empty.
    #[inline]
    pub(crate) fn room(&self) -> usize {
        self.kept().saturating_mul(2).max(LEAST_LIST_CAPACITY)
    }
}

/// Says at which drains to look at what is spare.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upkeep {
    drains: u32,
    /// Whether the last look left pages to give back.
    pub(crate) has_surplus: bool,
}

impl Upkeep {
    /// Counts a drain. If a look is due, it gives the number of drains to age each demand by.
    #[inline]
    pub(crate) fn count(&mut self, used_heap: bool) -> Option<u32> {
        // A new peak must not be aged by the drains that came before it.
        self.drains = if used_heap { 1 } else { self.drains + 1 };
        let is_due: bool = used_heap || self.has_surplus || self.drains >= DRAINS_PER_UPKEEP;
        is_due.then(|| std::mem::take(&mut self.drains))
    }
}
