//! What a manager's handles share.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::queue::Queue;
use crate::raw::Epochs;
use crate::raw::sync::{AtomicUsize, Condvar, Mutex};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) drain_budget: Option<Duration>,
    pub(super) max_held_frames: u64,
    pub(super) barrier_timeout: Duration,
    pub(super) parallel_drain: bool,
}

pub(super) struct Service {
    pub(super) epochs: Arc<Epochs>,
    pub(super) settings: Settings,
    /// The `PoolManager`s that count. Whoever reads it for a decision holds the core's lock, and all
    /// that the decision touches is behind locks too, so it is Relaxed.
    pub(super) handles: CachePadded<AtomicUsize>,
    /// It is locked before any lock of the core's.
    pub(super) queue: CachePadded<Mutex<Queue>>,
    pub(super) drain_ended: CachePadded<Condvar>,
    /// Each helper of a parallel drain has a clone until it starts.
    pub(super) helper_tickets: Arc<()>,
}

impl Service {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            epochs: Arc::new(Epochs::new(settings.max_held_frames, settings.barrier_timeout)),
            settings,
            handles: CachePadded::new(AtomicUsize::new(0)),
            queue: CachePadded::default(),
            drain_ended: CachePadded::default(),
            helper_tickets: Arc::default(),
        }
    }
}
