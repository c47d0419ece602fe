//! The watcher's thread, which joins the system's events, the trees and the service.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use notify::EventKind;
use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind};

use super::pending::{Due, Pending};
use super::tree::{Difference, Tree};
use super::watches::{Message, Watches};
use crate::assets::changes::Changes;
use crate::assets::events::Event;
use crate::assets::guarded::{catching, lock};
use crate::assets::loader::Loaders;
use crate::assets::shared::Shared;
use crate::assets::source::{MountId, WatchRoot};

/// Events are gathered for this long, so that many writes to a file cost one check.
const GATHER: Duration = Duration::from_millis(10);
/// The interval between patrols, which check paths that no event has named.
const PATROL: Duration = Duration::from_millis(250);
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

struct Disk {
    watches: Watches,
    trees: Vec<Tree>,
    pending: Pending,
}

impl Disk {
    /// Checks the hinted paths, patrols if asked to, and records the changes in `pending`. Returns
    /// whether it found any.
    fn look(&mut self, hints: Hints, is_patrol: bool) -> bool {
        let (mut is_different, mut has_lost_folder) = (false, false);
        for tree in &mut self.trees {
            // Under Wine a removed folder stays until its watch is closed, and no event reports it.
            if let Some(root) = tree.real_root_if_empty().filter(|_| cfg!(windows) && is_patrol) {
                self.watches.renew(root);
            }
            let hinted = hints.paths.iter().flat_map(|(real, hint)| {
                tree.names_of(real).into_iter().map(move |path| (path, *hint))
            });
            let mut places: Vec<(PathBuf, Hint)> = hinted.collect();
            if hints.were_events_lost {
                places.push((PathBuf::new(), Hint { is_replaced: true, ..Hint::default() }));
            } else if is_patrol {
                places.extend(
                    tree.patrol(PATROLLED_PATHS).into_iter().map(|it| (it, Hint::default())),
                );
            }
            // Children first, so that each file is found with its own hint.
            for (path, hint) in places.into_iter().rev() {
                for mut difference in differences(tree, &path, hint, &mut self.watches) {
                    let is_open: Option<bool> = hint.is_open.filter(|_| difference.path == path);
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

fn differences(tree: &mut Tree, path: &Path, hint: Hint, watches: &mut Watches) -> Vec<Difference> {
    let before = tree.stamp(path);
    let mut found: Vec<Difference> = tree.examine(path, hint.is_replaced, watches);
    if found.is_empty() && hint.is_written && before.is_some_and(|stamp| !stamp.is_folder) {
        found.push(Difference { path: path.into(), before, now: before });
    }
    found
}

/// Dropping the watcher closes its channel of events, which ends its thread.
pub(in crate::assets) struct Watcher(Arc<Mutex<Disk>>);

impl Watcher {
    pub(in crate::assets) fn start(
        shared: &Arc<Shared>,
        loaders: &Arc<Loaders>,
        roots: Vec<impl Into<WatchRoot>>,
    ) -> io::Result<Self> {
        let (sender, events): (Sender<Message>, Receiver<Message>) = mpsc::channel();
        let disk =
            Disk { watches: Watches::new(sender)?, trees: Vec::new(), pending: Pending::default() };
        let watcher = Self(Arc::new(Mutex::new(disk)));
        watcher.add(None, roots)?;
        let thread = WatchThread {
            events,
            disk: Arc::downgrade(&watcher.0),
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
        let disk: &mut Disk = &mut lock(&self.0);
        let trees = roots.into_iter().map(|root| Tree::new(layer, root.into(), &mut disk.watches));
        let trees: io::Result<Vec<Tree>> = trees.collect();
        let trees: Vec<Tree> = trees.inspect_err(|_| disk.drop_needless_watches())?;
        disk.trees.extend(trees);
        Ok(())
    }

    pub(in crate::assets) fn remove(&self, layer: MountId) {
        let mut disk = lock(&self.0);
        disk.trees.retain(|tree| tree.layer != Some(layer));
        disk.drop_needless_watches();
    }
}

/// Holds only weak references, so that a sleeping thread does not keep the service alive.
struct WatchThread {
    events: Receiver<Message>,
    disk: Weak<Mutex<Disk>>,
    shared: Weak<Shared>,
    loaders: Weak<Loaders>,
}

impl WatchThread {
    fn run(&self) -> Option<()> {
        let (mut is_idle, mut patrolled) = (true, Instant::now());
        // Rescanning a huge tree causes enough events to overflow the queue, which asks for another
        // rescan. To break that loop, overflows are ignored for a while after a rescan finds nothing.
        let mut last_vain_look: Option<Instant> = None;
        loop {
            let mut hints: Hints = self.gather(if is_idle { PATROL } else { GATHER })?;
            hints.were_events_lost &= last_vain_look.is_none_or(|time| time.elapsed() > 4 * PATROL);
            let (is_patrol, is_full) = (patrolled.elapsed() >= PATROL, hints.were_events_lost);
            if is_patrol {
                patrolled = Instant::now();
            }

            let (disk, shared): (Arc<Mutex<Disk>>, Arc<Shared>) =
                (self.disk.upgrade()?, self.shared.upgrade()?);
            let mut disk = lock(&disk);
            if !disk.look(hints, is_patrol) && is_full {
                last_vain_look = Some(Instant::now());
            }
            let due: Due = disk.pending.take_due();
            *lock(&shared.being_written) = Arc::new(disk.pending.files());
            is_idle = disk.pending.is_empty();
            drop(disk);

            if !due.all.is_empty() {
                let loaders: Arc<Loaders> = self.loaders.upgrade()?;
                // A panic in a source's `list` must not end this thread.
                _ = catching(|| pass_on(Changes { shared: &shared, loaders: &loaders }, due));
            }
        }
    }

    /// Waits up to `patience` for an event, and then gathers more for `GATHER`. Returns `None` once
    /// the watcher has been dropped.
    fn gather(&self, patience: Duration) -> Option<Hints> {
        let (mut hints, mut end) = (Hints::default(), Instant::now() + patience);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            match self.events.recv_timeout(left) {
                Ok(Ok(event)) => hints.note(event),
                Ok(Err(error)) => lock(&*self.disk.upgrade()?).watches.warn(&error),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return None,
            }
            if !hints.paths.is_empty() {
                end = end.min(Instant::now() + GATHER);
            }
        }
        // A long scan leaves a backlog. A file must not seem quiet while its events are queued.
        self.events.try_iter().take(1 << 20).flatten().for_each(|event| hints.note(event));
        Some(hints)
    }
}

fn pass_on(changes: Changes<'_>, due: Due) {
    let events = due.all.iter().map(|path| Event::Changed { path: path.clone() });
    changes.reload(&due.files, &due.all, events.collect());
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
        let mut watches = Watches::without_events(sender);
        let tree = Tree::new(None, folder.path().to_owned().into(), &mut watches).unwrap();
        let mut disk = Disk { watches, trees: vec![tree], pending: Pending::default() };

        fs::write(path("saved"), "more").and(fs::write(path("new"), "")).unwrap();
        fs::remove_file(path("removed")).unwrap();
        disk.look(Hints::default(), true);
        assert!(disk.pending.files().keys().eq(["new", "removed", "saved"].map(Path::new)));
        // A closed channel would end the watcher's thread.
        assert_eq!(events.try_recv().unwrap_err(), mpsc::TryRecvError::Empty);
    }
}
