//! `Epochs`, which keeps one manager's ledger, seats and spare pools behind the manager's lock, and `LockedEpochs`,
//! which has the operations that a barrier performs under that lock.
//!
//! No function here can hand out an object that a hold still protects. That is why the barrier can be safe code.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::batch::{Batch, BatchContents, List, Route};
use super::ledger::{HoldSite, Ledger};
use super::numbers::NumberRange;
use super::realtime::{self, Consumer, Producer};
use super::seat::Seats;
use super::spares::Spares;
use crate::raw::heap::{Demand, Growth, Heap, KeptMemory};
use crate::raw::one_copy::CrateCopy;
use crate::raw::panic::all_or_abort;
use crate::raw::pool::Entry;
use crate::raw::sync::{AtomicBool, Condvar, Mutex, MutexGuard, unique_id};
use crate::raw::thread;

/// The stage of its life that a manager is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LifeStage {
    /// At least one `PoolManager` handle keeps the manager alive.
    Owned,
    /// The last `PoolManager` handle was dropped, and only holds keep the manager alive. Every hold is in the ledger
    /// rather than in a seat, so that the manager notices when the last hold ends. If a handle is cloned from a
    /// `Frame`, the next call to `shut_down` finds that handle, and makes the manager `Owned` again.
    Orphaned,
    /// The manager has ended, that is, shut down. No seat can be enrolled, so no frame can be entered.
    ShutDown,
}

/// The state that the manager's lock protects.
pub(super) struct EpochsState {
    pub(super) life: LifeStage,
    pub(super) ledger: Ledger,
    pub(super) seats: Seats,
    pub(super) spares: Spares,
    /// The reading end of each `RealtimeHandle`'s ring buffer.
    realtime: Vec<Consumer>,
    /// The recent peak length of the lists in `ledger` and `seats`, which decides how much capacity they keep.
    list_demand: Demand,
}

impl EpochsState {
    fn new(life: LifeStage) -> Self {
        Self {
            life,
            ledger: Ledger::new(),
            seats: Seats::default(),
            spares: Spares::default(),
            realtime: Vec::new(),
            list_demand: Demand::default(),
        }
    }
}

/// The part of a manager that safety rests on: its frames, their holds and their memory. *Epoch* is the usual word
/// in memory reclamation for what this crate calls a frame.
pub(crate) struct Epochs {
    pub(super) id: u64,
    /// The copy of this crate that made the manager. See `one_copy`.
    pub(super) made_by: CrateCopy,
    pub(super) numbers: NumberRange,
    pub(super) heap: Arc<Heap>,
    /// Set, under the manager's lock, while `commit` is applying a publication. See `Versions::wait_for_commit`.
    pub(super) is_committing: AtomicBool,
    pub(super) state: CachePadded<Mutex<EpochsState>>,
    /// Notified when a hold in the ledger ends.
    pub(super) hold_ended: CachePadded<Condvar>,
}

impl Epochs {
    /// `on_growth` is called, with no lock held, whenever the open frame takes more memory.
    pub(crate) fn new(on_growth: impl Fn(Growth) + Send + Sync + 'static) -> Self {
        Self {
            id: unique_id(),
            made_by: CrateCopy::this(),
            numbers: NumberRange::take(),
            heap: Arc::new(Heap::of_manager(Box::new(on_growth))),
            is_committing: AtomicBool::new(false),
            state: CachePadded::new(Mutex::new(EpochsState::new(LifeStage::Owned))),
            hold_ended: CachePadded::default(),
        }
    }

    /// The manager's id, which is unique in the process.
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline]
    pub(crate) fn heap(&self) -> &Heap {
        &self.heap
    }

    /// Takes the manager's lock. Other threads may need it to enter a frame, so run no user code under it.
    #[inline]
    pub(crate) fn lock(&self) -> LockedEpochs<'_> {
        self.made_by.check();
        LockedEpochs { state: self.state.lock(), epochs: self }
    }

    /// Creates a real-time ring. Each barrier retires the counts in the ring just before it closes its frame.
    pub(crate) fn realtime(&self, capacity: usize) -> Producer {
        let (producer, consumer) = realtime::ring(capacity);
        let mut state: MutexGuard<'_, EpochsState> = self.state.lock();
        if state.life != LifeStage::ShutDown {
            state.realtime.push(consumer);
        }
        producer
    }

    /// Ends the manager and returns all its batches, if `is_unowned` returns true and no frame is held. Otherwise
    /// returns `None`. `is_unowned` runs under the manager's lock, and says whether the last `PoolManager` handle is
    /// gone.
    ///
    /// If no handle is left but a frame is held, the manager becomes `Orphaned`. From then on, each hold that ends
    /// calls its [`ManagerHandle`](super::ManagerHandle), which must call this function again.
    pub(crate) fn shut_down(&self, is_unowned: impl FnOnce() -> bool) -> Option<Vec<Batch>> {
        let mut locked: LockedEpochs<'_> = self.lock();
        let EpochsState { life, ledger, seats, spares, .. } = &mut *locked.state;
        if *life == LifeStage::ShutDown {
            return None;
        }
        // SAFETY: the seats and the ledger are fields of one `EpochsState`.
        all_or_abort(|| unsafe { seats.gather_holds(ledger, spares) });
        *life = if is_unowned() { LifeStage::Orphaned } else { LifeStage::Owned };
        if *life == LifeStage::Owned || ledger.has_holds() {
            return None;
        }

        locked.close_frame();
        let batches: Vec<Batch> =
            all_or_abort(|| std::iter::from_fn(|| locked.pop_ready()).collect());
        // Slots can keep the `Epochs` alive for a long time, so free its state now, outside the lock.
        let old: EpochsState =
            mem::replace(&mut locked.state, EpochsState::new(LifeStage::ShutDown));
        drop(locked);
        drop(old);
        Some(batches)
    }
}

/// A guard of the manager's lock, with the operations that need that lock.
pub(crate) struct LockedEpochs<'a> {
    state: MutexGuard<'a, EpochsState>,
    epochs: &'a Epochs,
}

impl LockedEpochs<'_> {
    #[inline]
    pub(crate) fn open_frame(&self) -> u64 {
        self.state.ledger.open().number
    }

    /// Closes the open frame, and opens the next.
    #[inline]
    pub(crate) fn close_frame(&mut self) {
        let EpochsState { life, ledger, seats, spares, realtime, list_demand } = &mut *self.state;
        all_or_abort(|| {
            if !realtime.is_empty() {
                retire_realtime(realtime, ledger, spares);
            }
            spares.shelve_unclaimed_pools();
            list_demand.note(seats.len());
            // SAFETY: the seats and the ledger are fields of one `EpochsState`.
            unsafe { seats.close_frame(ledger, spares, *life == LifeStage::Owned) };
            list_demand.note(ledger.capacity_needed());
        });
    }

    /// Takes out a ready batch, which no hold can reach. Pools become ready when their frame is closed and its last
    /// hold ends, so a later frame's batches may come out before an earlier frame's.
    #[inline]
    pub(crate) fn pop_ready(&mut self) -> Option<Batch> {
        self.state.ledger.pop_ready()
    }

    /// Moves the counts of an autoreleased list from another `Epochs` to the open frame, and leaves `batch` empty. Does
    /// nothing to any other kind of batch. `crate::frame` uses this for counts that were autoreleased with no pool.
    pub(crate) fn adopt(&mut self, batch: &mut Batch) {
        let thread: u64 = batch.thread_number();
        let BatchContents::List(Route::Autorelease, theirs) = &mut batch.contents else { return };
        let mut own: Box<List> = self.state.spares.take_list(Route::Autorelease);
        mem::swap(&mut own.entries, &mut theirs.entries);
        self.state.ledger.add_list(thread, Route::Autorelease, own);
    }

    /// Keeps a drained batch's pool or list for later frames. If the batch still has counts, it is dropped instead, and
    /// those counts leak.
    #[inline]
    pub(crate) fn reuse(&mut self, batch: Batch) {
        self.state.spares.reuse(batch);
    }

    /// Returns the first held frame that is closed and not before `frame`, or the open frame if there is none.
    #[inline]
    pub(crate) fn first_in_use_from(&self, frame: u64) -> u64 {
        self.state.ledger.first_in_use_from(frame)
    }

    #[inline]
    pub(crate) fn is_any_closed_frame_held(&self) -> bool {
        self.first_in_use_from(0) < self.open_frame()
    }

    /// The holds on closed frames before `end`, oldest frame first.
    pub(crate) fn holds_before(&self, end: u64) -> impl Iterator<Item = &HoldSite> {
        let end: u64 = end.min(self.open_frame());
        self.state.ledger.holds_from(0).take_while(move |site| site.frame < end)
    }

    /// Releases the lock, and waits until any hold in the ledger ends or the time `most` has passed. Every hold on a
    /// closed frame is in the ledger. The wait may also end early.
    pub(crate) fn wait_for_a_hold_to_end(self, most: Duration) {
        drop(self.epochs.hold_ended.wait(self.state, most));
    }

    /// How many retired counts are not ready because a closed frame is still held.
    #[inline]
    pub(crate) fn held_back(&self) -> usize {
        self.state.ledger.held_back()
    }

    /// The memory in the drained pools that are reserved for their threads' next frames.
    #[inline]
    pub(crate) fn kept_by_pools(&self) -> KeptMemory {
        self.state.spares.kept_by_pools()
    }

    /// Records that `drains` barriers have run, and shrinks the spare pools and lists to their recent peak use.
    pub(crate) fn age(&mut self, drains: u32) {
        let EpochsState { ledger, seats, spares, list_demand, .. } = &mut *self.state;
        spares.age(drains);
        list_demand.age(drains);
        ledger.shrink_to(list_demand.list_capacity());
        seats.shrink_to(list_demand.list_capacity());
    }

    /// Returns true if nobody has entered the open frame, no frame is held, the manager has no counts, and no real-time
    /// ring could bring any.
    pub(crate) fn is_idle(&mut self) -> bool {
        let EpochsState { ledger, seats, realtime, .. } = &mut *self.state;
        let mut is_idle: bool = !seats.check_entered_or_block_entry()
            && !ledger.has_holds()
            && ledger.capacity_needed() == 0
            && realtime.is_empty();
        seats.each_list(|_, _, list| is_idle &= list.is_empty());
        is_idle
    }

    /// Visits each list of the open frame, with its thread's number and its route.
    fn each_open_list(&self, mut visit: impl FnMut(u64, Route, &List)) {
        for batch in self.state.ledger.open_lists() {
            if let Some((route, list)) = batch.as_list() {
                visit(batch.thread_number(), route, list);
            }
        }
        self.state.seats.each_list(visit);
    }

    /// Whether the calling thread has a pool, or a list that is not empty, in the open frame.
    pub(crate) fn has_own_counts(&self) -> bool {
        let own: u64 = thread::number();
        let mut has_any: bool = self.state.ledger.lent_pool(self.open_frame(), own).is_some();
        self.each_open_list(|thread, _, list| has_any |= thread == own && !list.is_empty());
        has_any
    }

    /// How many counts `Ref::autorelease` has given to the open frame, on any thread.
    pub(in crate::raw) fn autoreleased_len(&self) -> usize {
        let mut len: usize = 0;
        self.each_open_list(|_, route, list| {
            if route == Route::Autorelease {
                len += list.entries.len();
            }
        });
        len
    }

    /// Whether the object at `address` was autoreleased into the open frame, or is in the calling thread's pool for
    /// that frame.
    pub(crate) fn contains(&self, address: usize) -> bool {
        let pool = self.state.ledger.lent_pool(self.open_frame(), thread::number());
        // SAFETY: the pool is lent to this very thread, and the lock keeps its frame open.
        let mut is_found =
            pool.is_some_and(|pool| unsafe { pool.as_ref() }.contains_address(address));
        self.each_open_list(|_, route, list| {
            is_found |= route == Route::Autorelease && list.entries.contains(address);
        });
        is_found
    }
}

/// Empties the real-time rings into one retired list of the open frame.
#[inline(never)]
fn retire_realtime(rings: &mut Vec<Consumer>, ledger: &mut Ledger, spares: &mut Spares) {
    let mut list: Box<List> = spares.take_list(Route::Retire);
    let mut collect = |entry: Entry| {
        entry.note_retired();
        list.entries.push(entry);
    };
    rings.retain_mut(|ring| ring.empty_into(&mut collect));
    if list.is_empty() {
        spares.keep_list(Route::Retire, list, 0);
    } else {
        ledger.add_list(0, Route::Retire, list);
    }
}
