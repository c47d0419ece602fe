//! Where and when an object is made: its thread, its manager, its frame and the checkpoint epoch.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::Thread;

use crate::sync::{lasting_local, thread_id};

lasting_local! {
    /// The frame that this thread last entered or pooled into.
    LastFrame: Option<u64> = None
}
lasting_local! {
    /// The manager nearest the top of this thread's stack.
    Attached: Option<u64> = None
}
lasting_local! {
    /// The thread that was last put in `THREADS` from here.
    Introduced: u64 = 0
}

/// Each thread that has made an object, by id. A record keeps the id alone, which costs no count.
static THREADS: Mutex<Vec<(u64, Thread)>> = Mutex::new(Vec::new());

/// How many checkpoints have been taken. Relaxed is enough: an object that is made after a
/// checkpoint is ordered after it by whatever makes it "after".
static EPOCH: AtomicU64 = AtomicU64::new(0);

pub(crate) fn next_epoch() -> u64 {
    EPOCH.fetch_add(1, Ordering::Relaxed) + 1
}

pub(crate) fn note_frame(frame: u64) {
    LastFrame::set(Some(frame));
}

pub(crate) fn note_manager(manager: impl FnOnce() -> Option<u64>) {
    Attached::set(manager());
}

/// What the maker of an object knows of it. The thread supplies the rest.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    manager_and_frame: Option<(u64, u64)>,
    pub(super) is_pooled: bool,
}

impl Origin {
    pub(crate) const PLAIN: Self = Self { manager_and_frame: None, is_pooled: false };

    pub(crate) const fn in_frame(manager: u64, frame: u64) -> Self {
        Self { manager_and_frame: Some((manager, frame)), is_pooled: false }
    }

    /// The object's first count is a pool's.
    pub(crate) const fn pooled(self) -> Self {
        Self { is_pooled: true, ..self }
    }

    pub(super) fn complete(self) -> Birth {
        let thread: u64 = thread_id();
        if Introduced::get() != thread {
            Introduced::set(thread);
            let mut threads = THREADS.lock().unwrap_or_else(PoisonError::into_inner);
            let place: usize = threads.partition_point(|&(id, _)| id < thread);
            threads.insert(place, (thread, std::thread::current()));
        }
        let (manager, frame): (Option<u64>, Option<u64>) = match self.manager_and_frame {
            Some((manager, frame)) => (Some(manager), Some(frame)),
            None => (Attached::get(), LastFrame::get()),
        };
        Birth {
            epoch: EPOCH.load(Ordering::Relaxed),
            thread,
            manager: manager.unwrap_or(0),
            frame: frame.unwrap_or(u64::MAX),
        }
    }
}

/// Packed, since there is one for each object: no manager is 0, and no frame is `u64::MAX`.
pub(crate) struct Birth {
    pub(crate) epoch: u64,
    pub(crate) thread: u64,
    pub(crate) manager: u64,
    frame: u64,
}

impl Birth {
    pub(super) fn frame(&self) -> Option<u64> {
        (self.frame != u64::MAX).then_some(self.frame)
    }

    pub(super) fn thread_handle(&self) -> Thread {
        let threads = THREADS.lock().unwrap_or_else(PoisonError::into_inner);
        threads[threads.partition_point(|&(id, _)| id < self.thread)].1.clone()
    }
}
