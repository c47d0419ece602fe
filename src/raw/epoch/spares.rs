//! The pools and lists that a manager keeps for later frames.

use super::batch::{Batch, Contents, List, Route};
use super::frame_pool::IdlePool;
use crate::raw::heap::{Demand, Kept};

/// Things of one kind that are lent out, and kept for as long as the demand lasts.
struct Rack<T> {
    idle: Vec<T>,
    lent: usize,
    demand: Demand,
}

impl<T> Default for Rack<T> {
    fn default() -> Self {
        Self { idle: Vec::new(), lent: 0, demand: Demand::default() }
    }
}

impl<T> Rack<T> {
    /// If there is none, the caller makes one.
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
        self.idle.truncate(self.demand.kept().saturating_sub(self.lent));
        self.idle.shrink_to(self.demand.room());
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
    /// Pools that wait for the thread that last had them, so that it gets the pages that are in its cache.
    /// They are sorted by thread number, and each has what it kept.
    reserved: Vec<(u64, IdlePool, Kept)>,
    /// Pools for any thread. They have no memory.
    pools: Rack<IdlePool>,
    /// By route, each with the demand for the length of one.
    lists: [(Rack<Box<List>>, Demand); 2],
}

impl Spares {
    #[inline]
    fn find_reserved(&self, thread: u64) -> Result<usize, usize> {
        self.reserved.binary_search_by_key(&thread, |&(thread, ..)| thread)
    }

    /// A pool for the calling thread, which has this number.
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
            (Contents::List(route, list), _) => self.keep_list(route, list, batch.first_size),
            (Contents::Pool(pool), Ok(_)) => self.pools.keep_without_memory(pool),
            (Contents::Pool(mut pool), Err(index)) => {
                let kept: Kept = pool.recycle();
                self.reserved.insert(index, (thread, pool, kept));
            }
        }
    }

    /// Takes the memory from the pools that their threads did not ask for in the frame that is closing.
    #[inline]
    pub(super) fn shelve_unclaimed_pools(&mut self) {
        while let Some((_, pool, _)) = self.reserved.pop() {
            self.pools.keep_without_memory(pool);
        }
    }

    #[inline]
    pub(super) fn kept_by_pools(&self) -> Kept {
        let mut total = Kept::default();
        self.reserved.iter().for_each(|&(.., kept)| total += kept);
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

    pub(super) fn age(&mut self, drains: u32) {
        self.pools.age(drains);
        self.reserved.shrink_to(self.pools.demand.room());
        for (lists, length) in &mut self.lists {
            lists.age(drains);
            length.age(drains);
            for list in &mut lists.idle {
                list.entries.shrink_to(length.room());
                list.shrink_versions_to(length.room());
            }
        }
    }
}
