//! The service's settings.

use std::time::Duration;
use std::{fmt, io};

use super::loader::{self, Closure, Loaders};
use super::{Assets, BoxError, Folder, LoadContext, Loader, Source, decode_text};
use crate::PoolManager;

pub(super) struct Settings {
    pub(super) source: Box<dyn Source>,
    pub(super) loaders: Loaders,
    pub(super) threads: usize,
    pub(super) memory_budget: Option<u64>,
    pub(super) callback_budget: Duration,
    pub(super) max_file_size: u64,
    pub(super) max_dependency_depth: usize,
    #[cfg(feature = "watch")]
    pub(super) watch: bool,
}

/// The settings of an [`Assets`].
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
    settings: Settings,
}

impl AssetsBuilder {
    pub(super) fn new(manager: &PoolManager) -> Self {
        let settings: Settings = Settings {
            source: Box::new(Folder::new(".")),
            loaders: Loaders::default(),
            threads: 0,
            memory_budget: None,
            callback_budget: Duration::from_millis(1),
            max_file_size: 2 << 30,
            max_dependency_depth: 100,
            #[cfg(feature = "watch")]
            watch: false,
        };
        let builder: Self = Self { manager: manager.clone(), settings };
        #[cfg(feature = "image")]
        let builder: Self = builder.loader(super::ImageLoader::new());
        builder.loader_fn(&[], |bytes, _| Ok(bytes)).loader_fn(&[], |bytes, context| {
            context.reserve(bytes.len() as u64)?;
            let text: String = decode_text(&bytes)?;
            context.set_size(text.capacity() as u64);
            Ok(text)
        })
    }

    /// Where files come from. The default is the current directory.
    pub fn source(mut self, source: impl Source) -> Self {
        self.settings.source = Box::new(source);
        self
    }

    /// Adds a loader. It goes before any earlier one of the same type and extension.
    pub fn loader(mut self, loader: impl Loader) -> Self {
        self.settings.loaders.insert(loader::endings(&loader.extensions()), loader);
        self
    }

    /// Adds a closure as a loader, for these [extensions](Loader::extensions) or, with none, for all.
    pub fn loader_fn<T: Send + Sync + 'static>(
        mut self,
        extensions: &[&str],
        load: impl Fn(Vec<u8>, &LoadContext<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.settings.loaders.insert(loader::endings(extensions), Closure(load));
        self
    }

    /// The number of workers. The default, 0, is rayon's: one for each core, unless
    /// `RAYON_NUM_THREADS` says otherwise.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Bounds both the unused assets that stay cached and the work in flight, each to `bytes`.
    ///
    /// An asset is in flight from its read until a barrier has passed and its callbacks have run. So
    /// loading pauses if frames do, unless something waits for a handle. An asset that is larger than
    /// the budget loads alone. The default is a cache of 256 MiB, and no bound on work in flight.
    pub fn memory_budget(mut self, bytes: u64) -> Self {
        self.settings.memory_budget = Some(bytes);
        self
    }

    /// After this long, [`Assets::update`] leaves the other callbacks to the next frame. The default
    /// is a millisecond.
    pub fn callback_budget(mut self, budget: Duration) -> Self {
        self.settings.callback_budget = budget;
        self
    }

    /// A larger file fails unread. The default is 2 GiB.
    pub fn max_file_size(mut self, bytes: u64) -> Self {
        self.settings.max_file_size = bytes;
        self
    }

    /// How many dependencies deep a load may go. The default is 100. Each worker sets aside 128 KiB
    /// of stack for each level, so [`build`](Self::build) fails if this is huge.
    pub fn max_dependency_depth(mut self, depth: usize) -> Self {
        self.settings.max_dependency_depth = depth;
        self
    }

    /// Whether to [reload](Assets::reload) files as they change in the source's
    /// [folders](Source::folders). The default is `false`.
    #[cfg(feature = "watch")]
    pub fn watch(mut self, enabled: bool) -> Self {
        self.settings.watch = enabled;
        self
    }

    /// Starts the workers.
    ///
    /// # Errors
    /// If the system refuses to start a thread, or a folder cannot be watched.
    pub fn build(self) -> io::Result<Assets> {
        Assets::start(self.manager, self.settings)
    }
}

impl fmt::Debug for AssetsBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AssetsBuilder")
            .field("threads", &self.settings.threads)
            .field("memory_budget", &self.settings.memory_budget)
            .finish_non_exhaustive()
    }
}
