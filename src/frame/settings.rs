//! A manager's settings. [`PoolManagerBuilder`](super::PoolManagerBuilder) documents each.

use std::time::Duration;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) drain_budget: Option<Duration>,
    pub(super) max_held_frames: u64,
    pub(super) barrier_timeout: Duration,
    pub(super) parallel_drain: bool,
}
