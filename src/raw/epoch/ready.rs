//! The batches of closed frames, which wait in the ledger until no hold can reach them.

use std::collections::VecDeque;

use super::batch::Batch;

/// Sorted by frame, and then by arrival.
#[derive(Default)]
pub(super) struct BatchQueue {
    batches: VecDeque<Batch>,
    len: usize,
}

impl BatchQueue {
    /// The sum of their counts.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The same, of this frame and those after it.
    pub(super) fn len_from(&self, frame: u64) -> usize {
        let earlier = self.batches.iter().take_while(|batch| batch.frame < frame);
        self.len - earlier.map(Batch::len).sum::<usize>()
    }

    pub(super) fn batches(&self) -> usize {
        self.batches.len()
    }

    #[inline]
    pub(super) fn push(&mut self, batch: Batch) {
        self.len += batch.len();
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
        self.batches.pop_front().inspect(|batch| self.len -= batch.len())
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.batches.shrink_to(capacity);
    }
}
