//! What a loader can ask for while it runs.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{AnyEntry, Entry};
use super::shared::{Locked, Signal};
use super::source::path_within_source;
use super::state::{Id, Job, Step};
use super::workers::Worker;
use super::{LoadError, LoadErrorKind, job};
use crate::{Pool, Ref};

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
    worker: &'a Worker,
    job: &'a Job,
    pool: &'a Pool,
    size: Cell<u64>,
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
#[must_use = "a dependency that is not waited for is cancelled when the loader returns"]
pub struct Dependency<'a, T: 'static> {
    context: &'a LoadContext<'a>,
    asked: Result<(Id, Arc<Entry<T>>), LoadError>,
}

impl<'a> LoadContext<'a> {
    pub(super) fn new(worker: &'a Worker, job: &'a Job, pool: &'a Pool) -> Self {
        Self { worker, job, pool, size: Cell::new(0), asked: RefCell::default() }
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
    pub fn load<T: Send + Sync + 'static>(&self, path: impl AsRef<Path>) -> Dependency<'_, T> {
        let limit: usize = self.worker.shared.settings.max_dependency_depth;
        let asked: Result<(Id, Arc<Entry<T>>), LoadError> = path_within_source(path.as_ref())
            .and_then(|path| {
                if self.job.depth >= limit {
                    return Err(LoadError::new(&path, LoadErrorKind::TooDeep { limit }));
                }
                Ok(self.worker.shared.lock().add_dependency(self.job, &path))
            });
        self.asked.borrow_mut().extend(asked.iter().map(|(id, _)| id));
        Dependency { context: self, asked }
    }

    /// [`load`](Self::load), and then [`wait`](Dependency::wait).
    ///
    /// # Errors
    /// As for `wait`.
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
    /// [`LoadErrorKind::Cancelled`], if the result is no longer wanted. Return it with `?`.
    pub fn reserve(&self, bytes: u64) -> Result<(), LoadError> {
        let (job, bytes): (&Job, u64) = (self.job, bytes.min(LARGEST_SIZE));
        let mut state: Locked<'_> = self.worker.shared.lock();
        if bytes > 0 && self.worker.shared.settings.memory_budget.is_some() {
            state.budget.join_line(job.age, bytes);
            while !state.budget.may_pass(job.age) && !state.is_unwanted(job.id) {
                drop(state);
                self.worker.sleep_while(Signal::Progress, |state| {
                    !state.budget.may_pass(job.age) && !state.is_unwanted(job.id)
                });
                state = self.worker.shared.lock();
            }
            state.budget.leave_line(job.age);
        }
        state.reserve(job, bytes);
        state.check_wanted(job)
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
        let LoadContext { worker, job, asked, .. } = self.context;
        let mut state: Locked<'_> = worker.shared.lock();
        loop {
            let step: Step<T> = state.step(job, (id, &entry), &mut asked.borrow_mut());
            match step {
                Step::Return(result) => return result,
                Step::Run(nested) => {
                    drop(state);
                    state = job::run(worker, &nested);
                }
                Step::Sleep => {
                    state.budget.active_workers -= 1;
                    drop(state);
                    worker.sleep_while(Signal::Progress, |state| {
                        state.is_running(id) && !state.is_unwanted(job.id)
                    });
                    state = worker.shared.lock();
                    state.budget.active_workers += 1;
                }
            }
        }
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
