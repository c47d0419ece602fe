//! The watcher's thread. In a loop, it gathers the system's events, checks the trees for changes, and asks the
//! service to reload the files that are due.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use notify::EventKind;
use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind};

use super::os_watches::{Message, OsWatches};
use super::pending::{DueChanges, Pending};
use super::tree::{Difference, Tree};
use crate::assets::changes::Reloader;
use crate::assets::events::Event;
use crate::assets::guarded::{catching, lock};
use crate::assets::loader::Loaders;
use crate::assets::shared::Shared;
use crate::assets::source::{MountId, WatchRoot};

/// Events are gathered for this long, so that many writes to a file cost one check.
const GATHER_TIME: Duration = Duration::from_millis(10);
/// The interval between patrols, which check paths that no event has named.
const PATROL_INTERVAL: Duration = Duration::from_millis(250);
/// How many paths of each tree one patrol checks.
const PATROLLED_PATHS: usize = 256;

/// A summary of the events for one real path.
#[derive(Clone, Copy, Default)]
struct Hint {
    /// The file was written. Its stamp may not show that, since size and time can stay the same.
    is_written: bool,
    /// Whether a writer has the file open, if the events imply either answer.
    is_open: Option<bool>,
    /// The path was created, removed or renamed, so every stamp below it may be stale.
    is_replaced: bool,
}

#[derive(Default)]
struct Hints {
    paths: BTreeMap<PathBuf, Hint>,
    were_events_lost: bool,
}

impl Hints {
    fn note(&mut self, event: notify::Event) {
        self.were_events_lost |= event.need_rescan();
        let (is_written, is_open, is_replaced): (bool, Option<bool>, bool) = match event.kind {
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => (true, Some(false), false),
            // Reads change nothing, and the service's own loads cause these events.
            EventKind::Access(_) => return,
            EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any) => (true, Some(true), false),
            EventKind::Modify(ModifyKind::Metadata(_)) => (false, None, false),
            EventKind::Create(CreateKind::File | CreateKind::Any) => (false, Some(true), true),
            // If a file is there now, it is a new one, and its own events may have been missed.
            EventKind::Remove(_) => (false, Some(true), true),
            _ => (false, Some(false), true),
        };
        for path in event.paths {
            let hint: &mut Hint = self.paths.entry(path).or_default();
            hint.is_written |= is_written;
            hint.is_open = is_open.or(hint.is_open);
            hint.is_replaced |= is_replaced;
        }
    }
}

/// The watcher's state, which its thread shares with `mount` and `unmount`.
struct WatcherState {
    watches: OsWatches,
    trees: Vec<Tree>,
    pending: Pending,
}

impl WatcherState {
    /// Checks the hinted paths, patrols if asked to, and records the changes in `pending`. Returns
    /// whether it found any.
    fn find_changes(&mut self, hints: Hints, is_patrol: bool) -> bool {
        let mut is_different = false;
        let mut has_lost_folder = false;
        for tree in &mut self.trees {
            // Under Wine a removed folder stays until its watch is closed, and no event reports it.
            if cfg!(windows)
                && is_patrol
                && let Some(root) = tree.real_root_if_empty()
            {
                self.watches.renew(root);
            }

            let hinted = hints.paths.iter().flat_map(|(real, hint)| {
                tree.names_of(real).into_iter().map(move |path| (path, *hint))
            });
            let mut places: Vec<(PathBuf, Hint)> = hinted.collect();
            if hints.were_events_lost {
                places.push((PathBuf::new(), Hint { is_replaced: true, ..Hint::default() }));
            } else if is_patrol {
                for path in tree.patrol(PATROLLED_PATHS) {
                    places.push((path, Hint::default()));
                }
            }

            // Children first, so that each file is found with its own hint.
            for (path, hint) in places.into_iter().rev() {
                for mut difference in differences(tree, &path, hint, &mut self.watches) {
                    let is_open: Option<bool> =
                        if difference.path == path { hint.is_open } else { None };
                    let on_disk: PathBuf = tree.on_disk(&difference.path);
                    has_lost_folder |=
                        difference.before.is_some_and(|it| it.is_folder || it.is_link);
                    difference.path = tree.in_source(&difference.path);
                    self.pending.note(difference, on_disk, is_open);
                    is_different = true;
                }
            }
        }
        if has_lost_folder {
            self.drop_needless_watches();
        }
        is_different
    }

    fn drop_needless_watches(&mut self) {
        let is_needed = |folder: &Path| self.trees.iter().any(|tree| tree.needs_watch(folder));
        self.watches.retain(|folder| is_needed(folder) && folder.exists());
    }
}

/// Examines `path`. A file that an event reported as written counts as changed, even if its stamp is the same.
fn differences(
    tree: &mut Tree,
    path: &Path,
    hint: Hint,
    watches: &mut OsWatches,
) -> Vec<Difference> {
    let before = tree.stamp(path);
    let mut found: Vec<Difference> = tree.examine(path, hint.is_replaced, watches);
    if found.is_empty() && hint.is_written && before.is_some_and(|stamp| !stamp.is_folder) {
        found.push(Difference { path: path.into(), before, now: before });
    }
    found
}

/// Dropping the watcher closes its channel of events, which ends its thread.
pub(in crate::assets) struct Watcher(Arc<Mutex<WatcherState>>);

impl Watcher {
    pub(in crate::assets) fn start(
        shared: &Arc<Shared>,
        loaders: &Arc<Loaders>,
        roots: Vec<impl Into<WatchRoot>>,
    ) -> io::Result<Self> {
        let (sender, events): (Sender<Message>, Receiver<Message>) = mpsc::channel();
        let state = WatcherState {
            watches: OsWatches::new(sender)?,
            trees: Vec::new(),
            pending: Pending::default(),
        };
        let watcher = Self(Arc::new(Mutex::new(state)));
        watcher.add(None, roots)?;
        let thread = WatchThread {
            events,
            state: Arc::downgrade(&watcher.0),
            shared: Arc::downgrade(shared),
            loaders: Arc::downgrade(loaders),
        };
        thread::Builder::new().name("ebbpool-watch".into()).spawn(move || thread.run())?;
        Ok(watcher)
    }

    pub(in crate::assets) fn add(
        &self,
        layer: Option<MountId>,
        roots: Vec<impl Into<WatchRoot>>,
    ) -> io::Result<()> {
        let state: &mut WatcherState = &mut lock(&self.0);
        let trees = roots.into_iter().map(|root| Tree::new(layer, root.into(), &mut state.watches));
        let trees: io::Result<Vec<Tree>> = trees.collect();
        let trees: Vec<Tree> = trees.inspect_err(|_| state.drop_needless_watches())?;
        state.trees.extend(trees);
        Ok(())
    }

    pub(in crate::assets) fn remove(&self, layer: MountId) {
        let mut state = lock(&self.0);
        state.trees.retain(|tree| tree.layer != Some(layer));
        state.drop_needless_watches();
    }
}

/// Holds only weak references, so that a sleeping thread does not keep the service alive.
struct WatchThread {
    events: Receiver<Message>,
    state: Weak<Mutex<WatcherState>>,
    shared: Weak<Shared>,
    loaders: Weak<Loaders>,
}

impl WatchThread {
    /// Runs until the watcher or the service has been dropped, and then returns `None`.
    fn run(&self) -> Option<()> {
        let mut is_idle = true;
        let mut patrolled = Instant::now();
        // Rescanning a huge tree causes enough events to overflow the queue, which asks for another
        // rescan. To break that loop, overflows are ignored for a while after a rescan finds nothing.
        let mut last_fruitless_rescan: Option<Instant> = None;
        loop {
            let mut hints: Hints =
                self.gather(if is_idle { PATROL_INTERVAL } else { GATHER_TIME })?;
            hints.were_events_lost &=
                last_fruitless_rescan.is_none_or(|time| time.elapsed() > 4 * PATROL_INTERVAL);
            let is_rescan: bool = hints.were_events_lost;
            let is_patrol = patrolled.elapsed() >= PATROL_INTERVAL;
            if is_patrol {
                patrolled = Instant::now();
            }

            let state: Arc<Mutex<WatcherState>> = self.state.upgrade()?;
            let shared: Arc<Shared> = self.shared.upgrade()?;
            let mut state = lock(&state);
            let has_found_changes = state.find_changes(hints, is_patrol);
            if is_rescan && !has_found_changes {
                last_fruitless_rescan = Some(Instant::now());
            }
            let due: DueChanges = state.pending.take_due();
            *lock(&shared.being_written) = Arc::new(state.pending.files());
            is_idle = state.pending.is_empty();
            drop(state);

            if !due.all.is_empty() {
                let loaders: Arc<Loaders> = self.loaders.upgrade()?;
                // A panic in a source's `list` must not end this thread.
                _ = catching(|| {
                    request_reload(Reloader { shared: &shared, loaders: &loaders }, due)
                });
            }
        }
    }

    /// Waits up to `patience` for an event, and then gathers more for `GATHER_TIME`. Returns `None` once
    /// the watcher has been dropped.
    fn gather(&self, patience: Duration) -> Option<Hints> {
        let mut hints = Hints::default();
        let mut end = Instant::now() + patience;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            match self.events.recv_timeout(left) {
                Ok(Ok(event)) => hints.note(event),
                Ok(Err(error)) => lock(&*self.state.upgrade()?).watches.warn(&error),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return None,
            }
            if !hints.paths.is_empty() {
                end = end.min(Instant::now() + GATHER_TIME);
            }
        }
        // A long scan leaves a backlog. A file must not seem quiet while its events are queued.
        for event in self.events.try_iter().take(1 << 20).flatten() {
            hints.note(event);
        }
        Some(hints)
    }
}

fn request_reload(reloader: Reloader<'_>, due: DueChanges) {
    let events = due.all.iter().map(|path| Event::Changed { path: path.clone() });
    reloader.reload(&due.files, &due.all, events.collect());
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_periodic_scan_alone_finds_saved_new_and_removed_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(path("saved"), "").and(fs::write(path("removed"), "")).unwrap();
        fs::File::open(folder.path()).and_then(|it| it.set_modified(std::time::UNIX_EPOCH)).ok();
        let (sender, events) = mpsc::channel();
        let mut watches = OsWatches::without_events(sender);
        let tree = Tree::new(None, folder.path().to_owned().into(), &mut watches).unwrap();
        let mut state = WatcherState { watches, trees: vec![tree], pending: Pending::default() };

        fs::write(path("saved"), "more").and(fs::write(path("new"), "")).unwrap();
        fs::remove_file(path("removed")).unwrap();
        state.find_changes(Hints::default(), true);
        assert!(state.pending.files().keys().eq(["new", "removed", "saved"].map(Path::new)));
        // A closed channel would end the watcher's thread.
        assert_eq!(events.try_recv().unwrap_err(), mpsc::TryRecvError::Empty);
    }
}
