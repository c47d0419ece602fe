//! Waiting for a load, by awaiting or by blocking. Both poll a `Waiter`. A blocking wait parks the thread between
//! polls.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::entry::Status;
use super::error::{LoadError, LoadErrorKind};
use super::handle::{Handle, Request};
use super::home::is_in_stage;
use super::shared::Shared;
use super::state::{State, WaitToken};
use crate::Ref;

/// One wait for a load. It registers a waker with the asset's entry, and removes the waker when dropped.
pub(super) struct Waiter {
    request: Arc<Request>,
    token: Option<WaitToken>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// How often a blocked thread looks for a home thread that is not running its stages.
const NEGLECT_CHECK_PERIOD: Duration = Duration::from_secs(1);

thread_local! {
    /// On a worker, the address of its service's `Shared`.
    static WORKS_FOR: Cell<usize> = const { Cell::new(0) };
}

/// Marks this thread as a worker of a service.
pub(super) fn become_worker_of(shared: &Arc<Shared>) {
    WORKS_FOR.set(Arc::as_ptr(shared).addr());
}

/// How a wait ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitEnd {
    LoadIsOver,
    /// The wait was refused, because this thread is running a loader or a stage that may have to return before the
    /// load can finish.
    Refused,
}

impl Waiter {
    pub(super) fn new(request: &Arc<Request>) -> Self {
        Self { request: request.clone(), token: None }
    }

    /// Returns `None` if the wait goes on. `waker` will then be woken.
    fn poll(&mut self, waker: &Waker) -> Option<WaitEnd> {
        if self.request.entry.status().outcome.is_some() {
            self.leave();
            return Some(WaitEnd::LoadIsOver);
        }
        if is_in_stage() || WORKS_FOR.get() == self.request.shared.as_ptr().addr() {
            return Some(WaitEnd::Refused);
        }

        if let Some(shared) = self.request.shared.upgrade() {
            let token: &WaitToken =
                self.token.get_or_insert_with(|| shared.change(State::begin_waiting));
            // The load may need a stage whose home is this very thread. One errand is run for each poll, so that a
            // timeout holds and an executor's other tasks get their turns.
            shared.stages.wake_for_errands(token.number, waker);
            if shared.stages.run_one_each() > 0 {
                waker.wake_by_ref();
            }
        }

        let waker: Waker = waker.clone();
        let Some(token) = &self.token else {
            // The service is being dropped, and is about to cancel the load.
            waker.wake();
            return None;
        };

        let mut status: MutexGuard<'_, Status> = self.request.entry.status();
        let is_over: bool = status.outcome.is_some();
        let replaced: Option<Waker> = status.wakers.insert(token.number, waker);
        drop(status);
        drop(replaced);
        is_over.then_some(WaitEnd::LoadIsOver)
    }

    /// Removes this wait's wakers, and drops its token.
    fn leave(&mut self) {
        let Some(token) = self.token.take() else { return };
        let waker: Option<Waker> = self.request.entry.status().wakers.remove(&token.number);
        drop(waker);
        if let Some(shared) = self.request.shared.upgrade() {
            shared.stages.forget_waiter(token.number);
            shared.stages.call_if_due();
        }
    }

    /// Parks this thread until the wait ends. Returns `None` if the time runs out first.
    pub(super) fn block(mut self, timeout: Duration) -> Option<WaitEnd> {
        let start = Instant::now();
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            if let Some(ending) = self.poll(&waker) {
                return Some(ending);
            }
            let time_left: Duration = timeout.checked_sub(start.elapsed())?;
            thread::park_timeout(time_left.min(NEGLECT_CHECK_PERIOD));
            if start.elapsed() >= NEGLECT_CHECK_PERIOD
                && let Some(shared) = self.request.shared.upgrade()
            {
                shared.stages.warn_of_neglect(self.request.entry.path());
            }
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.leave();
    }
}

/// The future for awaiting a [`Handle`]. It works with any executor, and needs no frame loop.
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

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.waiter.poll(context.waker()) {
            Some(ending) => Poll::Ready(self.handle.result(ending)),
            None => Poll::Pending,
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
    /// Blocks until the load has finished, and returns a `Ref` to the asset. This needs no frame loop. On a home
    /// thread, it runs that thread's [stages](super::HomeStage) while it waits.
    ///
    /// If a stage of another thread is due and that thread does not run it, this warns through `log` after a few
    /// seconds, and goes on waiting.
    ///
    /// # Errors
    /// If the load failed. The wait also fails immediately if a loader or a stage calls this before the load has
    /// finished. A loader must use its [`LoadContext`](super::LoadContext) instead.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn wait(&self) -> Result<Ref<T>, LoadError> {
        self.result(Waiter::new(&self.request).block(Duration::MAX).expect("it has no timeout"))
    }

    /// Like [`wait`](Self::wait), but returns `None` if the load has not finished within `timeout`. The load
    /// continues.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<Ref<T>, LoadError>> {
        let ending: WaitEnd = Waiter::new(&self.request).block(timeout)?;
        Some(self.result(ending))
    }

    #[cfg_attr(feature = "leak-detection", track_caller)]
    fn result(&self, ending: WaitEnd) -> Result<Ref<T>, LoadError> {
        if ending == WaitEnd::Refused {
            return Err(LoadError::new(self.path(), LoadErrorKind::WaitInsideLoad));
        }
        self.entry.result(&self.request.entry.status()).expect("the load is over")
    }
}
