//! Waiting for a load: as a future, or by blocking on that.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::entry::Status;
use super::error::LoadError;
use super::handle::{Handle, Request};
use super::shared::Shared;
use super::state::Waiting;
use crate::Ref;

/// One waiter's place among an entry's wakers.
pub(super) struct Waiter {
    request: Arc<Request>,
    waiting: Option<Waiting>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The load may need a stage whose home is this very thread. One errand is run for each poll, so
/// that a timeout holds and an executor's other tasks get their turns.
fn help_at_home(shared: &Shared, waiter: u64, waker: &Waker) {
    shared.homes_here().for_each(|home| home.set_waker(waiter, Some(waker.clone())));
    if shared.run_errands() {
        waker.wake_by_ref();
    }
}

impl Waiter {
    pub(super) fn new(request: &Arc<Request>) -> Self {
        Self { request: request.clone(), waiting: None }
    }

    /// Whether the load is over. If it is not, `waker` will be woken.
    fn poll(&mut self, waker: &Waker) -> bool {
        if self.request.entry.status().outcome.is_some() {
            self.leave();
            return true;
        }
        if let Some(shared) = self.request.shared.upgrade() {
            let waiting: &Waiting =
                self.waiting.get_or_insert_with(|| shared.lock().begin_waiting());
            help_at_home(&shared, waiting.number, waker);
        }
        let waker: Waker = waker.clone();
        let Some(waiting) = &self.waiting else {
            // The service is being dropped, and is about to cancel the load.
            waker.wake();
            return false;
        };
        let mut status: MutexGuard<'_, Status> = self.request.entry.status();
        let (is_over, replaced): (bool, Option<Waker>) =
            (status.outcome.is_some(), status.wakers.insert(waiting.number, waker));
        drop(status);
        drop(replaced);
        is_over
    }

    fn leave(&mut self) {
        let Some(waiting) = self.waiting.take() else { return };
        let waker: Option<Waker> = self.request.entry.status().wakers.remove(&waiting.number);
        drop(waker);
        if let Some(shared) = self.request.shared.upgrade() {
            shared.homes.iter().for_each(|home| home.set_waker(waiting.number, None));
        }
    }

    /// Whether the load was over in time.
    pub(super) fn block(mut self, timeout: Duration) -> bool {
        let (start, waker): (Instant, Waker) =
            (Instant::now(), Arc::new(Unpark(thread::current())).into());
        while !self.poll(&waker) {
            match timeout.checked_sub(start.elapsed()) {
                Some(left) => thread::park_timeout(left),
                None => return false,
            }
        }
        true
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.leave();
    }
}

/// What awaiting a [`Handle`] polls. It needs no particular executor, and no frame loop.
///
/// ```
/// use ebbpool::assets::{Assets, LoadError, Memory};
///
/// async fn title(assets: &Assets) -> Result<String, LoadError> {
///     Ok(assets.load::<String>("title.txt").await?.to_uppercase())
/// }
///
/// # let files = Memory::new();
/// # files.insert("title.txt", "Ebb");
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
/// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
/// assert_eq!(runtime.block_on(title(&assets))?, "EBB");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[must_use = "a future does nothing until it is awaited"]
pub struct LoadFuture<T: 'static> {
    handle: Handle<T>,
    waiter: Waiter,
}

impl<T: Send + Sync> Future for LoadFuture<T> {
    type Output = Result<Ref<T>, LoadError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.waiter.poll(context.waker()) {
            Poll::Ready(self.handle.result())
        } else {
            Poll::Pending
        }
    }
}

impl<T: Send + Sync> fmt::Debug for LoadFuture<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("LoadFuture").field(&self.handle).finish()
    }
}

impl<T: Send + Sync> IntoFuture for Handle<T> {
    type Output = Result<Ref<T>, LoadError>;
    type IntoFuture = LoadFuture<T>;

    fn into_future(self) -> LoadFuture<T> {
        LoadFuture { waiter: Waiter::new(&self.request), handle: self }
    }
}

impl<T: Send + Sync> IntoFuture for &Handle<T> {
    type Output = Result<Ref<T>, LoadError>;
    type IntoFuture = LoadFuture<T>;

    fn into_future(self) -> LoadFuture<T> {
        self.clone().into_future()
    }
}

impl<T: Send + Sync> Handle<T> {
    /// Blocks until the load is over, and retains the asset. It needs no frame loop, and on a home
    /// thread it runs that thread's [stages](super::HomeStage) meanwhile.
    ///
    /// A loader must use its [`LoadContext`](super::LoadContext) instead.
    ///
    /// # Errors
    /// If the load failed.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn wait(&self) -> Result<Ref<T>, LoadError> {
        Waiter::new(&self.request).block(Duration::MAX);
        self.result()
    }

    /// [`wait`](Self::wait), or `None` if the load is not over within `timeout`. It then goes on.
    #[must_use]
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<Ref<T>, LoadError>> {
        Waiter::new(&self.request).block(timeout).then(|| self.result())
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn result(&self) -> Result<Ref<T>, LoadError> {
        self.entry.result(&self.request.entry.status()).expect("the load is over")
    }
}
