//! How a node, on any thread, tells the schedulers of its jobs to look at it again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// The numbers of one scheduler's jobs whose nodes have news.
#[derive(Default)]
pub(super) struct Mailbox(Mutex<Vec<u64>>);

impl Mailbox {
    pub(super) fn lock(&self) -> MutexGuard<'_, Vec<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One job's link to its node. The job owns it. Its flags guard no data, so they are Relaxed.
pub(super) struct Tie {
    pub(super) job: u64,
    pub(super) mailbox: Arc<Mailbox>,
    /// It changes only under the mailbox's lock, and keeps a job from being there twice.
    pub(super) is_posted: AtomicBool,
    /// The node has been cleaned up, or has died.
    pub(super) is_cut: AtomicBool,
}

impl Tie {
    fn post(&self) {
        let mut mailbox: MutexGuard<'_, Vec<u64>> = self.mailbox.lock();
        if !self.is_posted.swap(true, Ordering::Relaxed) {
            mailbox.push(self.job);
        }
    }
}

/// A node's ties. Dropping them cuts them.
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
