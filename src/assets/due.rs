//! The queue of callbacks that are **due**: their loads have finished, and they wait for `Assets::update` to run
//! them.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, Weak};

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

type CallbackQueue = VecDeque<(Weak<dyn Recipient>, InFlight)>;

/// One item per due callback.
///
/// A worker may lose its core while it holds a lock, and a frame that needs that lock would then wait for
/// milliseconds. So workers add to one queue, and a frame moves all of that to a second queue in one step.
#[derive(Default)]
pub(super) struct DueCallbacks {
    incoming: Mutex<CallbackQueue>,
    /// The items that an update has taken, and has not had time for yet. Lock this before `incoming`.
    taken: Mutex<CallbackQueue>,
}

impl DueCallbacks {
    pub(super) fn push(&self, recipient: Weak<dyn Recipient>, token: InFlight) {
        lock(&self.incoming).push_back((recipient, token));
    }

    /// Takes the incoming items, and returns how many items are now waiting.
    fn take_incoming(&self) -> usize {
        let mut taken: MutexGuard<'_, CallbackQueue> = lock(&self.taken);
        taken.append(&mut lock(&self.incoming));
        taken.len()
    }

    /// Runs the callbacks that are due now, checking `has_time` only after each one. Returns how many ran.
    pub(super) fn deliver(&self, frame: &Frame, has_time: impl Fn() -> bool) -> usize {
        let waiting: usize = self.take_incoming();
        let mut delivered: usize = 0;
        for _ in 0..waiting {
            // The lock is released at the end of this statement, before the callback runs.
            let Some((recipient, token)) = lock(&self.taken).pop_front() else { break };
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
        self.take_incoming();
        for (recipient, _) in lock(&self.taken).iter() {
            if let Some(recipient) = recipient.upgrade() {
                recipient.abandon();
            }
        }
    }
}
