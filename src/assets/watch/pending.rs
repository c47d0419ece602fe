//! Holds each change back until its file is completely written.
//!
//! A file is **quiet** once it has gone unchanged for long enough that its writer has probably finished. A change is
//! **due**, which means ready to be reported, when its file is quiet or when it has waited for `LONGEST_WAIT`. Where
//! the system sends close events, `LONGEST_WAIT` does not apply to a file that may still be open.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::tree::Difference;
use super::writers::open_for_writing;

/// How long a closed file must go without changes before it is reloaded.
const QUIET: Duration = Duration::from_millis(50);
/// Whether the system sends an event when a writer closes a file.
const HAS_CLOSE_EVENTS: bool = cfg!(any(target_os = "linux", target_os = "android"));
/// Replaces `QUIET` for a file that may still be open for writing.
const QUIET_WHILE_OPEN: Duration = Duration::from_millis(if HAS_CLOSE_EVENTS { 1000 } else { 200 });
/// The longest time after its last write for which a file is checked for a process that has it open for writing. After
/// that, an open file is no longer held back.
const LONGEST_QUIET: Duration = Duration::from_secs(30);
/// A file that is saved continuously is reloaded at this interval. The interval is longer without
/// close events, because such a file then looks the same as a slow export.
const LONGEST_WAIT: Duration = Duration::from_millis(if HAS_CLOSE_EVENTS { 500 } else { 5000 });

struct PendingChange {
    /// Where the changes happened. Several layers can have a file with the same path.
    on_disk: BTreeSet<PathBuf>,
    is_folder: bool,
    /// The file did not exist before, and has not been reported yet.
    is_new: bool,
    /// A writer may still have the file open.
    is_open: bool,
    /// The time of the oldest write that has not been reported. `None` if all have been.
    first_unreported: Option<Instant>,
    /// The time of the latest write.
    last_write: Instant,
    /// `last_write`, or a later time at which a process was seen to have the file open.
    last_seen_open: Instant,
}

impl PendingChange {
    fn is_quiet(&self, now: Instant) -> bool {
        if self.is_open {
            now - self.last_seen_open >= QUIET_WHILE_OPEN
        } else {
            now - self.last_write >= QUIET
        }
    }

    /// Returns whether to reload the file now: it is quiet, or a finished save has waited too long.
    fn is_due(&self, now: Instant) -> bool {
        let may_hurry = !(self.is_open && HAS_CLOSE_EVENTS);
        self.first_unreported
            .is_some_and(|first| self.is_quiet(now) || (may_hurry && now - first >= LONGEST_WAIT))
    }
}

/// The changes that are ready to be reported to the service.
#[derive(Default)]
pub(super) struct DueChanges {
    pub(super) files: Vec<PathBuf>,
    /// The files, and also the folders that were added or removed.
    pub(super) all: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Pending(BTreeMap<PathBuf, PendingChange>);

impl Pending {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Records a change. `is_open` is what an event for this exact path implied about its writer.
    pub(super) fn note(&mut self, difference: Difference, on_disk: PathBuf, is_open: Option<bool>) {
        let Difference { path, before, now: stamp } = difference;
        let now = Instant::now();
        let is_folder = [stamp, before].iter().flatten().all(|stamp| stamp.is_folder);
        // A file in a new folder may have been opened before the folder was watched.
        let is_fresh = stamp.is_some_and(|stamp| stamp.age() < QUIET_WHILE_OPEN);
        let change: &mut PendingChange = self.0.entry(path).or_insert(PendingChange {
            on_disk: BTreeSet::new(),
            is_folder,
            is_new: before.is_none(),
            is_open: is_fresh,
            first_unreported: None,
            last_write: now,
            last_seen_open: now,
        });
        // Without close events, a rename is no evidence that the writer has finished.
        let is_open = is_open.filter(|&is_open| is_open || HAS_CLOSE_EVENTS);
        change.on_disk.insert(on_disk);
        change.is_folder &= is_folder;
        change.is_open = is_open.unwrap_or(change.is_open || (is_fresh && before.is_none()))
            && stamp.is_some_and(|stamp| !stamp.is_folder);
        change.first_unreported.get_or_insert(now);
        change.last_write = now;
        change.last_seen_open = now;
    }

    /// Each file that is being held back, and whether it is new.
    pub(super) fn files(&self) -> BTreeMap<PathBuf, bool> {
        let files = self.0.iter().filter(|(_, change)| !change.is_folder);
        files.map(|(path, change)| (path.clone(), change.is_new)).collect()
    }

    pub(super) fn take_due(&mut self) -> DueChanges {
        // All steps use the same time. Otherwise a file could become due during the search for
        // writers, and be reported without having been part of that search.
        let now = Instant::now();
        self.wait_for_known_writers(now);

        let mut due = DueChanges::default();
        self.0.retain(|path, change| {
            if change.is_folder {
                return true;
            }
            let is_quiet = change.is_quiet(now);
            if change.is_due(now) {
                change.first_unreported = None;
                change.is_new = false;
                due.files.push(path.clone());
            }
            !is_quiet
        });

        // A folder is reported only after everything inside it.
        let is_settled = |(path, change): &(&PathBuf, &PendingChange)| {
            let after: (Bound<&Path>, Bound<&Path>) = (Bound::Excluded(path), Bound::Unbounded);
            let next: Option<(&PathBuf, &PendingChange)> = self.0.range::<Path, _>(after).next();
            change.is_folder
                && change.is_quiet(now)
                && !next.is_some_and(|next| next.0.starts_with(path))
        };
        due.all = self.0.iter().filter(is_settled).map(|(path, _)| path.clone()).collect();
        for folder in &due.all {
            self.0.remove(folder);
        }
        due.all.extend_from_slice(&due.files);
        due
    }

    /// Holds back each file that is due but that some process still has open for writing.
    ///
    /// Every due file is checked, whatever its events said. A close event may come from another
    /// process than the writer, such as `touch`, and a rename says nothing about the writer.
    fn wait_for_known_writers(&mut self, now: Instant) {
        let may_wait = |change: &&mut PendingChange| {
            !change.is_folder && change.is_due(now) && now - change.last_write < LONGEST_QUIET
        };
        let mut due: Vec<(Vec<PathBuf>, &mut PendingChange)> = Vec::new();
        for change in self.0.values_mut().filter(may_wait) {
            let real_paths = change.on_disk.iter().filter_map(|path| path.canonicalize().ok());
            due.push((real_paths.collect(), change));
        }

        let open = open_for_writing(&due.iter().flat_map(|(paths, _)| paths).cloned().collect());
        for (paths, change) in due {
            if paths.iter().any(|path| open.contains(path)) {
                change.is_open = true;
                change.last_seen_open = now;
            }
        }
    }
}
