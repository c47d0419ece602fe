//! `Assets`: the handle to the service.

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::changes::Changes;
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
use super::state::{Id, Made, State, Wanted};
use super::workers::Workers;
use crate::{Frame, PoolManager, Ref, collect_thread_bound};

/// How many assets that were held by a `Ref` each frame looks at again.
const REVIEWS_PER_FRAME: usize = 64;

/// Says when to start no more work. That is a tenth before the budget ends, so that the work which was started last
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
    /// The id of the process that has its threads.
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
            return self.workers.forget();
        }
        #[cfg(feature = "watch")]
        drop(watcher);
        self.workers.stop(&self.shared);

        // A home thread may exit before the next barrier, and nothing could then destroy what its stages made. So
        // the cache dies at that barrier or at that exit, whichever comes first.
        if self.shared.stages.has_any_here() {
            let cached = Arc::new(Mutex::new(self.shared.read(State::detach_cache)));
            let left = Arc::downgrade(&cached);
            at_thread_exit(move || {
                drop(left.upgrade().map(|left| std::mem::take(&mut *lock(&left))))
            });
            self.manager.retire_each(std::iter::from_fn(move || lock(&cached).pop()));
        }
    }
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
pub struct Assets(pub(super) Arc<Service>);

impl Assets {
    /// Asks for the file at `path`, which is relative to the source, as a `T`. It returns at once,
    /// and every failure is reported through the handle.
    ///
    /// All who ask for one path and type share one load and one asset. A failure is shared too, until
    /// its handles are gone or the file is reloaded.
    #[doc(alias = "addImageAsync")]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Handle<T> {
        self.load_with_priority(path, Priority::NORMAL)
    }

    /// [`load`](Self::load), ahead of all that has a lower priority.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_with_priority<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        priority: Priority,
    ) -> Handle<T> {
        self.request(path.as_ref(), Settings::default(), priority)
    }

    /// [`load`](Self::load), with settings that the loader [reads](super::LoadContext::settings).
    ///
    /// They are a part of the asset's identity: equal settings share one asset, and others make
    /// another, which reloads with the file too. If the loader never asks for settings of this type,
    /// the load fails.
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

    /// Asks for each file of a folder that a loader of `T` takes, as one [`LoadedFolder`]. The root is
    /// the empty path. Hidden files and folders are left out.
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
        let line: &Location<'_> = Location::caller();
        let (id, entry): (Id, Arc<Entry<T>>) =
            shared.change_for(&path, settings, |state, settings| {
                state.request(Wanted { path: &path, settings, line }, priority)
            });
        Handle::new(shared, Some(id), entry, false)
    }

    fn refusal<T: Send + Sync + 'static>(&self, error: LoadError) -> Handle<T> {
        let generations = self.0.shared.read(|state| state.generations.clone());
        let entry: Arc<Entry<T>> = Entry::new(&self.0.manager, &generations, error.path().into());
        entry.status().outcome = Some(Err(error));
        Handle::new(&self.0.shared, None, entry, false)
    }

    /// Puts an asset that the program has made under `path`, in place of any file there. It needs no
    /// loader, others can depend on it, and it stays until [`remove_inserted`](Self::remove_inserted).
    ///
    /// It is ready at once, unless the path is in use or still loading. Then it is a
    /// [reload](Self::reload), and changes in one frame with all that depends on it. No folder lists it. Its size
    /// counts as that of `T`; [`insert_with_size`](Self::insert_with_size) states another.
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

    /// [`insert`](Self::insert), for an asset that takes `bytes` of memory.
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
        let made = Made { value: Box::new(Ref::new(asset)), bytes: bytes.min(LARGEST_SIZE) };
        let wanted =
            Wanted { path: &path, settings: &Settings::default(), line: Location::caller() };
        let (id, entry): (Id, Arc<Entry<T>>) = self.0.shared.change(|state| {
            state.forget_if_unused::<T>(&path);
            let (id, entry) = state.request(wanted, Priority::NORMAL);
            state.insert(id, made);
            (id, entry)
        });
        Ok(Handle::new(&self.0.shared, Some(id), entry, false))
    }

    /// Undoes [`insert`](Self::insert), and returns whether there was such an asset. If it is still in
    /// use it is reloaded from its file, and with no file it keeps its value.
    pub fn remove_inserted<T: 'static>(&self, path: impl AsRef<Path>) -> bool {
        let path: Result<PathBuf, LoadError> = self.0.shared.resolve(path.as_ref());
        path.is_ok_and(|path| self.0.shared.change(|state| state.remove_inserted::<T>(&path)))
    }

    /// Runs this thread's [stages](super::HomeStage), and then the [callbacks](Handle::on_loaded) that
    /// are due. Returns how many callbacks. Call it once a frame, on the thread that the callbacks are for.
    /// Any other home thread calls [`run_stages`](Self::run_stages) instead.
    ///
    /// It starts no more work once nine tenths of the [budget](super::AssetsBuilder::callback_budget) are spent,
    /// but always runs the first stage and the first callback that are due.
    ///
    /// # Panics
    /// If `frame` is of another manager, or a callback panics. The others then stay due.
    #[track_caller]
    pub fn update(&self, frame: &Frame) -> usize {
        assert!(
            *frame.manager() == self.0.manager,
            "this Assets was updated with a Frame of another PoolManager"
        );
        let (shared, timer): (&Shared, _) = (&self.0.shared, Timer::start(self.0.callback_budget));
        shared.change_if_free(|state| state.review_refs(REVIEWS_PER_FRAME));
        self.run_stages_within(&timer);
        shared.due.deliver(frame, || timer.has_time())
    }

    /// Runs the [stages](super::HomeStage) whose home is this thread, and no callbacks. Returns how many assets it
    /// finished. It needs no frame, so a render thread can call it.
    ///
    /// It keeps to the same budget as [`update`](Self::update), and always runs the first stage that is due. It
    /// also destroys the [`ThreadBound`](crate::ThreadBound) values that were sent home to this thread.
    pub fn run_stages(&self) -> usize {
        self.run_stages_within(&Timer::start(self.0.callback_budget))
    }

    fn run_stages_within(&self, timer: &Timer) -> usize {
        let stages = &self.0.shared.stages;
        if !stages.has_any_here() {
            return 0;
        }
        // A render thread may end no frames, and its old textures must still die.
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

    /// Loads a file again, or each one in a folder, with all that depends on it. It returns at once,
    /// but for listing any [loaded folder](Self::load_folder) that the path is in.
    ///
    /// They are published together, in one frame. An asset that fails keeps its last good value, and so do the
    /// assets that depend on it. It is tried again when its file, or anything that it asked for, changes.
    /// Cached assets that nobody holds are evicted instead.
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
        self.changes().reload(&paths, &paths, Vec::new());
        Ok(())
    }

    fn changes(&self) -> Changes<'_> {
        Changes { shared: &self.0.shared, loaders: &self.0.loaders }
    }

    /// Puts `source` on top of the service's, as a [layer](super::Layers). All that it covers or adds
    /// to a loaded folder is [reloaded](Self::reload), in one frame.
    ///
    /// This call finds the affected assets before it returns. If the service watches files, it watches the new layer too.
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
    /// If the service watches, and a folder of the source cannot be watched. Nothing changes then.
    pub fn mount(&self, source: impl Source) -> io::Result<MountId> {
        let (id, layer): (MountId, Arc<dyn Source>) = (MountId::unique(), Arc::new(source));
        #[cfg(feature = "watch")]
        if let Some(watcher) = &self.0.watcher {
            watcher.add(Some(id), layer.watch_roots())?;
        }
        self.changes().remount(id, Some(&layer));
        Ok(id)
    }

    /// Takes a mounted layer away, and returns whether it was there. What it covered is reloaded, in
    /// one frame. A file that only this layer had fails to reload. So it keeps its value for as long as a
    /// handle or a `Ref` keeps it in use.
    pub fn unmount(&self, layer: MountId) -> bool {
        #[cfg(feature = "watch")]
        if let Some(watcher) = &self.0.watcher {
            watcher.remove(layer);
        }
        self.changes().remount(layer, None)
    }

    /// The events from now on, each for the first frame that sees it.
    #[must_use]
    pub fn event_reader(&self) -> EventReader {
        self.0.shared.change(|state| state.subscribers.add_reader(state.generations.clone()))
    }

    /// The events from now on, as they happen. They pile up until they are read, or the receiver is
    /// dropped. A frame that is under way does not see a reload yet, so in frames use
    /// [`event_reader`](Self::event_reader).
    #[must_use]
    pub fn subscribe(&self) -> Receiver<Event> {
        self.0.shared.change(|state| state.subscribers.add_channel())
    }

    /// Retires each asset that nobody holds, and returns how many.
    ///
    /// What only those held goes with them, whole chains included, in the drain that destroys them. One
    /// that the program holds by a `Ref` follows in an [`update`](Self::update) after that has gone.
    #[doc(alias = "removeUnusedTextures")]
    pub fn remove_unused(&self) -> usize {
        self.0.shared.change(State::remove_unused)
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
        let mut all: Vec<AssetInfo> = self.after_review(usize::MAX, State::list);
        all.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        all
    }

    /// The totals. This takes constant time.
    #[must_use]
    pub fn memory_use(&self) -> MemoryUse {
        self.after_review(REVIEWS_PER_FRAME, State::memory_use)
    }

    /// Looks at the state, once up to `most` assets that a `Ref` held have been checked again.
    fn after_review<R>(&self, most: usize, look: fn(&State) -> R) -> R {
        self.0.shared.change(|state| {
            state.review_refs(most);
            state.advance();
            look(state)
        })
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
