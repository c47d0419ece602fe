//! `ManagerInner`, the state that all the handles of one manager share, and the two locks that protect it.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::closers::Closers;
use super::deadlines::Deadlines;
use super::gauge::Gauge;
use super::queue::BatchQueue;
use super::report::Totals;
use super::settings::Settings;
use super::turn::DrainTurn;
use crate::raw::sync::{AtomicUsize, Condvar, Mutex, MutexGuard};
use crate::raw::{Epochs, LockedEpochs, Upkeep};

/// The state that a manager's barriers share. Memory safety does not depend on any of it.
#[derive(Default)]
pub(super) struct BarrierState {
    pub(super) queue: BatchQueue,
    pub(super) deadlines: Deadlines,
    pub(super) turn: DrainTurn,
    pub(super) totals: Totals,
    /// Decides which barriers check for surplus memory. Each such check is an *upkeep*: see `decay`.
    pub(super) upkeep: Upkeep,
    /// The size of the heap's spare memory, as of the last upkeep.
    pub(super) heap_spare_bytes: usize,
    pub(super) has_warned_of_straggler: bool,
    pub(super) closers: Closers,
}

/// One manager: the [`Epochs`] that decide what is safe to release, and the state that decides when.
pub(super) struct ManagerInner {
    pub(super) epochs: Arc<Epochs>,
    pub(super) settings: Settings,
    /// How many `PoolManager` handles keep the manager alive. Relaxed is enough: the decision to shut down reads this
    /// under the lock of `epochs`, and everything that the shutdown touches is behind locks too.
    pub(super) handles: CachePadded<AtomicUsize>,
    pub(super) state: CachePadded<Mutex<BarrierState>>,
    /// Notified when a barrier ends its drain, whether as the leader or as an assistant. Wait on it with the lock of
    /// `state`.
    pub(super) drain_ended: CachePadded<Condvar>,
    pub(super) gauge: Arc<Gauge>,
    /// Each helper of a parallel drain owns a clone until it starts, so the strong count tells how many helpers have
    /// yet to start.
    pub(super) unstarted_helpers: Arc<()>,
}

/// The two locks that a barrier takes. `state` is the barrier lock, and is always taken first. `epochs` is the
/// manager's lock, which guards the ledger. Entering a frame may need the manager's lock, but never the barrier lock.
pub(super) struct Locks<'a> {
    pub(super) state: MutexGuard<'a, BarrierState>,
    pub(super) epochs: LockedEpochs<'a>,
}

impl ManagerInner {
    pub(super) fn new(settings: Settings) -> Self {
        let gauge: Arc<Gauge> = Arc::default();
        let listener: Arc<Gauge> = gauge.clone();
        Self {
            epochs: Arc::new(Epochs::new(move |growth| listener.add(growth))),
            settings,
            handles: CachePadded::new(AtomicUsize::new(0)),
            state: CachePadded::default(),
            drain_ended: CachePadded::default(),
            gauge,
            unstarted_helpers: Arc::default(),
        }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locks<'_> {
        Locks { state: self.state.lock(), epochs: self.epochs.lock() }
    }
}
