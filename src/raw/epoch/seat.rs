//! Seats: what each thread has in a manager's open frame.
//!
//! If every `enter` and `retire` took the manager's lock, threads would contend for it. So each thread has a
//! **seat**, with a lock of its own, which keeps that thread's holds on the open frame and its lists of
//! autoreleased and retired counts.
//!
//! A seat can be used only while it is **enrolled**, that is, listed in [`Seats`]. Enrolling takes the manager's lock,
//! once in each frame. To close a frame, a barrier takes the manager's lock, and then locks each enrolled seat in turn,
//! moves its contents to the ledger, and ends its enrolment. The exception is the seat of the thread that runs the
//! barrier, which is emptied and then enrolled in the next frame at once. Two things follow:
//!
//! - While an enrolled seat is locked, the open frame cannot close.
//! - No thread can enter the next frame while any seat still accepts holds or counts for the closing frame.
//!
//! The seats also record whether the open frame has been **entered**, that is, whether it has ever had a hold. A
//! publication needs to know: a frame that has been entered may have read the old values, and must keep seeing them.

use std::panic::Location;
use std::sync::Arc;
use std::thread::Thread;

use super::batch::{List, Route};
use super::ledger::{FrameName, HoldId, HoldSite, Ledger};
use super::spares::Spares;
use crate::raw::sync::{Mutex, MutexGuard};
use crate::raw::thread;

/// One thread's seat in one manager. It is aligned so that it shares no cache line with another thread's seat.
#[repr(align(128))]
pub(super) struct Seat {
    thread_number: u64,
    pub(super) thread: Thread,
    pub(super) state: Mutex<SeatState>,
}

/// One period for which a seat is enrolled. It ends when the seat is emptied into the ledger.
#[derive(Clone, Copy)]
struct Enrolment {
    frame: FrameName,
    /// Unique among the enrolments of this manager. Each `HoldId` has a copy, so a hold is still in its seat exactly if
    /// the two numbers match.
    number: u64,
}

#[derive(Default)]
pub(super) struct SeatState {
    enrolment: Option<Enrolment>,
    /// Whether the seat may take a hold without the manager's lock. Only an enrolled seat may.
    ///
    /// `note_entry` sets this, under the manager's lock, unless the manager is orphaned. Closing a frame clears it in
    /// every seat but the closing thread's, so that thread can enter the next frame without the manager's lock.
    /// `check_entered_or_block_entry` and `gather_holds` also clear it.
    accepts_holds: bool,
    /// Whether the seat's thread has had a hold on the open frame. Nothing else records that a frame was entered.
    was_entered: bool,
    /// The source location of each hold on the open frame. A free entry is `None`, and its index is in `vacant`.
    holds: Vec<Option<&'static Location<'static>>>,
    vacant: Vec<usize>,
    /// The autoreleased and retired lists, indexed by `Route`. Only an enrolled seat has any.
    lists: [Option<Box<List>>; 2],
}

impl Seat {
    pub(super) fn of_this_thread() -> Self {
        let thread: Thread = std::thread::current();
        Self { thread_number: thread::number(), thread, state: Mutex::default() }
    }
}

impl SeatState {
    #[inline]
    pub(super) fn is_enrolled(&self) -> bool {
        self.enrolment.is_some()
    }

    #[inline]
    pub(super) fn list(&mut self, route: Route) -> Option<&mut List> {
        self.lists[route as usize].as_deref_mut()
    }

    /// Gives the seat a list for the route, if the seat is enrolled and has none.
    pub(super) fn supply_list(&mut self, route: Route, spares: &mut Spares) {
        if self.is_enrolled() {
            self.lists[route as usize].get_or_insert_with(|| spares.take_list(route));
        }
    }

    /// Records that the seat's thread is entering the open frame, and sets whether `try_hold` may add holds.
    ///
    /// The ledger is passed as proof that the manager is locked. A publication clears `accepts_holds` to keep threads
    /// out of the open frame until it releases that lock. If the flag could be set again without the lock, the
    /// publication could miss that the frame was entered.
    pub(super) fn note_entry(&mut self, _locked: &Ledger, accepts_holds: bool) {
        self.was_entered = true;
        self.accepts_holds = accepts_holds && self.is_enrolled();
    }

    /// Adds a hold on the open frame. Returns `None` if the seat may not take holds, or if `wanted` names another
    /// frame.
    #[inline]
    pub(super) fn try_hold(
        &mut self,
        wanted: Option<FrameName>,
        location: &'static Location<'static>,
    ) -> Option<(FrameName, HoldId)> {
        let Enrolment { frame, number } = self.enrolment?;
        if !self.accepts_holds || wanted.is_some_and(|wanted| wanted != frame) {
            return None;
        }
        let index: usize = self.vacant.pop().unwrap_or_else(|| {
            // Reserve room now, so that `try_remove_hold` never allocates.
            self.vacant.reserve(self.holds.len() + 1);
            self.holds.push(None);
            self.holds.len() - 1
        });
        self.holds[index] = Some(location);
        self.was_entered = true;
        Some((frame, HoldId { enrolment: number, index }))
    }

    /// Removes a hold. Returns false if the hold is in the ledger instead.
    ///
    /// # Safety
    /// The hold must not have been removed before, and nothing that borrows it may be used again.
    #[inline]
    pub(super) unsafe fn try_remove_hold(&mut self, hold: HoldId) -> bool {
        let is_here: bool = self.enrolment.is_some_and(|own| own.number == hold.enrolment);
        if is_here {
            self.holds[hold.index] = None;
            self.vacant.push(hold.index);
        }
        is_here
    }

    /// Moves the seat's holds and lists to the ledger, and ends the seat's enrolment.
    #[inline]
    fn empty_into(&mut self, seat: &Seat, ledger: &mut Ledger, spares: &mut Spares) {
        let Enrolment { frame, number } = self.enrolment.take().expect("the seat is enrolled");
        if self.holds.len() > self.vacant.len() {
            for (index, location) in self.holds.iter().enumerate() {
                let Some(location) = location else { continue };
                let site = HoldSite { frame: frame.number, location, thread: seat.thread.clone() };
                // SAFETY: a seat is enrolled only in the open frame.
                unsafe { ledger.add_hold(HoldId { enrolment: number, index }, site) };
            }
        }
        self.holds.clear();
        self.vacant.clear();

        for route in [Route::Autorelease, Route::Retire] {
            match self.lists[route as usize].take() {
                Some(list) if list.is_empty() => spares.keep_list(route, list, 0),
                Some(list) => ledger.add_list(seat.thread_number, route, list),
                None => {}
            }
        }
    }
}

/// The seats that are enrolled in the open frame, in order of enrolment. The manager's lock protects this list.
#[derive(Default)]
pub(super) struct Seats {
    enrolled: Vec<Arc<Seat>>,
    /// No enrolled seat has a higher thread number than this, so `find` can skip the search for a new thread.
    highest_thread: u64,
    last_enrolment: u64,
}

impl Seats {
    pub(super) fn find(&self, thread: u64) -> Option<&Arc<Seat>> {
        if thread > self.highest_thread {
            return None;
        }
        self.enrolled.iter().find(|seat| seat.thread_number == thread)
    }

    /// Enrols a seat in the open frame, unless it is enrolled already.
    ///
    /// # Safety
    /// `state` must be the state of `seat`. Both `seat` and `ledger` must belong to the same manager as `self`.
    pub(super) unsafe fn enrol(
        &mut self,
        seat: &Arc<Seat>,
        state: &mut SeatState,
        ledger: &Ledger,
    ) {
        if state.is_enrolled() {
            return;
        }
        if self.enrolled.len() == self.enrolled.capacity() {
            self.drop_abandoned();
        }

        self.enrolled.push(seat.clone());
        self.highest_thread = self.highest_thread.max(seat.thread_number);
        self.last_enrolment += 1;
        state.enrolment = Some(Enrolment { frame: ledger.open(), number: self.last_enrolment });
    }

    /// Returns an id for a hold that is added directly to the ledger, with no seat.
    pub(super) fn new_hold_id(&mut self) -> HoldId {
        self.last_enrolment += 1;
        HoldId { enrolment: self.last_enrolment, index: 0 }
    }

    /// Drops the empty seats that no `Member` points to, such as those of threads that have exited. They would
    /// otherwise pile up while no barrier runs.
    #[cold]
    fn drop_abandoned(&mut self) {
        let mut has_witness = false;
        self.enrolled.retain(|seat| {
            // A `Member` owns another `Arc` of the seat, and each hold owns a `Member`. If this list has the only
            // `Arc`, the seat has no hold, and nobody can have it locked.
            if Arc::strong_count(seat) > 1 {
                return true;
            }
            let state: MutexGuard<'_, SeatState> = seat.state.lock();
            // Only the seats record that the frame was entered. So one such seat stays, as the witness.
            let is_witness: bool = state.was_entered && !has_witness;
            has_witness |= is_witness;
            is_witness || state.lists.iter().any(Option::is_some)
        });
        // Leave room for as many seats again, so that the cost of the scan above is amortized.
        self.enrolled.reserve(self.enrolled.len());
    }

    /// Returns whether any thread has entered the open frame. If none has, then none can enter until the manager's
    /// lock is released. The caller must not have a seat locked.
    pub(super) fn check_entered_or_block_entry(&mut self) -> bool {
        self.enrolled.iter().any(|seat| {
            let mut state: MutexGuard<'_, SeatState> = seat.state.lock();
            // A seat that has not entered must now take the manager's lock to do so, and so waits for the caller.
            state.accepts_holds &= state.was_entered;
            state.was_entered
        })
    }

    /// Visits each list in a seat, with its thread's number and its route.
    pub(super) fn each_list(&self, mut visit: impl FnMut(u64, Route, &List)) {
        for seat in &self.enrolled {
            let mut state: MutexGuard<'_, SeatState> = seat.state.lock();
            for route in [Route::Autorelease, Route::Retire] {
                if let Some(list) = state.list(route) {
                    visit(seat.thread_number, route, list);
                }
            }
        }
    }

    /// Empties every seat into the ledger, and closes the open frame.
    ///
    /// If `keeps_own_seat` is true, the calling thread's seat is enrolled in the next frame at once, so that a frame
    /// loop can enter without the manager's lock. The thread cannot use the seat too early, since it is in this
    /// function until the next frame is open.
    ///
    /// # Safety
    /// `self` and `ledger` must belong to the same manager.
    #[inline]
    pub(super) unsafe fn close_frame(
        &mut self,
        ledger: &mut Ledger,
        spares: &mut Spares,
        keeps_own_seat: bool,
    ) {
        let next = FrameName::new(ledger.open().number + 1);
        let own_thread: u64 = thread::number();
        self.highest_thread = own_thread;
        self.last_enrolment += 1;
        self.enrolled.retain(|seat| {
            let state: &mut SeatState = &mut seat.state.lock();
            state.empty_into(seat, ledger, spares);
            let stays: bool = keeps_own_seat && seat.thread_number == own_thread;
            state.enrolment =
                stays.then_some(Enrolment { frame: next, number: self.last_enrolment });
            state.accepts_holds &= stays;
            state.was_entered = false;
            stays
        });
        // SAFETY: every seat has been emptied, and none is enrolled in the closing frame any more.
        unsafe { ledger.close(next) };
    }

    /// Empties every seat into the ledger, so that the ledger has every hold that exists. Each seat must then take
    /// the manager's lock before it adds another hold.
    ///
    /// # Safety
    /// `self` and `ledger` must belong to the same manager.
    pub(super) unsafe fn gather_holds(&mut self, ledger: &mut Ledger, spares: &mut Spares) {
        for seat in &self.enrolled {
            let state: &mut SeatState = &mut seat.state.lock();
            state.empty_into(seat, ledger, spares);
            self.last_enrolment += 1;
            state.enrolment = Some(Enrolment { frame: ledger.open(), number: self.last_enrolment });
            state.accepts_holds = false;
        }
    }

    pub(super) fn len(&self) -> usize {
        self.enrolled.len()
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.enrolled.shrink_to(capacity);
    }
}
