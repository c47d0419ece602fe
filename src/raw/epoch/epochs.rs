//! One manager's frames, and what its barrier may do with them.

use std::mem;
use std::sync::Arc;
use std::thread::Thread;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::batch::{Batch, Contents, Route};
use super::ledger::{Ledger, Life, Status};
use super::numbers::NumberRange;
use super::realtime::{self, Producer};
use crate::gauge::Gauge;
use crate::raw::heap::{Census, Heap, Recycled};
use crate::raw::panic::all_or_abort;
use crate::raw::pool::{Pool, Tally};
use crate::raw::sync::{AtomicBool, Condvar, Mutex, MutexGuard, unique_id};
use crate::raw::{destroy, thread};

/// No method takes an object from under a hold, so a barrier needs no `unsafe`.
pub(crate) struct Epochs {
    pub(super) id: u64,
    pub(super) numbers: NumberRange,
    max_held_frames: u64,
    timeout: Duration,
    pub(super) heap: Arc<Heap>,
    pub(super) gauge: Arc<Gauge>,
    /// Set, under the ledger's lock, while a publication is changing its slots.
    pub(super) is_committing: AtomicBool,
    pub(super) ledger: CachePadded<Mutex<Ledger>>,
    /// A closed frame was let go.
    pub(super) frame_freed: CachePadded<Condvar>,
}

/// What [`Epochs::close`] found.
pub(crate) struct Closed {
    pub(crate) frame: u64,
    /// Whether any closed frame is held.
    pub(crate) has_holds: bool,
    /// Where the manager stands, if nothing is held and nothing is ready.
    pub(crate) quiet: Option<Status>,
}

impl Epochs {
    pub(crate) fn new(max_held_frames: u64, timeout: Duration) -> Self {
        Self {
            id: unique_id(),
            numbers: NumberRange::take(),
            max_held_frames,
            timeout,
            heap: Arc::new(Heap::new(false)),
            gauge: Arc::default(),
            is_committing: AtomicBool::new(false),
            ledger: CachePadded::new(Mutex::new(Ledger::new(Life::Owned))),
            frame_freed: CachePadded::default(),
        }
    }

    /// Unique in the process.
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn heap(&self) -> &Heap {
        &self.heap
    }

    pub(crate) fn gauge(&self) -> &Gauge {
        &self.gauge
    }

    /// Closes the open frame and opens the next, unless `only` names a frame that is not the open one.
    /// It tells `rewound` of each pool that needed no drain, under the manager's lock.
    #[inline]
    pub(crate) fn close(
        &self,
        only: Option<u64>,
        mut rewound: impl FnMut(u64, &Thread, Tally),
    ) -> Option<Closed> {
        let mut ledger: MutexGuard<'_, Ledger> = self.ledger.lock();
        let frame: u64 = ledger.open.name.number;
        only.is_none_or(|only| only == frame).then(|| {
            all_or_abort(|| {
                ledger.close(self.max_held_frames, |thread, tally| rewound(frame, thread, tally))
            });
            let quiet: Option<Status> = ledger.is_quiet().then(|| ledger.status(true));
            Closed { frame, has_holds: ledger.has_holds(), quiet }
        })
    }

    /// Waits until each frame that fell due when `closed` closed is let go or overdue. Later frames
    /// cannot keep it waiting. It adds the time to `waited`.
    pub(crate) fn wait_for_holds(&self, closed: u64, waited: &mut Duration) {
        let Some(due) = closed.checked_sub(self.max_held_frames) else { return };
        let time_left = |ledger: &mut Ledger, _: Duration| ledger.time_left(due, self.timeout);
        drop(self.frame_freed.wait_while(self.ledger.lock(), waited, time_left));
    }

    /// Hands over each batch that no hold can reach, oldest first, under the manager's lock.
    pub(crate) fn take_ready(&self, take: impl FnMut(Batch)) {
        let mut ledger: MutexGuard<'_, Ledger> = self.ledger.lock();
        ledger.time_left(0, self.timeout);
        ledger.take_ready(take);
    }

    /// Keeps the pools and lists of batches that are all released, for later frames, and leaks what
    /// is in any others.
    pub(crate) fn take_back(&self, batches: &mut Vec<Batch>) -> Status {
        destroy::flush_unpins();
        let mut ledger: Option<MutexGuard<'_, Ledger>> = None;
        for Batch { thread, first_len, contents, .. } in
            batches.drain(..).filter(|it| it.len() == 0)
        {
            match contents {
                Contents::Pool(mut pool) => {
                    // It looks at every page, and other threads may be waiting to enter.
                    drop(ledger.take());
                    let recycled: Recycled = pool.recycle(true);
                    ledger.insert(self.ledger.lock()).keep_pool(thread, pool, recycled);
                }
                Contents::List(route, list) => {
                    let ledger: &mut Ledger = ledger.get_or_insert_with(|| self.ledger.lock());
                    ledger.spares.keep_list(route, list, first_len);
                }
            }
        }
        let ledger: &mut Ledger = ledger.get_or_insert_with(|| self.ledger.lock());
        ledger.time_left(0, self.timeout);
        ledger.status(true)
    }

    pub(crate) fn status(&self) -> Status {
        let mut ledger: MutexGuard<'_, Ledger> = self.ledger.lock();
        ledger.time_left(0, self.timeout);
        ledger.status(false)
    }

    /// Counts so many drains towards the decay of what is spare. See [`Heap::age`].
    pub(crate) fn age(&self, drains: u32) -> (Census, bool) {
        self.ledger.lock().age(drains);
        self.heap.age(drains)
    }

    /// Whether no frame is in use, and no count waits or could come by a real-time handle.
    pub(crate) fn is_idle(&self) -> bool {
        self.ledger.lock().is_idle()
    }

    /// Whether the calling thread has put anything in the open frame.
    pub(crate) fn has_own_counts(&self) -> bool {
        let (ledger, own): (MutexGuard<'_, Ledger>, u64) = (self.ledger.lock(), thread::number());
        let mut has_any: bool = ledger.open_pool(own).is_some();
        ledger.each_open_list(|thread, _, list| has_any |= thread == own && !list.is_empty());
        has_any
    }

    /// How many counts `Ref::autorelease` has given to the open frame, on any thread.
    pub(in crate::raw) fn autoreleased_len(&self) -> usize {
        let mut len: usize = 0;
        self.ledger.lock().each_open_list(|_, route, list| {
            len += if route == Route::Autorelease { list.entries.len() } else { 0 };
        });
        len
    }

    /// Whether the object is among those, or in the calling thread's pool for the open frame.
    pub(crate) fn contains(&self, address: usize) -> bool {
        let ledger: MutexGuard<'_, Ledger> = self.ledger.lock();
        // SAFETY: the pool is lent to this very thread, and the lock keeps its frame open.
        let pool: Option<&Pool> =
            ledger.open_pool(thread::number()).map(|pool| unsafe { pool.lend() });
        let mut is_found: bool = pool.is_some_and(|pool| pool.contains_address(address));
        ledger.each_open_list(|_, route, list| {
            is_found |= route == Route::Autorelease && list.entries.contains(address);
        });
        is_found
    }

    /// A ring whose counts each barrier retires, just before it closes its frame.
    pub(crate) fn realtime(&self, capacity: usize) -> Producer {
        let (producer, consumer) = realtime::ring(capacity);
        let mut ledger: MutexGuard<'_, Ledger> = self.ledger.lock();
        if ledger.life != Life::Over {
            ledger.realtime.push(consumer);
        }
        producer
    }

    /// Ends the manager, if `is_unowned` and no frame is held, and returns all that it had. If frames
    /// are held, each hold tells its [`ManagerHandle`](super::ManagerHandle) as it goes, which must then ask again.
    pub(crate) fn shut_down(&self, is_unowned: impl FnOnce() -> bool) -> Option<Vec<Batch>> {
        let mut ledger: MutexGuard<'_, Ledger> = self.ledger.lock();
        if ledger.life == Life::Over {
            return None;
        }
        all_or_abort(|| ledger.collect_seats(None));
        ledger.life = if is_unowned() { Life::Orphaned } else { Life::Owned };
        if ledger.life == Life::Owned || ledger.has_holds() {
            return None;
        }
        let mut batches: Vec<Batch> = Vec::new();
        all_or_abort(|| {
            ledger.close(0, |_, _| ());
            ledger.take_ready(|batch| batches.push(batch));
        });
        // Slots can keep the manager's state for a long time, so its memory goes now.
        let old: Ledger = mem::replace(&mut ledger, Ledger::new(Life::Over));
        drop(ledger);
        drop(old);
        Some(batches)
    }

    /// Frees the pools and pages that are spare, once the manager has ended.
    pub(crate) fn free_spares(&self) {
        let spares = mem::take(&mut self.ledger.lock().spares);
        drop(spares);
        self.heap.clear();
    }
}
