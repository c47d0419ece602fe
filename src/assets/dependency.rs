//! An asset that a loader has asked for, and the two ways to take it: by value or by handle.

use std::cell::RefCell;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::entry::{AnyEntry, Entry};
use super::error::LoadError;
use super::handle::Handle;
use super::shared::{LoadHost, Shared, Signal};
use super::state::{Id, Job, WaitStep};
use crate::Ref;
use crate::plumbing::retained_by_caller;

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
    pub(super) host: &'a dyn LoadHost,
    pub(super) job: &'a Job,
    /// The loader's other dependencies. While it waits for this one, the worker may load those.
    pub(super) others: &'a RefCell<Vec<Id>>,
    pub(super) asked: Result<(Id, Arc<Entry<T>>), LoadError>,
}

impl<T: Send + Sync> Dependency<'_, T> {
    /// Blocks until the dependency has loaded, and returns a `Ref` to it. If no worker has started the dependency,
    /// this thread runs its loader, so do not hold a lock that that loader takes.
    ///
    /// # Errors
    /// If the dependency failed, if it depends on this load, or if this load is no longer wanted. Return the error
    /// with `?`, so that this asset's error shows the whole chain of dependencies.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn wait(self) -> Result<Ref<T>, LoadError> {
        let (id, entry): (Id, Arc<Entry<T>>) = self.asked?;
        let Self { host, job, others, .. } = self;
        let mut was_asleep = false;
        loop {
            let step: WaitStep<T> = host.shared().change(|state| {
                state.budget.active_workers += usize::from(was_asleep);
                let step: WaitStep<T> =
                    state.next_wait_step(job, (id, &entry), &mut others.borrow_mut());
                was_asleep = matches!(step, WaitStep::Sleep);
                state.budget.active_workers -= usize::from(was_asleep);
                step
            });
            match step {
                WaitStep::Return(result) => return Ok(retained_by_caller(result?)),
                WaitStep::Run(nested) => host.run(nested),
                WaitStep::Sleep => host.sleep_while(Signal::Unblocked, &|state| {
                    state.must_sleep_for(id) && !state.is_unwanted(job.id)
                }),
            }
        }
    }

    /// Returns a handle to the dependency without waiting, for the asset to keep in place of the value.
    ///
    /// The handle follows the dependency's reloads, so this loader does not run again for them. The asset being
    /// loaded becomes ready only after the dependency has loaded or failed. If the dependency fails, only the
    /// handle reports the failure.
    ///
    /// An asset that holds handles is not cached. It is evicted as soon as it is unused, and the assets that it
    /// held are cached instead.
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
    /// If the path leaves the source, if it names a sub-asset of the file that is being loaded, or if the chain of
    /// dependencies would be longer than `AssetsBuilder::max_dependency_depth` allows.
    pub fn into_handle(self) -> Result<Handle<T>, LoadError> {
        let (id, entry): (Id, Arc<Entry<T>>) = self.asked?;
        let shared: &Arc<Shared> = self.host.shared();
        shared.change(|state| state.lend_handle(self.job.id, id));
        Ok(Handle::new(shared, Some(id), entry, true))
    }
}

impl<T: Send + Sync> fmt::Debug for Dependency<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: &Path = self.asked.as_ref().map_or_else(LoadError::path, |asked| asked.1.path());
        formatter.debug_struct("Dependency").field("path", &path).finish_non_exhaustive()
    }
}
