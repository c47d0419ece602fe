//! Turns the file system's events into reloads, once each file has been left alone.
//!
//! notify's own debouncers do not say whether a writer still has the file open, and that is what
//! keeps a slow export from being read half written.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use walkdir::WalkDir;

use super::Event;
use super::shared::{Locked, Shared, lock};

const QUIET: Duration = Duration::from_millis(50);
/// For a file that is still open for writing. Only Linux tells of the close.
const QUIET_WHILE_OPEN: Duration =
    if cfg!(target_os = "linux") { Duration::from_secs(1) } else { Duration::from_millis(200) };
const POLL: Duration = Duration::from_millis(10);

/// Dropping it ends the watch, and so its thread.
pub(super) type Watcher = Arc<Mutex<RecommendedWatcher>>;

pub(super) fn start(shared: &Arc<Shared>) -> io::Result<Watcher> {
    let (sender, events) = mpsc::channel::<notify::Result<notify::Event>>();
    let mut watcher: RecommendedWatcher =
        notify::recommended_watcher(sender).map_err(io::Error::other)?;
    let mut roots: Vec<PathBuf> = Vec::new();
    for folder in shared.settings.source.folders() {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot watch the folder {folder:?}: {error}"))
        };
        let root: PathBuf = folder.canonicalize().map_err(named)?;
        watcher.watch(&root, RecursiveMode::Recursive).map_err(io::Error::other).map_err(named)?;
        roots.push(root);
    }
    let watcher: Watcher = Arc::new(Mutex::new(watcher));
    let changes: Changes = Changes {
        watcher: Arc::downgrade(&watcher),
        roots,
        pending: BTreeMap::new(),
        layout: None,
    };
    let shared: Weak<Shared> = Arc::downgrade(shared);
    thread::Builder::new()
        .name("ebbpool-watch".into())
        .spawn(move || changes.run(&events, &shared))?;
    Ok(watcher)
}

struct Change {
    last: Instant,
    is_open: bool,
}

struct Changes {
    watcher: Weak<Mutex<RecommendedWatcher>>,
    roots: Vec<PathBuf>,
    pending: BTreeMap<PathBuf, Change>,
    /// The folders' digest when events were last lost.
    layout: Option<u64>,
}

impl Changes {
    fn run(mut self, events: &Receiver<notify::Result<notify::Event>>, shared: &Weak<Shared>) {
        let mut looked: Instant = Instant::now();
        loop {
            match events.recv_timeout(if self.pending.is_empty() { Duration::MAX } else { POLL }) {
                Ok(Ok(event)) => self.note(&event),
                Ok(Err(error)) => log::warn!("some changes to assets may be missed: {error}"),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if looked.elapsed() >= POLL {
                looked = Instant::now();
                self.reload_quiet(shared);
            }
        }
    }

    /// A folder that came while events were lost has no watch.
    fn watch_again(&mut self) {
        // Watching a huge tree makes enough events to lose some itself, and must not repeat for ever.
        let layout: Option<u64> = Some(digest_of_folders(&self.roots));
        let Some(watcher) = self.watcher.upgrade().filter(|_| layout != self.layout) else {
            return;
        };
        self.layout = layout;
        for root in &self.roots {
            if let Err(error) = lock(&watcher).watch(root, RecursiveMode::Recursive) {
                log::warn!("some changes to assets may be missed: {error}");
            }
        }
    }

    fn note(&mut self, event: &notify::Event) {
        if event.need_rescan() {
            self.watch_again();
        }
        let is_open: Option<bool> = match event.kind {
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => Some(false),
            // Our own reads are among these.
            EventKind::Access(_) => return,
            EventKind::Create(CreateKind::File) => Some(true),
            EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any) => Some(true),
            EventKind::Modify(ModifyKind::Metadata(_)) => None,
            _ => Some(false),
        };
        let inside = event.paths.iter().flat_map(|path| {
            self.roots.iter().filter_map(move |root| path.strip_prefix(root).ok())
        });
        for path in inside.chain(event.need_rescan().then_some(Path::new(""))) {
            let was_open: bool = self.pending.get(path).is_some_and(|change| change.is_open);
            let change: Change =
                Change { last: Instant::now(), is_open: is_open.unwrap_or(was_open) };
            self.pending.insert(path.to_owned(), change);
        }
    }

    /// A folder has one watch, so its events may all come under the name of a link to it.
    fn real_names(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        self.roots.iter().filter_map(move |root| {
            let folder: PathBuf = root.join(path.parent()?).canonicalize().ok()?;
            Some(folder.strip_prefix(root).ok()?.join(path.file_name()?))
        })
    }

    fn reload_quiet(&mut self, shared: &Weak<Shared>) {
        let mut quiet: Vec<PathBuf> = Vec::new();
        self.pending.retain(|path, change| {
            let is_quiet: bool =
                change.last.elapsed() >= if change.is_open { QUIET_WHILE_OPEN } else { QUIET };
            quiet.extend(is_quiet.then(|| path.clone()));
            !is_quiet
        });
        let real: Vec<PathBuf> = quiet.iter().flat_map(|path| self.real_names(path)).collect();
        let quiet: BTreeSet<PathBuf> = quiet.into_iter().chain(real).collect();
        let Some(shared) = shared.upgrade().filter(|_| !quiet.is_empty()) else { return };
        let mut state: Locked<'_> = shared.lock();
        for path in quiet {
            state.reloads.request(&path);
            state.announce(Event::Changed { path });
        }
    }
}

/// It changes whenever a folder under `roots` gains or loses an entry.
fn digest_of_folders(roots: &[PathBuf]) -> u64 {
    let mut digest: DefaultHasher = DefaultHasher::new();
    let entries = roots.iter().flat_map(WalkDir::new).flatten();
    for folder in entries.filter(|entry| entry.file_type().is_dir()) {
        folder.metadata().ok().and_then(|metadata| metadata.modified().ok()).hash(&mut digest);
    }
    digest.finish()
}
