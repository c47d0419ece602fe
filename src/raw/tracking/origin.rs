//! Where and when an object is made: its thread, its manager, its frame and the last checkpoint.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::Thread;

use crate::raw::thread;

/// How many checkpoints have been taken. Relaxed is enough: if an object's creation happens after a checkpoint, the
/// synchronisation that orders the two events also makes the increment visible.
static CHECKPOINTS: AtomicU64 = AtomicU64::new(0);

pub(crate) fn next_checkpoint() -> u64 {
    CHECKPOINTS.fetch_add(1, Ordering::Relaxed) + 1
}

pub(in crate::raw) fn note_frame(frame: u64) {
    thread::with(|thread| {
        let (_, manager) = thread.last_frame_and_manager.get();
        thread.last_frame_and_manager.set((Some(frame), manager));
    });
}

pub(in crate::raw) fn note_manager(manager: impl FnOnce() -> Option<u64>) {
    let manager: Option<u64> = manager();
    thread::with(|thread| {
        let (frame, _) = thread.last_frame_and_manager.get();
        thread.last_frame_and_manager.set((frame, manager));
    });
}

/// What the code that creates an object knows about its origin. `complete` fills in the rest from the thread's
/// state.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Origin {
    manager_and_frame: Option<(u64, u64)>,
    pub(super) is_pooled: bool,
}

impl Origin {
    pub(in crate::raw) const NONE: Self = Self { manager_and_frame: None, is_pooled: false };

    pub(in crate::raw) const fn in_frame(manager: u64, frame: u64) -> Self {
        Self { manager_and_frame: Some((manager, frame)), is_pooled: false }
    }

    /// Notes that a pool owns the object's first count.
    pub(in crate::raw) const fn pooled(self) -> Self {
        Self { is_pooled: true, ..self }
    }

    pub(super) fn complete(self) -> Birth {
        let (frame, manager): (Option<u64>, Option<u64>) = match self.manager_and_frame {
            Some((manager, frame)) => (Some(frame), Some(manager)),
            None => thread::with(|thread| thread.last_frame_and_manager.get()),
        };
        Birth {
            checkpoint: CHECKPOINTS.load(Ordering::Relaxed),
            thread: std::thread::current(),
            manager: manager.unwrap_or(0),
            frame: frame.unwrap_or(u64::MAX),
        }
    }
}

/// Where and when an object was created. Every object has one, so it uses sentinels rather than `Option`s: a
/// `manager` of 0 means no manager, and a `frame` of `u64::MAX` means no frame.
pub(crate) struct Birth {
    pub(crate) checkpoint: u64,
    pub(crate) thread: Thread,
    pub(crate) manager: u64,
    frame: u64,
}

impl Birth {
    pub(super) fn frame(&self) -> Option<u64> {
        (self.frame != u64::MAX).then_some(self.frame)
    }
}
