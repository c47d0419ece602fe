//! `Assets`, the public interface of the service.
//!
//! Most methods resolve a path and then make one change to the shared state. All clones of an `Assets` share one
//! `Service`, whose destructor stops the threads.

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::changes::Reloader;
use super::context::{FolderRecipe, LARGEST_SIZE};
use super::entry::{AnyEntry, Entry};
use super::error::LoadError;
use super::events::{Event, EventReader};
use super::guarded::lock;
use super::handle::Handle;
use super::home::at_thread_exit;
use super::listing::LoadFolderOptions;
use super::loaded_folder::LoadedFolder;
use super::loader::Loaders;
use super::paths::{as_on_windows, path_within_source};
use super::priority::Priority;
use super::reports::{AssetInfo, MemoryUse};
use super::settings::Settings;
use super::shared::Shared;
use super::source::{MountId, Source};
use super::state::{Id, SizedValue, State, Wanted};
use super::workers::Workers;
use crate::{Frame, PoolManager, Ref, collect_thread_bound};

/// How many of the assets that were last seen held by a `Ref` are checked again per frame.
const REVIEWS_PER_FRAME: usize = 64;

/// Tells when to stop starting new work. The cutoff is at nine tenths of the budget, so that the last piece of work
/// usually ends within the budget too.
struct Timer {
    start: Instant,
    budget: Duration,
}

impl Timer {
    fn start(budget: Duration) -> Self {
        Self { start: Instant::now(), budget: budget - budget / 10 }
    }

    fn has_time(&self) -> bool {
        self.start.elapsed() < self.budget
    }
}

pub(super) struct Service {
    #[cfg(feature = "watch")]
    pub(super) watcher: Option<super::watch::Watcher>,
    pub(super) workers: Workers,
    pub(super) shared: Arc<Shared>,
    pub(super) loaders: Arc<Loaders>,
    pub(super) callback_budget: Duration,
    pub(super) manager: PoolManager,
    /// The id of the process that started the threads. It differs from the current id in the child of a fork.
    pub(super) process: u32,
}

impl Drop for Service {
    fn drop(&mut self) {
        #[cfg(feature = "watch")]
        let watcher = self.watcher.take();
        if self.process != std::process::id() {
            // This is the child of a fork. It has none of the threads, and any of them may have held a lock.
            #[cfg(feature = "watch")]
            std::mem::forget(watcher);
            self.workers.forget();
            return;
        }
        #[cfg(feature = "watch")]
        drop(watcher);
        self.workers.stop(&self.shared);

        // A home thread may exit before the next barrier, and nothing could then destroy the values that its stages
        // made. So the cache is destroyed at that barrier or when this thread exits, whichever comes first.
        if self.shared.stages.has_any_here() {
            let cached = Arc::new(Mutex::new(self.shared.read(State::detach_cache)));
            let left = Arc::downgrade(&cached);
            at_thread_exit(move || {
                // The entries are dropped after their lock is released.
                let entries = left.upgrade().map(|left| std::mem::take(&mut *lock(&left)));
                drop(entries);
            });
            self.manager.retire_each(std::iter::from_fn(move || lock(&cached).pop()));
        }
    }
}

/// Loads, caches and reloads assets. The [module's docs](super) show it in a frame loop.
///
/// A clone is another handle to the same service, and keeps the service's manager alive. Storing a clone inside an
/// asset therefore creates a reference cycle.
///
/// Dropping the last clone waits for the running loaders, fails the other loads with
/// [`Cancelled`](super::LoadErrorKind::Cancelled), and retires the cached assets. Handles that are ready stay
/// ready.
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
pub struct Assets(pub(super) Arc<Service>);

impl Assets {
    /// Starts loading the file at `path` as a `T`. The path is relative to the source. This method returns
    /// immediately, and every failure is reported through the handle.
    ///
    /// All requests for the same path and type share one load and one asset. They also share a failure, until all
    /// the handles to it are dropped or the file is reloaded.
    #[doc(alias = "addImageAsync")]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Handle<T> {
        self.load_with_priority(path, Priority::NORMAL)
    }

    /// Like [`load`](Self::load), but queues the load ahead of all loads with a lower priority.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_with_priority<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        priority: Priority,
    ) -> Handle<T> {
        self.request(path.as_ref(), Settings::default(), priority)
    }

    /// Like [`load`](Self::load), but with settings that the loader [reads](super::LoadContext::settings).
    ///
    /// The settings are part of the asset's identity. Requests with equal settings share one asset. Different
    /// settings make a separate asset, which is also reloaded when the file is. The load fails if the loader never
    /// asks for settings of this type.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// #[derive(PartialEq)]
    /// struct Gain(f32);
    ///
    /// let files = Memory::new();
    /// files.insert("beep.raw", [8]);
    /// let assets = Assets::builder(&ebbpool::PoolManager::new())
    ///     .source(files)
    ///     .loader_fn(&["raw"], |bytes, context| {
    ///         Ok(f32::from(bytes[0]) * context.settings::<Gain>().map_or(1.0, |gain| gain.0))
    ///     })
    ///     .build()?;
    /// let quiet = assets.load_with_settings::<f32>("beep.raw", Gain(0.5));
    /// assert_eq!((*quiet.wait()?, *assets.load::<f32>("beep.raw").wait()?), (4.0, 8.0));
    /// assert_eq!(quiet, assets.load_with_settings("beep.raw", Gain(0.5)));
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_with_settings<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        settings: impl PartialEq + Send + Sync + 'static,
    ) -> Handle<T> {
        self.request(path.as_ref(), Settings::new(settings), Priority::NORMAL)
    }

    /// Starts loading every file in a folder that a loader of `T` accepts, as one [`LoadedFolder`]. Use the empty
    /// path for the root of the source. Hidden files and folders are skipped.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_folder<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        options: LoadFolderOptions,
    ) -> Handle<LoadedFolder<T>> {
        self.request(path.as_ref(), FolderRecipe::settings::<T>(options), Priority::NORMAL)
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn request<T: Send + Sync + 'static>(
        &self,
        path: &Path,
        settings: Settings,
        priority: Priority,
    ) -> Handle<T> {
        let shared: &Arc<Shared> = &self.0.shared;
        let path: PathBuf = match shared.resolve(path) {
            Ok(path) => path,
            Err(error) => return self.refusal(error),
        };
        let line = Location::caller();
        let (id, entry): (Id, Arc<Entry<T>>) =
            shared.change_for(&path, settings, |state, settings| {
                state.request(Wanted { path: &path, settings, line }, priority)
            });
        Handle::new(shared, Some(id), entry, false)
    }

    /// Returns a handle that has already failed with `error`, and has no record.
    fn refusal<T: Send + Sync + 'static>(&self, error: LoadError) -> Handle<T> {
        let generations = self.0.shared.read(|state| state.generations.clone());
        let entry: Arc<Entry<T>> = Entry::new(&self.0.manager, &generations, error.path().into());
        entry.status().outcome = Some(Err(error));
        Handle::new(&self.0.shared, None, entry, false)
    }

    /// Stores an asset that the program has made under `path`, overriding any file there. The asset needs no
    /// loader, other assets can depend on it, and it stays until [`remove_inserted`](Self::remove_inserted) is
    /// called.
    ///
    /// The asset is ready immediately, unless the asset that it replaces is in use, is still loading, or has a cached
    /// dependent. In those cases the insertion is a [reload](Self::reload): the asset and all its dependents change in
    /// the same frame.
    ///
    /// An inserted asset appears in no folder listing. Its size counts as the size of `T`; use
    /// [`insert_with_size`](Self::insert_with_size) to give another.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(Memory::new()).build()?;
    /// let noise = assets.insert("generated/noise", vec![4_u8, 1, 7])?;
    /// assert_eq!(noise, assets.load("generated/noise"));
    /// assets.insert("generated/noise", vec![9_u8])?;
    /// assert_eq!(*noise.wait()?, [9]);
    /// assert!(assets.remove_inserted::<Vec<u8>>("generated/noise"));
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn insert<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        asset: T,
    ) -> Result<Handle<T>, LoadError> {
        self.insert_with_size(path, asset, size_of::<T>() as u64)
    }

    /// Like [`insert`](Self::insert), but counts the asset as `bytes` of memory.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(Memory::new()).build()?;
    /// let _noise = assets.insert_with_size("generated/noise", vec![0_u8; 4096], 4096)?;
    /// assert_eq!(assets.memory_use().in_use, 4096);
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn insert_with_size<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        asset: T,
        bytes: u64,
    ) -> Result<Handle<T>, LoadError> {
        let path: PathBuf = self.0.shared.resolve(path.as_ref())?;
        let made = SizedValue { value: Box::new(Ref::new(asset)), bytes: bytes.min(LARGEST_SIZE) };
        let wanted =
            Wanted { path: &path, settings: &Settings::default(), line: Location::caller() };
        let (id, entry): (Id, Arc<Entry<T>>) = self.0.shared.change(|state| {
            state.give_up_value_if_unused::<T>(&path);
            let (id, entry) = state.request(wanted, Priority::NORMAL);
            state.insert(id, made);
            (id, entry)
        });
        Ok(Handle::new(&self.0.shared, Some(id), entry, false))
    }

    /// Undoes [`insert`](Self::insert), and returns whether there was such an asset. An asset that is still in use
    /// is reloaded from its file, or keeps its value if there is no file.
    pub fn remove_inserted<T: 'static>(&self, path: impl AsRef<Path>) -> bool {
        let path: Result<PathBuf, LoadError> = self.0.shared.resolve(path.as_ref());
        path.is_ok_and(|path| self.0.shared.change(|state| state.remove_inserted::<T>(&path)))
    }

    /// Runs this thread's [stages](super::HomeStage), and then the [callbacks](Handle::on_loaded) that are due.
    /// Returns the number of callbacks that ran.
    ///
    /// Call this once per frame, on the thread where the callbacks should run. Any other home thread should call
    /// [`run_stages`](Self::run_stages) instead.
    ///
    /// It starts no more work once nine tenths of the [budget](super::AssetsBuilder::callback_budget) are spent,
    /// but always runs the first stage and the first callback that are due.
    ///
    /// # Panics
    /// If `frame` belongs to another manager, or a callback panics. The remaining callbacks then stay due.
    #[track_caller]
    pub fn update(&self, frame: &Frame) -> usize {
        assert!(
            *frame.manager() == self.0.manager,
            "this Assets was updated with a Frame of another PoolManager"
        );
        let shared: &Shared = &self.0.shared;
        let timer = Timer::start(self.0.callback_budget);
        shared.change_if_free(|state| state.review_refs(REVIEWS_PER_FRAME));
        self.run_stages_within(&timer);
        shared.due.deliver(frame, || timer.has_time())
    }

    /// Runs the [stages](super::HomeStage) whose home is this thread, and no callbacks. Returns the number of assets
    /// that it handled, including any whose stage failed or was cancelled. It needs no frame, so a render thread can
    /// call it.
    ///
    /// It has the same time budget as [`update`](Self::update), and always runs the first stage that is due. It
    /// also destroys this thread's [`ThreadBound`](crate::ThreadBound) values that were dropped on other threads.
    pub fn run_stages(&self) -> usize {
        self.run_stages_within(&Timer::start(self.0.callback_budget))
    }

    fn run_stages_within(&self, timer: &Timer) -> usize {
        let stages = &self.0.shared.stages;
        if !stages.has_any_here() {
            return 0;
        }
        // A render thread may never end a frame, but its old textures must still be destroyed.
        collect_thread_bound();

        let mut finished: usize = 0;
        while let ran @ 1.. = stages.run_one_each() {
            finished += ran;
            if !timer.has_time() {
                stages.call_if_due();
                break;
            }
        }
        finished
    }

    /// Reloads a file, or every file in a folder, along with all the assets that depend on them. On the calling thread,
    /// this method checks whether files have been added to or removed from any [loaded folder](Self::load_folder) at,
    /// above or below the path. It then returns without waiting for the reload.
    ///
    /// All the new values are published together, in one frame. An asset that fails to reload keeps its last good
    /// value, and so do its dependents. The failed asset is tried again when its file, or anything that its loader
    /// asked for, changes. Cached assets that nobody holds are evicted instead of being reloaded.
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
        let literal: PathBuf = path_within_source(path.as_ref())?;
        let paths: Vec<PathBuf> =
            as_on_windows(path.as_ref()).into_iter().chain([literal]).collect();
        self.reloader().reload(&paths, &paths, Vec::new());
        Ok(())
    }

    fn reloader(&self) -> Reloader<'_> {
        Reloader { shared: &self.0.shared, loaders: &self.0.loaders }
    }

    /// Adds `source` as a [layer](super::Layers) on top of the service's source. Every asset whose file the layer
    /// overrides, and every loaded folder that it adds files to, is [reloaded](Self::reload) in one frame.
    ///
    /// This call finds the affected assets before it returns. If the service watches files, it watches the new
    /// layer too.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Embedded};
    ///
    /// let base = Embedded::new([("hero.txt", b"plain".as_slice())]);
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(base).build()?;
    /// let (hero, events) = (assets.load::<String>("hero.txt"), assets.subscribe());
    /// hero.wait()?;
    ///
    /// let skin = assets.mount(Embedded::new([("hero.txt", b"golden".as_slice())]))?;
    /// events.recv()?;
    /// assert_eq!(*hero.wait()?, "golden");
    /// assets.unmount(skin);
    /// events.recv()?;
    /// assert_eq!(*hero.wait()?, "plain");
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the service watches files, and a folder of `source` cannot be watched. Nothing is mounted in that case.
    pub fn mount(&self, source: impl Source) -> io::Result<MountId> {
        let id = MountId::unique();
        let layer: Arc<dyn Source> = Arc::new(source);
        #[cfg(feature = "watch")]
        if let Some(watcher) = &self.0.watcher {
            watcher.add(Some(id), layer.watch_roots())?;
        }
        self.reloader().remount(id, Some(&layer));
        Ok(id)
    }

    /// Removes a mounted layer, and returns whether it was mounted. The assets that came from the layer are
    /// reloaded, in one frame. If no other layer has an asset's file, the reload fails, and the asset keeps its
    /// value for as long as a handle or a `Ref` keeps it in use.
    pub fn unmount(&self, layer: MountId) -> bool {
        #[cfg(feature = "watch")]
        if let Some(watcher) = &self.0.watcher {
            watcher.remove(layer);
        }
        self.reloader().remount(layer, None)
    }

    /// Returns a reader of future events, which yields each event in the first frame that sees the change.
    #[must_use]
    pub fn event_reader(&self) -> EventReader {
        self.0.shared.change(|state| state.subscribers.add_reader(state.generations.clone()))
    }

    /// Returns a channel that receives future events as they happen. Events accumulate until they are read or the
    /// receiver is dropped. A frame that is already under way does not see a reload, so inside frames use
    /// [`event_reader`](Self::event_reader).
    #[must_use]
    pub fn subscribe(&self) -> Receiver<Event> {
        self.0.shared.change(|state| state.subscribers.add_channel())
    }

    /// Evicts each asset that nobody holds, and returns how many. The values are retired, so they are destroyed at a
    /// later barrier.
    ///
    /// Assets that were held only by the retired assets are removed too, whole chains included, in the drain that
    /// destroys their holders. An asset that the program holds by a `Ref` is removed by an [`update`](Self::update)
    /// after that `Ref` is dropped.
    #[doc(alias = "removeUnusedTextures")]
    pub fn remove_unused(&self) -> usize {
        self.0.shared.change(State::remove_unused)
    }

    /// Lists every asset that is loading, loaded or failed, sorted by the bytes of its path.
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
        let mut all: Vec<AssetInfo> = self.after_review(usize::MAX, State::list);
        all.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        all
    }

    /// Returns the service's total memory use. This takes constant time.
    #[must_use]
    pub fn memory_use(&self) -> MemoryUse {
        self.after_review(REVIEWS_PER_FRAME, State::memory_use)
    }

    /// Checks up to `most` assets to see whether a `Ref` still holds them, and then calls `look`.
    fn after_review<R>(&self, most: usize, look: fn(&State) -> R) -> R {
        self.0.shared.change(|state| {
            state.review_refs(most);
            state.advance();
            look(state)
        })
    }

    /// Returns the number of worker threads.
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
