//! What is ready to be released, and who is at work on it.
//!
//! One barrier at a time has the turn to drain, so batches go oldest first. But if they pile up
//! behind it, any other barrier assists, so that draining keeps up with any number of threads.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use super::budget::Stretch;
use super::report::Totals;
use crate::raw::destroy::DeadQueue;
use crate::raw::sync;
use crate::raw::{Batch, Demand, Epochs, Load, Upkeep, thread_number};

/// When this much waits for another thread's drain, it is a pile, and other barriers assist.
const PILE: Load = Load { counts: if sync::MODELLED { 3 } else { 4096 }, bytes: 4 << 20 };
/// The room that a cascade takes at its widest is not seen from here, so this much is always kept.
const KEPT_DEAD: usize = 1024;
/// How far a thread of a parallel drain looks for a batch of its own.
const MOST_SEARCHED: usize = 128;

pub(super) struct Queued {
    /// Its place in the order of release.
    serial: u64,
    pub(super) batch: Batch,
}

#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Any,
    /// The calling thread's first, since they are in its cache.
    OwnFirst,
    /// Any, for as long as there is a pile.
    Excess,
    /// Those of frames up to this one, and those that the calling thread filled.
    OwnOrUpTo(u64),
}

/// Which batches a drain takes. It is never more than were there when it began.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub(super) wanted: Wanted,
    from: u64,
    until: u64,
}

impl Selection {
    /// Whether it is known, with no look at the queue, to have had its last batch.
    pub(super) fn is_spent(&self) -> bool {
        self.from >= self.until
    }
}

#[derive(Default)]
pub(super) struct Queue {
    batches: VecDeque<Queued>,
    next_serial: u64,
    /// What is in `batches`.
    waiting: Load,
    /// The counts that running drains have taken, and not yet accounted for.
    taken: usize,
    /// The counts that have come since the last turn began.
    pub(super) arrived: usize,
    /// The cascades that budgets have cut short.
    dead: DeadQueue,
    pub(super) is_turn_taken: bool,
    /// A number for each barrier that is assisting, in order.
    pub(super) assistants: Vec<u64>,
    pub(super) stretch: Stretch,
    /// What a count cost in the last drain.
    pub(super) entry_time: Duration,
    pub(super) totals: Totals,
    pub(super) has_warned_of_straggler: bool,
    /// The last frame that `Frame::end` closed while others held it, and the line of that call.
    pub(super) last_early_end: Option<(u64, &'static std::panic::Location<'static>)>,
    /// Room for a drain's finished batches.
    pub(super) spare_list: Vec<Batch>,
    pub(super) upkeep: Upkeep,
    /// The size of the heap's empty pages, as of the last upkeep.
    pub(super) shelved_bytes: usize,
    batch_demand: Demand,
    dead_demand: Demand,
}

impl Queue {
    pub(super) fn add(&mut self, batch: Batch) {
        self.waiting.add(&batch);
        self.arrived += batch.len();
        self.batches.push_back(Queued { serial: self.next_serial, batch });
        self.next_serial += 1;
    }

    /// Takes in each batch that no hold can reach.
    pub(super) fn gather(&mut self, epochs: &Epochs) {
        epochs.take_ready(|batch| self.add(batch));
        self.batch_demand.note(self.batches.len());
    }

    /// Notes what a barrier found: all that is here, and so many counts that needed no drain.
    #[inline]
    pub(super) fn note_found(&mut self, epochs: &Epochs, rewound: usize) {
        let found: usize = self.backlog() + rewound;
        self.totals.high_water = self.totals.high_water.max(found);
        epochs.gauge().reset(found);
    }

    pub(super) fn backlog(&self) -> usize {
        self.waiting.counts + self.taken + self.dead.len()
    }

    /// Whether it has nothing, and nobody is at work.
    pub(super) fn is_idle(&self) -> bool {
        self.batches.is_empty()
            && self.dead.len() == 0
            && !self.is_turn_taken
            && self.assistants.is_empty()
    }

    pub(super) fn has_pile(&self) -> bool {
        self.waiting.reaches(PILE)
    }

    pub(super) fn batches(&self) -> impl ExactSizeIterator<Item = &Batch> + Clone {
        self.batches.iter().map(|queued| &queued.batch)
    }

    /// The batches that are here now.
    pub(super) fn select(&self, wanted: Wanted) -> Selection {
        let from: u64 = self.batches.front().map_or(self.next_serial, |first| first.serial);
        Selection { wanted, from, until: self.next_serial }
    }

    /// Makes a selection go on to the batches that have come since it was made.
    pub(super) fn extend(&self, selection: &mut Selection) {
        selection.until = self.next_serial;
    }

    pub(super) fn take(&mut self, selection: &mut Selection) -> Option<Queued> {
        let is_passed = |queued: &Queued| -> bool { queued.serial < selection.from };
        let has_passed_any: bool = self.batches.front().is_some_and(is_passed);
        let first: usize = if has_passed_any { self.batches.partition_point(is_passed) } else { 0 };
        let mut selected = self.batches.range(first..).take_while(|it| it.serial < selection.until);
        let is_own = |queued: &Queued| -> bool { queued.batch.thread_number() == thread_number() };
        let offset: Option<usize> = match selection.wanted {
            Wanted::Any => selected.next().map(|_| 0),
            Wanted::Excess => selected.next().filter(|_| self.has_pile()).map(|_| 0),
            Wanted::OwnFirst => {
                let own: Option<usize> = selected.clone().take(MOST_SEARCHED).position(is_own);
                own.or(selected.next().map(|_| 0))
            }
            Wanted::OwnOrUpTo(frame) => {
                selected.position(|it| it.batch.frame() <= frame || is_own(it))
            }
        };
        let Some(queued) = offset.and_then(|offset| self.batches.remove(first + offset)) else {
            selection.from = selection.until;
            return None;
        };
        if !matches!(selection.wanted, Wanted::OwnFirst) {
            selection.from = queued.serial + 1;
        }
        self.waiting.remove(&queued.batch);
        self.taken += queued.batch.len();
        Some(queued)
    }

    pub(super) fn take_dead(&mut self) -> DeadQueue {
        self.taken += self.dead.len();
        mem::take(&mut self.dead)
    }

    /// Ends a drain that took so much, and takes back what it left.
    pub(super) fn put_back(
        &mut self,
        taken: usize,
        unfinished: Option<Queued>,
        dead: &mut DeadQueue,
    ) {
        self.taken -= taken;
        self.dead.append(dead);
        self.dead_demand.note(self.dead.len());
        if let Some(queued) = unfinished {
            self.waiting.add(&queued.batch);
            let place: usize = self.batches.partition_point(|other| other.serial < queued.serial);
            self.batches.insert(place, queued);
        }
    }

    /// Counts so many drains towards the decay of the room in its lists.
    pub(super) fn age(&mut self, drains: u32) {
        self.batch_demand.age(drains);
        self.dead_demand.age(drains);
        self.batches.shrink_to(self.batch_demand.room());
        self.spare_list.shrink_to(self.batch_demand.room());
        self.dead.shrink_to(self.dead_demand.room().max(KEPT_DEAD));
    }
}
