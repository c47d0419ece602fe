//! Tokens that count in the memory budget for as long as they are alive. Their destructors lock the state, so a
//! token must never be dropped while the state is locked.

use std::sync::{Arc, Weak};

use super::table::{Relock, State, relock};
use crate::assets::entry::InFlight;

/// Counts `bytes` in `Budget::settling`.
struct Settling {
    service: Weak<dyn Relock>,
    bytes: u64,
}

impl Drop for Settling {
    fn drop(&mut self) {
        relock(&self.service, |state| state.budget.settling -= self.bytes);
    }
}

/// Counts a thread or task that is waiting for a load. The budget must know, because that waiter may be the one
/// that would have run the barrier.
pub(in crate::assets) struct WaitToken {
    service: Weak<dyn Relock>,
    /// A unique number, which is the key of this waiter's wakers.
    pub(in crate::assets) number: u64,
}

impl Drop for WaitToken {
    fn drop(&mut self) {
        relock(&self.service, |state| state.budget.waiters -= 1);
    }
}

impl State {
    /// Keeps `bytes` in flight until the next barrier has passed and the returned token has been dropped.
    pub(super) fn keep_in_flight(&mut self, bytes: u64) -> InFlight {
        if self.budget.limit.is_none() || bytes == 0 {
            return None;
        }
        self.budget.settling += bytes;
        let token = Arc::new(Settling { service: self.service.clone(), bytes });
        let until_barrier: Arc<Settling> = token.clone();
        self.manager.defer(move || drop(until_barrier));
        Some(token)
    }

    pub(in crate::assets) fn begin_waiting(&mut self) -> WaitToken {
        self.budget.waiters += 1;
        WaitToken { service: self.service.clone(), number: self.tick() }
    }
}
