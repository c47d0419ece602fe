//! How far a group of loads has got.

use std::sync::{Arc, Mutex};

use super::guarded::lock;

/// All of the work, as a `Progress` keeps its share.
const WHOLE: u64 = 1 << 48;

/// How far a [`Group`](super::Group) has got. Each load counts by its first outcome.
///
/// ```
/// let progress = ebbpool::assets::Group::new().progress();
/// println!("{} of {}, and {} failed", progress.ready, progress.total, progress.failed);
/// assert!(progress.is_done());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The handles that were added.
    pub total: usize,
    /// Those that have loaded.
    pub ready: usize,
    /// Those that have failed.
    pub failed: usize,
    /// The loads that those have been found to wait for, however indirectly.
    pub dependencies: usize,
    /// The dependencies that are over.
    pub dependencies_done: usize,
    /// Out of [`WHOLE`]. It is used only while there are dependencies, and not all is done.
    share: u64,
}

impl Progress {
    /// Whether each has loaded or failed.
    #[must_use]
    pub fn is_done(&self) -> bool {
        self.ready + self.failed == self.total
    }

    /// The share that has loaded or failed, from 0 to 1. An empty group is done.
    ///
    /// It moves as dependencies load, and is 1 only at the end. It never goes back unless a handle is
    /// added: dependencies that are found late share what is left of the way.
    #[must_use]
    pub fn fraction(&self) -> f32 {
        if self.is_done() {
            return 1.0;
        }
        let fraction: f32 = match self.dependencies {
            0 => self.over() as f32 / self.total as f32,
            _ => self.share as f32 / WHOLE as f32,
        };
        fraction.min(1.0_f32.next_down())
    }

    fn over(&self) -> u64 {
        (self.ready + self.failed + self.dependencies_done) as u64
    }

    fn known(&self) -> u64 {
        (self.total + self.dependencies) as u64
    }

    fn plain_share(&self) -> u64 {
        WHOLE / self.known().max(1) * self.over()
    }

    pub(super) fn add_load(&mut self) {
        self.total += 1;
        self.share -= self.share / self.known();
    }

    pub(super) fn end_load(&mut self, is_ready: bool) {
        *(if is_ready { &mut self.ready } else { &mut self.failed }) += 1;
        self.step();
    }

    fn step(&mut self) {
        if self.dependencies > 0 {
            let (plain, steps_left): (u64, u64) =
                (self.plain_share(), self.known() - self.over() + 1);
            self.share = match plain > self.share {
                true => plain,
                false => self.share + (WHOLE - self.share) / steps_left,
            };
        }
    }
}

pub(super) type SharedProgress = Arc<Mutex<Progress>>;

/// A record's part in one group's progress. A dependency counts as done once this is dropped.
pub(super) struct ProgressShare {
    pub(super) progress: SharedProgress,
    is_dependency: bool,
}

impl ProgressShare {
    pub(super) fn new(progress: &SharedProgress, is_dependency: bool) -> Self {
        if is_dependency {
            let progress: &mut Progress = &mut lock(progress);
            progress.share = progress.share.max(progress.plain_share());
            progress.dependencies += 1;
        }
        Self { progress: progress.clone(), is_dependency }
    }
}

impl Drop for ProgressShare {
    fn drop(&mut self) {
        if self.is_dependency {
            let progress: &mut Progress = &mut lock(&self.progress);
            progress.dependencies_done += 1;
            progress.step();
        }
    }
}
