//! Changes that wait until their files are whole.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::tree::Difference;
use super::writers::open_for_writing;

const QUIET: Duration = Duration::from_millis(50);
const TELLS_OF_CLOSE: bool = cfg!(any(target_os = "linux", target_os = "android"));
/// For a file that may still be open for writing.
const QUIET_WHILE_OPEN: Duration = Duration::from_millis(if TELLS_OF_CLOSE { 1000 } else { 200 });
/// For one that a program is known to have open.
const LONGEST_QUIET: Duration = Duration::from_secs(30);
/// A file that is saved again and again is reloaded this often. With no word of a close, it cannot be
/// told from a slow export.
const LONGEST_WAIT: Duration = Duration::from_millis(if TELLS_OF_CLOSE { 500 } else { 5000 });

struct Change {
    /// Where the changes happened. Several layers can have a file with the same path.
    on_disk: BTreeSet<PathBuf>,
    is_folder: bool,
    is_new: bool,
    is_open: bool,
    /// Since when a write has been waiting. `None` if the last one has been passed on.
    first: Option<Instant>,
    last: Instant,
    /// When a program was last seen to have it open, or else `last`.
    last_sign: Instant,
}

impl Change {
    fn is_quiet(&self, now: Instant) -> bool {
        match self.is_open {
            true => now - self.last_sign >= QUIET_WHILE_OPEN,
            false => now - self.last >= QUIET,
        }
    }

    /// Returns whether to reload the file now: it is quiet, or a finished save has waited too long.
    fn is_due(&self, now: Instant) -> bool {
        let may_hurry = !(self.is_open && TELLS_OF_CLOSE);
        self.first
            .is_some_and(|first| self.is_quiet(now) || (may_hurry && now - first >= LONGEST_WAIT))
    }
}

/// What is ready to be passed on.
#[derive(Default)]
pub(super) struct Due {
    pub(super) files: Vec<PathBuf>,
    /// Those, and the folders that have come or gone.
    pub(super) all: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Pending(BTreeMap<PathBuf, Change>);

impl Pending {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `is_open` is what an event for this very path has said.
    pub(super) fn note(&mut self, difference: Difference, on_disk: PathBuf, is_open: Option<bool>) {
        let Difference { path, before, now: stamp } = difference;
        let (now, is_folder): (Instant, bool) =
            (Instant::now(), stamp.into_iter().chain(before).all(|it| it.is_folder));
        // A file in a new folder may have been opened before the folder was watched.
        let is_fresh: bool = stamp.is_some_and(|stamp| stamp.age() < QUIET_WHILE_OPEN);
        let change: &mut Change = self.0.entry(path).or_insert(Change {
            on_disk: BTreeSet::new(),
            is_folder,
            is_new: before.is_none(),
            is_open: is_fresh,
            first: None,
            last: now,
            last_sign: now,
        });
        // Without close events, a rename is no evidence that the writer has finished.
        let is_open = is_open.filter(|&is_open| is_open || TELLS_OF_CLOSE);
        change.on_disk.insert(on_disk);
        change.is_folder &= is_folder;
        change.is_open = is_open.unwrap_or(change.is_open || (is_fresh && before.is_none()))
            && stamp.is_some_and(|stamp| !stamp.is_folder);
        change.first.get_or_insert(now);
        (change.last, change.last_sign) = (now, now);
    }

    /// Each file that waits, and whether it is new.
    pub(super) fn files(&self) -> BTreeMap<PathBuf, bool> {
        let files = self.0.iter().filter(|(_, change)| !change.is_folder);
        files.map(|(path, change)| (path.clone(), change.is_new)).collect()
    }

    pub(super) fn take_due(&mut self) -> Due {
        // One moment for all, or a file could fall quiet during the search for writers, and miss it.
        let now: Instant = Instant::now();
        self.wait_for_known_writers(now);
        let mut due: Due = Due::default();
        self.0.retain(|path, change| {
            if change.is_folder {
                return true;
            }
            let is_quiet = change.is_quiet(now);
            if change.is_due(now) {
                change.first = None;
                change.is_new = false;
                due.files.push(path.clone());
            }
            !is_quiet
        });
        let is_settled = |(path, change): &(&PathBuf, &Change)| {
            let after: (Bound<&Path>, Bound<&Path>) = (Bound::Excluded(path), Bound::Unbounded);
            let next: Option<(&PathBuf, &Change)> = self.0.range::<Path, _>(after).next();
            change.is_folder
                && change.is_quiet(now)
                && !next.is_some_and(|next| next.0.starts_with(path))
        };
        due.all = self.0.iter().filter(is_settled).map(|(path, _)| path.clone()).collect();
        due.all.iter().for_each(|folder| _ = self.0.remove(folder));
        due.all.extend_from_slice(&due.files);
        due
    }

    /// Holds back each file that is due but that some process still has open for writing.
    ///
    /// Every due file is checked, whatever its events said. A close event may come from another
    /// process than the writer, such as `touch`, and a rename says nothing about the writer.
    fn wait_for_known_writers(&mut self, now: Instant) {
        let may_wait = |change: &&mut Change| {
            !change.is_folder && change.is_due(now) && now - change.last < LONGEST_QUIET
        };
        let mut due: Vec<(Vec<PathBuf>, &mut Change)> = Vec::new();
        for change in self.0.values_mut().filter(may_wait) {
            let real_paths = change.on_disk.iter().filter_map(|path| path.canonicalize().ok());
            due.push((real_paths.collect(), change));
        }

        let open = open_for_writing(&due.iter().flat_map(|(paths, _)| paths).cloned().collect());
        for (paths, change) in due {
            if paths.iter().any(|path| open.contains(path)) {
                (change.is_open, change.last_sign) = (true, now);
            }
        }
    }
}
