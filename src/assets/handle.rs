//! `Handle`, through which the program follows a load and reads the asset.
//!
//! A handle reads the asset from its `Entry`. It also shares a `Request` with its clones. The request holds their
//! callbacks, and counts as one use of the asset's record until it is dropped.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::{fmt, mem};

use super::due::Recipient;
use super::entry::{AnyEntry, Entry, Listener, Status};
use super::error::LoadError;
use super::guarded::{catching, lock};
use super::priority::Priority;
use super::reports::LoadState;
use super::shared::Shared;
use super::state::{Id, State};
use crate::{Borrowed, Frame, Ref};

type Callback = Box<dyn FnOnce(&Frame, Option<LoadError>) + Send>;

/// The state of one call to `load`, shared by the returned handle and its clones. It keeps neither the service nor
/// the manager alive, so an asset may hold handles without creating a cycle.
pub(super) struct Request {
    pub(super) entry: Arc<dyn AnyEntry>,
    pub(super) shared: Weak<Shared>,
    /// `None` if the path was refused.
    pub(super) id: Option<Id>,
    /// Whether a loader took this handle, to store in its asset.
    is_lent: bool,
    /// Whether the handle has been cloned, and so may have been read outside the asset that owns it. Relaxed is
    /// enough, because the `Arc` orders each write before the drop of the last clone.
    was_cloned: AtomicBool,
    callbacks: Mutex<VecDeque<Callback>>,
}

impl Request {
    /// Calls `listener` when the load finishes, or immediately if it has finished.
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

    /// Calls `work` under the state's lock. Does nothing if the request has no record, or the service is gone.
    pub(super) fn with_record(&self, work: impl FnOnce(&mut State, Id)) {
        if let (Some(id), Some(shared)) = (self.id, self.shared.upgrade()) {
            shared.change(|state| work(state, id));
        }
    }

    pub(super) fn raise_priority(&self, priority: Priority) {
        self.with_record(|state, id| state.raise_priority(id, priority));
    }
}

impl Recipient for Request {
    fn call_next(&self, frame: &Frame) -> bool {
        let state: LoadState = self.entry.status().state();
        let error: Option<LoadError> = match state {
            LoadState::Failed(error) => Some(error),
            _ if self.entry.is_seen_by(frame) => None,
            _ => return false,
        };
        let callback: Option<Callback> = lock(&self.callbacks).pop_front();
        if let Some(callback) = callback {
            callback(frame, error.clone());
        }
        true
    }

    /// A callback may hold its own handle, which would be a cycle unless the callbacks are dropped here.
    fn abandon(&self) {
        let callbacks: VecDeque<Callback> = mem::take(&mut lock(&self.callbacks));
        for callback in callbacks {
            _ = catching(|| drop(callback));
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        // If a drain is destroying the asset that had the only handle, no frame can still be reading through it.
        let is_private: bool = self.is_lent && !*self.was_cloned.get_mut();
        let is_in_drain =
            || crate::stack::entries().iter().any(|entry| entry.is_manager && entry.is_clearing);
        self.with_record(|state, id| {
            state.drop_handle(id, self.is_lent, || is_private && is_in_drain())
        });
    }
}

/// A handle to an asset that is loading, is ready or has failed. You can poll it, block on it, await it, or give it
/// a callback.
///
/// Dropping a handle and all its clones cancels its callbacks. When the last handle to an asset is dropped, and nothing
/// else uses the asset, an unfinished load is cancelled and a loaded asset moves to the cache. Some assets are evicted
/// instead of cached, such as those that hold handles and those whose last reload failed. Two handles are equal if they
/// refer to the same asset.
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
    pub(super) fn new(
        shared: &Arc<Shared>,
        id: Option<Id>,
        entry: Arc<Entry<T>>,
        is_lent: bool,
    ) -> Self {
        let request = Request {
            entry: entry.clone(),
            shared: Arc::downgrade(shared),
            id,
            is_lent,
            was_cloned: AtomicBool::new(false),
            callbacks: Mutex::default(),
        };
        Self { entry, request: Arc::new(request) }
    }

    /// Returns the asset as `frame` sees it, or `None` if it is not ready. This takes no lock and writes nothing.
    ///
    /// A reloaded value is visible only in frames that are first entered after the reload is published. If any thread
    /// had already entered the frame, every thread sees the old value in that frame. The same is true of a first load
    /// that used a reloaded asset, because an older frame would otherwise see a mix of old and new values.
    ///
    /// # Panics
    /// If `frame` does not belong to the service's manager.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn get<'a>(&'a self, frame: &'a Frame) -> Option<Borrowed<'a, T>> {
        self.entry.get(frame)
    }

    /// Returns a `Ref` to the asset's newest value, if it has one. This needs no frame.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn to_ref(&self) -> Option<Ref<T>> {
        self.entry.newest()
    }

    /// Returns the current state of the load.
    #[must_use]
    pub fn state(&self) -> LoadState {
        self.entry.status().state()
    }

    /// Returns the asset's path within the source, with any `.` and `..` resolved.
    #[must_use]
    pub fn path(&self) -> &Path {
        self.entry.path()
    }

    /// Raises the priority of the load and its dependencies. A priority below the current one has no effect.
    pub fn raise_priority(&self, priority: Priority) {
        self.request.raise_priority(priority);
    }

    /// Registers `callback`, which [`Assets::update`](super::Assets::update) calls once after the load has
    /// finished, even if it has finished already.
    ///
    /// Keep the returned handle, or a clone of it. The callback is never called if all of those handles, or the
    /// service, are dropped first.
    ///
    /// ```
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let manager = ebbpool::PoolManager::new();
    /// let assets = Assets::builder(&manager).source(Memory::new()).build()?;
    /// let intro = assets.load::<String>("intro.txt").on_loaded(|result| match result {
    ///     Ok(text) => println!("{text}"),
    ///     Err(error) => println!("{error}"),
    /// });
    /// while assets.update(&manager.enter()) == 0 {
    ///     manager.end_frame();
    /// }
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// The callback must be `Send`, because it runs on whichever thread calls `update`. To capture a value that is
    /// not `Send`, wrap the value in a [`ThreadBound`](crate::ThreadBound), and call `update` only on that thread.
    /// Other threads can run their stages with [`Assets::run_stages`](super::Assets::run_stages).
    #[must_use = "dropping the last handle cancels the callback"]
    pub fn on_loaded(
        self,
        callback: impl FnOnce(Result<Borrowed<'_, T>, LoadError>) + Send + 'static,
    ) -> Self {
        let entry: Arc<Entry<T>> = self.entry.clone();
        lock(&self.request.callbacks).push_back(Box::new(move |frame, error| {
            callback(match error {
                Some(error) => Err(error),
                None => Ok(entry.get(frame).expect("it was seen")),
            });
        }));

        let request: Weak<Request> = Arc::downgrade(&self.request);
        let shared: Weak<Shared> = self.request.shared.clone();
        self.request.listen(Box::new(move |_, token| match shared.upgrade() {
            Some(shared) => shared.due.push(request, token),
            None => {
                if let Some(request) = request.upgrade() {
                    request.abandon();
                }
            }
        }));
        self
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        self.request.was_cloned.store(true, Ordering::Relaxed);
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
