//! `PoolManager`: the handle to the pool service.

#![deny(unsafe_code)]

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::barrier::{self, Kind};
use super::builder::PoolManagerBuilder;
use super::deferred::Deferred;
use super::frame::Frame;
use super::report::{FrameReport, Totals};
use super::shared::{Shared, State};
use crate::object::{Entry, Piecemeal, Ref, cascade};
use crate::sync::{Arc, MutexGuard, global_cell};

global_cell!(GLOBAL: PoolManager);

/// Shuts the manager down when its last handle goes.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        barrier::shut_down(&self.0);
    }
}

/// The pool service: it numbers the frames, and its barrier drains every thread's pool.
///
/// It owns no threads, and a clone is another handle to the same manager. [`Frame`]s,
/// [`Attachment`](crate::Attachment)s and [`Publication`](crate::Publication)s are handles too. When
/// the last goes, all that the manager holds is released; so a handle inside an object of its own
/// manager is a cycle.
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
#[derive(Clone)]
pub struct PoolManager(Arc<Owner>);

// No user code runs while a manager is half changed.
impl UnwindSafe for PoolManager {}
impl RefUnwindSafe for PoolManager {}

impl PoolManager {
    /// The process's own manager, which gets what is autoreleased with an empty stack.
    ///
    /// It has the default settings, unless [`PoolManagerBuilder::build_global`] came first.
    #[must_use]
    pub fn global() -> &'static Self {
        GLOBAL.get_or_init(Self::new)
    }

    /// An independent manager with the default settings: for a test, or one world of a server.
    #[must_use]
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder() -> PoolManagerBuilder {
        PoolManagerBuilder::default()
    }

    pub(super) fn with_settings(settings: PoolManagerBuilder) -> Self {
        Self(Arc::new(Owner(Arc::new(Shared::new(settings)))))
    }

    #[inline]
    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    /// Takes a hold on the open frame. It pushes nothing on this thread's stack.
    #[track_caller]
    pub fn enter(&self) -> Frame {
        Frame::hold(self, None)
    }

    /// The barrier: closes the open frame, opens the next, waits until no frame that is due is held,
    /// and drains every thread's pool of the closed frames, oldest first.
    ///
    /// Frame `n` falls due when frame `n + max_held_frames` closes. It waits for a hold, and then for
    /// another thread's drain, for at most the `barrier_timeout` each. To end a frame that you hold,
    /// call [`Frame::end`] instead. Inside any drain, it closes nothing and returns at once.
    ///
    /// # Panics
    /// If a destructor panics, the rest is released first, and then that panic resumes.
    pub fn end_frame(&self) -> FrameReport {
        barrier::run(self.shared(), Kind::EndFrame, None)
    }

    /// The barrier that never waits, for async code. It drains up to the first frame that is held,
    /// and not at all if another thread is draining.
    ///
    /// # Panics
    /// As for [`Self::end_frame`].
    pub fn advance(&self) -> FrameReport {
        barrier::run(self.shared(), Kind::Advance, None)
    }

    /// Advances, with no budget, until all is released or held.
    ///
    /// It covers what came before the call and what its own destructors add, so busy threads cannot
    /// keep it going. It waits for another thread's drain, but not for a hold.
    ///
    /// # Panics
    /// As for [`Self::end_frame`].
    pub fn flush(&self) -> FrameReport {
        barrier::run(self.shared(), Kind::Flush, None)
    }

    /// Releases this count at a barrier, once every frame up to the open one has been let go.
    pub fn retire<T: ?Sized>(&self, object: Ref<T>) {
        self.shared().retire(Entry::new(object));
    }

    /// Retires a collection so that it dies one item at a time, under the budget. As for a
    /// [`Piecemeal`], its iterator must be finite, and must not block.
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
        drop(Deferred::new(self, Piecemeal::new(collection)));
    }

    /// Drops a value here and now, but retires the destruction of what dies with it: each object
    /// whose last count it held, and each [`Piecemeal`].
    ///
    /// It is for a value that cannot be retired because it is not `Send`, such as a level that holds
    /// a GL context beside a large tree. The tree then dies under the budget. Since those objects are
    /// retired, none may hold a [`Frame`].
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
        cascade::dismantle(value, |remnants| {
            if !remnants.is_empty() {
                self.retire_each(remnants);
            }
        });
    }

    /// The running totals, for a profiler's overlay.
    #[must_use]
    pub fn totals(&self) -> Totals {
        let state: MutexGuard<'_, State> = self.shared().lock();
        Totals {
            frames: state.ledger.open.number,
            held_back: state.ledger.held_back(),
            ..state.totals.clone()
        }
    }
}

impl Default for PoolManager {
    fn default() -> Self {
        Self::new()
    }
}

/// Two handles are equal if they are to the same manager.
impl PartialEq for PoolManager {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for PoolManager {}

impl fmt::Debug for PoolManager {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PoolManager")
            .field("settings", &self.shared().settings)
            .field("totals", &self.totals())
            .finish()
    }
}
