//! The pools and lists that a manager keeps for later frames.

use super::batch::{List, Route};
use super::frame_pool::FramePool;
use crate::raw::heap::Demand;

/// Things of one kind that are lent out, and kept for as long as the demand lasts.
pub(super) struct Stock<T> {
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
    /// If there is none, the caller makes one.
    pub(super) fn take(&mut self) -> Option<T> {
        self.lent += 1;
        self.demand.note(self.lent);
        self.idle.pop()
    }

    pub(super) fn keep(&mut self, thing: T) {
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

#[derive(Default)]
pub(super) struct Spares {
    /// They have no pages.
    pub(super) pools: Stock<FramePool>,
    /// By route, each with the demand for the length of one.
    lists: [(Stock<Box<List>>, Demand); 2],
}

impl Spares {
    pub(super) fn take_list(&mut self, route: Route) -> Box<List> {
        self.lists[route as usize].0.take().unwrap_or_default()
    }

    /// `len` is how long it was.
    pub(super) fn keep_list(&mut self, route: Route, list: Box<List>, len: usize) {
        let (lists, length) = &mut self.lists[route as usize];
        length.note(len);
        lists.keep(list);
    }

    pub(super) fn age(&mut self, drains: u32) {
        self.pools.age(drains);
        for (lists, length) in &mut self.lists {
            lists.age(drains);
            length.age(drains);
            for list in &mut lists.idle {
                list.entries.shrink_to(length.room());
                list.versions.shrink_to(length.room());
            }
        }
    }
}
