//! The user's end of a load.

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::LoadError;
use super::callbacks::Callback;
use super::entry::{AnyEntry, Entry, Listener, Status};
use super::shared::Shared;
use super::state::Id;
use crate::{Borrowed, Frame, Ref};

/// How soon a load begins: the highest first, and equals in the order of asking.
///
/// ```
/// use ebbpool::assets::Priority;
///
/// assert!(Priority::LOW < Priority::default() && Priority::default() < Priority(1));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i32);

impl Priority {
    /// For what may be needed later.
    pub const LOW: Self = Self(-100);
    /// The default.
    pub const NORMAL: Self = Self(0);
    /// For what is needed now.
    pub const HIGH: Self = Self(100);
}

/// How far a load has got.
///
/// ```
/// use ebbpool::assets::{Assets, LoadState, Memory};
///
/// # let files = Memory::new();
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// match assets.load::<String>("motd.txt").state() {
///     LoadState::Ready => println!("ready"),
///     LoadState::Failed(error) => println!("{error}"),
///     _ => println!("not yet"),
/// }
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoadState {
    /// It is queued, or a worker has it.
    Loading,
    /// It has a value, and keeps one through any reload.
    Ready,
    /// It has no value, unless a reload brings one.
    Failed(LoadError),
}

/// One call to `load`, which that handle's clones share. It keeps neither the service nor the
/// manager alive, so an asset may hold handles.
pub(super) struct Request {
    pub(super) entry: Arc<dyn AnyEntry>,
    pub(super) shared: Weak<Shared>,
    /// `None` if the path was refused.
    pub(super) id: Option<Id>,
    pub(super) callbacks: Mutex<VecDeque<Callback>>,
}

impl Request {
    /// Tells `listener` when the load is over, or now if it is.
    pub(super) fn listen(&self, listener: Listener) {
        let mut status: MutexGuard<'_, Status> = self.entry.status();
        match status.outcome.as_ref().map(Result::is_ok) {
            None => status.listeners.push(listener),
            Some(is_ready) => {
                drop(status);
                listener(is_ready, None);
            }
        }
    }

    pub(super) fn raise_priority(&self, priority: Priority) {
        if let (Some(id), Some(shared)) = (self.id, self.shared.upgrade()) {
            shared.lock().raise_priority(id, priority);
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if let (Some(id), Some(shared)) = (self.id, self.shared.upgrade()) {
            shared.lock().remove_use(id);
        }
    }
}

/// An asset that is loading, is ready or has failed. It can be polled, waited for, awaited, or given
/// a callback.
///
/// Dropping a handle and all its clones cancels its callbacks. Once no handle of the asset is left,
/// a load is cancelled, and a loaded asset goes to the cache. Handles are equal if they are to the
/// same asset.
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// # let files = Memory::new();
/// # files.insert("motd.txt", "Hello");
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// let motd = assets.load::<String>("motd.txt");
/// motd.wait()?;
/// let frame = manager.enter();
/// assert_eq!(*motd.get(&frame).unwrap(), "Hello");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[must_use = "dropping the last handle cancels the load"]
pub struct Handle<T: 'static> {
    pub(super) entry: Arc<Entry<T>>,
    pub(super) request: Arc<Request>,
}

impl<T: Send + Sync> Handle<T> {
    pub(super) fn new(shared: &Arc<Shared>, id: Option<Id>, entry: Arc<Entry<T>>) -> Self {
        let (shared, callbacks): (Weak<Shared>, Mutex<VecDeque<Callback>>) =
            (Arc::downgrade(shared), Mutex::default());
        Self { request: Arc::new(Request { entry: entry.clone(), shared, id, callbacks }), entry }
    }

    /// The asset as this frame sees it, if it is ready. This takes no lock and writes nothing.
    ///
    /// A reloaded asset, and one that was made from one, appears only in frames that are first
    /// entered afterwards.
    ///
    /// # Panics
    /// If `frame` is of another manager than the service's.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn get<'a>(&'a self, frame: &'a Frame) -> Option<Borrowed<'a, T>> {
        self.entry.slot.load(frame)
    }

    /// Retains the newest value, if there is one. It needs no frame, but takes the manager's lock.
    #[must_use]
    pub fn to_ref(&self) -> Option<Ref<T>> {
        self.entry.slot.load_ref()
    }

    /// How far the load has got.
    #[must_use]
    pub fn state(&self) -> LoadState {
        self.entry.status().state()
    }

    /// The path within the source, with any `.` and `..` resolved.
    #[must_use]
    pub fn path(&self) -> &Path {
        self.entry.path()
    }

    /// Moves the load, and its dependencies, up the queue. A lower priority changes nothing.
    pub fn raise_priority(&self, priority: Priority) {
        self.request.raise_priority(priority);
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self { entry: self.entry.clone(), request: self.request.clone() }
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.entry, &other.entry)
    }
}

impl<T> Eq for Handle<T> {}

impl<T> std::hash::Hash for Handle<T> {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.entry).hash(hasher);
    }
}

impl<T: Send + Sync> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, state): (&Path, LoadState) = (self.path(), self.state());
        formatter.debug_struct("Handle").field("path", &path).field("state", &state).finish()
    }
}
