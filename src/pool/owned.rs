//! A frame's pool, which its manager lends to one thread and takes back for the drain.

use std::cell::Cell;
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::depot::Depot;
use super::gauge::FillGauge;
use super::pool::Pool;
use crate::object::Entries;
use crate::object::tracking::Origin;
use crate::sync::{Arc, Mutex};

/// It is not a `Box`, whose moves would claim that the
/// thread which is filling it has no pointer to it.
pub(crate) struct OwnedPool(NonNull<CachePadded<Pool>>);

// SAFETY: a pool's fields are all Send. It is marked otherwise to keep each `&Pool` on one thread.
unsafe impl Send for OwnedPool {}

impl OwnedPool {
    pub(crate) fn new(depot: Arc<Mutex<Depot>>, gauge: std::sync::Arc<FillGauge>) -> Self {
        let mut pool: Pool = Pool::new(depot);
        pool.gauge = Some((gauge, Cell::new(0)));
        Self(NonNull::from(Box::leak(Box::new(CachePadded::new(pool)))))
    }

    /// Whoever follows this must be the only thread to, and be done before any `&mut self` call.
    pub(crate) fn as_ptr(&self) -> NonNull<CachePadded<Pool>> {
        self.0
    }

    fn pool(&mut self) -> &mut Pool {
        // SAFETY: the pool is owned, and by the rule of `as_ptr` it is not lent.
        unsafe { self.0.as_mut() }
    }

    pub(crate) fn set_origin(&mut self, origin: Origin) {
        self.pool().origin = origin;
    }

    /// Takes the entries out, for a drain.
    pub(crate) fn take_entries(&mut self) -> Entries {
        let pool: &mut Pool = self.pool();
        pool.keyed.get_mut().clear();
        if let Some((_, told)) = &pool.gauge {
            told.set(0);
        }
        pool.entries(std::mem::take)
    }

    pub(crate) fn return_blocks(&mut self, depot: &mut Depot) {
        depot.take_back(&self.pool().blocks);
    }

    /// Takes back the room of the entries, of which there were `len`, now that they are released.
    pub(crate) fn restore(&mut self, drained: Entries, len: usize) {
        debug_assert!(drained.is_empty());
        self.pool().entries(|entries| *entries = drained);
        self.pool().review_room(len, 1);
    }
}

impl Drop for OwnedPool {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and by the rule of `as_ptr` it is not lent.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
