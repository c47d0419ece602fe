//! Decides how much spare memory to keep.
//!
//! One rule covers pages, chunks, idle pools and the capacity of lists: keep 1.5 times the recent peak of use. Anything
//! more is the **surplus**. Time is measured in drains. `Demand` tracks the peak, and `Upkeep` decides at which drains
//! to check for a surplus.

/// A peak is remembered for this many drains, so that a varying load does not keep freeing and reallocating.
const DRAINS_REMEMBERED: u32 = if crate::raw::sync::MODELLED { 1 } else { 10 };
/// The most drains that [`Demand::extend_lifetime_if_peak_returned`] can extend a peak's life to. If one guard in every
/// few thousand needs many pages, the heap then still has those pages for the next such guard.
const MOST_DRAINS_REMEMBERED: u32 = 4096;
/// A list with no more capacity than this is never shrunk. Otherwise steady frames would shrink and regrow it.
const LEAST_LIST_CAPACITY: usize = 64;
/// While no pool takes memory from the heap or returns any, spare memory is checked only once in this many drains. A
/// check takes three locks, which would be a third of the time of a small frame.
const DRAINS_PER_UPKEEP: u32 = 8;

/// The recent peak use of one resource.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    peak: usize,
    /// The number of drains since the peak.
    peak_age: u32,
    /// The most that was needed since the peak. It becomes the peak when the current one expires.
    since_peak: usize,
    /// The number of drains for which a peak is remembered.
    peak_lifetime: u32,
    /// The last peak that expired while the need was less than half of it.
    expired_peak: usize,
    /// For how many more drains a return of `expired_peak` doubles `peak_lifetime`.
    drains_to_watch: u32,
}

impl Default for Demand {
    fn default() -> Self {
        Self {
            peak: 0,
            peak_age: 0,
            since_peak: 0,
            peak_lifetime: DRAINS_REMEMBERED,
            expired_peak: 0,
            drains_to_watch: 0,
        }
    }
}

impl Demand {
    /// Records that this much of the resource is in use.
    #[inline]
    pub(crate) fn note(&mut self, needed: usize) {
        if needed >= self.peak {
            self.peak = needed;
            self.peak_age = 0;
            self.since_peak = 0;
        } else {
            self.since_peak = self.since_peak.max(needed);
        }
    }

    /// Records that `drains` more drains have run. The peak expires once it is older than its lifetime.
    #[inline]
    pub(crate) fn age(&mut self, drains: u32) {
        self.peak_age += drains;
        self.drains_to_watch = self.drains_to_watch.saturating_sub(drains);
        if self.peak_age > self.peak_lifetime {
            if self.since_peak < self.peak / 2 {
                self.expired_peak = self.peak;
                self.drains_to_watch = MOST_DRAINS_REMEMBERED;
            }
            self.peak = self.since_peak;
            self.peak_age = 0;
            self.since_peak = 0;
        }
    }

    /// Doubles the time for which peaks are remembered, if a recently expired peak has returned. Guards need this
    /// because they drain at no fixed interval: a large guard may follow any number of small ones.
    pub(super) fn extend_lifetime_if_peak_returned(&mut self) {
        if self.drains_to_watch > 0 && self.peak > self.expired_peak / 2 {
            self.peak_lifetime = (self.peak_lifetime * 2).min(MOST_DRAINS_REMEMBERED);
            self.expired_peak = 0;
            self.drains_to_watch = 0;
        }
    }

    /// The amount to keep: 1.5 times the peak.
    #[inline]
    pub(crate) fn amount_to_keep(&self) -> usize {
        self.peak.saturating_add(self.peak / 2)
    }

    /// The capacity to shrink a list to. It is twice `amount_to_keep`, because a list that grows by doubling may be
    /// half empty.
    #[inline]
    pub(crate) fn list_capacity(&self) -> usize {
        self.amount_to_keep().saturating_mul(2).max(LEAST_LIST_CAPACITY)
    }
}

/// Decides at which drains to check for surplus memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upkeep {
    drains: u32,
    /// Whether the last check found a surplus. If so, the next drain checks again.
    pub(crate) has_surplus: bool,
}

impl Upkeep {
    /// Counts a drain. `used_heap` says whether a pool has taken memory from the heap, or returned any, since the
    /// previous call. If a check is due, returns the number of drains to age each `Demand` by.
    #[inline]
    pub(crate) fn count(&mut self, used_heap: bool) -> Option<u32> {
        // A new peak must not be aged by the drains that came before it.
        self.drains = if used_heap { 1 } else { self.drains + 1 };
        let is_due: bool = used_heap || self.has_surplus || self.drains >= DRAINS_PER_UPKEEP;
        if is_due { Some(std::mem::take(&mut self.drains)) } else { None }
    }
}
