//! A heap that no manager owns: the one behind a thread's guards, or the one behind all `SharedPool`s.
//!
//! A manager's heap frees some of its surplus at each barrier. An unmanaged heap does so only when its own pools drain,
//! and they may never drain again. So three more rules limit its spare memory, which here means all the pages and
//! chunks that it has not lent, including pages with survivors:
//!
//! 1. The heap keeps no more than the most spare memory that it had at any earlier drain. So a spike that happens once
//!    leaves nothing extra, but the memory of a spike that happens again is kept.
//! 2. The heap keeps at most [`OWN_LIMIT`], plus what it can reserve of [`SHARED_LIMIT`].
//! 3. If none of the heap's pools drains between two **reviews**, the heap is **idle**, and keeps nothing. A review
//!    checks every unmanaged heap that has spare memory. The barriers of all managers count towards the next review.
//!
//! Memory safety does not depend on this file.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use super::heap::Heap;
use crate::raw::sync::{self, Mutex, singleton};

/// The spare bytes that each heap may keep without a reservation. It is about the size of a core's own cache.
const OWN_LIMIT: usize = 1 << 20;
/// The further spare bytes that all unmanaged heaps together may keep. It is enough for 250,000 small objects.
const SHARED_LIMIT: usize = 16 << 20;
/// About a second at 60 frames a second.
const BARRIERS_PER_IDLE_REVIEW: u32 = 64;

/// How much of [`SHARED_LIMIT`] is reserved. It guards no other data, so it is Relaxed.
static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// One heap's share of [`SHARED_LIMIT`], in bytes.
#[derive(Default)]
struct Reservation(usize);

impl Reservation {
    /// Sets the reservation to `wanted` bytes, or to as many as the shared limit allows.
    fn resize(&mut self, wanted: usize) {
        if wanted == self.0 {
            return;
        }
        let held: usize = self.0;
        let replace = |total: usize| -> Option<usize> {
            let others: usize = total - held;
            self.0 = wanted.min(SHARED_LIMIT - others);
            Some(others + self.0)
        };
        _ = RESERVED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, replace);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// The state from which the module's three rules decide how much one heap may keep.
#[derive(Default)]
struct Allowance {
    /// The most spare memory that the heap has had at any drain, before freeing its excess.
    largest_spare: usize,
    reservation: Reservation,
    /// Whether the heap is in [`Reviews::watched`].
    is_watched: bool,
    has_drained_since_review: bool,
}

/// The unmanaged heaps that have spare memory. Lock this before locking any heap's `allowance`.
#[derive(Default)]
struct Reviews {
    watched: Vec<Weak<UnmanagedHeap>>,
    /// The heaps that a review found idle, and that still have memory to free.
    idle: Vec<Weak<UnmanagedHeap>>,
    barriers: u32,
}

singleton!(fn reviews() -> Mutex<Reviews>);

pub(in crate::raw) struct UnmanagedHeap {
    heap: Arc<Heap>,
    allowance: Mutex<Allowance>,
}

/// What a heap must free after a drain.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Excess {
    /// Whether the heap has more than its `Demand` says to keep. Surplus pages are freed gradually, so the next drain
    /// may free some too.
    pub(in crate::raw) has_surplus: bool,
    /// How many spare bytes the heap may keep. `is_over_limit` says whether it has more.
    pub(in crate::raw) limit: usize,
    is_over_limit: bool,
}

impl Default for UnmanagedHeap {
    fn default() -> Self {
        Self { heap: Arc::new(Heap::unmanaged()), allowance: Mutex::default() }
    }
}

impl UnmanagedHeap {
    #[inline]
    pub(in crate::raw) fn heap(&self) -> &Arc<Heap> {
        &self.heap
    }

    /// Records drains of the heap's pools, and frees the spare memory that the heap may not keep.
    #[inline(never)]
    pub(in crate::raw) fn trim(self: &Arc<Self>, drains: u32) -> Excess {
        let excess: Excess = self.count_drains(drains);
        while self.free_one(excess) {}
        excess
    }

    /// Frees one page or chunk of the excess. Returns false if none was left.
    pub(in crate::raw) fn free_one(&self, excess: Excess) -> bool {
        (excess.has_surplus && self.heap.shed())
            || (excess.is_over_limit && self.heap.shed_beyond(excess.limit))
    }

    /// Records drains and computes the excess, as [`Self::trim`] does, but leaves the excess for the caller to
    /// free.
    pub(in crate::raw) fn count_drains(self: &Arc<Self>, drains: u32) -> Excess {
        let (census, has_surplus) = self.heap.age(drains);
        let spare: usize = census.shelved_bytes();

        let mut allowance = self.allowance.lock();
        let wanted: usize = spare.min(allowance.largest_spare);
        allowance.largest_spare = allowance.largest_spare.max(spare);
        allowance.reservation.resize(wanted.saturating_sub(OWN_LIMIT));
        allowance.has_drained_since_review = true;
        let limit: usize = wanted.min(OWN_LIMIT) + allowance.reservation.0;
        let needs_watching: bool = limit > 0 && !allowance.is_watched;
        if needs_watching {
            allowance.is_watched = true;
        }
        drop(allowance);

        // Skipped under loom: a lock that all threads take would order a model's threads, and so hide their races.
        if needs_watching && !sync::MODELLED {
            reviews().lock().watch(self);
        }
        Excess { has_surplus, limit, is_over_limit: spare > limit }
    }

    /// Returns whether any pool has drained since the last review. If none has, the heap gives up its
    /// reservation, and the caller must stop watching it.
    fn review(&self) -> bool {
        let mut allowance = self.allowance.lock();
        allowance.is_watched = mem::take(&mut allowance.has_drained_since_review);
        if !allowance.is_watched {
            allowance.reservation.resize(0);
        }
        allowance.is_watched
    }
}

impl Reviews {
    fn watch(&mut self, heap: &Arc<UnmanagedHeap>) {
        if self.watched.len() == self.watched.capacity() {
            // If no barrier runs, nothing else removes the heaps of threads that have exited.
            self.watched.retain(|heap| heap.strong_count() > 0);
            self.watched.reserve(self.watched.len());
        }
        self.watched.push(Arc::downgrade(heap));
    }
}

/// Counts barriers towards the next review. Returns whether any idle heap may have memory to free.
pub(crate) fn count_barriers(barriers: u32) -> bool {
    let reviews = reviews();
    let Reviews { watched, idle, barriers: counted } = &mut *reviews.lock();
    *counted += barriers;
    if *counted >= BARRIERS_PER_IDLE_REVIEW {
        *counted = 0;
        let is_idle_or_gone =
            |heap: &mut Weak<UnmanagedHeap>| !heap.upgrade().is_some_and(|heap| heap.review());
        idle.extend(watched.extract_if(.., is_idle_or_gone));
    }
    !idle.is_empty()
}

/// Frees one page or chunk of a heap that a review found idle. Returns false if there was none.
pub(crate) fn free_surplus() -> bool {
    loop {
        let Some(next) = reviews().lock().idle.pop() else { return false };
        if let Some(idle) = next.upgrade()
            && !idle.allowance.lock().is_watched
            && idle.heap.shed_beyond(0)
        {
            reviews().lock().idle.push(next);
            return true;
        }
    }
}
