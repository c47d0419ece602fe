//! The drained pools and lists that a manager keeps, so that later frames need not allocate new ones.
//!
//! A drained pool is first **reserved** for the thread that filled it, and keeps its pages. If that thread has not
//! asked for the pool when the next frame closes, the pool gives its pages to the heap, and any thread may take it. A
//! thread has at most one reserved pool, so any further pool of that thread gives up its pages at once.

use super::batch::{Batch, BatchContents, List, Route};
use super::frame_pool::IdlePool;
use crate::raw::heap::{Demand, KeptMemory};

/// A store of reusable pools or lists. It keeps as many as were recently needed at once.
struct Rack<T> {
    idle: Vec<T>,
    /// How many items have been taken and not yet returned. A reserved pool still counts as lent.
    lent: usize,
    /// The recent peak of `lent`.
    demand: Demand,
}

impl<T> Default for Rack<T> {
    fn default() -> Self {
        Self { idle: Vec::new(), lent: 0, demand: Demand::default() }
    }
}

impl<T> Rack<T> {
    /// Takes an idle item. If there is none, the caller must make one, since the item is counted as lent either way.
    fn take(&mut self) -> Option<T> {
        self.lent += 1;
        self.demand.note(self.lent);
        self.idle.pop()
    }

    fn keep(&mut self, thing: T) {
        self.lent = self.lent.saturating_sub(1);
        self.idle.push(thing);
    }

    fn age(&mut self, drains: u32) {
        self.demand.age(drains);
        self.demand.note(self.lent);
        self.idle.truncate(self.demand.amount_to_keep().saturating_sub(self.lent));
        self.idle.shrink_to(self.demand.list_capacity());
    }
}

impl Rack<IdlePool> {
    #[inline(never)]
    fn keep_without_memory(&mut self, mut pool: IdlePool) {
        pool.give_up_memory();
        self.keep(pool);
    }
}

#[derive(Default)]
pub(super) struct Spares {
    /// Pools reserved for the thread that last used them, so that the thread gets pages that are still in the CPU's
    /// cache. Each entry has the thread's number, the pool, and the memory that the pool kept. Sorted by thread number.
    reserved: Vec<(u64, IdlePool, KeptMemory)>,
    /// Pools that any thread may take. They have given their memory to the heap.
    pools: Rack<IdlePool>,
    /// The spare lists for each route, with the recent peak length of a single list.
    lists: [(Rack<Box<List>>, Demand); 2],
}

impl Spares {
    #[inline]
    fn find_reserved(&self, thread: u64) -> Result<usize, usize> {
        self.reserved.binary_search_by_key(&thread, |&(thread, ..)| thread)
    }

    /// Returns a pool for the calling thread. `thread` must be that thread's number.
    #[inline]
    pub(super) fn take_pool(&mut self, thread: u64, make: impl FnOnce() -> IdlePool) -> IdlePool {
        if let Ok(index) = self.find_reserved(thread) {
            return self.reserved.remove(index).1;
        }
        let mut pool: IdlePool = self.pools.take().unwrap_or_else(make);
        pool.assign_to_this_thread();
        pool
    }

    /// Keeps the pool or list of a batch, unless it has counts left.
    #[inline]
    pub(super) fn reuse(&mut self, batch: Batch) {
        if batch.len() > 0 {
            return;
        }
        let thread: u64 = batch.thread_number();
        match (batch.contents, self.find_reserved(thread)) {
            (BatchContents::List(route, list), _) => {
                self.keep_list(route, list, batch.initial_size)
            }
            (BatchContents::Pool(pool), Ok(_)) => self.pools.keep_without_memory(pool),
            (BatchContents::Pool(mut pool), Err(index)) => {
                let kept: KeptMemory = pool.recycle();
                self.reserved.insert(index, (thread, pool, kept));
            }
        }
    }

    /// Ends the reservation of each pool that its thread did not ask for in the closing frame, and gives the pool's
    /// memory to the heap.
    #[inline]
    pub(super) fn shelve_unclaimed_pools(&mut self) {
        while let Some((_, pool, _)) = self.reserved.pop() {
            self.pools.keep_without_memory(pool);
        }
    }

    #[inline]
    pub(super) fn kept_by_pools(&self) -> KeptMemory {
        let mut total = KeptMemory::default();
        for &(.., kept) in &self.reserved {
            total += kept;
        }
        total
    }

    pub(super) fn take_list(&mut self, route: Route) -> Box<List> {
        self.lists[route as usize].0.take().unwrap_or_default()
    }

    /// Keeps an emptied list for later frames. `len` is the length that the list had reached.
    pub(super) fn keep_list(&mut self, route: Route, list: Box<List>, len: usize) {
        let (lists, length) = &mut self.lists[route as usize];
        length.note(len);
        lists.keep(list);
    }

    /// Records that `drains` barriers have run, and frees the pools, lists and capacity that recent frames have not
    /// needed.
    pub(super) fn age(&mut self, drains: u32) {
        self.pools.age(drains);
        self.reserved.shrink_to(self.pools.demand.list_capacity());
        for (lists, length) in &mut self.lists {
            lists.age(drains);
            length.age(drains);
            for list in &mut lists.idle {
                list.entries.shrink_to(length.list_capacity());
                list.shrink_versions_to(length.list_capacity());
            }
        }
    }
}
