//! Several loads, followed as one.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::error::{LoadError, LoadErrorKind};
use super::guarded::lock;
use super::handle::{Handle, Request};
use super::priority::Priority;
use super::progress::{Progress, SharedProgress};
use super::reports::LoadState;
use super::shared::Shared;
use super::state::Id;
use super::waiting::{Ending, Waiter};

/// Loads of any types, for a loading screen. It keeps a clone of each handle.
///
/// ```
/// use ebbpool::assets::{Assets, Group, Memory};
///
/// let files = Memory::new();
/// files.insert("map.txt", "...");
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
///
/// let mut level = Group::new();
/// level.add(&assets.load::<String>("map.txt"));
/// level.add(&assets.load::<Vec<u8>>("missing.ogg"));
/// println!("{:.0}%", 100.0 * level.progress().fraction());
/// let progress = level.wait();
/// assert_eq!((progress.ready, progress.failed, level.errors().len()), (1, 1, 1));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Default)]
pub struct Group {
    requests: Vec<Arc<Request>>,
    progress: SharedProgress,
}

impl Group {
    /// An empty group.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a load, which may be over already.
    pub fn add<T>(&mut self, handle: &Handle<T>) {
        let progress: SharedProgress = self.progress.clone();
        lock(&progress).add_load();
        handle.request.with_record(|state, id| state.track(id, &progress));
        handle.request.listen(Box::new(move |is_ready, _| lock(&progress).end_load(is_ready)));
        self.requests.push(handle.request.clone());
    }

    /// How far it has got. This takes constant time.
    #[must_use]
    pub fn progress(&self) -> Progress {
        *lock(&self.progress)
    }

    /// The errors of those that have failed, in the order of adding.
    #[must_use]
    pub fn errors(&self) -> Vec<LoadError> {
        let error = |request: &Arc<Request>| match request.entry.status().state() {
            LoadState::Failed(error) => Some(error),
            _ => None,
        };
        self.requests.iter().filter_map(error).collect()
    }

    /// The errors of what those assets depend on, however indirectly, and have loaded without: an asset that is held
    /// by handle, a file of a folder, a sub-asset, or a dependency whose error a loader has handled.
    ///
    /// A loading screen should show these beside [`errors`](Self::errors). This looks at every such asset, so call it
    /// once the group is done, and not in each frame.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Group, LoadFolderOptions, Memory};
    ///
    /// let files = Memory::new();
    /// files.insert("tips/broken.txt", b"caf\xE9");
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
    ///
    /// let mut level = Group::new();
    /// level.add(&assets.load_folder::<String>("tips", LoadFolderOptions::new()));
    /// assert_eq!(level.wait().failed, 0);
    /// assert!(level.dependency_errors()[0].path().ends_with("broken.txt"));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[must_use]
    pub fn dependency_errors(&self) -> Vec<LoadError> {
        let mut services: Vec<(Arc<Shared>, BTreeSet<Id>)> = Vec::new();
        for request in &self.requests {
            let (Some(shared), Some(id)) = (request.shared.upgrade(), request.id) else { continue };
            match services.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &shared)) {
                Some((_, ids)) => _ = ids.insert(id),
                None => services.push((shared, BTreeSet::from([id]))),
            }
        }
        services
            .iter()
            .flat_map(|(shared, ids)| shared.read(|state| state.failures_behind(ids)))
            .collect()
    }

    /// [`Handle::raise_priority`], for each.
    pub fn raise_priority(&self, priority: Priority) {
        self.requests.iter().for_each(|request| request.raise_priority(priority));
    }

    /// Blocks until each has loaded or failed. It needs no frame loop.
    ///
    /// # Panics
    /// If a loader or a stage calls it before the loads are over. That fails the load which called it.
    pub fn wait(&self) -> Progress {
        for request in &self.requests {
            let ending: Option<Ending> = Waiter::new(request).block(Duration::MAX);
            assert!(ending != Some(Ending::Refused), "{}", LoadErrorKind::WaitInsideLoad);
        }
        // A load's outcome is set a moment before it is counted.
        while !self.progress().is_done() {
            std::thread::yield_now();
        }
        self.progress()
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Group").field(&self.progress()).finish()
    }
}
