//! Spare blocks between drains, and how many of them to keep.
//!
//! A pool draws blocks from its depot in batches, so `create` takes no lock between batches. A drain
//! fills lists of its own, and hands them back when it is done. The frames of one manager share a
//! depot, so a block may be made on one thread, die as another's child, and be used by a third.

#![deny(unsafe_code)]

use super::peak::{RecentPeak, WINDOW};
use crate::object::{Bins, Class};

/// Room for a frame's blocks to come back while the next frame is already drawing its own.
const HEADROOM: usize = 2;
/// Each drain frees this share of the excess, so a spike's end is no spike itself.
const DECAY_DIVISOR: usize = 8;
const LEAST_DECAY: usize = 64;
/// The longest that a depot which learns will remember a peak, or that it freed blocks, in drains.
const LONGEST_WINDOW: u32 = 4096;
/// Fewer blocks than this stay in the nearest caches, in any order.
const LARGE_DRAW: usize = 2048;
/// The blocks are put back in order after so many large draws.
const STITCH_PERIOD: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Demand {
    /// Blocks drawn since the last review.
    drawn: usize,
    peak: RecentPeak,
    /// Blocks that the last review wants freed.
    to_shed: usize,
    /// How many more drains it will remember having freed blocks.
    regret_for: u32,
    /// How often the window has doubled.
    doublings: u32,
    /// Reviews that followed a large draw.
    large_draws: u32,
}

impl Demand {
    fn cap(&self) -> usize {
        self.drawn.max(self.peak.get()).saturating_mul(HEADROOM)
    }
}

/// Its parts are boxed, or building one would take much of a small stack in a debug build.
pub(crate) struct Depot {
    spare: Box<Bins>,
    demand: Box<[Demand]>,
    learns: bool,
}

impl Depot {
    pub(crate) fn new() -> Self {
        Self {
            spare: Box::new(Bins::new()),
            demand: vec![Demand::default(); Class::COUNT].into(),
            learns: false,
        }
    }

    /// A depot for guards. One large guard may come between many small ones, so whenever this has to
    /// allocate what it lately freed, it remembers peaks for twice as many drains.
    pub(super) fn learning() -> Self {
        Self { learns: true, ..Self::new() }
    }

    /// Moves up to `wanted` blocks to `into`.
    pub(super) fn draw(&mut self, class: Class, wanted: usize, into: &Bins) {
        let demand: &mut Demand = &mut self.demand[class.index()];
        demand.drawn = demand.drawn.saturating_add(wanted);
        if self.learns
            && self.spare.len(class) < wanted
            && std::mem::take(&mut demand.regret_for) > 0
        {
            demand.doublings += u32::from(WINDOW << demand.doublings < LONGEST_WINDOW);
        }
        // The limit is unused here, but setting it puts the class on the list for review.
        self.spare.set_limit(class, 0);
        into.take_from(&self.spare, class, wanted);
    }

    /// Lets a drain's lists keep as many blocks as there is room for here.
    pub(crate) fn set_limits(&self, drain: &Bins) {
        for class in self.spare.classes() {
            let cap: usize = self.demand[class.index()].cap();
            drain.set_limit(class, cap.saturating_sub(self.spare.len(class)));
        }
    }

    pub(crate) fn take_back(&mut self, from: &Bins) {
        for class in from.classes() {
            self.spare.take_from(from, class, usize::MAX);
            from.set_limit(class, 0);
            from.tidy(class, self.demand[class.index()].cap());
        }
    }

    /// Ages the demand by `drains` drains. True if there are then blocks to [`shed`](Self::shed).
    pub(crate) fn review(&mut self, drains: u32) -> bool {
        let mut has_excess: bool = false;
        for class in self.spare.classes() {
            let demand: &mut Demand = &mut self.demand[class.index()];
            if demand.drawn >= LARGE_DRAW {
                demand.large_draws = (demand.large_draws + 1) % STITCH_PERIOD;
                if demand.large_draws == 0 {
                    self.spare.stitch(class, demand.drawn);
                }
            }
            demand.peak.record(
                std::mem::take(&mut demand.drawn),
                drains,
                WINDOW << demand.doublings,
            );
            let excess: usize = self.spare.len(class).saturating_sub(demand.cap());
            demand.to_shed = (excess / DECAY_DIVISOR).max(LEAST_DECAY).min(excess);
            if excess > 0 {
                (has_excess, demand.regret_for) = (true, LONGEST_WINDOW);
            } else {
                demand.regret_for = demand.regret_for.saturating_sub(drains);
            }
            self.spare.tidy(class, demand.cap());
        }
        has_excess
    }

    /// Frees up to `most` of the blocks that the last review gave up. True if more remain.
    pub(crate) fn shed(&mut self, mut most: usize) -> bool {
        for class in self.spare.classes() {
            let to_shed: &mut usize = &mut self.demand[class.index()].to_shed;
            let now: usize = most.min(*to_shed);
            self.spare.free(class, now);
            *to_shed -= now;
            most -= now;
            if *to_shed > 0 {
                return true;
            }
        }
        false
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new();
    }

    pub(crate) fn spare_bytes(&self) -> usize {
        self.spare.classes().map(|class| self.spare.len(class) * class.layout().size()).sum()
    }
}
