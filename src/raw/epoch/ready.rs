//! The batches of closed frames, which wait in the ledger until no hold can reach them.

use std::collections::VecDeque;

use super::batch::{Batch, Load};

/// Sorted by frame, and then by arrival.
#[derive(Default)]
pub(super) struct BatchQueue {
    batches: VecDeque<Batch>,
    load: Load,
}

impl BatchQueue {
    pub(super) fn load(&self) -> Load {
        self.load
    }

    /// The counts of this frame and those after it.
    pub(super) fn len_from(&self, frame: u64) -> usize {
        let earlier = self.batches.iter().take_while(|batch| batch.frame < frame);
        self.load.counts - earlier.map(Batch::len).sum::<usize>()
    }

    pub(super) fn batches(&self) -> usize {
        self.batches.len()
    }

    #[inline]
    pub(super) fn push(&mut self, batch: Batch) {
        self.load.add(&batch);
        if self.batches.back().is_none_or(|last| last.frame <= batch.frame) {
            self.batches.push_back(batch);
        } else {
            let place: usize = self.batches.partition_point(|other| other.frame <= batch.frame);
            self.batches.insert(place, batch);
        }
    }

    /// The frame of the first, if that is before `limit`.
    #[inline]
    pub(super) fn oldest_before(&self, limit: u64) -> Option<u64> {
        self.batches.front().map(|batch| batch.frame).filter(|&frame| frame < limit)
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Batch> {
        self.batches.pop_front().inspect(|batch| self.load.remove(batch))
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.batches.shrink_to(capacity);
    }
}
