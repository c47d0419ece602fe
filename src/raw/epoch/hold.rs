//! `Hold`, which the public `Frame` wraps. It keeps one frame's memory alive, and finds the calling thread's pool for
//! that frame.
//!
//! A hold on the open frame is usually recorded in its thread's seat, and moves to the ledger when the frame closes.
//! Dropping a hold removes it from the seat or the ledger. Removing it from the ledger wakes any barrier that is
//! waiting for a hold. If it was the last hold on a closed frame, the frame's pools and autoreleased lists become
//! ready, for a barrier to drain. The drop itself releases no counts, unless the hold was the last thing that kept the
//! manager alive.

use std::panic::Location;
use std::ptr::NonNull;
use std::sync::Arc;

use super::epochs::{Epochs, EpochsState, LifeStage};
use super::frame_pool::IdlePool;
use super::ledger::{FrameName, HoldId, HoldSite};
use super::member::{LockedSeat, ManagerHandle, Member};
use crate::raw::object::Borrowed;
use crate::raw::panic::all_or_abort;
use crate::raw::pool::{Pool, Unique};
use crate::raw::sync::MutexGuard;
use crate::raw::thread;
use crate::raw::tracking::{self, Origin};

/// While a hold exists, its frame's pools cannot become ready for release. Nor can anything that is retired in that
/// frame or a later one.
pub(crate) struct Hold {
    pub(super) frame: FrameName,
    /// The manager and the frame in one number, which a slot's fast path tests. See [`super::numbers`].
    pub(super) global_number: u64,
    id: HoldId,
    /// Leads to the manager, and to the seat of the thread that made the hold. The hold may have been sent to another
    /// thread since.
    member: Arc<Member>,
}

impl Hold {
    /// Takes a hold on the open frame. `make_handle` is called for the first hold that is made through the calling
    /// thread's `Member`, and must not use any manager.
    ///
    /// # Panics
    /// If the manager has ended.
    #[inline]
    #[track_caller]
    pub(crate) fn enter(
        epochs: &Arc<Epochs>,
        make_handle: impl FnOnce() -> Box<dyn ManagerHandle>,
    ) -> Self {
        // SAFETY: `wanted` is `None`, so there is no condition to meet.
        unsafe { Self::new(epochs, None, make_handle) }
    }

    /// Takes another hold on the same frame.
    #[track_caller]
    pub(crate) fn share(&self, make_handle: impl FnOnce() -> Box<dyn ManagerHandle>) -> Self {
        // SAFETY: this hold keeps its frame open or held.
        unsafe { Self::new(&self.member.epochs, Some(self.frame), make_handle) }
    }

    /// Takes a hold on the frame `wanted`, or on the open frame if `wanted` is `None`.
    ///
    /// # Safety
    /// If `wanted` names a frame, that frame must belong to this manager, and stay open or held during the call.
    #[inline]
    #[track_caller]
    unsafe fn new(
        epochs: &Arc<Epochs>,
        wanted: Option<FrameName>,
        make_handle: impl FnOnce() -> Box<dyn ManagerHandle>,
    ) -> Self {
        let location = Location::caller();
        let member: Arc<Member> = Member::with(epochs, Arc::clone);
        member.handle.get_or_init(make_handle);

        let held: Option<(FrameName, HoldId)> = member.seat.state.lock().try_hold(wanted, location);
        // SAFETY: the callee's contract is the same as this function's.
        let (frame, id) = held
            .unwrap_or_else(|| unsafe { Self::hold_under_manager_lock(&member, wanted, location) });
        tracking::note_frame(frame.number);
        Self { frame, global_number: epochs.numbers.global(frame.number), id, member }
    }

    /// Takes a hold under the manager's lock. This slow path is for any hold on a closed frame, and for a seat whose
    /// `accepts_holds` is false. That usually means the thread's first hold in a frame, and includes every hold on an
    /// orphaned manager.
    ///
    /// # Safety
    /// As for [`Self::new`].
    unsafe fn hold_under_manager_lock(
        member: &Member,
        wanted: Option<FrameName>,
        location: &'static Location<'static>,
    ) -> (FrameName, HoldId) {
        // SAFETY: the guard is from the lock of this member's manager.
        let mut seat: LockedSeat<'_> =
            unsafe { member.lock_seat_under(member.epochs.state.lock(), None) };
        let manager: &mut EpochsState = seat.manager.as_mut().expect("it has just been locked");
        assert!(manager.life != LifeStage::ShutDown, "the manager has ended");

        let frame: FrameName = wanted.unwrap_or(manager.ledger.open());
        if frame == manager.ledger.open() {
            seat.state.note_entry(&manager.ledger, manager.life == LifeStage::Owned);
        }
        seat.state.try_hold(Some(frame), location).unwrap_or_else(|| {
            let site =
                HoldSite { frame: frame.number, location, thread: member.seat.thread.clone() };
            let id: HoldId = manager.seats.new_hold_id();
            // SAFETY: the frame is the open one, or the caller keeps it held.
            unsafe { manager.ledger.add_hold(id, site) };
            (frame, id)
        })
    }

    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.frame.number
    }

    #[inline]
    pub(super) fn epochs(&self) -> &Epochs {
        &self.member.epochs
    }

    #[inline]
    pub(crate) fn handle(&self) -> &dyn ManagerHandle {
        &**self.member.handle.get().expect("a hold is made only once it is set")
    }

    /// The calling thread's pool for this frame.
    #[inline(always)]
    pub(crate) fn pool(&self) -> &Pool {
        self.last_pool().unwrap_or_else(|| self.find_pool())
    }

    /// Calls [`Pool::create`] on the calling thread's pool for this frame.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        Pool::create_in(self.last_pool(), || self.pool(), value)
    }

    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(crate) fn create_mut<T: Send + Sync + 'static>(&self, value: T) -> Unique<'_, T> {
        // SAFETY: the object is new.
        unsafe { Unique::new(self.create(value)) }
    }

    /// The calling thread's pool for this frame, if this is the frame that the thread used most recently.
    #[inline(always)]
    fn last_pool(&self) -> Option<&Pool> {
        let pool: NonNull<()> = thread::with(|thread| thread.frame_pools.latest(self.frame.id))?;
        // SAFETY: `find_pool` stored this thread's pool for this frame under the frame's id. Ids are never reused,
        // and this hold keeps the pool lent.
        Some(unsafe { pool.cast().as_ref() })
    }

    /// The slow path of `pool`. A thread also caches its pools for a few other recent frames, so it can switch
    /// between those frames with no lock. Otherwise this asks the ledger.
    #[cold]
    #[inline(never)]
    fn find_pool(&self) -> &Pool {
        let pool: NonNull<()> = thread::with(|thread| thread.frame_pools.find(self.frame.id))
            .unwrap_or_else(|| self.borrow_pool().cast());
        thread::with(|thread| thread.frame_pools.promote(self.frame.id, pool));
        tracking::note_frame(self.number());
        // SAFETY: the pointer came from `borrow_pool`, for this frame and this thread. By the ledger's rule 4, this
        // thread may use the pool while this hold is borrowed, and a `&Pool` cannot leave the thread.
        unsafe { pool.cast().as_ref() }
    }

    /// Asks the ledger for this thread's pool for this frame. The ledger lends one if the thread has none yet.
    fn borrow_pool(&self) -> NonNull<Pool> {
        let epochs: &Epochs = self.epochs();
        let thread: u64 = thread::number();
        epochs.made_by.check();
        let EpochsState { ledger, spares, .. } = &mut *epochs.state.lock();
        ledger.lend_pool(self.number(), thread, || {
            let mut pool = spares.take_pool(thread, || IdlePool::new(Pool::new(&epochs.heap)));
            pool.set_origin(Origin::in_frame(epochs.id, self.number()));
            pool
        })
    }

    /// Ends the hold under the manager's lock, and wakes the barriers that are waiting for a hold to end. If the
    /// manager is orphaned, also tries to shut it down.
    ///
    /// # Safety
    /// The hold must be in the ledger, and must not be used again.
    #[inline(never)]
    unsafe fn remove_from_ledger(&self) {
        let mut manager: MutexGuard<'_, EpochsState> = self.epochs().state.lock();
        // SAFETY: the callee's contract is the same as this function's.
        all_or_abort(|| unsafe { manager.ledger.remove_hold(self.number(), self.id) });
        self.epochs().hold_ended.notify_all();
        if manager.life == LifeStage::Orphaned {
            drop(manager);
            self.handle().on_orphaned_hold_ended();
        }
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the hold is being dropped, so nothing uses it again. A hold that is not in its seat is in the
        // ledger.
        unsafe {
            let was_in_seat: bool = self.member.seat.state.lock().try_remove_hold(self.id);
            if !was_in_seat {
                self.remove_from_ledger();
            }
        }
    }
}
