//! Selects the live objects that a leak report covers: all of them, or those made since a checkpoint.

use std::thread::{self, ThreadId};

use super::report::LeakReport;
use crate::frame::PoolManager;
use crate::raw::tracking;

impl LeakReport {
    /// Returns a report of every live object in the process.
    ///
    /// Each object is listed under the source line of the call that made it. With `collect` or `map(Ref::new)`, that
    /// line is in the standard library. Write `Ref::from_iter(..)` or a closure to get a line of your own code.
    #[must_use]
    pub fn all() -> Self {
        Self::of(|_| true)
    }
}

/// Marks a point in time, so that you can later list the objects that were made since then and are still alive.
///
/// A checkpoint covers the objects made by the thread that created it, and those of any managers that it is told to
/// [include](Self::including). So other tests in the same process do not affect a test's report.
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
    /// Creates a checkpoint that covers the objects that this thread makes from now on.
    pub fn new() -> Self {
        Self { thread: Some(thread::current().id()), ..Self::all_threads() }
    }

    /// Creates a checkpoint that covers the objects that any thread makes from now on.
    pub fn all_threads() -> Self {
        Self {
            start: tracking::next_checkpoint(),
            end: u64::MAX,
            thread: None,
            managers: Vec::new(),
        }
    }

    /// Extends the checkpoint to a manager's objects. Those are its assets, and the objects that any thread makes in
    /// its frames, in its drains, or while it is [attached](PoolManager::attach). An object from a plain `Ref::new`
    /// on another thread belongs to no manager.
    pub fn including(mut self, manager: &PoolManager) -> Self {
        self.managers.push(manager.epochs().id());
        self
    }

    /// Excludes the objects that are made from now on. Calling this again has no effect.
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

    /// Returns a report of the covered objects that are still alive. Pooled and retired objects stay alive until they
    /// are drained, so call [`flush`](PoolManager::flush) first.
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
