//! `LoadContext`, through which a running loader asks for dependencies, reads other files, adds sub-assets and
//! reserves memory. The context also collects the loader's results, as `Output`s.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dependency::Dependency;
use super::entry::{AnyEntry, Entry, Value};
use super::error::{LoadError, LoadErrorKind};
use super::handle::Handle;
use super::home::LoaderProduct;
use super::listing::{FileFilter, LoadFolderOptions};
use super::loaded_folder::LoadedFolder;
use super::paths::{path_within_source, possible_files};
use super::reading::{SourceFile, file_of, rival_file};
use super::settings::Settings;
use super::shared::{LoadHost, Shared, Signal};
use super::source::Source;
use super::state::{Id, Job, State, Wanted};
use crate::{Pool, Ref};

/// One asset that a loader has made: the file's own, or a sub-asset.
pub(super) struct Output {
    /// The record that gets this asset.
    pub(super) receiver: Id,
    pub(super) path: Arc<Path>,
    pub(super) loaded: LoaderProduct,
    pub(super) bytes: u64,
    /// The loader did not read the load's settings, so this asset's home stage must.
    pub(super) must_read_settings: bool,
}

/// The settings of a loaded folder's record. A folder has no loader, so these say how to list it and load its
/// files.
pub(super) struct FolderRecipe {
    pub(super) filter: FileFilter,
    pub(super) load: fn(&LoadContext<'_>, &[PathBuf]) -> Result<Value, LoadError>,
}

impl FolderRecipe {
    pub(super) fn settings<T: Send + Sync + 'static>(options: LoadFolderOptions) -> Settings {
        #[cfg(feature = "leak-detection")]
        crate::leaks::register::<LoadedFolder<T>>();
        let load = |context: &LoadContext<'_>, files: &[PathBuf]| {
            let recipe: &Self = context.settings().expect("these are a folder's settings");
            let settings: &Settings = &recipe.filter.options.settings;
            let take =
                |path: &PathBuf| context.ask::<T>(Ok(path.clone()), settings.clone()).into_handle();
            let files: Vec<Handle<T>> = files.iter().map(take).collect::<Result<_, _>>()?;
            context.set_size(size_of_val(&*files) as u64);
            Ok(Box::new(Ref::new(LoadedFolder { path: context.job.path.clone(), files })) as Value)
        };
        Settings::new(Self { filter: FileFilter { options, asset_type: TypeId::of::<T>() }, load })
    }
}

impl PartialEq for FolderRecipe {
    fn eq(&self, other: &Self) -> bool {
        self.filter == other.filter
    }
}

/// One tebibyte. Every size is capped at this value, so that sums of sizes do not overflow.
pub(super) const LARGEST_SIZE: u64 = 1 << 40;

/// Gives a running loader access to its path and settings, to other assets and files, and to the memory budget.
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
    host: &'a dyn LoadHost,
    job: &'a Job,
    /// The file that is being decoded. This is the job's path, without the `#label` if the job is for a sub-asset.
    file: &'a Arc<Path>,
    pool: &'a Pool,
    /// The size that the loader gave to `set_size`.
    stated_size: Cell<Option<u64>>,
    /// The file's size, less that of its sub-assets.
    default_size: Cell<u64>,
    has_read_settings: Cell<bool>,
    /// The dependencies that the loader has asked for. Its worker may run them while it waits for another.
    asked: RefCell<Vec<Id>>,
    /// The path and type of every sub-asset that the loader has added.
    added: RefCell<BTreeSet<(PathBuf, TypeId)>>,
    /// The values of the added sub-assets, except for those whose records did not need a value from this run.
    sub_assets: RefCell<Vec<Output>>,
    has_staged_sub_asset: Cell<bool>,
    /// The sum of the checksums of the files that have been read.
    checksum: Cell<u32>,
}

impl<'a> LoadContext<'a> {
    pub(super) fn new(
        host: &'a dyn LoadHost,
        job: &'a Job,
        file: &'a Arc<Path>,
        pool: &'a Pool,
    ) -> Self {
        Self {
            host,
            job,
            file,
            pool,
            stated_size: Cell::default(),
            default_size: Cell::default(),
            has_read_settings: Cell::default(),
            asked: RefCell::default(),
            added: RefCell::default(),
            sub_assets: RefCell::default(),
            has_staged_sub_asset: Cell::default(),
            checksum: Cell::default(),
        }
    }

    pub(super) fn has_sub_asset(&self) -> bool {
        !self.added.borrow().is_empty()
    }

    pub(super) fn checksum(&self) -> u32 {
        self.checksum.get()
    }

    fn add_to_checksum(&self, bytes: &[u8]) {
        self.checksum.set(self.checksum.get().wrapping_add(crc32fast::hash(bytes)));
    }

    /// Returns everything that the loader made. The file's own asset is included only if there is a `receiver`.
    pub(super) fn into_outputs(
        self,
        receiver: Option<Id>,
        loaded: LoaderProduct,
    ) -> Result<Vec<Output>, LoadError> {
        // A stage may be what reads the settings.
        let may_be_read: bool = self.has_read_settings.get() || self.has_staged_sub_asset.get();
        let unread: Option<&str> = self.job.settings.type_name().filter(|_| !may_be_read);
        if let (Some(type_name), LoaderProduct::Asset(_)) = (unread, &loaded) {
            return Err(LoadError::new(self.file, LoadErrorKind::UnusedSettings { type_name }));
        }

        let mut outputs: Vec<Output> = self.sub_assets.take();
        if let Some(receiver) = receiver {
            let bytes: u64 = self.stated_size.get().unwrap_or(self.default_size.get());
            outputs.push(Output {
                receiver,
                path: self.file.clone(),
                loaded,
                bytes,
                must_read_settings: unread.is_some(),
            });
        }
        Ok(outputs)
    }

    /// Returns this load's [settings](super::Assets::load_with_settings), if they are of type `S`.
    #[must_use]
    pub fn settings<S: 'static>(&self) -> Option<&'a S> {
        self.job.settings.get().inspect(|_| self.has_read_settings.set(true))
    }

    /// Returns the file's path within its source.
    #[must_use]
    pub fn path(&self) -> &'a Path {
        self.file
    }

    /// Joins `relative` to the folder that contains this file.
    #[must_use]
    pub fn sibling(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path().parent().unwrap_or(self.path()).join(relative)
    }

    /// Returns this load's own pool, for scratch objects. The pool is drained before the asset becomes visible.
    #[must_use]
    pub fn pool(&self) -> &'a Pool {
        self.pool
    }

    /// Starts loading a dependency, at this load's priority. `path` is relative to the source.
    ///
    /// Once the loader has waited for the dependency, the dependency stays loaded for as long as this asset is in
    /// use, and this loader runs again whenever the dependency is reloaded. The dependency must not itself depend
    /// on this asset, and must not be one of this file's own sub-assets.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Dependency<'_, T> {
        self.ask(self.host.shared().resolve(path.as_ref()), Settings::default())
    }

    /// Like [`load`](Self::load), but with [settings](super::Assets::load_with_settings).
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn load_with_settings<T: Send + Sync + 'static>(
        &self,
        path: impl AsRef<Path>,
        settings: impl PartialEq + Send + Sync + 'static,
    ) -> Dependency<'_, T> {
        self.ask(self.host.shared().resolve(path.as_ref()), Settings::new(settings))
    }

    /// Like [`load`](Self::load), but for a whole [folder](super::Assets::load_folder).
    ///
    /// If this loader waits for the folder, it runs again when files are added or removed, but not when a file is
    /// edited. If the asset is built from the files' contents, also `load` and wait for each file.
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
        settings: Settings,
    ) -> Dependency<'_, T> {
        let shared: &Shared = self.host.shared();
        let line = Location::caller();
        let asked: Result<(Id, Arc<Entry<T>>), LoadError> = path.and_then(|path| {
            if self.is_own_sub_asset(&path) {
                let chain: Vec<PathBuf> = vec![path, self.file.to_path_buf()];
                return Err(LoadError::with_chain(chain, LoadErrorKind::Cycle));
            }
            shared.change_for(&path, settings, |state, settings| {
                let wanted = Wanted { path: &path, settings, line };
                state.add_dependency(self.job, wanted, shared.limits.max_dependency_depth)
            })
        });
        if let Ok((id, _)) = &asked {
            self.asked.borrow_mut().push(*id);
        }
        Dependency { host: self.host, job: self.job, others: &self.asked, asked }
    }

    /// Whether `path` names a sub-asset of the file that is being loaded. Refusing such a dependency leaves
    /// `add_sub_asset` as the only source of their handles, so a sub-asset can hold only those that were added before
    /// it, and they cannot form a cycle.
    fn is_own_sub_asset(&self, path: &Path) -> bool {
        possible_files(path).skip(1).any(|file| file == &**self.file)
            && file_of(&*self.job.source, path) == Some(&**self.file)
    }

    /// Calls [`load`](Self::load), and then [`wait`](Dependency::wait).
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

    /// Reads another file, such as a model's buffer or a shader's include. The bytes are not an asset, and are not
    /// cached. This loader runs again whenever that file is reloaded, even if the read failed.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let files = Memory::new();
    /// files.insert("hero.mesh", "hero.bin");
    /// files.insert("hero.bin", [1, 2, 3]);
    /// let assets = Assets::builder(&ebbpool::PoolManager::new())
    ///     .source(files)
    ///     .loader_fn(&["mesh"], |bytes, context| {
    ///         let buffer = context.read(context.sibling(std::str::from_utf8(&bytes)?))?;
    ///         Ok(buffer.len())
    ///     })
    ///     .build()?;
    /// assert_eq!(*assets.load::<usize>("hero.mesh").wait()?, 3);
    /// assert_eq!(assets.list().len(), 1);
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source, if the file cannot be read or is too large, or if this load is no longer
    /// wanted. This method [reserves](Self::reserve) the file's size first, and so may block.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>, LoadError> {
        let shared: &Shared = self.host.shared();
        let path: Arc<Path> = shared.resolve(path.as_ref())?.into();
        // The watch begins before the read, so that no change can fall between the two.
        let source: Arc<dyn Source> = shared.change(|state| {
            state.watch(self.job.id, path.clone());
            state.mounts.source.clone()
        });

        let file = SourceFile { shared, source: &*source, path: &path };
        let size: u64 = file.size()?;
        self.reserve(size)?;
        let bytes: Vec<u8> = file.read(size)?;
        self.add_to_checksum(&bytes);
        Ok(bytes)
    }

    /// Adds a part of this file as an asset of its own, which anyone can load as `file#label`. `bytes` is its size in
    /// memory. Store the returned handle in the file's own asset, which is the value that this loader returns, or in a
    /// sub-asset that is added later. If neither needs the handle, discard it with `_ =`.
    ///
    /// A label becomes part of a path, and is compared as paths are. So `a/b`, `a//b` and `a\b` are the same label.
    ///
    /// One call of this loader makes all of the file's sub-assets. They are reloaded together with the file, but each
    /// is cached and evicted separately. If an evicted sub-asset is requested, this loader runs again. The file's own
    /// asset counts as holding every sub-asset's handle, so it is not cached: it is evicted as soon as it is unused.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Handle, Memory, decode_text};
    ///
    /// struct Crew(Vec<Handle<u32>>);
    ///
    /// let files = Memory::new();
    /// files.insert("ship.crew", "cook=31 mate=45");
    /// let assets = Assets::builder(&ebbpool::PoolManager::new())
    ///     .source(files)
    ///     .loader_fn(&["crew"], |bytes, context| {
    ///         let mut crew = Vec::new();
    ///         for (name, age) in decode_text(&bytes)?.split(' ').filter_map(|word| word.split_once('=')) {
    ///             crew.push(context.add_sub_asset(name, age.parse::<u32>()?, 4)?);
    ///         }
    ///         Ok(Crew(crew))
    ///     })
    ///     .build()?;
    /// assert_eq!(*assets.load::<u32>("ship.crew#mate").wait()?, 45);
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`DuplicateLabel`](LoadErrorKind::DuplicateLabel) if this call of the loader has already added a sub-asset with
    /// the same label and type. [`InvalidLabel`](LoadErrorKind::InvalidLabel) for a label such as `hull/..`.
    /// [`LabelTakenByFile`](LoadErrorKind::LabelTakenByFile) if the source has a file that is named `file#label`.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn add_sub_asset<T: Send + Sync + 'static>(
        &self,
        label: &str,
        asset: T,
        bytes: u64,
    ) -> Result<Handle<T>, LoadError> {
        self.add_output(label, LoaderProduct::Asset(Box::new(Ref::new(asset))), bytes)
    }

    /// Like [`add_sub_asset`](Self::add_sub_asset), but for a part that a [`HomeStage`](super::HomeStage) must
    /// finish, such as a texture. The service must have [a stage](super::AssetsBuilder::stage) from `D` to `T`.
    /// None of the file's assets is ready until all of the file's stages have run.
    ///
    /// A load with such a part never fails with [`UnusedSettings`](LoadErrorKind::UnusedSettings), because a stage may
    /// read the settings later.
    ///
    /// # Errors
    /// If there is no such stage, or as for `add_sub_asset`.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn add_staged_sub_asset<D: Send + 'static, T: Send + Sync + 'static>(
        &self,
        label: &str,
        decoded: D,
        bytes: u64,
    ) -> Result<Handle<T>, LoadError> {
        let loaded = self.host.shared().stages.send_home::<D, T>(decoded);
        let loaded: LoaderProduct =
            loaded.map_err(|kind| LoadError::new(&self.path_of(label), kind))?;
        self.has_staged_sub_asset.set(true);
        self.add_output(label, loaded, bytes)
    }

    fn path_of(&self, label: &str) -> PathBuf {
        let mut path: OsString = self.file.as_os_str().into();
        path.push("#");
        // A request's backslashes become separators too.
        path.push(label.replace('\\', "/"));
        path.into()
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn add_output<T: Send + Sync + 'static>(
        &self,
        label: &str,
        loaded: LoaderProduct,
        bytes: u64,
    ) -> Result<Handle<T>, LoadError> {
        let literal: PathBuf = self.path_of(label);
        let prefix: PathBuf = self.path_of("");
        let keeps_prefix = |path: &PathBuf| -> bool {
            path.as_os_str().as_encoded_bytes().starts_with(prefix.as_os_str().as_encoded_bytes())
        };
        let Some(path) = path_within_source(&literal).ok().filter(keeps_prefix) else {
            return Err(LoadError::new(&literal, LoadErrorKind::InvalidLabel));
        };
        if !self.added.borrow_mut().insert((path.clone(), TypeId::of::<T>())) {
            return Err(LoadError::new(&literal, LoadErrorKind::DuplicateLabel));
        }
        let shared: &Arc<Shared> = self.host.shared();
        if let Some(rival) = rival_file(&*self.job.source, &path, self.file) {
            // Run again when that file is deleted.
            shared.change(|state| state.watch(self.job.id, rival.into()));
            return Err(LoadError::new(&literal, LoadErrorKind::LabelTakenByFile));
        }

        let wanted = Wanted { path: &path, settings: &self.job.settings, line: Location::caller() };
        let (receiver, entry, needs_value) =
            shared.change(|state| state.add_sub_asset::<T>(self.job.id, self.file, wanted));
        let bytes: u64 = bytes.min(LARGEST_SIZE);
        self.default_size.set(self.default_size.get().saturating_sub(bytes));
        let path: Arc<Path> = entry.path().clone();
        let handle = Handle::new(shared, Some(receiver), entry, true);
        if needs_value {
            let output = Output { receiver, path, loaded, bytes, must_read_settings: false };
            self.sub_assets.borrow_mut().push(output);
        }
        Ok(handle)
    }

    /// Declares that this load is about to allocate `bytes` more, and blocks until the [memory
    /// budget](super::AssetsBuilder::memory_budget) has room. The file's own size is already reserved. Pass 0 to
    /// check only whether the load is still wanted.
    ///
    /// This may wait for other loads to finish, so do not hold a lock that their loaders take.
    ///
    /// # Errors
    /// [`Cancelled`](super::LoadErrorKind::Cancelled), if the result is no longer wanted. Return it with `?`.
    pub fn reserve(&self, bytes: u64) -> Result<(), LoadError> {
        let shared: &Shared = self.host.shared();
        let job: &Job = self.job;
        let bytes: u64 = bytes.min(LARGEST_SIZE);
        let must_queue: bool = bytes > 0 && shared.limits.memory_budget.is_some();
        let must_wait = |state: &State| {
            must_queue && !state.budget.may_pass(job.started_at) && !state.is_unwanted(job.id)
        };
        let try_reserve = |state: &mut State, is_in_line: bool| -> Option<Result<(), LoadError>> {
            if must_queue && !is_in_line {
                state.budget.join_line(job.started_at, bytes);
            }
            if must_wait(state) {
                return None;
            }
            if must_queue {
                state.budget.leave_line(job.started_at);
            }
            state.reserve(job.id, bytes);
            Some(state.check_wanted(job.id))
        };

        let mut is_in_line = false;
        loop {
            if let Some(result) = shared.change(|state| try_reserve(state, is_in_line)) {
                return result;
            }
            is_in_line = true;
            self.host.sleep_while(Signal::Unblocked, &must_wait);
        }
    }

    /// Sets how much memory the asset takes, excluding its dependencies and sub-assets. The default is the file's
    /// size minus the sizes of its sub-assets.
    pub fn set_size(&self, bytes: u64) {
        self.stated_size.set(Some(bytes.min(LARGEST_SIZE)));
    }

    /// Takes the default size from the file's bytes, and adds them to the checksum.
    pub(super) fn note_file(&self, bytes: &[u8]) {
        self.default_size.set((bytes.len() as u64).min(LARGEST_SIZE));
        self.add_to_checksum(bytes);
    }
}

impl fmt::Debug for LoadContext<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LoadContext").field("path", &self.path()).finish_non_exhaustive()
    }
}
