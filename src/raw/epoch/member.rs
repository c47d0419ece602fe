//! A **member** links one thread to one manager. It points to the thread's seat, and keeps the manager allocated for
//! the thread's holds. Each thread caches its members in a thread-local, so it can find its seat without the manager's
//! lock. Autoreleasing and retiring need only a member, so they are implemented here too.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use super::afterwards::Afterwards;
use super::batch::Route;
use super::epochs::{Epochs, EpochsState, LifeStage};
use super::seat::{Seat, SeatState};
use crate::raw::pool::Entry;
use crate::raw::sync::MutexGuard;
use crate::raw::thread::{self, LazyLocal};

/// A thread caches its members for this many managers, and searches them linearly. For any other manager, it finds
/// its seat under that manager's lock. The limit also bounds how many ended managers a thread keeps allocated.
const MOST_CACHED_MEMBERS: usize = 8;

/// Keeps the part of a manager that is in `crate::frame` allocated for a thread's holds. It is a trait because `raw`
/// does not depend on that module. `PoolManager` implements it.
pub(crate) trait ManagerHandle: Any + Send + Sync {
    /// Called when a hold ends on a manager that has no `PoolManager` handle left.
    fn on_orphaned_hold_ended(&self);
}

/// Each hold keeps its manager alive through an `Arc<Member>`. Members are per thread, so those clones do not contend.
#[repr(align(128))]
pub(super) struct Member {
    pub(super) seat: Arc<Seat>,
    pub(super) epochs: Arc<Epochs>,
    pub(super) handle: OnceLock<Box<dyn ManagerHandle>>,
}

/// A thread's cache of members, oldest first, each with its manager's id.
#[derive(Default)]
struct MemberCache(RefCell<Vec<(u64, Arc<Member>)>>);

impl LazyLocal for MemberCache {
    const INDEX: usize = 0;
}

/// A locked seat that is enrolled, unless the manager has ended. While this exists, the open frame cannot close.
pub(super) struct LockedSeat<'a> {
    pub(super) state: MutexGuard<'a, SeatState>,
    /// The manager's lock, if it had to be taken, for example to enrol the seat or to give it a list.
    pub(super) manager: Option<MutexGuard<'a, EpochsState>>,
}

impl Member {
    /// Calls `work` with the calling thread's member for this manager. `work` must not run user code.
    #[inline]
    pub(super) fn with<R>(epochs: &Arc<Epochs>, work: impl FnOnce(&Arc<Self>) -> R) -> R {
        Self::with_evicting(epochs, work).0
    }

    /// Like [`Self::with`], but also returns any member that was evicted from the cache. Dropping that member drops its
    /// `ManagerHandle`, which runs code outside `raw`, so the caller chooses when to do that.
    #[inline]
    fn with_evicting<R>(
        epochs: &Arc<Epochs>,
        work: impl FnOnce(&Arc<Self>) -> R,
    ) -> (R, Option<Arc<Self>>) {
        thread::with_lazy_local(|cache: Option<&MemberCache>| {
            if let Some(cache) = cache.map(|cache| cache.0.borrow())
                && let Some((_, member)) = cache.iter().rfind(|&&(id, _)| id == epochs.id)
            {
                return (work(member), None);
            }
            let (member, unwanted) = Self::join(epochs, cache);
            (work(&member), unwanted)
        })
    }

    /// Creates the calling thread's member for this manager, and caches it. The second result is a member that the
    /// cache has no room for, if any.
    #[cold]
    fn join(epochs: &Arc<Epochs>, cache: Option<&MemberCache>) -> (Arc<Self>, Option<Arc<Self>>) {
        epochs.made_by.check();
        let seat: Option<Arc<Seat>> = epochs.state.lock().seats.find(thread::number()).cloned();
        let seat = seat.unwrap_or_else(|| Arc::new(Seat::of_this_thread()));
        let member = Arc::new(Self { seat, epochs: epochs.clone(), handle: OnceLock::new() });
        let Some(mut cache) = cache.map(|cache| cache.0.borrow_mut()) else {
            return (member.clone(), Some(member));
        };
        cache.push((epochs.id, member.clone()));
        if cache.len() > MOST_CACHED_MEMBERS {
            let (_, oldest) = cache.remove(0);
            return (member, Some(oldest));
        }
        (member, None)
    }

    /// Locks the member's seat, and enrols it if necessary. If `route` is given, also gives the seat a list for that
    /// route.
    #[inline]
    pub(super) fn lock_seat(&self, route: Option<Route>) -> LockedSeat<'_> {
        let mut state: MutexGuard<'_, SeatState> = self.seat.state.lock();
        let is_ready: bool = match route {
            Some(route) => state.list(route).is_some(),
            None => state.is_enrolled(),
        };
        if is_ready {
            return LockedSeat { state, manager: None };
        }
        drop(state);
        // SAFETY: the guard is from the lock of this member's manager.
        unsafe { self.lock_seat_under(self.epochs.state.lock(), route) }
    }

    /// Like [`Self::lock_seat`], for a caller that has the manager's lock.
    ///
    /// # Safety
    /// `manager` must be a guard of the lock of this member's manager.
    #[inline(never)]
    pub(super) unsafe fn lock_seat_under<'a>(
        &'a self,
        mut manager: MutexGuard<'a, EpochsState>,
        route: Option<Route>,
    ) -> LockedSeat<'a> {
        let mut state: MutexGuard<'_, SeatState> = self.seat.state.lock();
        let EpochsState { life, ledger, seats, spares, .. } = &mut *manager;
        if *life != LifeStage::ShutDown {
            // SAFETY: `state` is the seat's own, and the seat, `seats` and `ledger` all belong to one manager.
            unsafe { seats.enrol(&self.seat, &mut state, ledger) };
        }
        if let Some(route) = route {
            state.supply_list(route, spares);
        }
        LockedSeat { state, manager: Some(manager) }
    }
}

impl Epochs {
    /// Gives a count to the open frame. If the manager has ended, the count is released when the result is dropped.
    #[inline]
    fn add(self: &Arc<Self>, route: Route, entry: Entry) -> Afterwards {
        let mut afterwards = Afterwards::default();
        // If anything below panics, the count leaks. So it is never released early, nor under a lock.
        let entry = std::mem::ManuallyDrop::new(entry);
        let ((), evicted) = Member::with_evicting(self, |member| {
            let mut seat: LockedSeat<'_> = member.lock_seat(Some(route));
            let mut list = seat.state.list(route);
            afterwards.reserve(list.as_deref_mut(), 1, self);
            if route == Route::Retire && list.is_some() {
                entry.note_retired();
            }
            afterwards.push(list, std::mem::ManuallyDrop::into_inner(entry));
        });
        afterwards.evicted = evicted.map(|member| member as _);
        afterwards
    }

    /// Autoreleases a count now, and returns the work that must be done later. Dropping the result may run user code,
    /// so the caller must first end its `RefCell` borrows.
    pub(in crate::raw) fn autorelease_deferring_callbacks(
        self: &Arc<Self>,
        entry: Entry,
    ) -> Afterwards {
        self.add(Route::Autorelease, entry)
    }

    pub(crate) fn autorelease(self: &Arc<Self>, entry: Entry) {
        drop(self.autorelease_deferring_callbacks(entry));
    }

    /// Retires a count. A barrier releases it once the open frame and all earlier frames are closed and have no hold.
    pub(crate) fn retire(self: &Arc<Self>, entry: Entry) {
        drop(self.add(Route::Retire, entry));
    }
}
