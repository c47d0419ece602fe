//! The operating system's watches, each identified by the canonical path of its folder.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use notify::{NullWatcher, RecommendedWatcher, RecursiveMode, Watcher, WatcherKind};

/// Whether each folder needs its own watch, as with inotify. Elsewhere one watch covers a whole tree.
///
/// notify can add the watches of subfolders itself, but it registers them under the names of links.
/// Removing a link would then end the watch on its target.
pub(super) const NEEDS_WATCH_PER_FOLDER: bool =
    cfg!(any(target_os = "linux", target_os = "android"));

pub(super) type Message = notify::Result<notify::Event>;

pub(super) struct OsWatches {
    watcher: Box<dyn Watcher + Send>,
    /// Keeps the channel open even if `watcher` sends nothing. The thread that receives the events ends when the
    /// channel closes.
    _events: Sender<Message>,
    folders: BTreeSet<PathBuf>,
    has_warned: bool,
}

impl OsWatches {
    pub(super) fn new(events: Sender<Message>) -> io::Result<Self> {
        // kqueue, on iOS and the BSDs, needs an open descriptor for every watched file, so a large folder would use up
        // the process's supply. notify's polling would only repeat the trees' patrols.
        if matches!(RecommendedWatcher::kind(), WatcherKind::Kqueue | WatcherKind::PollWatcher) {
            return Ok(Self::without_events(events));
        }
        let watcher = notify::recommended_watcher(events.clone()).map_err(io::Error::other)?;
        Ok(Self { watcher: Box::new(watcher), ..Self::without_events(events) })
    }

    /// Watches that report nothing, which leaves every change to the trees' patrols.
    pub(super) fn without_events(events: Sender<Message>) -> Self {
        let watcher = Box::new(NullWatcher);
        Self { watcher, _events: events, folders: BTreeSet::new(), has_warned: false }
    }

    /// Watches a folder, even if its path is already watched: it may be a new folder with the old name.
    pub(super) fn renew(&mut self, folder: &Path) {
        let mut mode = RecursiveMode::NonRecursive;
        if !NEEDS_WATCH_PER_FOLDER {
            if folder.ancestors().skip(1).any(|above| self.folders.contains(above)) {
                return;
            }
            _ = self.watcher.unwatch(folder);
            mode = RecursiveMode::Recursive;
        }
        match self.watcher.watch(folder, mode) {
            Ok(()) => _ = self.folders.insert(folder.into()),
            // The folder has been removed again, which its parent's watch will report.
            Err(_) if !folder.exists() => {}
            Err(error) => self.warn(&error),
        }
    }

    pub(super) fn warn(&mut self, error: &notify::Error) {
        if !std::mem::replace(&mut self.has_warned, true) {
            log::warn!("some changes to assets will be noticed late: {error}");
        }
    }

    pub(super) fn retain(&mut self, is_needed: impl Fn(&Path) -> bool) {
        self.folders.retain(|folder| {
            let is_kept = is_needed(folder);
            if !is_kept {
                _ = self.watcher.unwatch(folder);
            }
            is_kept
        });
    }
}
