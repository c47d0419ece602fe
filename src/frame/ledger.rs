//! A manager's frames, from open to held to drained. It is plain data, behind the manager's mutex.

#![deny(unsafe_code)]

use std::collections::VecDeque;
use std::thread::Thread;
use std::time::Duration;

use super::batch::{Batch, shrink_if_sparse};
use super::holds::Holds;
use super::report::{PoolSource, Straggler};
use crate::clock;
use crate::object::Entries;
use crate::pool::OwnedPool;
use crate::sync::{thread_id, unique_id};

/// A pool that no frame has needed for this many frames is freed.
const IDLE_FRAMES: u64 = 16;
/// In one barrier, which holds the lock meanwhile.
const MOST_POOLS_FREED: usize = 64;
const MOST_SPARE_BATCHES: usize = 4;

pub(super) struct ThreadPool {
    pub(super) thread_id: u64,
    thread: Thread,
    pub(super) pool: OwnedPool,
}

/// A frame that is open or held.
pub(super) struct FrameState {
    pub(super) number: u64,
    /// Unique in the process.
    pub(super) id: u64,
    pub(super) was_entered: bool,
    holds: usize,
    /// Sorted by thread id. While the frame is held, each is lent to its thread.
    pools: Vec<ThreadPool>,
    /// What was autoreleased or retired, rather than given to a thread's pool.
    loose: Vec<Batch>,
    fell_due: Option<Duration>,
}

impl FrameState {
    fn new(number: u64, pools: Vec<ThreadPool>) -> Self {
        let id: u64 = unique_id();
        Self { number, id, was_entered: false, holds: 0, pools, loose: Vec::new(), fell_due: None }
    }

    fn find_pool(&self, thread_id: u64) -> Result<usize, usize> {
        self.pools.binary_search_by_key(&thread_id, |pool| pool.thread_id)
    }
}

pub(super) struct Ledger {
    pub(super) open: FrameState,
    /// Closed frames that are held, oldest first.
    held: VecDeque<FrameState>,
    /// How many of those, from the front, are stragglers: frames fall due in order.
    stragglers: usize,
    holds: Holds,
    /// The pools of closed frames that were let go, by frame.
    let_go: VecDeque<Batch>,
    /// What closed frames retired, by frame.
    retired: VecDeque<Batch>,
    retired_len: usize,
    /// Each with the frame that was open when it fell idle, most recent last.
    idle_pools: VecDeque<(OwnedPool, u64)>,
    /// Empty loose batches. Another thread's allocator may have made their lists, and freeing those
    /// could stall a barrier behind its lock.
    spare_batches: Vec<Batch>,
    /// The thread that is running a flush.
    pub(super) flusher: Option<u64>,
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self {
            open: FrameState::new(0, Vec::new()),
            held: VecDeque::new(),
            stragglers: 0,
            holds: Holds::default(),
            let_go: VecDeque::new(),
            retired: VecDeque::new(),
            retired_len: 0,
            idle_pools: VecDeque::new(),
            spare_batches: Vec::new(),
            flusher: None,
        }
    }

    fn held_index(&self, number: u64) -> usize {
        self.held.partition_point(|frame| frame.number < number)
    }

    /// The frame must be open or held.
    fn frame(&mut self, number: u64) -> &mut FrameState {
        if number == self.open.number {
            return &mut self.open;
        }
        let index: usize = self.held_index(number);
        &mut self.held[index]
    }

    /// Adds a hold on a frame that is open or held, and returns its ticket.
    pub(super) fn hold(&mut self, hold: Straggler) -> usize {
        let frame: &mut FrameState = self.frame(hold.frame);
        frame.holds += 1;
        frame.was_entered = true;
        self.holds.insert(hold)
    }

    /// Removes a hold. True if that leaves a closed frame with none.
    pub(super) fn let_go(&mut self, number: u64, ticket: usize) -> bool {
        self.holds.remove(ticket);
        let frame: &mut FrameState = self.frame(number);
        frame.holds -= 1;
        if frame.holds > 0 || number == self.open.number {
            return false;
        }
        let index: usize = self.held_index(number);
        self.stragglers -= usize::from(index < self.stragglers);
        let mut frame: FrameState = self.held.remove(index).expect("the frame was held");
        self.queue_pools(&mut frame);
        true
    }

    /// The calling thread's pool for a frame that is open or held.
    pub(super) fn pool(
        &mut self,
        number: u64,
        prepare: impl FnOnce(Option<OwnedPool>) -> OwnedPool,
    ) -> &OwnedPool {
        let thread_id: u64 = thread_id();
        let index: usize = self.frame(number).find_pool(thread_id).unwrap_or_else(|index| {
            let pool: OwnedPool = prepare(self.idle_pools.pop_back().map(|(pool, _)| pool));
            let thread: Thread = std::thread::current();
            self.frame(number).pools.insert(index, ThreadPool { thread_id, thread, pool });
            index
        });
        &self.frame(number).pools[index].pool
    }

    /// The open frame's batch for what the calling thread retires, or else autoreleases.
    pub(super) fn loose_batch(&mut self, is_retired: bool) -> &mut Batch {
        let is_flushers: bool = self.flusher.is_some_and(|flusher| flusher == thread_id());
        let loose: &mut Vec<Batch> = &mut self.open.loose;
        let matches =
            |batch: &Batch| batch.is_retired() == is_retired && batch.is_flushers == is_flushers;
        let index: usize = loose.iter().position(matches).unwrap_or_else(|| {
            let source: PoolSource =
                if is_retired { PoolSource::Retired } else { PoolSource::Autoreleased };
            let mut batch: Batch = Batch::new(self.open.number, source, is_flushers);
            if let Some(spare) = self.spare_batches.pop() {
                (batch.entries, batch.versions) = (spare.entries, spare.versions);
            }
            loose.push(batch);
            loose.len() - 1
        });
        &mut loose[index]
    }

    /// Whether the flushing thread has put anything in the open frame.
    pub(super) fn has_flushers_counts(&self) -> bool {
        self.open.loose.iter().any(|batch| batch.is_flushers)
            || self.flusher.is_some_and(|flusher| self.open.find_pool(flusher).is_ok())
    }

    /// Closes the open frame, opens the next, and returns the closed one's number.
    pub(super) fn close(&mut self, max_held_frames: u64) -> u64 {
        let number: u64 = self.open.number;
        let mut closed: FrameState =
            std::mem::replace(&mut self.open, FrameState::new(number + 1, Vec::new()));
        for batch in closed.loose.extract_if(.., |batch| batch.is_retired()) {
            self.retired_len += batch.entries.len();
            self.retired.push_back(batch);
        }
        if closed.holds == 0 {
            self.queue_pools(&mut closed);
            (self.open.pools, self.open.loose) = (closed.pools, closed.loose);
        } else {
            self.held.push_back(closed);
        }
        if let Some(due) = number.checked_sub(max_held_frames) {
            let index: usize = self.held_index(due);
            if let Some(frame) = self.held.get_mut(index).filter(|frame| frame.number == due) {
                frame.fell_due = Some(clock::now());
            }
        }
        self.free_idle_pools();
        number
    }

    /// Frees a few of the pools that frames have stopped needing, and the room that a pile-up took.
    fn free_idle_pools(&mut self) {
        let is_stale = |(_, since): &&(OwnedPool, u64)| self.open.number - since > IDLE_FRAMES;
        let most: usize = (self.idle_pools.len() / 8).clamp(1, MOST_POOLS_FREED);
        let stale: usize = self.idle_pools.iter().take(most).take_while(is_stale).count();
        if stale > 0 {
            self.idle_pools.drain(..stale);
            shrink_if_sparse(&mut self.idle_pools);
        }
        shrink_if_sparse(&mut self.let_go);
        shrink_if_sparse(&mut self.retired);
    }

    /// Takes back the pools of a closed frame with no hold. Nothing can borrow them: a `&Pool`
    /// borrows a hold, and each hold was let go under this mutex.
    fn queue_pools(&mut self, frame: &mut FrameState) {
        let (number, flusher): (u64, Option<u64>) = (frame.number, self.flusher);
        let pools = frame.pools.drain(..).map(|ThreadPool { thread_id, thread, mut pool }| {
            let entries: Entries = pool.take_entries();
            let batch: Batch =
                Batch::new(number, PoolSource::Thread { thread }, flusher == Some(thread_id));
            Batch { pool: Some((pool, entries.len())), entries, ..batch }
        });
        let place: usize = self.let_go.partition_point(|batch| batch.frame < number);
        for (offset, batch) in pools.chain(frame.loose.drain(..)).enumerate() {
            self.let_go.insert(place + offset, batch);
        }
    }

    /// Marks overdue frames as stragglers. Returns how long is left for the oldest frame that is
    /// due and not yet overdue, unless it is later than `last`.
    pub(super) fn time_left(&mut self, last: u64, timeout: Duration) -> Option<Duration> {
        loop {
            let frame: &FrameState = self.held.get(self.stragglers)?;
            let left: Duration =
                frame.fell_due?.saturating_add(timeout).saturating_sub(clock::now());
            if !left.is_zero() {
                return (frame.number <= last).then_some(left);
            }
            self.stragglers += 1;
        }
    }

    pub(super) fn stragglers(&self) -> Vec<Straggler> {
        match self.stragglers.checked_sub(1) {
            Some(last) => self.holds.before(self.held[last].number + 1),
            None => Vec::new(),
        }
    }

    /// The number of the held frame at this index, or else one past every closed frame.
    fn held_number(&self, index: usize) -> u64 {
        self.held.get(index).map_or(self.open.number, |frame| frame.number)
    }

    /// Takes the oldest batch that no hold can reach.
    ///
    /// A pool is reachable only through its own frame, so pools pass a straggler. What is retired
    /// may have been read from a slot by any earlier frame, so it passes nothing.
    pub(super) fn next_ready(&mut self) -> Option<Batch> {
        let ready = |queue: &VecDeque<Batch>, limit: u64| -> Option<u64> {
            queue.front().map(|batch| batch.frame).filter(|&frame| frame < limit)
        };
        let pooled: Option<u64> = ready(&self.let_go, self.held_number(self.stragglers));
        match ready(&self.retired, self.held_number(0)) {
            Some(retired) if pooled.is_none_or(|pooled| retired < pooled) => {
                self.retired.pop_front().inspect(|batch| self.retired_len -= batch.entries.len())
            }
            _ => pooled.and_then(|_| self.let_go.pop_front()),
        }
    }

    /// The retired counts of closed frames that wait behind a hold.
    pub(super) fn held_back(&self) -> usize {
        let limit: u64 = self.held_number(0);
        let ready = self.retired.iter().take_while(|batch| batch.frame < limit);
        self.retired_len - ready.map(|batch| batch.entries.len()).sum::<usize>()
    }

    /// Keeps the pool or the lists of a batch that is all released, for another frame.
    pub(super) fn reuse(&mut self, batch: Batch) {
        if let Some((mut pool, len)) = batch.pool {
            pool.restore(batch.entries, len);
            self.idle_pools.push_back((pool, self.open.number));
        } else if batch.is_short() && self.spare_batches.len() < MOST_SPARE_BATCHES {
            self.spare_batches.push(batch);
        }
    }

    /// The counts that `Ref::autorelease` has given to the open frame.
    pub(super) fn autoreleased(&self) -> impl Iterator<Item = &Entries> {
        self.open.loose.iter().filter(|batch| !batch.is_retired()).map(|batch| &batch.entries)
    }

    /// The calling thread's pool for the open frame, if it has one.
    pub(super) fn own_open_pool(&self) -> Option<&OwnedPool> {
        self.open.find_pool(thread_id()).ok().map(|index| &self.open.pools[index].pool)
    }
}
