//! Picks the live objects that a leak report covers.

use std::thread::{self, ThreadId};

use super::report::LeakReport;
use crate::frame::PoolManager;
use crate::raw::tracking;

impl LeakReport {
    /// Every live object in the process.
    ///
    /// An object's line is that of the call that made it. For `collect` or `map(Ref::new)` that is a
    /// line of the standard library: write `Ref::from_iter(..)` or a closure to get your own.
    #[must_use]
    pub fn all() -> Self {
        Self::of(|_| true)
    }
}

/// A point in time, to ask what was made since and still lives.
///
/// It covers the thread that took it, and the managers that it is told to
/// [include](Self::including). So a test is not troubled by others in the same process.
///
/// ```
/// use ebbpool::{LeakCheckpoint, PoolManager};
/// use rayon::prelude::*;
///
/// let manager = PoolManager::new();
/// let checkpoint = LeakCheckpoint::new().including(&manager);
///
/// let frame = manager.enter();
/// let level: Vec<_> = (0..10).into_par_iter().map(|id| frame.create(id).retain()).collect();
/// frame.end();
/// assert_eq!(checkpoint.report().len(), 10);
///
/// drop(level);
/// assert!(checkpoint.report().is_empty(), "{}", checkpoint.report());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LeakCheckpoint {
    start: u64,
    end: u64,
    /// `None` for every thread.
    thread: Option<ThreadId>,
    managers: Vec<u64>,
}

impl LeakCheckpoint {
    /// Covers what this thread makes from now on.
    pub fn new() -> Self {
        Self { thread: Some(thread::current().id()), ..Self::all_threads() }
    }

    /// Covers what any thread makes from now on.
    pub fn all_threads() -> Self {
        Self {
            start: tracking::next_checkpoint(),
            end: u64::MAX,
            thread: None,
            managers: Vec::new(),
        }
    }

    /// Also covers what any thread makes in this manager's frames, in its drains, or while it is
    /// [attached](PoolManager::attach), and its assets. A plain `Ref::new` on another thread belongs
    /// to no manager.
    pub fn including(mut self, manager: &PoolManager) -> Self {
        self.managers.push(manager.epochs().id());
        self
    }

    /// Covers nothing that is made from now on. Calling it again changes nothing.
    ///
    /// ```
    /// use ebbpool::{LeakCheckpoint, Ref};
    ///
    /// let mut level_1 = LeakCheckpoint::new();
    /// let _boss = Ref::new("of level 1");
    /// level_1.end();
    /// let _door = Ref::new("of level 2");
    /// assert_eq!(level_1.report().len(), 1);
    /// ```
    pub fn end(&mut self) {
        self.end = self.end.min(tracking::next_checkpoint());
    }

    /// What was made since, and still lives. Pooled and retired objects do, until they are drained,
    /// so [`flush`](PoolManager::flush) first.
    #[must_use]
    pub fn report(&self) -> LeakReport {
        LeakReport::of(|birth| {
            let is_covered: bool = self.thread.is_none_or(|thread| thread == birth.thread.id())
                || self.managers.contains(&birth.manager);
            is_covered && (self.start..self.end).contains(&birth.checkpoint)
        })
    }
}

impl Default for LeakCheckpoint {
    fn default() -> Self {
        Self::new()
    }
}
