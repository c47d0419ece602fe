//! Callbacks, and their delivery on the frame thread.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::entry::Entry;
use super::handle::Request;
use super::shared::{Shared, catching, lock};
use super::state::Settling;
use super::{Handle, LoadError, LoadState};
use crate::{Borrowed, Frame};

/// It belongs to its request, so that it is dropped with the handle.
pub(super) type Callback = Box<dyn FnOnce(&Frame, Option<LoadError>) + Send>;

/// A request whose next callback may run.
struct Due {
    request: Weak<Request>,
    _in_flight: Option<Arc<Settling>>,
}

/// Drops a request's callbacks, which will never run. One may hold its own handle.
fn abandon(request: &Weak<Request>) {
    if let Some(request) = request.upgrade() {
        let callbacks: VecDeque<Callback> = mem::take(&mut lock(&request.callbacks));
        callbacks.into_iter().for_each(|callback| _ = catching(|| drop(callback)));
    }
}

/// It has a lock of its own, so that a frame does not wait for the workers.
#[derive(Default)]
pub(super) struct DueCallbacks(Mutex<VecDeque<Due>>);

impl DueCallbacks {
    pub(super) fn deliver(&self, frame: &Frame, budget: Duration) -> usize {
        let (start, waiting): (Instant, usize) = (Instant::now(), lock(&self.0).len());
        let mut delivered: usize = 0;
        for due in std::iter::from_fn(|| lock(&self.0).pop_front()).take(waiting) {
            if let Some(request) = due.request.upgrade() {
                let state: LoadState = request.entry.status().state();
                let error: Option<LoadError> = match state {
                    LoadState::Failed(error) => Some(error),
                    _ if request.entry.is_seen_by(frame) => None,
                    _ => {
                        lock(&self.0).push_back(due);
                        continue;
                    }
                };
                let callback: Option<Callback> = lock(&request.callbacks).pop_front();
                callback.into_iter().for_each(|callback| callback(frame, error.clone()));
                delivered += 1;
            }
            if start.elapsed() >= budget {
                break;
            }
        }
        delivered
    }
}

impl Drop for DueCallbacks {
    fn drop(&mut self) {
        lock(&self.0).iter().for_each(|due| abandon(&due.request));
    }
}

impl<T: Send + Sync> Handle<T> {
    /// Has [`Assets::update`](super::Assets::update) call `callback` once, when the load is over,
    /// even if it is over already. Keep the handle that this returns, or a clone: if they are all dropped
    /// first, or the service is, it is never called.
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
    /// Any thread may call `update`, so the callback is `Send`. Wrap what is not, such as a GL context,
    /// in a [`ThreadBound`](crate::ThreadBound).
    #[must_use = "dropping the last handle cancels the callback"]
    pub fn on_loaded(
        self,
        callback: impl FnOnce(Result<Borrowed<'_, T>, LoadError>) + Send + 'static,
    ) -> Self {
        let entry: Arc<Entry<T>> = self.entry.clone();
        lock(&self.request.callbacks).push_back(Box::new(move |frame, error| {
            callback(error.map_or_else(|| Ok(entry.slot.load(frame).expect("it was seen")), Err));
        }));
        let (request, shared): (Weak<Request>, Weak<Shared>) =
            (Arc::downgrade(&self.request), self.request.shared.clone());
        self.request.listen(Box::new(move |_, token| match shared.upgrade() {
            Some(shared) => lock(&shared.due.0).push_back(Due { request, _in_flight: token }),
            None => abandon(&request),
        }));
        self
    }
}
