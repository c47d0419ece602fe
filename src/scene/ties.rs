//! How a node tells a scheduler that its jobs must start, stop or end.
//!
//! A node may change on any thread, while a scheduler stays on one. So the node posts each job's number to the
//! scheduler's *mailbox*, which the scheduler reads at the start of its next run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// The numbers of the jobs that one scheduler must check before its next run.
#[derive(Default)]
pub(super) struct Mailbox(Mutex<Vec<u64>>);

impl Mailbox {
    pub(super) fn lock(&self) -> MutexGuard<'_, Vec<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A *tie* links one job to its node, and the job owns the tie. The tie's flags guard no other data, so they are
/// Relaxed.
pub(super) struct Tie {
    pub(super) job: u64,
    pub(super) mailbox: Arc<Mailbox>,
    /// Whether the job is in the mailbox, so that it is not posted twice. It changes only under the mailbox's lock.
    pub(super) is_posted: AtomicBool,
    /// Whether the tie is *cut*: the node has been cleaned up or destroyed, so the job must end.
    pub(super) is_cut: AtomicBool,
}

impl Tie {
    fn post(&self) {
        let mut mailbox = self.mailbox.lock();
        if !self.is_posted.swap(true, Ordering::Relaxed) {
            mailbox.push(self.job);
        }
    }
}

/// The ties of one node's jobs. Dropping this cuts them all.
#[derive(Default)]
pub(super) struct Ties(Vec<Weak<Tie>>);

impl Ties {
    pub(super) fn add(&mut self, tie: &Arc<Tie>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|other| other.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(tie));
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Arc<Tie>> {
        self.0.iter().filter_map(Weak::upgrade)
    }

    pub(super) fn post(&self) {
        self.iter().for_each(|tie| tie.post());
    }
}

impl Drop for Ties {
    fn drop(&mut self) {
        self.iter().for_each(|tie| tie.is_cut.store(true, Ordering::Relaxed));
        self.post();
    }
}
