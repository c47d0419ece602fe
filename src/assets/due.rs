//! The callbacks that may run, which wait for a frame.

use std::collections::VecDeque;
use std::sync::{Mutex, Weak};

use super::entry::InFlight;
use super::guarded::lock;
use crate::Frame;

/// Who has callbacks. They belong to it, so that they are dropped with it.
pub(super) trait Recipient: Send + Sync {
    /// Runs the next one. False if this frame does not see the asset yet.
    fn call_next(&self, frame: &Frame) -> bool;
    /// Drops them all, since they will never run.
    fn abandon(&self);
}

/// It has a lock of its own, so that a frame does not wait for the workers.
#[derive(Default)]
pub(super) struct DueCallbacks(Mutex<VecDeque<(Weak<dyn Recipient>, InFlight)>>);

impl DueCallbacks {
    pub(super) fn push(&self, recipient: Weak<dyn Recipient>, token: InFlight) {
        lock(&self.0).push_back((recipient, token));
    }

    /// Runs those that are due now, and at least one, while `has_time`. Returns how many.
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
