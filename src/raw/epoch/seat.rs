//! What one thread has in a manager's open frame.

use std::panic::Location;
use std::thread::Thread;

use super::batch::{List, Route};
use crate::raw::sync::Mutex;
use crate::raw::thread;

/// A frame's number in its manager, and its id, which is unique in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FrameName {
    pub(super) number: u64,
    pub(super) id: u64,
}

/// Tells a hold from the others on its frame: its seat's enrolment, and its place in that seat.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(pub(super) u64, pub(super) usize);

/// What a call needs of its seat. The first call of each kind in a frame gets it from the ledger.
#[derive(Clone, Copy)]
pub(super) enum Need {
    /// That the open frame cannot close while the seat is locked.
    Enrolment,
    Hold,
    List(Route),
    /// A list for what is retired, and that no frame is first entered while the ledger is locked.
    Publication,
}

/// It has its cache lines to itself.
#[repr(align(128))]
pub(super) struct Seat {
    pub(super) thread_number: u64,
    pub(super) thread: Thread,
    pub(super) state: Mutex<SeatState>,
}

#[derive(Default)]
pub(super) struct SeatState {
    /// The open frame and a number that no other enrolment has, while the ledger knows of this seat.
    pub(super) enrolment: Option<(FrameName, u64)>,
    /// Whether holds may be kept here, and whether any has been.
    pub(super) keeps_holds: bool,
    pub(super) was_entered: bool,
    /// The line of each hold on the open frame, and the places that are free.
    pub(super) holds: Vec<Option<&'static Location<'static>>>,
    pub(super) vacant: Vec<usize>,
    /// By route.
    pub(super) lists: [Option<Box<List>>; 2],
}

impl Seat {
    pub(super) fn of_this_thread() -> Self {
        let thread: Thread = std::thread::current();
        Self { thread_number: thread::number(), thread, state: Mutex::default() }
    }
}

impl SeatState {
    #[inline]
    pub(super) fn has(&self, need: Need) -> bool {
        match need {
            Need::Enrolment => self.enrolment.is_some(),
            Need::Hold => self.keeps_holds,
            Need::Publication => false,
            Need::List(route) => self.lists[route as usize].is_some(),
        }
    }

    /// Adds a hold on the open frame, if that is the `wanted` one and it may be kept here.
    #[inline]
    pub(super) fn hold(
        &mut self,
        wanted: Option<FrameName>,
        location: &'static Location<'static>,
    ) -> Option<(FrameName, Ticket)> {
        let (frame, enrolment): (FrameName, u64) = self.enrolment.filter(|_| self.keeps_holds)?;
        if wanted.is_some_and(|wanted| wanted != frame) {
            return None;
        }
        let place: usize = self.vacant.pop().unwrap_or_else(|| {
            // So that letting go never allocates.
            self.vacant.reserve(self.holds.len() + 1);
            self.holds.push(None);
            self.holds.len() - 1
        });
        (self.holds[place], self.was_entered) = (Some(location), true);
        Some((frame, Ticket(enrolment, place)))
    }

    /// False if the hold has moved to the ledger, or was never here.
    #[inline]
    pub(super) fn let_go(&mut self, Ticket(enrolment, place): Ticket) -> bool {
        let is_here: bool = self.enrolment.is_some_and(|(_, own)| own == enrolment);
        if is_here {
            self.holds[place] = None;
            self.vacant.push(place);
        }
        is_here
    }
}
