//! What a loader can ask for while it runs.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{AnyEntry, Entry, Value};
use super::error::LoadError;
use super::handle::Handle;
use super::listing::{Listing, LoadFolderOptions};
use super::loaded_folder::LoadedFolder;
use super::settings::Settings;
use super::shared::{Locked, Shared, Signal};
use super::state::{Id, Job, State, Step};
use crate::{Pool, Ref};

/// What a load can use of the thread that it is on.
pub(super) trait Host: Sync {
    fn shared(&self) -> &Arc<Shared>;
    fn sleep_while(&self, signal: Signal, must_wait: &(dyn Fn(&State) -> bool + Sync));
    /// Runs and finishes a job, and returns with the lock that finishing took.
    fn run(&self, job: Job) -> Locked<'_>;
}

/// The settings of a folder's record, which stand in for a loader.
pub(super) struct FolderRecipe {
    pub(super) listing: Listing,
    pub(super) load: fn(&LoadContext<'_>, &Settings, Vec<PathBuf>) -> Result<Value, LoadError>,
}

impl FolderRecipe {
    pub(super) fn settings<T: Send + Sync + 'static>(options: LoadFolderOptions) -> Settings {
        #[cfg(feature = "leak-detection")]
        crate::leaks::register::<LoadedFolder<T>>();
        let load = |context: &LoadContext<'_>, settings: &Settings, files: Vec<PathBuf>| {
            let take = |path: PathBuf| context.ask::<T>(Ok(path), settings.clone()).into_handle();
            let files: Vec<Handle<T>> = files.into_iter().map(take).collect::<Result<_, _>>()?;
            context.set_size(size_of_val(&*files) as u64);
            Ok(Box::new(Ref::new(LoadedFolder { path: context.job.path.clone(), files })) as Value)
        };
        Settings::new(Self { listing: Listing { options, asset_type: TypeId::of::<T>() }, load })
    }
}

impl PartialEq for FolderRecipe {
    fn eq(&self, other: &Self) -> bool {
        self.listing == other.listing
    }
}

/// A terabyte. No size counts for more, so that no sum of them overflows.
const LARGEST_SIZE: u64 = 1 << 40;

/// What a loader is given beside its file's bytes.
///
/// ```
/// use ebbpool::assets::{Assets, Memory, decode_text};
/// use ebbpool::{PoolManager, Ref};
///
/// struct Book(Vec<Ref<String>>);
///
/// let files = Memory::new();
/// files.insert("tale/index.book", "one.txt two.txt");
/// files.insert("tale/one.txt", "Once");
/// files.insert("tale/two.txt", "upon a time");
/// let assets = Assets::builder(&PoolManager::new())
///     .source(files)
///     .loader_fn(&["book"], |bytes, context| {
///         // Ask for all of them first, so that they load in parallel.
///         let names = decode_text(&bytes)?;
///         let pages = Vec::from_iter(names.split(' ').map(|name| context.load(context.sibling(name))));
///         Ok(Book(pages.into_iter().map(|page| page.wait()).collect::<Result<_, _>>()?))
///     })
///     .build()?;
/// assert_eq!(*assets.load::<Book>("tale/index.book").wait()?.0[1], "upon a time");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
pub struct LoadContext<'a> {
    host: &'a dyn Host,
    job: &'a Job,
    pool: &'a Pool,
    size: Cell<u64>,
    pub(super) has_read_settings: Cell<bool>,
    asked: RefCell<Vec<Id>>,
}

/// An asset that a loader has asked for.
///
/// ```
/// use ebbpool::assets::{Assets, Dependency, Memory};
///
/// let files = Memory::new();
/// files.insert("hero.model", "");
/// let assets = Assets::builder(&ebbpool::PoolManager::new())
///     .source(files)
///     .loader_fn(&["model"], |_, context| {
///         // An error may be handled. This loader still runs again if the file is reloaded.
///         let skin: Dependency<'_, String> = context.load("hero.skin");
///         Ok(skin.wait().is_ok())
///     })
///     .build()?;
/// assert!(!*assets.load::<bool>("hero.model").wait()?);
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[must_use = "a dependency that is neither waited for nor made a handle is cancelled when the loader returns"]
pub struct Dependency<'a, T: 'static> {
    context: &'a LoadContext<'a>,
    asked: Result<(Id, Arc<Entry<T>>), LoadError>,
}

impl<'a> LoadContext<'a> {
    pub(super) fn new(host: &'a dyn Host, job: &'a Job, pool: &'a Pool) -> Self {
        let (size, has_read_settings, asked) = Default::default();
        Self { host, job, pool, size, has_read_settings, asked }
    }

    /// This load's [settings](super::Assets::load_with_settings), if it has any of this type.
    #[must_use]
    pub fn settings<S: 'static>(&self) -> Option<&'a S> {
        self.job.settings.get().inspect(|_| self.has_read_settings.set(true))
    }

    /// The file's path within its source.
    #[must_use]
    pub fn path(&self) -> &'a Path {
        &self.job.path
    }

    /// The path of `relative`, taken from the folder that this file is in.
    #[must_use]
    pub fn sibling(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path().parent().unwrap_or(self.path()).join(relative)
    }

    /// This load's own pool, for scratch objects. It is drained before the asset appears.
    #[must_use]
    pub fn pool(&self) -> &'a Pool {
        self.pool
    }

    /// Starts a dependency, at this load's priority. `path` is relative to the source.
    ///
    /// Once it is waited for, it stays loaded for as long as this asset is in use, and this loader
    /// runs again whenever it is reloaded. It must not depend on this asset in turn.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Dependency<'_, T> {
        self.ask(self.host.shared().resolve(path.as_ref()), Settings::default())
    }

    /// [`load`](Self::load), with [settings](super::Assets::load_with_settings).
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_with_settings<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        settings: impl PartialEq + Send + Sync + 'static,
    ) -> Dependency<'_, T> {
        self.ask(self.host.shared().resolve(path.as_ref()), Settings::new(settings))
    }

    /// [`load`](Self::load), of a whole [folder](super::Assets::load_folder).
    ///
    /// Waiting for it makes this loader run again when files come or go, and not when one is edited.
    /// To bake their contents in, also `load` and wait for each one's path.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_folder<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        options: LoadFolderOptions,
    ) -> Dependency<'_, LoadedFolder<T>> {
        self.ask(self.host.shared().resolve(path.as_ref()), FolderRecipe::settings::<T>(options))
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn ask<T: Send + Sync + 'static>(
        &self,
        path: Result<PathBuf, LoadError>,
        mut settings: Settings,
    ) -> Dependency<'_, T> {
        let shared: &Shared = self.host.shared();
        let asked: Result<(Id, Arc<Entry<T>>), LoadError> = match path {
            Ok(path) => {
                let mut state: Locked<'_> = shared.lock_for::<T>(&path, &mut settings);
                state.add_dependency(
                    self.job,
                    (&path, &settings),
                    shared.limits.max_dependency_depth,
                )
            }
            Err(error) => Err(error),
        };
        self.asked.borrow_mut().extend(asked.iter().map(|(id, _)| id));
        Dependency { context: self, asked }
    }

    /// [`load`](Self::load), and then [`wait`](Dependency::wait).
    ///
    /// # Errors
    /// As for `wait`.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_and_wait<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
    ) -> Result<Ref<T>, LoadError> {
        self.load(path).wait()
    }

    /// Says that this load is about to allocate `bytes` more, and waits until the
    /// [memory budget](super::AssetsBuilder::memory_budget) has room. The file's own size has been
    /// reserved already. With 0, it only asks whether the load is still wanted.
    ///
    /// It may wait for the other loads to end, so hold no lock that their loaders take.
    ///
    /// # Errors
    /// [`Cancelled`](super::LoadErrorKind::Cancelled), if the result is no longer wanted. Return it with `?`.
    pub fn reserve(&self, bytes: u64) -> Result<(), LoadError> {
        let (job, bytes): (&Job, u64) = (self.job, bytes.min(LARGEST_SIZE));
        let mut state: Locked<'_> = self.host.shared().lock();
        if bytes > 0 && self.host.shared().limits.memory_budget.is_some() {
            state.budget.join_line(job.age, bytes);
            while !state.budget.may_pass(job.age) && !state.is_unwanted(job.id) {
                drop(state);
                self.host.sleep_while(Signal::Progress, &|state| {
                    !state.budget.may_pass(job.age) && !state.is_unwanted(job.id)
                });
                state = self.host.shared().lock();
            }
            state.budget.leave_line(job.age);
        }
        state.reserve(job.id, bytes);
        state.check_wanted(job.id)
    }

    /// Says how much memory the asset takes, without its dependencies. The default is the file's size.
    pub fn set_size(&self, bytes: u64) {
        self.size.set(bytes.min(LARGEST_SIZE));
    }

    pub(super) fn size(&self) -> u64 {
        self.size.get()
    }
}

impl<T: Send + Sync> Dependency<'_, T> {
    /// Retains the asset, once it has loaded. If no worker has begun it, this one does, so hold no
    /// lock that its loader takes.
    ///
    /// # Errors
    /// If it failed, if it depends on this load, or if this load is no longer wanted. Return the
    /// error with `?`, and this asset's error gives the whole chain.
    pub fn wait(self) -> Result<Ref<T>, LoadError> {
        let (id, entry): (Id, Arc<Entry<T>>) = self.asked?;
        let LoadContext { host, job, asked, .. } = self.context;
        let mut state: Locked<'_> = host.shared().lock();
        loop {
            let step: Step<T> = state.step(job, (id, &entry), &mut asked.borrow_mut());
            match step {
                Step::Return(result) => return result,
                Step::Run(nested) => {
                    drop(state);
                    state = host.run(nested);
                }
                Step::Sleep => {
                    state.budget.active_workers -= 1;
                    drop(state);
                    host.sleep_while(Signal::Progress, &|state| {
                        state.must_sleep_for(id) && !state.is_unwanted(job.id)
                    });
                    state = host.shared().lock();
                    state.budget.active_workers += 1;
                }
            }
        }
    }

    /// A handle for the asset to keep, in place of the value. It does not wait.
    ///
    /// The handle follows the dependency's reloads, so this loader does not run again for them. The
    /// asset is ready only once the dependency has loaded or failed, and a failure is the handle's alone.
    /// An asset that holds handles is not cached: once it is unused it goes, and they are cached instead.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Handle, Memory, decode_text};
    ///
    /// struct Sign(Handle<String>);
    ///
    /// let files = Memory::new();
    /// files.insert("gate.sign", "words.txt");
    /// files.insert("words.txt", "Keep out");
    /// let assets = Assets::builder(&ebbpool::PoolManager::new())
    ///     .source(files)
    ///     .loader_fn(&["sign"], |bytes, context| {
    ///         Ok(Sign(context.load(decode_text(&bytes)?).into_handle()?))
    ///     })
    ///     .build()?;
    /// let sign = assets.load::<Sign>("gate.sign").wait()?;
    /// assert_eq!(*sign.0.to_ref().unwrap(), "Keep out");
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source, or is past the limit on depth.
    pub fn into_handle(self) -> Result<Handle<T>, LoadError> {
        let (id, entry): (Id, Arc<Entry<T>>) = self.asked?;
        let shared: &Arc<Shared> = self.context.host.shared();
        shared.lock().lend_handle(self.context.job.id, id);
        Ok(Handle::new(shared, Some(id), entry, true))
    }
}

impl fmt::Debug for LoadContext<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LoadContext").field("path", &self.path()).finish_non_exhaustive()
    }
}

impl<T: Send + Sync> fmt::Debug for Dependency<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: &Path = self.asked.as_ref().map_or_else(LoadError::path, |asked| asked.1.path());
        formatter.debug_struct("Dependency").field("path", &path).finish_non_exhaustive()
    }
}
