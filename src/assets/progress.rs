//! The progress of a group of loads.
//!
//! Dependencies are discovered while loading, so a plain ratio of finished to known loads could go backwards.
//! `Progress` therefore keeps its own running fraction, `share`, which discovering a dependency never reduces.

use std::sync::{Arc, Mutex};

use super::guarded::lock;

/// The value of `Progress::share` that stands for 100%.
const WHOLE: u64 = 1 << 48;

/// The progress of a [`Group`](super::Group). Only the first outcome of each load counts, so a later reload does not
/// change the counts.
///
/// ```
/// let progress = ebbpool::assets::Group::new().progress();
/// println!("{} of {}, and {} failed", progress.ready, progress.total, progress.failed);
/// assert!(progress.is_done());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of handles that were added.
    pub total: usize,
    /// The number of added handles that have loaded.
    pub ready: usize,
    /// The number of added handles that have failed.
    pub failed: usize,
    /// The number of direct and indirect dependencies that the added loads have been found to wait for.
    pub dependencies: usize,
    /// The number of those dependencies that have finished.
    pub dependencies_done: usize,
    /// The fraction done, out of [`WHOLE`]. It is used only while the group has dependencies and is not done.
    share: u64,
}

impl Progress {
    /// Returns whether every added handle has loaded or failed.
    #[must_use]
    pub fn is_done(&self) -> bool {
        self.ready + self.failed == self.total
    }

    /// Returns the fraction of the work that has loaded or failed, from 0 to 1. An empty group returns 1.
    ///
    /// The fraction rises as dependencies load, and reaches 1 only at the end. It never falls unless a handle is
    /// added: dependencies that are discovered late divide the remaining distance among them.
    #[must_use]
    pub fn fraction(&self) -> f32 {
        if self.is_done() {
            return 1.0;
        }
        let fraction: f32 = match self.dependencies {
            0 => self.finished_loads() as f32 / self.total as f32,
            _ => self.share as f32 / WHOLE as f32,
        };
        fraction.min(1.0_f32.next_down())
    }

    fn finished_loads(&self) -> u64 {
        (self.ready + self.failed + self.dependencies_done) as u64
    }

    fn known_loads(&self) -> u64 {
        (self.total + self.dependencies) as u64
    }

    /// The ratio of finished to known loads, out of [`WHOLE`].
    fn plain_share(&self) -> u64 {
        WHOLE / self.known_loads().max(1) * self.finished_loads()
    }

    pub(super) fn add_load(&mut self) {
        self.total += 1;
        self.share -= self.share / self.known_loads();
    }

    pub(super) fn end_load(&mut self, is_ready: bool) {
        if is_ready {
            self.ready += 1;
        } else {
            self.failed += 1;
        }
        self.advance_share();
    }

    /// Raises `share` after a load or a dependency has finished. It moves up to the plain ratio if that is higher.
    /// Otherwise it covers an equal part of the remaining distance.
    fn advance_share(&mut self) {
        if self.dependencies == 0 {
            return;
        }
        let plain: u64 = self.plain_share();
        let steps_left: u64 = self.known_loads() - self.finished_loads() + 1;
        if plain > self.share {
            self.share = plain;
        } else {
            self.share += (WHOLE - self.share) / steps_left;
        }
    }
}

pub(super) type SharedProgress = Arc<Mutex<Progress>>;

/// Counts one record in one group's progress. A dependency counts as done once its token is dropped.
pub(super) struct ProgressToken {
    pub(super) progress: SharedProgress,
    is_dependency: bool,
}

impl ProgressToken {
    pub(super) fn new(progress: &SharedProgress, is_dependency: bool) -> Self {
        if is_dependency {
            let progress: &mut Progress = &mut lock(progress);
            progress.share = progress.share.max(progress.plain_share());
            progress.dependencies += 1;
        }
        Self { progress: progress.clone(), is_dependency }
    }
}

impl Drop for ProgressToken {
    fn drop(&mut self) {
        if self.is_dependency {
            let progress: &mut Progress = &mut lock(&self.progress);
            progress.dependencies_done += 1;
            progress.advance_share();
        }
    }
}
