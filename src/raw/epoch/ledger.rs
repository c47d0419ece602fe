//! The **ledger** records which of a manager's frames are held, and keeps the pools and lists that must therefore not
//! be released yet.
//!
//! The ledger is behind the manager's lock. All of the barrier's safety rests on these rules, in which `holds`, `lent`,
//! `autoreleased`, `retired` and `ready` are fields of `Ledger`:
//!
//! 1. There is exactly one **open** frame. Only [`Ledger::close`] changes it, to the next number. Every
//!    frame with a lower number is **closed**.
//! 2. A frame is **held** while it has an entry in `holds`. A hold on the open frame may be in its thread's
//!    [seat](super::seat) instead, and the seats are emptied into the ledger before that frame closes.
//! 3. A hold is added only to the open frame, or to a frame that is already held. So once a closed frame
//!    has no hold, it never has one again.
//! 4. A pool in `lent` may be touched only by the thread that it is lent to, and only while that thread has a hold on
//!    the frame, or has the manager's lock while the frame is open. Each `&Pool` that a user gets borrows such a hold,
//!    and so does everything borrowed from it. The ledger takes the pool back when that frame is closed and has no
//!    hold.
//! 5. A list in `autoreleased` may be read under the manager's lock. It stays there until its frame is closed and has
//!    no hold.
//! 6. A list in `retired` may be read under the manager's lock. A hold on the list's frame, or on any earlier frame,
//!    may have borrowed one of the list's objects from a slot. So the list stays there until all of those frames are
//!    closed and have no hold.
//! 7. Nothing is borrowed from a batch in `ready`, and no hold can reach it. Whoever takes the batch out owns it.
//!
//! For example, suppose that frame 7 is held, frame 8 is closed and has no hold, and frame 9 is open. Frame 8's pools
//! and autoreleased lists are ready. Its retired lists are not, because the holder of frame 7 may still be using a
//! value that was replaced in frame 8.
//!
//! The ledger knows nothing of time, budgets or the order of draining. Those belong to `crate::frame`.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::panic::Location;
use std::ptr::NonNull;
use std::thread::Thread;

use super::batch::{Batch, List, Route};
use super::frame_pool::{IdlePool, LentPool};
use crate::raw::pool::Pool;
use crate::raw::sync::unique_id;

/// Identifies a frame in two ways. `number` counts from 0 in each manager. `id` is unique in the process, so keys and
/// the threads' caches of pools use it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FrameName {
    pub(super) number: u64,
    pub(super) id: u64,
}

impl FrameName {
    pub(super) fn new(number: u64) -> Self {
        Self { number, id: unique_id() }
    }
}

/// Identifies a hold among all the holds of its manager.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HoldId {
    /// The number of the enrolment in which a seat made the hold, or a fresh number from the same counter if the hold
    /// was added directly to the ledger. See `Enrolment` in `seat`.
    pub(super) enrolment: u64,
    /// The hold's position in that seat's list of holds, or 0 for a hold that was added directly.
    pub(super) index: usize,
}

impl HoldId {
    const LOWEST: Self = Self { enrolment: 0, index: 0 };
}

/// Which frame a hold is on, and where and on which thread it was made. A barrier reports these if the frame is held
/// too long.
#[derive(Clone)]
pub(crate) struct HoldSite {
    pub(crate) frame: u64,
    pub(crate) location: &'static Location<'static>,
    pub(crate) thread: Thread,
}

/// A pool that is lent to one thread for one frame.
struct Loan {
    frame: u64,
    thread: u64,
    pool: LentPool,
}

pub(super) struct Ledger {
    open: FrameName,
    /// Keyed by frame number first, so the oldest held frame comes first.
    holds: BTreeMap<(u64, HoldId), HoldSite>,
    /// Sorted by frame, and then by thread.
    lent: VecDeque<Loan>,
    /// `autoreleased` and `retired` are sorted by frame, since lists are added only to the open frame.
    autoreleased: VecDeque<Batch>,
    retired: VecDeque<Batch>,
    /// The total number of counts in `retired`.
    retired_len: usize,
    ready: VecDeque<Batch>,
}

/// The indexes of one frame's items, in a list that is sorted by frame.
#[inline]
fn range_of<T>(items: &VecDeque<T>, frame: u64, frame_of: impl Fn(&T) -> u64) -> Range<usize> {
    items.partition_point(|item| frame_of(item) < frame)
        ..items.partition_point(|item| frame_of(item) <= frame)
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self {
            open: FrameName::new(0),
            holds: BTreeMap::new(),
            lent: VecDeque::new(),
            autoreleased: VecDeque::new(),
            retired: VecDeque::new(),
            retired_len: 0,
            ready: VecDeque::new(),
        }
    }

    #[inline]
    pub(super) fn open(&self) -> FrameName {
        self.open
    }

    /// Closes the open frame, and opens `next`.
    ///
    /// # Safety
    /// No seat may have a hold on the open frame, or be able to take one (rule 2). `next` must be new, and
    /// have the next number.
    #[inline]
    pub(super) unsafe fn close(&mut self, next: FrameName) {
        let closed: u64 = std::mem::replace(&mut self.open, next).number;
        self.take_back_if_free(closed);
    }

    /// # Safety
    /// The frame must be open or held (rule 3).
    pub(super) unsafe fn add_hold(&mut self, id: HoldId, site: HoldSite) {
        self.holds.insert((site.frame, id), site);
    }

    /// # Safety
    /// The hold `id` must be in the ledger, and nothing that borrows the hold may be used again.
    pub(super) unsafe fn remove_hold(&mut self, frame: u64, id: HoldId) {
        self.holds.remove(&(frame, id)).expect("each hold is in its seat or in the ledger");
        self.take_back_if_free(frame);
    }

    /// The ledger's holds on `frame` and on later frames, oldest frame first.
    #[inline]
    pub(super) fn holds_from(&self, frame: u64) -> impl Iterator<Item = &HoldSite> {
        self.holds.range((frame, HoldId::LOWEST)..).map(|(_, site)| site)
    }

    #[inline]
    pub(super) fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    /// Returns the first held frame that is not before `frame`, or the open frame if there is none. A frame is *in use*
    /// if it is held or open.
    #[inline]
    pub(super) fn first_in_use_from(&self, frame: u64) -> u64 {
        if !self.has_holds() {
            return self.open.number;
        }
        self.holds_from(frame).next().map_or(self.open.number, |site| site.frame)
    }

    /// If the frame is closed and has no hold, moves its pools and autoreleased lists to `ready`.
    #[inline]
    fn take_back_if_free(&mut self, frame: u64) {
        if self.first_in_use_from(frame) <= frame {
            return;
        }

        let loans: Range<usize> = range_of(&self.lent, frame, |loan| loan.frame);
        for Loan { thread, pool, .. } in self.lent.drain(loans) {
            // SAFETY: rule 4. Every `&Pool`, and every object obtained through a key, borrowed a hold on the frame.
            // Each of those holds ended either under the manager's lock, or in a seat that has been locked since.
            let pool: IdlePool = unsafe { pool.take_back() };
            self.ready.push_back(Batch::of_pool(frame, thread, pool));
        }
        if !self.autoreleased.is_empty() {
            let lists: Range<usize> = range_of(&self.autoreleased, frame, Batch::frame);
            self.ready.extend(self.autoreleased.drain(lists));
        }
    }

    #[inline]
    fn find_loan(&self, frame: u64, thread: u64) -> Result<usize, usize> {
        self.lent.binary_search_by_key(&(frame, thread), |loan| (loan.frame, loan.thread))
    }

    /// Returns the pool that is lent to `thread` for `frame`. Rule 4 says who may dereference the pointer.
    pub(super) fn lent_pool(&self, frame: u64, thread: u64) -> Option<NonNull<Pool>> {
        Some(self.lent[self.find_loan(frame, thread).ok()?].pool.as_ptr())
    }

    /// Like [`Self::lent_pool`], but if the thread has no pool for the frame, first lends it the pool that `supply`
    /// returns.
    #[inline]
    pub(super) fn lend_pool(
        &mut self,
        frame: u64,
        thread: u64,
        supply: impl FnOnce() -> IdlePool,
    ) -> NonNull<Pool> {
        let index: usize = self.find_loan(frame, thread).unwrap_or_else(|index| {
            self.lent.insert(index, Loan { frame, thread, pool: supply().lend() });
            index
        });
        self.lent[index].pool.as_ptr()
    }

    /// Adds a thread's list to the open frame.
    pub(super) fn add_list(&mut self, thread: u64, route: Route, list: Box<List>) {
        let batch = Batch::of_list(self.open.number, thread, route, list);
        match route {
            Route::Autorelease => self.autoreleased.push_back(batch),
            Route::Retire => {
                self.retired_len += batch.len();
                self.retired.push_back(batch);
            }
        }
    }

    /// The ledger's lists for the open frame.
    pub(super) fn open_lists(&self) -> impl Iterator<Item = &Batch> {
        let is_open = |batch: &&Batch| batch.frame() == self.open.number;
        let lists = [&self.autoreleased, &self.retired];
        lists.into_iter().flat_map(move |lists| lists.iter().rev().take_while(is_open))
    }

    /// Takes out a batch that no hold can reach. A frame's pools come out before its retired lists.
    #[inline]
    pub(super) fn pop_ready(&mut self) -> Option<Batch> {
        if let Some(batch) = self.ready.pop_front() {
            return Some(batch);
        }
        // Rule 6: a retired list waits for its own frame and for every earlier frame.
        if self.retired.front()?.frame() >= self.first_in_use_from(0) {
            return None;
        }
        let batch: Batch = self.retired.pop_front()?;
        self.retired_len -= batch.len();
        Some(batch)
    }

    /// How many retired counts are not ready because a closed frame is still held.
    #[inline]
    pub(super) fn held_back(&self) -> usize {
        let oldest: u64 = self.first_in_use_from(0);
        if oldest == self.open.number {
            return 0;
        }
        let ready = self.retired.iter().take_while(|batch| batch.frame() < oldest);
        self.retired_len - ready.map(Batch::len).sum::<usize>()
    }

    /// An upper bound on the length that any of the ledger's queues needs. It is 0 only if the ledger has no pool and
    /// no list.
    #[inline]
    pub(super) fn capacity_needed(&self) -> usize {
        (self.lent.len() + self.autoreleased.len() + self.ready.len()).max(self.retired.len())
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.lent.shrink_to(capacity);
        for batches in [&mut self.autoreleased, &mut self.retired, &mut self.ready] {
            batches.shrink_to(capacity);
        }
    }
}
