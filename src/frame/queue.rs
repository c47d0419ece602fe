//! The batches that have left the ledger, in the order in which they will be released.
//!
//! ```text
//!            admitted                    blocked
//! ◀─take─ [ 7 │ 7 │ 8 │ 8 ] ◀─admit─ [ 10 │ 11 │ 11 ] ◀─add─      frame 9 is still held
//! ```
//!
//! Each number is the frame of one batch. Any batch here is safe to release. But pools drain in the order of their
//! frames, so a batch is **blocked** while an earlier frame is held. The batch is **admitted** once every earlier frame
//! either has no hold or may be skipped, which the [deadlines](super::deadlines) decide. It then gets a serial number,
//! which is its place in the order of release.
//!
//! The queue also keeps the **dead** objects, whose last count is gone but whose destructors a budget has postponed.

use std::collections::VecDeque;
use std::mem;

use crate::raw::destroy::DeadQueue;
use crate::raw::{Batch, Demand, sync, thread_number};

/// When the admitted batches reach this load, other barriers assist the leader. Without assistants, threads that
/// never wait would make garbage faster than one thread can release it.
const LOAD_THAT_NEEDS_ASSISTANTS: BatchLoad = BatchLoad {
    counts: if sync::MODELLED {
        3
    } else if sync::SMALL {
        41
    } else {
        4096
    },
    bytes: 4 << 20,
};
/// When the blocked batches reach this load, the queue is *overloaded*, and batches are admitted even though an earlier
/// frame is due and still held. This many counts are about 4 MiB of small objects.
const MOST_BLOCKED_LOAD: BatchLoad =
    BatchLoad { counts: if sync::SMALL { 300 } else { 1 << 16 }, bytes: 4 << 20 };
/// The dead queue always keeps this capacity, so that a steady workload does not reallocate it each frame. Its real
/// peak comes in the middle of a drain, where `BatchQueue` cannot measure it.
const LEAST_DEAD_CAPACITY: usize = 1024;
/// How many batches a thread in a parallel drain searches for one that it filled itself. This bounds the time under
/// the lock.
const MOST_BATCHES_SEARCHED: usize = 128;

/// The total size of a set of batches: their counts, and the memory of their pools.
#[derive(Clone, Copy, Default)]
struct BatchLoad {
    counts: usize,
    bytes: usize,
}

impl BatchLoad {
    fn add(&mut self, batch: &Batch) {
        self.counts += batch.len();
        self.bytes += batch.pool_bytes();
    }

    fn remove(&mut self, batch: &Batch) {
        self.counts -= batch.len();
        self.bytes -= batch.pool_bytes();
    }

    fn reaches(self, limit: Self) -> bool {
        self.counts >= limit.counts || self.bytes >= limit.bytes
    }
}

pub(super) struct QueuedBatch {
    /// The batch's place in the order of release, or `u64::MAX` while it is blocked.
    serial: u64,
    pub(super) batch: Batch,
}

/// Which of the admitted batches a drain wants.
#[derive(Clone, Copy)]
pub(super) enum WantedBatches {
    /// All of them, in order.
    Any,
    /// All of them, but first those that the calling thread filled, since they are in its CPU's cache. For a parallel
    /// drain.
    OwnFirst,
    /// The oldest, for as long as the admitted batches reach `LOAD_THAT_NEEDS_ASSISTANTS`. For an assistant.
    WhileAssistantsNeeded,
    /// The batches of frames up to and including the given frame, and any batch that the calling thread filled. For the
    /// later rounds of a `flush`.
    OwnOrUpTo(u64),
}

/// The batches that a drain may take. Batches admitted after the drain began are excluded, so that other threads
/// cannot prolong it.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    wanted: WantedBatches,
    /// The selected serial numbers are `from..until`.
    from: u64,
    until: u64,
}

impl Selection {
    /// Returns true if the selection is known to have no batch left. This needs no lock on the queue.
    pub(super) fn is_spent(&self) -> bool {
        self.from >= self.until
    }
}

#[derive(Default)]
pub(super) struct BatchQueue {
    /// The admitted batches by serial number, and then the blocked ones by frame.
    batches: VecDeque<QueuedBatch>,
    /// How many batches at the front of `batches` are admitted.
    admitted: usize,
    next_serial: u64,
    admitted_load: BatchLoad,
    blocked_load: BatchLoad,
    /// The counts that have been admitted since the last leader began.
    arrivals: usize,
    /// The counts and dead objects that running drains have taken, and have not handed back or reported yet.
    in_progress: usize,
    /// Objects whose last count is gone, and whose destructors a budget has put off.
    dead: DeadQueue,
    /// An empty list for the leader's finished batches, so that a steady drain does not allocate one.
    pub(super) spare_list: Vec<Batch>,
    batch_demand: Demand,
    dead_demand: Demand,
}

impl BatchQueue {
    /// Adds a batch to the blocked ones.
    pub(super) fn add(&mut self, batch: Batch) {
        self.blocked_load.add(&batch);
        let is_ahead = |queued: &QueuedBatch| -> bool {
            queued.serial < u64::MAX || queued.batch.frame() <= batch.frame()
        };
        let index: usize = self.batches.partition_point(is_ahead);
        self.batches.insert(index, QueuedBatch { serial: u64::MAX, batch });
        self.batch_demand.note(self.batches.len());
    }

    #[inline]
    pub(super) fn has_blocked(&self) -> bool {
        self.admitted < self.batches.len()
    }

    /// Whether the blocked batches have reached `MOST_BLOCKED_LOAD`.
    pub(super) fn is_overloaded(&self) -> bool {
        self.blocked_load.reaches(MOST_BLOCKED_LOAD)
    }

    /// Admits the blocked batches of all frames before `frame`.
    pub(super) fn admit_before(&mut self, frame: u64) {
        while let Some(queued) = self.batches.get_mut(self.admitted)
            && queued.batch.frame() < frame
        {
            self.blocked_load.remove(&queued.batch);
            self.admitted_load.add(&queued.batch);
            self.arrivals += queued.batch.len();
            queued.serial = self.next_serial;
            self.next_serial += 1;
            self.admitted += 1;
        }
    }

    pub(super) fn take_arrivals(&mut self) -> usize {
        mem::take(&mut self.arrivals)
    }

    /// How many admitted counts are not yet released, plus how many dead objects are not yet destroyed. What a running
    /// drain has taken is included until that drain ends. Blocked batches are not included.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        self.admitted_load.counts + self.in_progress + self.dead.len()
    }

    /// Whether anything is admitted and not yet done. A batch with no count still has memory to give back.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.admitted > 0 || self.backlog() > 0
    }

    pub(super) fn needs_assistants(&self) -> bool {
        self.admitted_load.reaches(LOAD_THAT_NEEDS_ASSISTANTS)
    }

    /// Returns, for each admitted batch, the number of counts that a drain has to visit.
    pub(super) fn lens_to_visit(&mut self) -> impl ExactSizeIterator<Item = usize> {
        self.batches.range_mut(..self.admitted).map(|queued| queued.batch.len_to_visit())
    }

    /// Selects from the batches that are admitted now.
    pub(super) fn select(&self, wanted: WantedBatches) -> Selection {
        let first = self.batches.front().map_or(u64::MAX, |first| first.serial);
        Selection { wanted, from: first.min(self.next_serial), until: self.next_serial }
    }

    /// Takes out the selection's next batch.
    pub(super) fn take(&mut self, selection: &mut Selection) -> Option<QueuedBatch> {
        let Some(index) = self.find(selection) else {
            selection.from = selection.until;
            return None;
        };
        let queued: QueuedBatch = self.batches.remove(index)?;
        if !matches!(selection.wanted, WantedBatches::OwnFirst) {
            selection.from = queued.serial + 1;
        }
        self.admitted -= 1;
        self.admitted_load.remove(&queued.batch);
        self.in_progress += queued.batch.len();
        Some(queued)
    }

    /// Returns the index in `batches` of the selection's next batch.
    fn find(&self, selection: &Selection) -> Option<usize> {
        let first: usize = self.batches.partition_point(|queued| queued.serial < selection.from);
        let mut selected = self.batches.range(first..).take_while(|it| it.serial < selection.until);
        let is_own =
            |queued: &QueuedBatch| -> bool { queued.batch.thread_number() == thread_number() };

        let offset: usize = match selection.wanted {
            WantedBatches::WhileAssistantsNeeded if !self.needs_assistants() => return None,
            WantedBatches::Any | WantedBatches::WhileAssistantsNeeded => {
                selected.next().map(|_| 0)?
            }
            WantedBatches::OwnFirst => {
                let own: Option<usize> =
                    selected.clone().take(MOST_BATCHES_SEARCHED).position(is_own);
                own.or(selected.next().map(|_| 0))?
            }
            WantedBatches::OwnOrUpTo(frame) => {
                selected.position(|it| it.batch.frame() <= frame || is_own(it))?
            }
        };
        Some(first + offset)
    }

    /// Takes out the destructions that budgets have put off.
    pub(super) fn take_dead(&mut self) -> DeadQueue {
        self.in_progress += self.dead.len();
        mem::take(&mut self.dead)
    }

    /// Ends a drain that took `taken` counts and dead objects from the queue, and takes back its unfinished batch and
    /// its undestroyed objects.
    pub(super) fn put_back(
        &mut self,
        taken: usize,
        unfinished: Option<QueuedBatch>,
        dead: &mut DeadQueue,
    ) {
        self.in_progress -= taken;
        self.dead.append(dead);
        self.dead_demand.note(self.dead.len());
        if let Some(queued) = unfinished {
            self.admitted += 1;
            self.admitted_load.add(&queued.batch);
            let index: usize = self.batches.partition_point(|other| other.serial < queued.serial);
            self.batches.insert(index, queued);
        }
    }

    /// Records that `drains` barriers have run, and shrinks the queue's lists to their recent peak use. Returns the
    /// capacity that they keep.
    pub(super) fn age(&mut self, drains: u32) -> usize {
        self.batch_demand.age(drains);
        self.dead_demand.age(drains);
        let capacity: usize = self.batch_demand.list_capacity();
        self.batches.shrink_to(capacity);
        self.spare_list.shrink_to(capacity);
        self.dead.shrink_to(self.dead_demand.list_capacity().max(LEAST_DEAD_CAPACITY));
        capacity
    }
}
