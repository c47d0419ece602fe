//! A **stock** is a bounded store of bundles. It keeps only as many of each size class as the program reuses.
//!
//! Each class has a **quota**, the most bundles of that class that the stock keeps. The quota starts at zero, and grows
//! when the stock cannot supply a bundle after it has refused to keep one, since keeping that bundle would have helped.
//! So a spike that happens once leaves nothing behind, and a thread that only drops objects stocks nothing.
//!
//! For example, suppose that each frame needs 10 bundles of one class, and then frees them. The stock refuses all 10 in
//! the first frame. In the second frame it fails to supply 10, which raises the quota to 10, so it keeps them when they
//! are freed. From the third frame on, the stock supplies all 10.
//!
//! A **review** lowers each quota to the number of bundles that were in use since the previous review: the difference
//! between the most and the fewest that were held. Bundles beyond the new quota are the **surplus**, which is freed
//! later. Reviews are triggered by barriers, and by bundles that are within their quota but would exceed the stock's
//! limit in bytes. So the space goes to the sizes that are in use, even in a program that has no frames.

use super::class::Class;
use super::list::Bundle;

/// About a second at 60 frames a second.
const BARRIERS_PER_QUOTA_REVIEW: usize = 64;

/// A stock's bundles of one size class.
struct ClassBin {
    bundles: Vec<Bundle>,
    quota: u32,
    /// The number of bundles refused since the last review, minus those that have already raised the quota.
    refused: u32,
    /// The fewest and the most bundles that the bin has held since the last review.
    fewest: u32,
    most: u32,
}

impl ClassBin {
    fn len(&self) -> u32 {
        self.bundles.len() as u32
    }
}

/// A store of bundles whose total size is at most `LIMIT` bytes.
pub(super) struct Stock<const LIMIT: usize> {
    bins: [ClassBin; Class::COUNT],
    bytes: usize,
    /// A review is due when this reaches `LIMIT`. A barrier adds `LIMIT / BARRIERS_PER_QUOTA_REVIEW`, and a bundle that
    /// finds no room within `LIMIT` adds its size.
    review_progress: usize,
    /// Whether any bin may hold more than its quota.
    has_surplus: bool,
}

impl<const LIMIT: usize> Default for Stock<LIMIT> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const LIMIT: usize> Stock<LIMIT> {
    pub(super) const fn new() -> Self {
        const EMPTY: ClassBin =
            ClassBin { bundles: Vec::new(), quota: 0, refused: 0, fewest: 0, most: 0 };
        Self { bins: [EMPTY; Class::COUNT], bytes: 0, review_progress: 0, has_surplus: false }
    }

    /// Takes the newest bundle of the class. If there is none, the class's quota may grow.
    pub(super) fn take(&mut self, class: Class) -> Option<Bundle> {
        let bundle: Option<Bundle> = self.pop(class.index());
        let bin: &mut ClassBin = &mut self.bins[class.index()];
        if bundle.is_none() && bin.refused > 0 {
            bin.refused -= 1;
            bin.quota = bin.quota.saturating_add(1);
        }
        bundle
    }

    /// Offers a bundle to the stock. Returns any bundle that the stock does not keep: either the offered one, or a
    /// surplus one that was evicted to make room.
    pub(super) fn offer(&mut self, bundle: Bundle) -> Option<Bundle> {
        let bin: &mut ClassBin = &mut self.bins[bundle.class().index()];
        if bin.len() >= bin.quota {
            bin.refused = bin.refused.saturating_add(1);
            return Some(bundle);
        }

        let mut evicted: Option<Bundle> = None;
        if self.bytes + bundle.bytes() > LIMIT {
            self.advance_towards_review(bundle.bytes());
            evicted = self.take_surplus();
        }
        if self.bytes + bundle.bytes() > LIMIT {
            // An evicted bundle that was too small to make room is simply freed.
            return Some(bundle);
        }

        let bytes: usize = bundle.bytes();
        let bin: &mut ClassBin = &mut self.bins[bundle.class().index()];
        bin.bundles.push(bundle);
        bin.most = bin.most.max(bin.len());
        self.bytes += bytes;
        evicted
    }

    /// Counts barriers towards the next review. Returns whether the stock may now have a surplus.
    pub(super) fn count_barriers(&mut self, barriers: u32) -> bool {
        if self.bytes > 0 {
            self.advance_towards_review(LIMIT / BARRIERS_PER_QUOTA_REVIEW * barriers as usize);
        }
        self.has_surplus
    }

    /// Takes out one bundle that is over its class's quota.
    pub(super) fn take_surplus(&mut self) -> Option<Bundle> {
        if !self.has_surplus {
            return None;
        }
        let index: Option<usize> = self.bins.iter().position(|bin| bin.len() > bin.quota);
        self.has_surplus = index.is_some();
        let index: usize = index?;

        let bundle: Option<Bundle> = self.pop(index);
        let bundles: &mut Vec<Bundle> = &mut self.bins[index].bundles;
        if bundles.is_empty() {
            bundles.shrink_to_fit();
        }
        bundle
    }

    fn pop(&mut self, index: usize) -> Option<Bundle> {
        let bin: &mut ClassBin = &mut self.bins[index];
        let bundle: Bundle = bin.bundles.pop()?;
        bin.fewest = bin.fewest.min(bin.len());
        self.bytes -= bundle.bytes();
        Some(bundle)
    }

    /// Adds `by` to the progress towards the next review, and runs that review if it is now due.
    fn advance_towards_review(&mut self, by: usize) {
        self.review_progress += by;
        if self.review_progress < LIMIT {
            return;
        }
        for bin in &mut self.bins {
            bin.quota = bin.quota.min(bin.most - bin.fewest);
            bin.fewest = bin.len();
            bin.most = bin.len();
            bin.refused = 0;
        }
        self.review_progress = 0;
        self.has_surplus = true;
    }
}
