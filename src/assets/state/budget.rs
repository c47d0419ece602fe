//! Work in flight, and the line of loads that wait for room.
//!
//! Bytes are in flight while a running load has reserved them or waits for its home thread, and
//! then until a barrier has passed: for a new asset, so that a frame can see it and let it go; for an
//! evicted one, so that it is freed. The oldest load in the line may go over the budget once nothing
//! else could make room, so an asset of any size loads.

use std::collections::BTreeMap;

pub(in crate::assets) struct Budget {
    pub(super) limit: Option<u64>,
    pub(super) reserved: u64,
    pub(super) settling: u64,
    /// The loads that wait for a home thread, which will make room.
    pub(super) at_home: usize,
    /// What each waiting load needs, by its age.
    line: BTreeMap<u64, u64>,
    /// The workers that have a load and are not blocked.
    pub(in crate::assets) active_workers: usize,
    /// Those who block on a load or await one.
    pub(super) waiters: usize,
}

impl Budget {
    pub(super) fn new(limit: Option<u64>) -> Self {
        let line: BTreeMap<u64, u64> = BTreeMap::new();
        Self { limit, reserved: 0, settling: 0, line, active_workers: 0, at_home: 0, waiters: 0 }
    }

    pub(super) fn in_flight(&self) -> u64 {
        self.reserved + self.settling
    }

    pub(in crate::assets) fn join_line(&mut self, age: u64, bytes: u64) {
        self.line.insert(age, bytes);
        self.active_workers -= 1;
    }

    pub(in crate::assets) fn leave_line(&mut self, age: u64) {
        self.line.remove(&age);
        self.active_workers += 1;
    }

    pub(in crate::assets) fn may_pass(&self, age: u64) -> bool {
        let Some(limit) = self.limit else { return true };
        let Some((_, bytes)) = self.line.first_key_value().filter(|first| *first.0 == age) else {
            return false;
        };
        // A waiter may be the one who would have run the barrier, so nothing waits for one then.
        let settling: u64 = if self.waiters > 0 { 0 } else { self.settling };
        self.reserved + settling + bytes <= limit
            || (self.active_workers + self.at_home == 0 && settling == 0)
    }

    pub(in crate::assets) fn first_may_pass(&self) -> bool {
        self.line.keys().next().is_some_and(|&age| self.may_pass(age))
    }
}
