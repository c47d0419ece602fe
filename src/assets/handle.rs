//! The user's end of a load, and the worker's.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{LoadError, LoadErrorKind};
use crate::{Borrowed, Frame, OptionSlot, PoolManager, Ref, Weak};

/// An asset that is loading, is ready or has failed. Clones share it.
///
/// Dropping the last clone cancels a load that has not begun. It unloads a ready asset by
/// retiring it, so the asset dies at a barrier, once every frame that could have read it is let go.
#[must_use = "dropping the last handle cancels the load"]
pub struct Handle<T: Send + Sync + 'static> {
    entry: Ref<Entry<T>>,
}

/// How far a load has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum LoadState<'a> {
    /// It is queued, or a worker has it.
    Loading,
    /// [`Handle::get`] returns the asset.
    Ready,
    /// There will be no asset.
    Failed(&'a LoadError),
}

/// The worker's end. It owns no count, so it keeps no unwanted load alive.
pub(super) struct Request<T: Send + Sync + 'static> {
    entry: Weak<Entry<T>>,
}

struct Entry<T: Send + Sync + 'static> {
    path: PathBuf,
    slot: OptionSlot<T>,
    /// Set after `slot`, so whoever sees `Ok` finds the asset there.
    outcome: OnceLock<Result<(), LoadError>>,
}

impl<T: Send + Sync + 'static> Handle<T> {
    pub(super) fn pending(manager: &PoolManager, path: &Path) -> (Self, Request<T>) {
        let entry: Ref<Entry<T>> = Ref::new(Entry {
            path: path.to_owned(),
            slot: OptionSlot::new(manager, None),
            outcome: OnceLock::new(),
        });
        let request: Request<T> = Request { entry: Ref::downgrade(&entry) };
        (Self { entry }, request)
    }

    /// The asset, if it is ready. This takes no lock and writes nothing.
    ///
    /// # Panics
    ///
    /// If `frame` belongs to another manager than the one that the `Assets` was built with.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn get<'a>(&'a self, frame: &'a Frame) -> Option<Borrowed<'a, T>> {
        self.entry.slot.load(frame)
    }

    /// How far the load has got. This never blocks.
    #[must_use]
    pub fn state(&self) -> LoadState<'_> {
        match self.entry.outcome.get() {
            None => LoadState::Loading,
            Some(Ok(())) => LoadState::Ready,
            Some(Err(error)) => LoadState::Failed(error),
        }
    }

    /// Blocks until the load is over. It needs no frame loop.
    ///
    /// A loader must not call this: the load that it waits for may be queued behind it.
    ///
    /// # Errors
    ///
    /// If the load failed.
    pub fn wait(&self) -> Result<(), LoadError> {
        self.entry.outcome.wait().clone()
    }

    /// The path, as it was given to [`Assets::load`](super::Assets::load).
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.entry.path
    }
}

impl<T: Send + Sync + 'static> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self { entry: Ref::retain(&self.entry) }
    }
}

impl<T: Send + Sync + 'static> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("path", &self.path()).field("state", &self.state()).finish()
    }
}

impl<T: Send + Sync + 'static> Request<T> {
    /// Runs `load` and hands its result to the handles, unless all of them are gone.
    pub(super) fn fulfil(self, load: impl FnOnce(&Path) -> Result<T, LoadErrorKind>) {
        let Some(entry) = self.entry.upgrade() else {
            return;
        };
        let outcome: Result<(), LoadError> = load(&entry.path)
            .map(|asset| entry.slot.store(Some(Ref::new(asset))))
            .map_err(|kind| LoadError::new(&entry.path, kind));
        entry.outcome.get_or_init(|| outcome);
    }
}

impl<T: Send + Sync + 'static> Drop for Entry<T> {
    fn drop(&mut self) {
        // Dropping the slot would destroy the asset here, in mid-frame. A store retires it.
        self.slot.store(None);
    }
}
