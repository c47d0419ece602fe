//! What a manager's handles and slots share. It outlives the manager, for the slots' sake.

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::builder::PoolManagerBuilder;
use super::drain::Drain;
use super::ledger::Ledger;
use super::report::Totals;
use super::stamp::Lane;
use crate::object::Entry;
use crate::pool::stack::{Afterwards, Sink, StackEntry};
use crate::pool::{Depot, FillGauge, OwnedPool, Pool};
use crate::sync::{Arc, Condvar, Mutex, MutexGuard, unique_id};

/// The gauge hears of loose counts this many at a time.
const GAUGE_STEP: usize = 1024;

pub(super) struct State {
    pub(super) ledger: Ledger,
    /// False once the last handle has gone. No frame exists then.
    pub(super) is_alive: bool,
    /// `None` while a drain runs.
    pub(super) drain: Option<Box<Drain>>,
    /// How many threads are in [`Shared::wait`], so that nobody else pays for a wake-up.
    waiters: usize,
    pub(super) totals: Totals,
    pub(super) has_warned_of_straggler: bool,
}

pub(super) struct Shared {
    pub(super) id: u64,
    pub(super) lane: Lane,
    pub(super) settings: PoolManagerBuilder,
    pub(super) depot: Arc<Mutex<Depot>>,
    pub(super) gauge: std::sync::Arc<FillGauge>,
    state: CachePadded<Mutex<State>>,
    /// A closed frame was let go, or a drain ended.
    changed: Condvar,
}

impl Shared {
    pub(super) fn new(settings: PoolManagerBuilder) -> Self {
        let state: State = State {
            ledger: Ledger::new(),
            is_alive: true,
            drain: Some(Box::new(Drain::new())),
            waiters: 0,
            totals: Totals::default(),
            has_warned_of_straggler: false,
        };
        Self {
            id: unique_id(),
            lane: Lane::take(),
            settings,
            depot: Arc::new(Mutex::new(Depot::new())),
            gauge: std::sync::Arc::default(),
            state: CachePadded::new(Mutex::new(state)),
            changed: Condvar::new(),
        }
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn wait<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        most: Duration,
    ) -> MutexGuard<'a, State> {
        state.waiters += 1;
        state = self.changed.wait(state, most);
        state.waiters -= 1;
        state
    }

    pub(super) fn wake(&self, state: &State) {
        if state.waiters > 0 {
            self.changed.notify_all();
        }
    }

    /// Gives a count to the open frame. If the manager is gone, it is released afterwards.
    #[must_use]
    pub(super) fn add(&self, state: &mut State, entry: Entry, is_retired: bool) -> Afterwards {
        if !state.is_alive {
            return Some(Box::new(move || drop(entry)));
        }
        let entries = &mut state.ledger.loose_batch(is_retired).entries;
        entries.push(entry);
        entries.len().is_multiple_of(GAUGE_STEP).then(|| -> Box<dyn FnOnce()> {
            let gauge: std::sync::Arc<FillGauge> = self.gauge.clone();
            Box::new(move || gauge.add(GAUGE_STEP))
        })
    }

    pub(super) fn retire(&self, entry: Entry) {
        let afterwards: Afterwards = self.add(&mut self.lock(), entry, true);
        finish(afterwards);
    }
}

/// Call it with no lock held.
#[inline]
pub(super) fn finish(afterwards: Afterwards) {
    if let Some(afterwards) = afterwards {
        afterwards();
    }
}

impl Sink for Shared {
    fn accept(&self, entry: Entry) -> Afterwards {
        self.add(&mut self.lock(), entry, false)
    }

    fn contains(&self, address: usize) -> bool {
        let state: MutexGuard<'_, State> = self.lock();
        let in_pool = |pool: &OwnedPool| -> bool {
            // SAFETY: the pool is lent to this very thread, and the lock keeps its frame open.
            let pool: &Pool = unsafe { pool.as_ptr().as_ref() };
            pool.contains_address(address)
        };
        state.ledger.autoreleased().any(|entries| entries.contains(address))
            || state.ledger.own_open_pool().is_some_and(in_pool)
    }

    fn describe(&self) -> StackEntry {
        let len: usize = self.lock().ledger.autoreleased().map(|entries| entries.len()).sum();
        StackEntry { name: None, is_manager: true, len, is_clearing: false }
    }

    fn manager_id(&self) -> Option<u64> {
        Some(self.id)
    }
}
