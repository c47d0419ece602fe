//! `Group`, which tracks the progress of several loads together.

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
use super::waiting::{WaitEnd, Waiter};

/// Tracks loads of any types together, such as for a loading screen. The group keeps a clone of each handle.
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
    /// Creates an empty group.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a load to the group. The load may have finished already.
    pub fn add<T>(&mut self, handle: &Handle<T>) {
        let progress: SharedProgress = self.progress.clone();
        lock(&progress).add_load();
        handle.request.with_record(|state, id| state.track(id, &progress));
        handle.request.listen(Box::new(move |is_ready, _| lock(&progress).end_load(is_ready)));
        self.requests.push(handle.request.clone());
    }

    /// Returns the group's progress. This takes constant time.
    #[must_use]
    pub fn progress(&self) -> Progress {
        *lock(&self.progress)
    }

    /// Returns the errors of the loads that have failed, in the order in which the loads were added.
    #[must_use]
    pub fn errors(&self) -> Vec<LoadError> {
        let error = |request: &Arc<Request>| match request.entry.status().state() {
            LoadState::Failed(error) => Some(error),
            _ => None,
        };
        self.requests.iter().filter_map(error).collect()
    }

    /// Returns the errors of the direct and indirect dependencies that failed without failing the group's assets. Such
    /// a dependency is an asset that is held by handle, a file of a folder, a sub-asset, or a dependency whose error a
    /// loader handled.
    ///
    /// A loading screen should show these along with [`errors`](Self::errors). This method visits every dependency,
    /// so call it once when the group is done, rather than every frame.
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

    /// Calls [`Handle::raise_priority`] for every load in the group.
    pub fn raise_priority(&self, priority: Priority) {
        self.requests.iter().for_each(|request| request.raise_priority(priority));
    }

    /// Blocks until every load has succeeded or failed. This needs no frame loop.
    ///
    /// # Panics
    /// If a loader or a stage calls this before the loads have finished. The panic fails the load that made the
    /// call.
    pub fn wait(&self) -> Progress {
        for request in &self.requests {
            let ending: Option<WaitEnd> = Waiter::new(request).block(Duration::MAX);
            assert!(ending != Some(WaitEnd::Refused), "{}", LoadErrorKind::WaitInsideLoad);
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
