//! A single-producer, single-consumer ring buffer of counts. A real-time thread fills it without waiting or
//! allocating, and barriers empty it.

use std::cell::UnsafeCell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::raw::header::HeaderPtr;
use crate::raw::object::Ref;
use crate::raw::pool::Entry;
use crate::raw::sync::{AtomicBool, AtomicU64, Ordering, RaceCheck};

/// `pushed` is the total number of pushes, and `popped` is the total number of removals. A *place* is one element of
/// the buffer, and position `n` uses place `n % capacity`. The place of each position in `popped..pushed` owns a count.
struct Ring {
    places: Box<[(UnsafeCell<Option<HeaderPtr>>, RaceCheck)]>,
    pushed: CachePadded<AtomicU64>,
    popped: CachePadded<AtomicU64>,
    is_closed: AtomicBool,
}

// SAFETY: there is one producer and one consumer, and the two counters hand each place between them.
unsafe impl Sync for Ring {}

pub(crate) struct Producer(Arc<Ring>);
pub(super) struct Consumer(Arc<Ring>);

pub(super) fn ring(capacity: usize) -> (Producer, Consumer) {
    let ring = Arc::new(Ring {
        places: (0..capacity).map(|_| Default::default()).collect(),
        pushed: CachePadded::new(AtomicU64::new(0)),
        popped: CachePadded::new(AtomicU64::new(0)),
        is_closed: AtomicBool::new(false),
    });
    (Producer(ring.clone()), Consumer(ring))
}

impl Ring {
    /// # Safety
    /// The caller must own the place at `position`. The consumer owns the places in `popped..pushed`, and the producer
    /// owns the others.
    #[inline]
    unsafe fn replace(&self, position: u64, header: Option<HeaderPtr>) -> Option<HeaderPtr> {
        let (place, check) = &self.places[(position % self.places.len() as u64) as usize];
        check.write();
        // SAFETY: the caller owns the place, so no other thread uses it.
        unsafe { place.get().replace(header) }
    }
}

impl Producer {
    pub(crate) fn capacity(&self) -> usize {
        self.0.places.len()
    }

    #[inline]
    pub(crate) fn try_push<T: ?Sized>(&mut self, object: Ref<T>) -> Result<(), Ref<T>> {
        // Relaxed: only the producer writes `pushed`.
        let pushed: u64 = self.0.pushed.load(Ordering::Relaxed);
        // Acquire pairs with the Release in `empty_into`: the place was read before it is written
        // again. Model: `a_realtime_queue_wraps_round_as_a_barrier_empties_it`.
        if pushed - self.0.popped.load(Ordering::Acquire) == self.capacity() as u64 {
            return Err(object);
        }
        // SAFETY: the ring is not full, so the place after the last one pushed is the producer's.
        unsafe { self.0.replace(pushed, Some(Ref::into_object(object).header())) };
        // Release pairs with the Acquire of `pushed` in `empty_into`. Model:
        // `a_realtime_queue_wraps_round_as_a_barrier_empties_it`.
        self.0.pushed.store(pushed + 1, Ordering::Release);
        Ok(())
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        // Release pairs with the Acquire of `is_closed` in `empty_into`, which then sees every push.
        // Model: `a_realtime_handle_goes_as_a_barrier_empties_it`.
        self.0.is_closed.store(true, Ordering::Release);
    }
}

impl Consumer {
    /// Passes every count in the ring to `take`. Returns false if the producer has been dropped, so that no more can
    /// come.
    pub(super) fn empty_into(&mut self, mut take: impl FnMut(Entry)) -> bool {
        let is_closed: bool = self.0.is_closed.load(Ordering::Acquire);
        let pushed: u64 = self.0.pushed.load(Ordering::Acquire);
        // Relaxed: only the consumer writes `popped`.
        for position in self.0.popped.load(Ordering::Relaxed)..pushed {
            // SAFETY: the place is the consumer's, and its count is taken out once.
            if let Some(header) = unsafe { self.0.replace(position, None) } {
                // SAFETY: the place owned that count.
                take(unsafe { Entry::adopt(header) });
            }
        }
        self.0.popped.store(pushed, Ordering::Release);
        !is_closed
    }
}

impl Drop for Ring {
    /// Releases the remaining counts. They were all pushed after the manager had ended, so no frame can see their
    /// objects.
    fn drop(&mut self) {
        let counts = self.places.iter_mut().filter_map(|(place, _)| place.get_mut().take());
        // SAFETY: each place owned its count.
        let entries = counts.map(|header| unsafe { Entry::adopt(header) });
        crate::raw::destroy::nested(|| entries.for_each(drop));
    }
}
