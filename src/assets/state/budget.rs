//! The memory budget for work in flight, and the line of loads that wait for room in it.
//!
//! Bytes are in flight in two phases. They are **reserved** while a load is running or waiting for its home thread.
//! They are then **settling** until a barrier has passed. A new asset settles so that a frame has the chance to see
//! it and release it. An evicted asset settles until it has been freed.
//!
//! The oldest load in the line may exceed the budget once nothing else could make room, so an asset of any size
//! loads.

use std::collections::BTreeMap;

pub(in crate::assets) struct Budget {
    pub(super) limit: Option<u64>,
    pub(super) reserved: u64,
    pub(super) settling: u64,
    /// The number of loads that wait for a home thread. They will make room when they finish.
    pub(super) at_home: usize,
    /// The bytes that each waiting load needs, keyed by its `Job::started_at`, so that the oldest is first.
    line: BTreeMap<u64, u64>,
    /// The number of workers that have a load and are not blocked.
    pub(in crate::assets) active_workers: usize,
    /// The number of threads and tasks that are blocking on a load or awaiting one.
    pub(super) waiters: usize,
}

impl Budget {
    pub(super) fn new(limit: Option<u64>) -> Self {
        Self {
            limit,
            reserved: 0,
            settling: 0,
            line: BTreeMap::new(),
            active_workers: 0,
            at_home: 0,
            waiters: 0,
        }
    }

    pub(super) fn in_flight(&self) -> u64 {
        self.reserved + self.settling
    }

    pub(in crate::assets) fn join_line(&mut self, started_at: u64, bytes: u64) {
        self.line.insert(started_at, bytes);
        self.active_workers -= 1;
    }

    pub(in crate::assets) fn leave_line(&mut self, started_at: u64) {
        self.line.remove(&started_at);
        self.active_workers += 1;
    }

    /// Whether the load that began at `started_at` may leave the line and reserve its bytes.
    pub(in crate::assets) fn may_pass(&self, started_at: u64) -> bool {
        let Some(limit) = self.limit else { return true };
        let Some((&oldest, &bytes)) = self.line.first_key_value() else { return false };
        if oldest != started_at {
            return false;
        }

        // A waiter may be the thread that would run the barrier. So ignore the settling bytes while there is a
        // waiter.
        let settling: u64 = if self.waiters > 0 { 0 } else { self.settling };
        let fits = self.reserved + settling + bytes <= limit;
        let nothing_can_make_room = self.active_workers + self.at_home == 0 && settling == 0;
        fits || nothing_can_make_room
    }

    pub(in crate::assets) fn first_may_pass(&self) -> bool {
        self.line.keys().next().is_some_and(|&started_at| self.may_pass(started_at))
    }
}
