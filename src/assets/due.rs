//! The queue of callbacks that are **due**: their loads have finished, and they wait for `Assets::update` to run
//! them.

use std::collections::VecDeque;
use std::sync::{Mutex, Weak};

use super::entry::InFlight;
use super::guarded::lock;
use crate::Frame;

/// The owner of some callbacks. The queue holds it weakly, so that the callbacks are dropped with their owner.
pub(super) trait Recipient: Send + Sync {
    /// Runs the next callback. Returns false, and runs nothing, if `frame` does not see the asset yet.
    fn call_next(&self, frame: &Frame) -> bool;
    /// Drops all the callbacks, since they will never run.
    fn abandon(&self);
}

/// One item per due callback. The queue has its own lock, so that a frame does not wait for the workers.
#[derive(Default)]
pub(super) struct DueCallbacks(Mutex<VecDeque<(Weak<dyn Recipient>, InFlight)>>);

impl DueCallbacks {
    pub(super) fn push(&self, recipient: Weak<dyn Recipient>, token: InFlight) {
        lock(&self.0).push_back((recipient, token));
    }

    /// Runs the callbacks that are due now, checking `has_time` only after each one. Returns how many ran.
    pub(super) fn deliver(&self, frame: &Frame, has_time: impl Fn() -> bool) -> usize {
        let (waiting, mut delivered): (usize, usize) = (lock(&self.0).len(), 0);
        for (recipient, token) in std::iter::from_fn(|| lock(&self.0).pop_front()).take(waiting) {
            match recipient.upgrade().map(|recipient| recipient.call_next(frame)) {
                Some(false) => {
                    self.push(recipient, token);
                    continue;
                }
                Some(true) => delivered += 1,
                None => {}
            }
            if !has_time() {
                break;
            }
        }
        delivered
    }
}

impl Drop for DueCallbacks {
    fn drop(&mut self) {
        lock(&self.0).iter().filter_map(|due| due.0.upgrade()).for_each(|it| it.abandon());
    }
}
