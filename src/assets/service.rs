//! Takes requests and runs them on the workers.

use std::any::{self, Any};
use std::error::Error;
use std::fmt;
use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::handle::Request;
use super::loader::{Loader, Loaders};
use super::source::path_within_source;
use super::workers::Workers;
use super::{Folder, Handle, LoadContext, LoadErrorKind, Source};
use crate::{AutoreleasePool, PoolManager};

/// Loads assets on threads of its own. The [module's docs](super) have an example.
///
/// Dropping it waits for the loads that are running, and fails the queued ones with
/// [`LoadErrorKind::Cancelled`]. Assets that are ready stay ready.
pub struct Assets {
    shared: Arc<Shared>,
    workers: Workers,
    manager: PoolManager,
}

/// Configures an [`Assets`]. [`Assets::builder`] makes one.
#[must_use]
pub struct AssetsBuilder {
    manager: PoolManager,
    source: Box<dyn Source>,
    loaders: Loaders,
    threads: usize,
}

/// What every job needs.
struct Shared {
    source: Box<dyn Source>,
    loaders: Loaders,
    closed: AtomicBool,
}

impl Assets {
    /// Starts to configure a service whose assets the frames of `manager` will read.
    pub fn builder(manager: &PoolManager) -> AssetsBuilder {
        let builder: AssetsBuilder = AssetsBuilder {
            manager: manager.clone(),
            source: Box::new(Folder::new(".")),
            loaders: Loaders::default(),
            threads: 0,
        };
        #[cfg(feature = "image")]
        let builder: AssetsBuilder = builder.loader(|file, _| super::Image::decode(file));
        builder
    }

    /// Queues a load of `path`, which is relative to the source, and returns at once.
    ///
    /// Loads begin in the order in which they were asked for. Each call reads the file anew: to
    /// share an asset, clone its handle. Every failure is reported through the handle.
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Handle<T> {
        let (handle, request): (Handle<T>, Request<T>) =
            Handle::pending(&self.manager, path.as_ref());
        let shared: Arc<Shared> = Arc::clone(&self.shared);
        self.workers.spawn(move || request.fulfil(|path| shared.load_catching_panics(path)));
        handle
    }

    /// The number of worker threads.
    #[must_use]
    pub fn threads(&self) -> usize {
        self.workers.count()
    }
}

impl Drop for Assets {
    fn drop(&mut self) {
        // Relaxed: the flag guards no data, and a job that misses it merely loads its file.
        self.shared.closed.store(true, Ordering::Relaxed);
    }
}

impl AssetsBuilder {
    /// Sets where files come from. The default is the current directory.
    pub fn source(mut self, source: impl Source) -> Self {
        self.source = Box::new(source);
        self
    }

    /// Sets the number of worker threads. The default, 0, is rayon's: one for each core, unless
    /// `RAYON_NUM_THREADS` says otherwise.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Sets the function that makes a `T` from an open file, in place of any earlier one.
    ///
    /// It runs on a worker. The file is not buffered. An error or a panic fails that load alone.
    pub fn loader<T, E>(
        mut self,
        loader: impl Fn(&mut dyn Read, &LoadContext<'_>) -> Result<T, E> + Send + Sync + 'static,
    ) -> Self
    where
        T: Send + Sync + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        self.loaders
            .insert::<T>(Box::new(move |file, context| loader(file, context).map_err(Into::into)));
        self
    }

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If the system refuses to start a thread.
    pub fn build(self) -> io::Result<Assets> {
        Ok(Assets {
            shared: Arc::new(Shared {
                source: self.source,
                loaders: self.loaders,
                closed: AtomicBool::new(false),
            }),
            workers: Workers::start(self.threads)?,
            manager: self.manager,
        })
    }
}

impl Shared {
    fn load_catching_panics<T: 'static>(&self, path: &Path) -> Result<T, LoadErrorKind> {
        panic::catch_unwind(AssertUnwindSafe(|| self.load(path)))
            .unwrap_or_else(|payload| Err(LoadErrorKind::Panicked(panic_message(&*payload))))
    }

    fn load<T: 'static>(&self, path: &Path) -> Result<T, LoadErrorKind> {
        if self.closed.load(Ordering::Relaxed) {
            return Err(LoadErrorKind::Cancelled);
        }
        let path: PathBuf = path_within_source(path).ok_or(LoadErrorKind::OutsideSource)?;
        let loader: &Loader<T> =
            self.loaders.get().ok_or(LoadErrorKind::NoLoader(any::type_name::<T>()))?;

        let pool: AutoreleasePool = AutoreleasePool::named("asset load");
        let context: LoadContext<'_> = LoadContext { path: &path, pool: &pool };
        let mut file: Box<dyn Read> = self.source.open(&path).map_err(LoadErrorKind::Open)?;
        loader(&mut *file, &context).map_err(LoadErrorKind::Loader)
    }
}

fn panic_message(payload: &(dyn Any + Send)) -> String {
    payload
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message")
        .to_owned()
}

impl fmt::Debug for Assets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assets").field("threads", &self.threads()).finish_non_exhaustive()
    }
}

impl fmt::Debug for AssetsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AssetsBuilder").field("threads", &self.threads).finish_non_exhaustive()
    }
}
