//! The pools and lists that a manager keeps from one frame for the next.

use super::batch::{List, OwnedPool, Route};
use crate::raw::heap::Demand;

/// How far a thread looks for the pool that it filled last.
const MOST_SEARCHED: usize = 128;

/// An empty pool that still has pages, which are likely to be in its thread's cache.
struct WarmPool {
    thread: u64,
    pool: OwnedPool,
    pages: (usize, usize),
}

/// Things of one kind that are lent out, and kept for as long as the demand lasts.
struct Stock<T> {
    idle: Vec<T>,
    lent: usize,
    demand: Demand,
}

impl<T> Default for Stock<T> {
    fn default() -> Self {
        Self { idle: Vec::new(), lent: 0, demand: Demand::default() }
    }
}

impl<T> Stock<T> {
    fn count_loan(&mut self) {
        self.lent += 1;
        self.demand.note(self.lent);
    }

    #[inline]
    fn age(&mut self) {
        self.demand.age(1);
        self.demand.note(self.lent);
        if !self.idle.is_empty() {
            let surplus: usize = self.demand.surplus(self.idle.len() + self.lent);
            self.idle.drain(..surplus.min(self.idle.len()));
        }
        self.idle.shrink_to(self.demand.room(self.idle.capacity()));
    }
}

/// Every pool in it is empty, and lent to no thread.
#[derive(Default)]
pub(super) struct Spares {
    /// Those of the last drain.
    warm: Vec<WarmPool>,
    pools: Stock<OwnedPool>,
    /// By route, each with the demand for the length of one.
    lists: [(Stock<List>, Demand); 2],
}

impl Spares {
    /// The thread's own pool if it is here. Another's is taken last, since that may yet want it.
    pub(super) fn take_pool(&mut self, thread: u64) -> Option<OwnedPool> {
        self.pools.count_loan();
        let mut latest = self.warm.iter().enumerate().rev().take(MOST_SEARCHED);
        match latest.find(|(_, warm)| warm.thread == thread) {
            Some((index, _)) => Some(self.warm.swap_remove(index).pool),
            None => self.pools.idle.pop().or_else(|| Some(self.warm.pop()?.pool)),
        }
    }

    /// `pages` are how many it has, and their size.
    pub(super) fn keep_pool(&mut self, thread: u64, pool: OwnedPool, pages: (usize, usize)) {
        self.pools.lent = self.pools.lent.saturating_sub(1);
        self.warm.push(WarmPool { thread, pool, pages });
    }

    pub(super) fn take_list(&mut self, route: Route) -> List {
        let (lists, _) = &mut self.lists[route as usize];
        lists.count_loan();
        lists.idle.pop().unwrap_or_default()
    }

    /// `len` is how many counts it had.
    pub(super) fn keep_list(&mut self, route: Route, list: List, len: usize) {
        let (lists, length) = &mut self.lists[route as usize];
        lists.lent = lists.lent.saturating_sub(1);
        length.note(len);
        lists.idle.push(list);
    }

    /// Counts a drain. Pools that no thread has taken since the last give their pages to the heap.
    pub(super) fn age(&mut self) {
        while let Some(WarmPool { mut pool, .. }) = self.warm.pop() {
            // SAFETY: it is empty and not lent, and its last walk was over before it came here.
            unsafe { pool.get_mut().recycle(0) };
            self.pools.idle.push(pool);
        }
        self.pools.age();
        self.warm.shrink_to(self.pools.demand.room(self.warm.capacity()));
        for (lists, length) in &mut self.lists {
            lists.age();
            length.age(1);
            for List { entries, versions } in &mut lists.idle {
                entries.shrink_to(length.room(entries.capacity()));
                versions.shrink_to(length.room(versions.capacity()));
            }
        }
    }

    /// How many pages its pools have, and their size.
    pub(super) fn pages(&self) -> (usize, usize) {
        self.warm.iter().fold((0, 0), |sum, warm| (sum.0 + warm.pages.0, sum.1 + warm.pages.1))
    }
}
