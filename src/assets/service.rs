//! `Assets`: the handle to the service.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::{fmt, io};

use super::builder::Settings;
use super::entry::{AnyEntry, Entry};
use super::shared::Shared;
use super::source::path_within_source;
use super::state::{Id, State};
use super::workers::Workers;
use super::{AssetInfo, AssetsBuilder, Event, Handle, LoadError, MemoryUse, Priority};
use crate::{Frame, PoolManager};

/// How many assets that were held by a `Ref` each frame looks at again.
const REVIEWS_PER_FRAME: usize = 64;

struct Service {
    #[cfg(feature = "watch")]
    _watcher: Option<super::watch::Watcher>,
    workers: Workers,
    shared: Arc<Shared>,
    manager: PoolManager,
}

/// Loads, caches and reloads assets. The [module's docs](super) show it in a frame loop.
///
/// A clone is another handle to the same service, and keeps its manager alive; so one inside an
/// asset is a cycle. Dropping the last waits for the loaders that are running, fails the other loads
/// with [`Cancelled`](super::LoadErrorKind::Cancelled), and retires the cache. Handles that are ready
/// stay ready.
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// # let files = Memory::new();
/// # files.insert("motd.txt", "Hello");
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// let motd = assets.load::<String>("motd.txt");
/// assert_eq!(motd, assets.clone().load("./motd.txt"));
/// assert_eq!(*motd.wait()?, "Hello");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone)]
#[doc(alias = "TextureCache")]
pub struct Assets(Arc<Service>);

impl Assets {
    /// Starts from the default settings, for assets that this manager's frames will read.
    pub fn builder(manager: &PoolManager) -> AssetsBuilder {
        AssetsBuilder::new(manager)
    }

    pub(super) fn start(manager: PoolManager, settings: Settings) -> io::Result<Self> {
        let shared: Arc<Shared> = Arc::new_cyclic(|shared| {
            let state: State = State::new(&manager, settings.memory_budget, shared.clone());
            Shared::new(settings, state)
        });
        Ok(Self(Arc::new(Service {
            #[cfg(feature = "watch")]
            _watcher: shared.settings.watch.then(|| super::watch::start(&shared)).transpose()?,
            workers: Workers::start(&shared, shared.settings.threads)?,
            shared,
            manager,
        })))
    }

    /// Asks for the file at `path`, which is relative to the source, as a `T`. It returns at once,
    /// and every failure is reported through the handle.
    ///
    /// All who ask for one path and type share one load and one asset. A failure is shared too, until
    /// its handles are gone or the file is reloaded.
    #[doc(alias = "addImageAsync")]
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Handle<T> {
        self.load_with_priority(path, Priority::NORMAL)
    }

    /// [`load`](Self::load), ahead of all that has a lower priority.
    pub fn load_with_priority<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        priority: Priority,
    ) -> Handle<T> {
        let shared: &Arc<Shared> = &self.0.shared;
        match path_within_source(path.as_ref()) {
            Ok(path) => {
                let (id, entry): (Id, Arc<Entry<T>>) = shared.lock().request(&path, priority);
                Handle::new(shared, Some(id), entry)
            }
            Err(error) => {
                let entry: Arc<Entry<T>> = Entry::new(&self.0.manager, error.path().into());
                entry.status().outcome = Some(Err(error));
                Handle::new(shared, None, entry)
            }
        }
    }

    /// Runs the [callbacks](Handle::on_loaded) that are due, on this thread, and returns how many.
    /// Call it once a frame.
    ///
    /// It stops once the [budget](AssetsBuilder::callback_budget) is spent, but never before the first.
    ///
    /// # Panics
    /// If `frame` is of another manager, or a callback panics. The others then stay due.
    #[track_caller]
    pub fn update(&self, frame: &Frame) -> usize {
        assert!(
            *frame.manager() == self.0.manager,
            "this Assets was updated with a Frame of another PoolManager"
        );
        if let Some(mut state) = self.0.shared.try_lock() {
            state.review_retained(REVIEWS_PER_FRAME);
        }
        self.0.shared.due.deliver(frame, self.0.shared.settings.callback_budget)
    }

    /// Loads a file again, or each one in a folder, with all that depends on it. It returns at once.
    ///
    /// They are published together, so no frame sees a mix. If one fails, all those connected to it
    /// keep their last good values. Cached assets that nobody holds are evicted instead.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Event, Memory};
    ///
    /// let files = Memory::new();
    /// files.insert("motd.txt", "old");
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files.clone()).build()?;
    /// let (motd, events) = (assets.load::<String>("motd.txt"), assets.subscribe());
    /// motd.wait()?;
    ///
    /// files.insert("motd.txt", "new");
    /// assets.reload("motd.txt")?;
    /// assert!(matches!(events.recv()?, Event::Reloaded { .. }));
    /// assert_eq!(*motd.wait()?, "new");
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source.
    #[doc(alias = "reloadTexture")]
    pub fn reload(&self, path: impl AsRef<Path>) -> Result<(), LoadError> {
        let path: PathBuf = path_within_source(path.as_ref())?;
        self.0.shared.lock().reloads.request(&path);
        Ok(())
    }

    /// The events from now on. They pile up until they are read, or the receiver is dropped.
    #[must_use]
    pub fn subscribe(&self) -> Receiver<Event> {
        self.0.shared.lock().reloads.subscribe()
    }

    /// Retires each asset that nobody holds, and returns how many.
    ///
    /// One that is held only by a `Ref`, such as a dependency inside an asset that has just been
    /// retired, follows in an [`update`](Self::update) after that `Ref` has gone.
    #[doc(alias = "removeUnusedTextures")]
    pub fn remove_unused(&self) -> usize {
        self.0.shared.lock().remove_unused()
    }

    /// Each asset that is loading, loaded or failed, in the order of the paths' bytes.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let files = Memory::new();
    /// files.insert("noise.bin", [0; 1000]);
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
    /// assets.load::<Vec<u8>>("noise.bin").wait()?;
    /// assert!(assets.list()[0].bytes == 1000 && !assets.list()[0].is_in_use);
    /// assert_eq!((assets.memory_use().unused, assets.remove_unused()), (1000, 1));
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    #[must_use]
    #[doc(alias = "getCachedTextureInfo")]
    pub fn list(&self) -> Vec<AssetInfo> {
        self.0.shared.lock().list()
    }

    /// The totals. This takes constant time.
    #[must_use]
    pub fn memory_use(&self) -> MemoryUse {
        self.0.shared.lock().memory_use()
    }

    /// The number of workers.
    #[must_use]
    pub fn threads(&self) -> usize {
        self.0.workers.count
    }
}

impl fmt::Debug for Assets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Assets")
            .field("threads", &self.threads())
            .field("memory_use", &self.memory_use())
            .finish_non_exhaustive()
    }
}
