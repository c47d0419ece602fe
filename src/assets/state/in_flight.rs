//! Tokens that count in the budget for as long as they live. None may be dropped under the lock.

use std::sync::{Arc, Weak};

use super::table::{Relock, State, relock};
use crate::assets::entry::InFlight;

struct Settling {
    service: Weak<dyn Relock>,
    bytes: u64,
}

impl Drop for Settling {
    fn drop(&mut self) {
        relock(&self.service, |state| state.budget.settling -= self.bytes);
    }
}

/// Somebody is waiting for a load, and may be the one who would have run the barrier.
pub(in crate::assets) struct Waiting {
    service: Weak<dyn Relock>,
    /// No other has it.
    pub(in crate::assets) number: u64,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        relock(&self.service, |state| state.budget.waiters -= 1);
    }
}

impl State {
    /// Keeps `bytes` in flight until the next barrier, and until the result is dropped.
    pub(super) fn settle_at_barrier(&mut self, bytes: u64) -> InFlight {
        self.budget.limit.filter(|_| bytes > 0)?;
        self.budget.settling += bytes;
        let token: Arc<Settling> = Arc::new(Settling { service: self.service.clone(), bytes });
        let until_barrier: Arc<Settling> = token.clone();
        self.manager.defer(move || drop(until_barrier));
        Some(token)
    }

    pub(in crate::assets) fn begin_waiting(&mut self) -> Waiting {
        self.budget.waiters += 1;
        Waiting { service: self.service.clone(), number: self.tick() }
    }
}
