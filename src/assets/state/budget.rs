//! Work in flight, and the line of loads that wait for room.
//!
//! Bytes are in flight while a running load has reserved them, and then until a barrier has passed:
//! for a new asset, so that a frame can see it and let it go; for an evicted one, so that it is freed.
//! The oldest load in the line may go over the budget once nothing else could make room, so an asset
//! of any size loads.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::State;
use crate::assets::shared::Shared;

pub(in crate::assets) struct Budget {
    limit: Option<u64>,
    pub(super) reserved: u64,
    settling: u64,
    /// What each waiting load needs, by its age.
    line: BTreeMap<u64, u64>,
    /// The workers that have a load and are not blocked.
    pub(in crate::assets) active_workers: usize,
    urges: usize,
}

impl Budget {
    pub(super) fn new(limit: Option<u64>) -> Self {
        let line: BTreeMap<u64, u64> = BTreeMap::new();
        Self { limit, reserved: 0, settling: 0, line, active_workers: 0, urges: 0 }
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
        let settling: u64 = if self.urges > 0 { 0 } else { self.settling };
        self.reserved + settling + bytes <= limit || (self.active_workers == 0 && settling == 0)
    }

    pub(in crate::assets) fn first_may_pass(&self) -> bool {
        self.line.keys().next().is_some_and(|&age| self.may_pass(age))
    }
}

/// Bytes that are in flight until this is dropped, which must not be under the lock.
pub(in crate::assets) struct Settling {
    shared: Weak<Shared>,
    bytes: u64,
}

impl Drop for Settling {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.lock().budget.settling -= self.bytes;
        }
    }
}

/// Somebody is waiting for a load, and may be the one who would have run the barrier.
pub(in crate::assets) struct Urge {
    shared: Weak<Shared>,
    /// No other has it.
    pub(in crate::assets) number: u64,
}

impl Drop for Urge {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.lock().budget.urges -= 1;
        }
    }
}

impl State {
    /// Keeps `bytes` in flight until the next barrier, and until the result is dropped.
    pub(super) fn settle_at_barrier(&mut self, bytes: u64) -> Option<Arc<Settling>> {
        self.budget.limit.filter(|_| bytes > 0)?;
        self.budget.settling += bytes;
        let token: Arc<Settling> = Arc::new(Settling { shared: self.shared.clone(), bytes });
        let until_barrier: Arc<Settling> = token.clone();
        self.manager.defer(move || drop(until_barrier));
        Some(token)
    }

    pub(in crate::assets) fn urge(&mut self) -> Urge {
        self.budget.urges += 1;
        Urge { shared: self.shared.clone(), number: self.tick() }
    }
}
