//! A hold on one frame, and the way to the calling thread's pool for it.

use std::panic::Location;
use std::ptr::NonNull;
use std::sync::Arc;

use super::epochs::Epochs;
use super::frame_pool::FramePool;
use super::ledger::{HoldSite, Ledger, Life, ThreadPool};
use super::member::{ManagerHandle, Member, Seated};
use super::seat::{FrameName, Need, Ticket};
use crate::raw::object::Borrowed;
use crate::raw::panic::all_or_abort;
use crate::raw::pool::{Pool, Unique};
use crate::raw::sync::MutexGuard;
use crate::raw::thread;
use crate::raw::tracking::{self, Origin};

/// While it exists, nothing in its frame's pools is ready, nor anything retired from that frame on.
pub(crate) struct Hold {
    pub(super) frame: FrameName,
    /// See [`super::numbers`].
    pub(super) global_number: u64,
    ticket: Ticket,
    /// Of the thread that made it.
    member: Arc<Member>,
}

impl Hold {
    /// A hold on the open frame. `owner` is called for a thread's first, and must not use a manager.
    ///
    /// # Panics
    /// If the manager has ended.
    #[inline]
    #[track_caller]
    pub(crate) fn enter(
        epochs: &Arc<Epochs>,
        owner: impl FnOnce() -> Box<dyn ManagerHandle>,
    ) -> Self {
        Self::new(epochs, None, owner)
    }

    /// Another hold on this one's frame.
    #[track_caller]
    pub(crate) fn share(&self, owner: impl FnOnce() -> Box<dyn ManagerHandle>) -> Self {
        Self::new(&self.member.epochs, Some(self.frame), owner)
    }

    #[inline]
    #[track_caller]
    fn new(
        epochs: &Arc<Epochs>,
        wanted: Option<FrameName>,
        owner: impl FnOnce() -> Box<dyn ManagerHandle>,
    ) -> Self {
        let location: &'static Location<'static> = Location::caller();
        let member: Arc<Member> = Member::with(epochs, Arc::clone);
        member.owner.get_or_init(owner);
        let held: Option<(FrameName, Ticket)> = member.seat.state.lock().hold(wanted, location);
        let (frame, ticket) = held.unwrap_or_else(|| Self::by_ledger(&member, wanted, location));
        tracking::note_frame(frame.number);
        Self { frame, global_number: epochs.numbers.global(frame.number), ticket, member }
    }

    /// The first hold of a seat in a frame, or any on a frame that is closed or orphaned.
    fn by_ledger(
        member: &Member,
        wanted: Option<FrameName>,
        location: &'static Location<'static>,
    ) -> (FrameName, Ticket) {
        let mut seated: Seated<'_> = member.sit_with_ledger(Need::Enrolment);
        let ledger: &mut Ledger = seated.ledger.as_mut().expect("it has just been locked");
        assert!(ledger.life != Life::Over, "the manager has ended");
        let frame: FrameName = wanted.unwrap_or(ledger.open.name);
        if frame == ledger.open.name {
            ledger.enrol(&member.seat, &mut seated.state, Need::Hold);
        }
        seated.state.hold(Some(frame), location).unwrap_or_else(|| {
            let thread = member.seat.thread.clone();
            (frame, ledger.hold(HoldSite { frame: frame.number, location, thread }))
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
    pub(crate) fn owner(&self) -> &dyn ManagerHandle {
        &**self.member.owner.get().expect("a hold is made only once it is set")
    }

    /// The calling thread's pool for this frame.
    #[inline(always)]
    pub(crate) fn pool(&self) -> &Pool {
        self.last_pool().unwrap_or_else(|| self.find_pool())
    }

    /// [`Pool::create`], in that pool.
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

    #[inline(always)]
    fn last_pool(&self) -> Option<&Pool> {
        let pool: NonNull<()> = thread::with(|thread| thread.frame_pools.latest(self.frame.id))?;
        // SAFETY: `find_pool` stored this frame's pool for this thread along with the id. Ids are never
        // reused, and this hold keeps the pool lent.
        Some(unsafe { pool.cast().as_ref() })
    }

    /// The few frames before the last are remembered too, so that a thread can work in them with no lock.
    #[cold]
    #[inline(never)]
    fn find_pool(&self) -> &Pool {
        let pool: NonNull<()> = thread::with(|thread| thread.frame_pools.find(self.frame.id))
            .unwrap_or_else(|| NonNull::from(self.borrow_pool()).cast());
        thread::with(|thread| thread.frame_pools.promote(self.frame.id, pool));
        tracking::note_frame(self.number());
        // SAFETY: it is from `borrow_pool`, for this frame and this thread, and this hold keeps it lent.
        unsafe { pool.cast().as_ref() }
    }

    fn borrow_pool(&self) -> &Pool {
        let epochs: &Epochs = self.epochs();
        let make = || FramePool::new(Pool::new(&epochs.heap, Some(&epochs.gauge)));
        let mut ledger: MutexGuard<'_, Ledger> = epochs.ledger.lock();
        let own: &mut ThreadPool = ledger.pool(self.number(), make);
        if own.idle.take().is_some() {
            own.pool.set_origin(Origin::in_frame(epochs.id, self.number()));
        }
        // SAFETY: the ledger lends a frame's pool to one thread number, and touches it again only when
        // the frame has no hold. The result borrows this hold, and cannot leave this thread.
        unsafe { own.pool.lend() }
    }

    #[inline(never)]
    fn let_go_in_ledger(&self) {
        let mut ledger: MutexGuard<'_, Ledger> = self.epochs().ledger.lock();
        if all_or_abort(|| ledger.let_go(self.number(), self.ticket)) {
            self.epochs().frame_freed.notify_all();
        }
        if ledger.life == Life::Orphaned {
            drop(ledger);
            self.owner().hold_has_gone();
        }
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        let was_in_seat: bool = self.member.seat.state.lock().let_go(self.ticket);
        if !was_in_seat {
            self.let_go_in_ledger();
        }
    }
}
