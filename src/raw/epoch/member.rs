//! A thread's way into a manager, and the calls that need nothing more than its seat.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use super::afterwards::Afterwards;
use super::batch::{List, Route};
use super::epochs::Epochs;
use super::ledger::Ledger;
use super::seat::{Need, Seat, SeatState};
use crate::raw::pool::Entry;
use crate::raw::sync::MutexGuard;
use crate::raw::thread::{self, Belonging};

/// A thread remembers its seats in so many managers. In any other it finds its seat under the lock.
const MOST_REMEMBERED: usize = 8;

/// What a hold knows of the handles to its manager.
pub(crate) trait ManagerHandle: Any + Send + Sync {
    /// A hold has gone, of a manager that only holds were keeping.
    fn hold_has_gone(&self);
}

/// A hold keeps its manager through a count of this, which is on no other thread's cache line.
#[repr(align(128))]
pub(super) struct Member {
    pub(super) seat: Arc<Seat>,
    pub(super) epochs: Arc<Epochs>,
    pub(super) owner: OnceLock<Box<dyn ManagerHandle>>,
}

/// Each with its manager's id, the oldest first.
#[derive(Default)]
struct Memberships(RefCell<Vec<(u64, Arc<Member>)>>);

impl Belonging for Memberships {
    const PLACE: usize = 0;
}

/// A locked seat. If it lacked what was needed, the ledger is locked too.
pub(super) struct Seated<'a> {
    pub(super) state: MutexGuard<'a, SeatState>,
    pub(super) ledger: Option<MutexGuard<'a, Ledger>>,
}

impl Member {
    /// Lends the calling thread's membership, to code that runs none of the user's.
    #[inline]
    pub(super) fn with<R>(epochs: &Arc<Epochs>, work: impl FnOnce(&Arc<Self>) -> R) -> R {
        Self::with_evicting(epochs, work).0
    }

    /// The same, and also the membership that made room for it, whose drop runs code outside `raw`.
    #[inline]
    fn with_evicting<R>(
        epochs: &Arc<Epochs>,
        work: impl FnOnce(&Arc<Self>) -> R,
    ) -> (R, Option<Arc<Self>>) {
        thread::with_belonging(|known: Option<&Memberships>| {
            if let Some(known) = known.map(|known| known.0.borrow())
                && let Some((_, member)) = known.iter().rfind(|&&(id, _)| id == epochs.id)
            {
                return (work(member), None);
            }
            let (member, unwanted) = Self::join(epochs, known);
            (work(&member), unwanted)
        })
    }

    /// Also returns the membership that the thread has no more room for.
    #[cold]
    fn join(epochs: &Arc<Epochs>, known: Option<&Memberships>) -> (Arc<Self>, Option<Arc<Self>>) {
        let seat: Option<Arc<Seat>> = epochs.ledger.lock().find_seat(thread::number()).cloned();
        let seat: Arc<Seat> = seat.unwrap_or_else(|| Arc::new(Seat::of_this_thread()));
        let member: Arc<Self> =
            Arc::new(Self { seat, epochs: epochs.clone(), owner: OnceLock::new() });
        let Some(mut known) = known.map(|known| known.0.borrow_mut()) else {
            return (member.clone(), Some(member));
        };
        known.push((epochs.id, member.clone()));
        (member, (known.len() > MOST_REMEMBERED).then(|| known.remove(0).1))
    }

    #[inline]
    pub(super) fn sit(&self, need: Need) -> Seated<'_> {
        let state: MutexGuard<'_, SeatState> = self.seat.state.lock();
        if state.has(need) {
            return Seated { state, ledger: None };
        }
        drop(state);
        self.sit_with_ledger(need)
    }

    #[inline(never)]
    pub(super) fn sit_with_ledger(&self, need: Need) -> Seated<'_> {
        let mut ledger: MutexGuard<'_, Ledger> = self.epochs.ledger.lock();
        if matches!(need, Need::Publication) {
            ledger.stop_first_entry();
        }
        let mut state: MutexGuard<'_, SeatState> = self.seat.state.lock();
        ledger.enrol(&self.seat, &mut state, need);
        Seated { state, ledger: Some(ledger) }
    }
}

impl Epochs {
    /// Gives a count to the open frame. If the manager is gone, it is released afterwards.
    #[inline]
    fn add(self: &Arc<Self>, route: Route, entry: Entry) -> Afterwards {
        let mut afterwards: Afterwards = Afterwards::default();
        // If anything fails, it leaks, and so is released neither early nor under a lock.
        let entry: std::mem::ManuallyDrop<Entry> = std::mem::ManuallyDrop::new(entry);
        let ((), evicted) = Member::with_evicting(self, |member| {
            let mut seated: Seated<'_> = member.sit(Need::List(route));
            let list: &mut Option<Box<List>> = &mut seated.state.lists[route as usize];
            afterwards.reserve(list.as_deref_mut(), 1, self);
            if route == Route::Retire && list.is_some() {
                entry.note_retired();
            }
            afterwards.push(list.as_deref_mut(), std::mem::ManuallyDrop::into_inner(entry));
        });
        afterwards.evicted = evicted.map(|member| member as _);
        afterwards
    }

    pub(in crate::raw) fn accept(self: &Arc<Self>, entry: Entry) -> Afterwards {
        self.add(Route::Autorelease, entry)
    }

    pub(crate) fn autorelease(self: &Arc<Self>, entry: Entry) {
        drop(self.accept(entry));
    }

    /// Releases the count at a barrier, once every frame up to the open one has been let go.
    pub(crate) fn retire(self: &Arc<Self>, entry: Entry) {
        drop(self.add(Route::Retire, entry));
    }
}
