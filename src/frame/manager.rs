//! `PoolManager`, the public handle to a manager. The state that all its clones share is in `ManagerInner`.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::barrier::{self, BarrierKind};
use super::closers::EndCall;
use super::inner::{Locks, ManagerInner};
use super::report::{FrameReport, Totals};
use super::settings::Settings;
use super::strays;
use crate::object::Piecemeal;
use crate::raw::destroy::{self, DeadQueue};
use crate::raw::sync::Ordering;
use crate::raw::{Census, Entry, Epochs, KeptMemory, ManagerHandle, Ref, Unshared, thread_bound};

/// A handle to a manager, which divides time into numbered frames, and releases each frame's objects together.
///
/// Exactly one frame is *open* at a time. `enter` returns a `Frame`, which *holds* the open frame and creates objects
/// in the calling thread's pool for it. A *barrier* is a call to `Frame::end`, `end_frame`, `advance` or `flush`. It
/// closes the open frame and opens the next. It then *drains* the pools of the closed frames that nobody holds: it
/// releases each pool's references, or *counts*, which destroys the objects that have no other reference.
///
/// A manager owns no threads. Cloning a `PoolManager` gives another handle to the same manager.
/// [`Frame`](crate::Frame)s, [`Attachment`](crate::Attachment)s and [`Publication`](crate::Publication)s keep the
/// manager alive too. When the last of all these is dropped, the manager *shuts down*, and releases everything that it
/// has. So storing any of them in an object that the same manager keeps creates a reference cycle.
///
/// ```
/// use ebbpool::PoolManager;
/// use rayon::prelude::*;
///
/// let manager = PoolManager::new();
/// for _ in 0..3 {
///     let frame = manager.enter();
///     let squares: Vec<_> = (0..100_u32).into_par_iter().map(|n| frame.create(n * n)).collect();
///     assert_eq!(*squares[9], 81);
///     assert_eq!(frame.end().released, 100);
/// }
/// ```
pub struct PoolManager {
    inner: Arc<ManagerInner>,
    /// Whether this handle is counted in `ManagerInner::handles`. It is false for the handle that `Frame::manager`
    /// lends. A frame's hold keeps the manager alive instead, so that entering a frame writes to no memory that other
    /// threads use.
    is_counted: bool,
}

// No user code runs while a manager is half changed.
impl UnwindSafe for PoolManager {}
impl RefUnwindSafe for PoolManager {}

impl PoolManager {
    pub(super) fn with_settings(settings: Settings) -> Self {
        Self::counted(Arc::new(ManagerInner::new(settings)))
    }

    fn counted(inner: Arc<ManagerInner>) -> Self {
        inner.handles.fetch_add(1, Ordering::Relaxed);
        Self { inner, is_counted: true }
    }

    /// Returns the handle that a thread's holds share. It is not counted in `ManagerInner::handles`.
    pub(super) fn uncounted_handle(&self) -> Box<dyn ManagerHandle> {
        Box::new(Self { inner: self.inner.clone(), is_counted: false })
    }

    #[inline]
    pub(crate) fn epochs(&self) -> &Arc<Epochs> {
        &self.inner.epochs
    }

    pub(super) fn barrier(&self, kind: BarrierKind, end: Option<EndCall>) -> FrameReport {
        barrier::run(&self.inner, kind, end)
    }

    /// Runs the barrier: closes the open frame, opens the next, and drains every thread's pools for the closed frames.
    /// Frames drain oldest first, so a frame that is still held normally keeps later frames' pools waiting too.
    ///
    /// Before it drains, this call waits for the holds on frames that are *due*. Frame `n` falls due when frame
    /// `n + max_held_frames` closes, so by default a frame is due as soon as it closes. A frame that is still held
    /// `barrier_timeout` after it fell due is *overdue*. Barriers stop waiting for it, list its holds in
    /// `FrameReport::stragglers`, and go on to the pools of later frames. The overdue frame's own pools, and everything
    /// retired in that frame or later, are kept until its last hold is dropped.
    ///
    /// This call may wait three times: for holds, for another thread's drain, and for other threads' barriers that have
    /// joined its own drain. Each wait lasts at most `barrier_timeout`. With `parallel_drain`, it also waits, with no
    /// timeout, for the rayon workers that have started on its drain.
    ///
    /// To end a frame that you hold, call [`Frame::end`](crate::Frame::end) instead, or this call may wait for your own
    /// hold until the timeout. If this is called during any drain on the same thread, for example by a destructor, it
    /// closes nothing and returns at once.
    ///
    /// # Panics
    /// If a destructor panics, the remaining objects are released first, and then the panic resumes.
    pub fn end_frame(&self) -> FrameReport {
        self.barrier(BarrierKind::EndFrame, None)
    }

    /// Runs the barrier without waiting for holds or for another thread's drain, which suits async code. It drains only
    /// the frames before the first held frame that is not overdue. If another thread is already draining, it leaves the
    /// work for a later barrier. `end_frame` explains *due* and *overdue*.
    ///
    /// Both limits are relaxed when garbage piles up, so that memory stays bounded however many threads call this
    /// method:
    ///
    /// - While 4,096 counts or 4 MiB of pools are waiting for another thread's drain, this call joins that drain.
    /// - Once 65,536 counts or 4 MiB of pools are waiting behind a frame that is due and still held, they are drained
    ///   ahead of that frame, as they would be if it were overdue.
    ///
    /// # Panics
    /// As for [`Self::end_frame`].
    pub fn advance(&self) -> FrameReport {
        self.barrier(BarrierKind::Advance, None)
    }

    /// Closes the open frame and drains, ignoring the budget, until everything is either released or kept back by a
    /// hold.
    ///
    /// The flush covers the counts that the manager had before the call, and those that the flush's own destructors
    /// add. So busy threads cannot prolong it. To release what its destructors add, it may close more than one frame. A
    /// count that a destructor gives to a [`RealtimeHandle`](crate::RealtimeHandle) waits for the next barrier.
    ///
    /// This call does not wait for a hold. It waits for another thread's drain, but for at most `barrier_timeout`. If
    /// that wait times out, the flush may return with work left, which `FrameReport::backlog` shows.
    ///
    /// # Panics
    /// As for [`Self::end_frame`].
    pub fn flush(&self) -> FrameReport {
        self.barrier(BarrierKind::Flush, None)
    }

    /// *Retires* a reference: gives it to the manager, to be released at a barrier once the frame that is open now and
    /// all earlier frames are closed and no longer held. So the object outlives every `Frame` of this manager that
    /// exists now.
    pub fn retire<T: ?Sized>(&self, object: Ref<T>) {
        self.epochs().retire(Entry::new(object));
    }

    /// Runs `work` when an object [retired](Self::retire) now would be released: in a drain, once the frame that is
    /// open now and all earlier frames are closed and no longer held.
    ///
    /// `work` is treated as a destructor: it runs on whichever thread drains, its time counts against the drain budget,
    /// and if it panics, the barrier resumes the panic after the drain. It is reported as one retired count. If the
    /// manager shuts down first, `work` runs at that point.
    ///
    /// ```
    /// let manager = ebbpool::PoolManager::new();
    /// let (sender, freed) = std::sync::mpsc::channel();
    /// let in_flight = manager.enter();
    /// manager.defer(move || sender.send("buffer 7").unwrap());
    /// manager.advance();
    /// assert!(freed.try_recv().is_err());
    /// drop(in_flight);
    /// manager.advance();
    /// assert_eq!(freed.try_recv(), Ok("buffer 7"));
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn defer<F: FnOnce() + Send + 'static>(&self, work: F) {
        self.retire(Unshared::new(DeferredCall(Some(work))).into_count());
    }

    /// Retires a collection so that its items are dropped one at a time, within the drain budget. As for a
    /// [`Piecemeal`], the collection's iterator must be finite, and must not block.
    ///
    /// ```
    /// let manager = ebbpool::PoolManager::new();
    /// manager.retire_each(vec![String::from("tile"); 100_000]);
    /// assert_eq!(manager.end_frame().released, 1);
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn retire_each<C>(&self, collection: C)
    where
        C: IntoIterator<IntoIter: Send + 'static> + Send + 'static,
    {
        self.retire(Unshared::new(Piecemeal::new(collection)).into_count());
    }

    /// Drops a value now, on this thread, but leaves the objects that it owned for a barrier to destroy. If the drop
    /// releases the last `Ref` to an object, that object is retired instead of being destroyed. So is each
    /// [`Piecemeal`] in the value.
    ///
    /// Use this for a value that cannot be retired because it is not `Send`, such as a level that owns both a GL
    /// context and a large tree. The tree is then destroyed within the drain budget. Since the objects are retired,
    /// none of them may contain a [`Frame`](crate::Frame).
    ///
    /// ```
    /// use ebbpool::{PoolManager, Ref};
    /// use std::{rc::Rc, sync::Arc};
    ///
    /// let (manager, context, mesh) = (PoolManager::new(), Rc::new(()), Arc::new(()));
    /// manager.dismantle((context.clone(), Ref::new(mesh.clone())));
    /// assert_eq!((Rc::strong_count(&context), Arc::strong_count(&mesh)), (1, 2));
    /// manager.end_frame();
    /// assert_eq!(Arc::strong_count(&mesh), 1);
    /// ```
    pub fn dismantle<T>(&self, value: T) {
        destroy::nested(|| {
            let mut dead = DeadQueue::default();
            dead.collecting(|| destroy::keeping_order(|| destroy::catching(|| drop(value))));
            if dead.len() > 0 {
                self.retire_each(dead);
            }
        });
    }

    /// Returns whether a barrier on this thread would have nothing to do: nobody has entered the open frame, no frame
    /// is held, nothing is waiting to be released, and there is no [real-time handle](Self::realtime). Other threads
    /// may change the answer at any time.
    ///
    /// ```
    /// let manager = ebbpool::PoolManager::new();
    /// manager.retire(ebbpool::Ref::new(1));
    /// assert!(!manager.is_idle());
    /// manager.end_frame();
    /// assert!(manager.is_idle());
    /// ```
    #[must_use]
    pub fn is_idle(&self) -> bool {
        let Locks { state, mut epochs } = self.inner.lock();
        let has_batches: bool = state.queue.has_work() || state.queue.has_blocked();
        !has_batches
            && !strays::exist()
            && thread_bound::mailbox_status().0 == 0
            && epochs.is_idle()
    }

    /// Returns the [drain budget](crate::PoolManagerBuilder::drain_budget) that this manager was built with, if any.
    ///
    /// ```
    /// assert_eq!(ebbpool::PoolManager::new().drain_budget(), None);
    /// ```
    #[must_use]
    pub fn drain_budget(&self) -> Option<std::time::Duration> {
        self.inner.settings.drain_budget
    }

    /// Returns the manager's running totals and current state, for example to show in a profiler's overlay.
    #[must_use]
    pub fn totals(&self) -> Totals {
        let Locks { state, epochs } = self.inner.lock();
        let idle: KeptMemory = epochs.kept_by_pools();
        let census: Census = self.epochs().heap().census();
        Totals {
            frames: epochs.open_frame(),
            held_back: epochs.held_back(),
            backlog: state.queue.backlog(),
            pages_in_use: census.in_use.saturating_sub(idle.empty_pages + idle.pinned_pages),
            pages_pinned: census.pinned + idle.pinned_pages,
            pages_spare: census.spare + idle.empty_pages,
            ..state.totals.clone()
        }
    }
}

/// Calls its closure when it is dropped.
struct DeferredCall<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for DeferredCall<F> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take() {
            work();
        }
    }
}

impl Clone for PoolManager {
    fn clone(&self) -> Self {
        Self::counted(self.inner.clone())
    }
}

impl Drop for PoolManager {
    fn drop(&mut self) {
        if self.is_counted && self.inner.handles.fetch_sub(1, Ordering::Relaxed) == 1 {
            barrier::shut_down_if_unused(&self.inner);
        }
    }
}

impl ManagerHandle for PoolManager {
    fn on_orphaned_hold_ended(&self) {
        barrier::shut_down_if_unused(&self.inner);
    }
}

/// Two handles are equal if they refer to the same manager.
impl PartialEq for PoolManager {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.inner, &other.inner)
    }
}

impl Eq for PoolManager {}

impl fmt::Debug for PoolManager {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PoolManager")
            .field("settings", &self.inner.settings)
            .field("totals", &self.totals())
            .finish()
    }
}
