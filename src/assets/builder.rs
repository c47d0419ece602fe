//! The builder that configures and starts an asset service.

use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use super::context::LoadContext;
use super::error::BoxError;
use super::home::{HomeStage, Stages};
use super::loader::{FnLoader, Loader, Loaders};
use super::service::{Assets, Service};
use super::shared::{Limits, Shared};
use super::source::{Folder, Mounts, Source};
use super::state::State;
use super::text::decode_text;
use super::workers::Workers;
use crate::PoolManager;

/// Configures and starts an [`Assets`] service.
///
/// ```
/// use ebbpool::assets::{Assets, Folder, decode_text};
///
/// let assets = Assets::builder(ebbpool::PoolManager::global())
///     .source(Folder::new("assets"))
///     .memory_budget(64 << 20)
///     .loader_fn(&["score"], |bytes, _| Ok(decode_text(&bytes)?.trim().parse::<u32>()?))
///     .build()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use]
pub struct AssetsBuilder {
    manager: PoolManager,
    source: Arc<dyn Source>,
    loaders: Loaders,
    stages: Stages,
    threads: usize,
    limits: Limits,
    callback_budget: Duration,
    #[cfg(feature = "watch")]
    watch: bool,
}

impl Assets {
    /// Returns a builder with the default settings. The assets will be read by the frames of `manager`.
    pub fn builder(manager: &PoolManager) -> AssetsBuilder {
        AssetsBuilder::new(manager)
    }
}

impl AssetsBuilder {
    fn new(manager: &PoolManager) -> Self {
        let builder = Self {
            manager: manager.clone(),
            source: Arc::new(Folder::new(".")),
            loaders: Loaders::default(),
            stages: Stages::default(),
            threads: 0,
            limits: Limits {
                memory_budget: None,
                max_file_size: 2 << 30,
                max_dependency_depth: 100,
            },
            callback_budget: Duration::from_millis(1),
            #[cfg(feature = "watch")]
            watch: false,
        };

        #[cfg(feature = "image")]
        let builder: Self = builder.loader(super::image::ImageLoader::new());
        let mut builder: Self =
            builder.loader_fn(&[], |bytes, _| Ok(bytes)).loader_fn(&[], |bytes, context| {
                context.reserve(bytes.len() as u64)?;
                let text: String = decode_text(&bytes)?;
                context.set_size(text.capacity() as u64);
                Ok(text)
            });
        builder.loaders.end_built_in();
        builder
    }

    /// Sets the source that files are read from. The default is the current directory.
    pub fn source(mut self, source: impl Source) -> Self {
        self.source = Arc::new(source);
        self
    }

    /// Adds a loader. It takes precedence over any earlier loader for the same asset type and extension.
    pub fn loader(mut self, loader: impl Loader) -> Self {
        self.loaders.insert(loader);
        self
    }

    /// Adds a two-stage loader for `T`. First `loader` decodes the file on a worker. Then `stage` turns the decoded
    /// data into the asset, on the thread that created the stage. [`HomeStage`] has an example.
    pub fn staged_loader<L: Loader, T: Send + Sync + 'static>(
        mut self,
        loader: L,
        stage: HomeStage<L::Asset, T>,
    ) -> Self {
        self.loaders.insert_staged(loader, self.stages.insert(stage));
        self
    }

    /// Adds a stage for [staged sub-assets](LoadContext::add_staged_sub_asset), replacing any earlier stage from
    /// `D` to `T`. A stage that was passed to [`staged_loader`](Self::staged_loader) is also used for sub-assets.
    pub fn stage<D: Send + 'static, T: Send + Sync + 'static>(
        mut self,
        stage: HomeStage<D, T>,
    ) -> Self {
        self.stages.insert(stage);
        self
    }

    /// Adds a closure as a loader for these [extensions](Loader::extensions). An empty list matches every file.
    pub fn loader_fn<T: Send + Sync + 'static>(
        self,
        extensions: &[&str],
        load: impl Fn(Vec<u8>, &LoadContext<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.loader(FnLoader { extensions: extensions.iter().map(|&it| it.into()).collect(), load })
    }

    /// Sets the number of worker threads. The default, 0, lets rayon choose: one per core, unless
    /// `RAYON_NUM_THREADS` is set.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Limits the cache of unused assets to `bytes`, and separately limits the work in flight to `bytes`.
    ///
    /// An asset is *in flight* from when its file is read until a barrier has passed and its callbacks have run. If the
    /// frame loop pauses, loading therefore pauses too once the budget is full, unless a thread or task is blocking on
    /// a handle or awaiting one. An asset that is larger than the budget still loads, but alone. By default the cache
    /// holds 256 MiB, and work in flight is unlimited.
    pub fn memory_budget(mut self, bytes: u64) -> Self {
        self.limits.memory_budget = Some(bytes);
        self
    }

    /// Sets how long [`Assets::update`] may spend on home stages and callbacks before it leaves the rest for the
    /// next frame. The default is one millisecond.
    pub fn callback_budget(mut self, budget: Duration) -> Self {
        self.callback_budget = budget;
        self
    }

    /// Sets the maximum file size. A larger file fails to load without being read. The default is 2 GiB.
    pub fn max_file_size(mut self, bytes: u64) -> Self {
        self.limits.max_file_size = bytes;
        self
    }

    /// Sets the maximum length of a chain of dependencies. The default is 100. Each worker reserves 128 KiB of
    /// stack per level, so [`build`](Self::build) fails if the limit is huge.
    pub fn max_dependency_depth(mut self, depth: usize) -> Self {
        self.limits.max_dependency_depth = depth;
        self
    }

    /// Sets whether to [reload](Assets::reload) files when they change in the source's [folders](Source::folders) on
    /// disk. `Source::watch_roots` decides which folders are watched. The default is `false`.
    #[cfg(feature = "watch")]
    pub fn watch(mut self, enabled: bool) -> Self {
        self.watch = enabled;
        self
    }

    /// Starts the worker threads and returns the service.
    ///
    /// # Errors
    /// If the system refuses to start a thread, or a folder cannot be watched.
    pub fn build(self) -> io::Result<Assets> {
        let manager: PoolManager = self.manager;
        let limits: Limits = self.limits;
        let loaders = Arc::new(self.loaders);
        let shared = Arc::new_cyclic(|shared: &Weak<Shared>| {
            let mounts = Mounts::new(self.source.clone());
            let state = State::new(&manager, mounts, limits.memory_budget, shared.clone());
            Shared::new(state, limits, self.stages)
        });
        #[cfg(feature = "watch")]
        let watch = || super::watch::Watcher::start(&shared, &loaders, self.source.watch_roots());
        Ok(Assets(Arc::new(Service {
            #[cfg(feature = "watch")]
            watcher: self.watch.then(watch).transpose()?,
            workers: Workers::start(&shared, &loaders, self.threads)?,
            process: std::process::id(),
            callback_budget: self.callback_budget,
            shared,
            loaders,
            manager,
        })))
    }
}

impl fmt::Debug for AssetsBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AssetsBuilder")
            .field("threads", &self.threads)
            .field("memory_budget", &self.limits.memory_budget)
            .finish_non_exhaustive()
    }
}
