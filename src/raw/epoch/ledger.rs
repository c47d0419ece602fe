//! A manager's frames, from open to held to ready. It is plain data, behind the manager's lock.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::thread::Thread;
use std::time::Duration;

use super::batch::{Batch, Contents, List, OwnedPool, Route};
use super::realtime::Consumer;
use super::seat::{FrameName, Need, Seat, SeatState, Ticket};
use super::spares::Spares;
use crate::clock;
use crate::raw::heap::Demand;
use crate::raw::pool::Walk;
use crate::sync::{MutexGuard, unique_id};

/// When so many counts wait behind a frame that is due and held, later pools pass it, as they pass
/// a straggler. Otherwise a thread that lost its core for a moment could cost any amount of memory.
const PILE: usize = 1 << 16;

/// Where a hold was made.
#[derive(Clone)]
pub(crate) struct HoldSite {
    pub(crate) frame: u64,
    pub(crate) location: &'static Location<'static>,
    pub(crate) thread: Thread,
}

/// Where a manager stands.
#[derive(Default)]
pub(crate) struct Status {
    pub(crate) open_frame: u64,
    /// The retired counts of closed frames that wait behind a hold.
    pub(crate) held_back: usize,
    /// The holds on overdue frames, oldest frame first.
    pub(crate) stragglers: Vec<HoldSite>,
    /// The pages that empty pools have, and their size.
    pub(crate) idle_pages: (usize, usize),
}

/// A frame that is open or held.
pub(super) struct FrameState {
    pub(super) name: FrameName,
    pub(super) was_entered: bool,
    /// Those in `Ledger::holds`. The open frame may have more, in seats.
    holds: usize,
    /// Sorted by thread number. While the frame is held, each is lent to its thread.
    pools: Vec<(u64, Thread, OwnedPool)>,
    /// What was collected from seats.
    lists: Vec<Batch>,
    fell_due: Option<Duration>,
}

impl FrameState {
    fn new(number: u64) -> Self {
        let name: FrameName = FrameName { number, id: unique_id() };
        Self {
            name,
            was_entered: false,
            holds: 0,
            pools: Vec::new(),
            lists: Vec::new(),
            fell_due: None,
        }
    }

    fn find_pool(&self, thread: u64) -> Result<usize, usize> {
        self.pools.binary_search_by_key(&thread, |&(thread, ..)| thread)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Owned,
    /// Only holds keep the manager, so they are all kept here, where the last can be noticed.
    Orphaned,
    /// No frame exists, and no seat can be enrolled.
    Over,
}

pub(super) struct Ledger {
    pub(super) life: Life,
    pub(super) open: FrameState,
    /// Those that are enrolled in the open frame, in the order in which they came.
    seats: Vec<Arc<Seat>>,
    /// No seat there has a higher thread number, so a new thread need not search for its own.
    highest_seat: u64,
    enrolments: u64,
    pub(super) realtime: Vec<Consumer>,
    /// Closed frames that are held, oldest first.
    held: VecDeque<FrameState>,
    /// How many of those, from the front, are due, and overdue. Frames become so in order.
    due: usize,
    stragglers: usize,
    /// The holds that are not in seats, by frame.
    holds: BTreeMap<(u64, Ticket), HoldSite>,
    /// What closed frames with no hold had pooled, and what closed frames retired, each by frame and
    /// with the sum of its counts.
    pooled: (VecDeque<Batch>, usize),
    retired: (VecDeque<Batch>, usize),
    pub(super) spares: Spares,
    /// The last frame to have been let go, for the room of its lists.
    spare_frame: Option<FrameState>,
    list_demand: Demand,
}

impl Ledger {
    pub(super) fn new(life: Life) -> Self {
        Self {
            life,
            open: FrameState::new(0),
            seats: Vec::new(),
            highest_seat: 0,
            enrolments: 0,
            realtime: Vec::new(),
            held: VecDeque::new(),
            due: 0,
            stragglers: 0,
            holds: BTreeMap::new(),
            pooled: Default::default(),
            retired: Default::default(),
            spares: Spares::default(),
            spare_frame: None,
            list_demand: Demand::default(),
        }
    }

    fn held_index(&self, number: u64) -> usize {
        self.held.partition_point(|frame| frame.name.number < number)
    }

    /// The number of the held frame at this index, or else one past every closed frame.
    fn held_number(&self, index: usize) -> u64 {
        self.held.get(index).unwrap_or(&self.open).name.number
    }

    /// The frame must be open or held.
    fn frame(&mut self, number: u64) -> &mut FrameState {
        let index: usize = self.held_index(number);
        let frame: &mut FrameState = self.held.get_mut(index).unwrap_or(&mut self.open);
        assert!(frame.name.number == number);
        frame
    }

    pub(super) fn find_seat(&self, thread: u64) -> Option<&Arc<Seat>> {
        let may_be_here: bool = thread <= self.highest_seat;
        self.seats.iter().take_while(|_| may_be_here).find(|seat| seat.thread_number == thread)
    }

    /// Gives a seat, whose `state` is locked, what it needs for the open frame, as far as it may have it.
    pub(super) fn enrol(&mut self, seat: &Arc<Seat>, state: &mut SeatState, need: Need) {
        if self.life == Life::Over {
            return;
        }
        if state.enrolment.is_none() {
            self.seats.push(seat.clone());
            self.highest_seat = self.highest_seat.max(seat.thread_number);
            self.enrolments += 1;
            state.enrolment = Some((self.open.name, self.enrolments));
        }
        match need {
            Need::Enrolment => {}
            Need::Hold => {
                self.open.was_entered = true;
                state.keeps_holds = self.life == Life::Owned;
            }
            Need::List(route) => {
                state.lists[route as usize].get_or_insert_with(|| self.spares.take_list(route));
            }
        }
    }

    /// Moves every seat's holds and lists here, and has each seat come back before it takes more.
    pub(super) fn collect_seats(&mut self) {
        let frame: u64 = self.open.name.number;
        for seat in self.seats.drain(..) {
            let state: &mut SeatState = &mut seat.state.lock();
            let (_, enrolment): (FrameName, u64) = state.enrolment.take().expect("it is enrolled");
            state.keeps_holds = false;
            state.vacant.clear();
            for (place, location) in state.holds.drain(..).enumerate() {
                let Some(location) = location else { continue };
                let site: HoldSite = HoldSite { frame, location, thread: seat.thread.clone() };
                self.holds.insert((frame, Ticket(enrolment, place)), site);
                self.open.holds += 1;
            }
            for route in [Route::Autorelease, Route::Retire] {
                match state.lists[route as usize].take() {
                    Some(list) if list.is_empty() => self.spares.keep_list(route, list, 0),
                    Some(list) => {
                        self.open.lists.push(Batch::of_list(
                            frame,
                            seat.thread_number,
                            route,
                            list,
                        ));
                    }
                    None => {}
                }
            }
        }
        self.highest_seat = 0;
    }

    fn collect_realtime(&mut self) {
        let mut list: List = self.spares.take_list(Route::Retire);
        self.realtime.retain_mut(|ring| ring.empty_into(|entry| list.entries.push(entry)));
        if list.is_empty() {
            self.spares.keep_list(Route::Retire, list, 0);
        } else {
            self.open.lists.push(Batch::of_list(self.open.name.number, 0, Route::Retire, list));
        }
    }

    /// Adds a hold on a frame that is open or held.
    pub(super) fn hold(&mut self, site: HoldSite) -> Ticket {
        let frame: u64 = site.frame;
        self.enrolments += 1;
        let ticket: Ticket = Ticket(self.enrolments, 0);
        self.holds.insert((frame, ticket), site);
        self.frame(frame).holds += 1;
        ticket
    }

    /// Removes a hold that is kept here. True if that leaves a closed frame with none.
    pub(super) fn let_go(&mut self, number: u64, ticket: Ticket) -> bool {
        self.holds.remove(&(number, ticket)).expect("each hold is in its seat or here");
        let frame: &mut FrameState = self.frame(number);
        frame.holds -= 1;
        if frame.holds > 0 || number == self.open.name.number {
            return false;
        }
        let index: usize = self.held_index(number);
        self.due -= usize::from(index < self.due);
        self.stragglers -= usize::from(index < self.stragglers);
        let frame: FrameState = self.held.remove(index).expect("the frame was held");
        self.queue_pools(frame);
        true
    }

    /// Whether any hold is kept here.
    pub(super) fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    /// A thread's pool for a frame that is open or held. `prepare` is given a spare one, if any.
    pub(super) fn pool(
        &mut self,
        (number, thread): (u64, u64),
        prepare: impl FnOnce(Option<OwnedPool>) -> OwnedPool,
    ) -> &OwnedPool {
        let index: usize = self.frame(number).find_pool(thread).unwrap_or_else(|index| {
            let pool: OwnedPool = prepare(self.spares.take_pool(thread));
            self.frame(number).pools.insert(index, (thread, std::thread::current(), pool));
            index
        });
        &self.frame(number).pools[index].2
    }

    /// A thread's pool for the open frame, if it has one.
    pub(super) fn open_pool(&self, thread: u64) -> Option<&OwnedPool> {
        self.open.find_pool(thread).ok().map(|index| &self.open.pools[index].2)
    }

    /// Visits what each thread has given to the open frame by each route.
    pub(super) fn each_open_list(&self, mut visit: impl FnMut(u64, Route, &List)) {
        for batch in &self.open.lists {
            if let Contents::List(route, list) = &batch.contents {
                visit(batch.thread, *route, list);
            }
        }
        for seat in &self.seats {
            let state: MutexGuard<'_, SeatState> = seat.state.lock();
            for (route, list) in [Route::Autorelease, Route::Retire].into_iter().zip(&state.lists) {
                list.iter().for_each(|list| visit(seat.thread_number, route, list));
            }
        }
    }

    /// Closes the open frame, and opens the next.
    pub(super) fn close(&mut self, max_held_frames: u64) {
        self.collect_seats();
        if !self.realtime.is_empty() {
            self.collect_realtime();
        }
        let number: u64 = self.open.name.number;
        let mut next: FrameState = FrameState::new(number + 1);
        if let Some(spare) = self.spare_frame.take() {
            (next.pools, next.lists) = (spare.pools, spare.lists);
        }
        let mut closed: FrameState = mem::replace(&mut self.open, next);
        self.list_demand.note(closed.pools.len().max(closed.lists.len()));
        let is_retired =
            |batch: &mut Batch| matches!(batch.contents, Contents::List(Route::Retire, _));
        for batch in closed.lists.extract_if(.., is_retired) {
            self.retired.1 += batch.len();
            self.retired.0.push_back(batch);
        }
        if closed.holds == 0 {
            self.queue_pools(closed)
        } else {
            self.held.push_back(closed)
        }
        while let Some(frame) = self.held.get_mut(self.due)
            && number - frame.name.number >= max_held_frames
        {
            frame.fell_due = Some(clock::now());
            self.due += 1;
        }
        self.trim_lists();
    }

    fn trim_lists(&mut self) {
        let queues: [&mut VecDeque<Batch>; 2] = [&mut self.pooled.0, &mut self.retired.0];
        let demand: &mut Demand = &mut self.list_demand;
        demand.note(self.held.len().max(queues[0].len()).max(queues[1].len()));
        demand.age(1);
        queues.into_iter().for_each(|queue| queue.shrink_to(demand.room(queue.capacity())));
        self.held.shrink_to(demand.room(self.held.capacity()));
        self.seats.shrink_to(demand.room(self.seats.capacity()));
        self.open.pools.shrink_to(demand.room(self.open.pools.capacity()));
        self.open.lists.shrink_to(demand.room(self.open.lists.capacity()));
    }

    /// Takes back the pools of a closed frame with no hold.
    fn queue_pools(&mut self, mut frame: FrameState) {
        let number: u64 = frame.name.number;
        let pools = frame.pools.drain(..).map(|(thread_number, thread, mut pool)| {
            // SAFETY: a `&Pool` and a key's object each borrow a hold. Every hold was let go under this
            // lock, or under that of a seat that has been collected since.
            let walk: Walk = unsafe { pool.get_mut().begin_walk() };
            let first_len: usize = walk.len();
            let contents: Contents = Contents::Pool { pool, walk, thread };
            Batch { frame: number, thread: thread_number, first_len, contents }
        });
        let place: usize = self.pooled.0.partition_point(|batch| batch.frame < number);
        for (offset, batch) in pools.chain(frame.lists.drain(..)).enumerate() {
            self.pooled.1 += batch.len();
            self.pooled.0.insert(place + offset, batch);
        }
        self.spare_frame = Some(frame);
    }

    /// Marks overdue frames as stragglers. Returns how long is left for the oldest frame that is
    /// due and not yet overdue, unless it is later than `last`.
    pub(super) fn time_left(&mut self, last: u64, timeout: Duration) -> Option<Duration> {
        loop {
            let frame: &FrameState = self.held.get(self.stragglers)?;
            let left: Duration =
                frame.fell_due?.saturating_add(timeout).saturating_sub(clock::now());
            if !left.is_zero() {
                return (frame.name.number <= last).then_some(left);
            }
            self.stragglers += 1;
        }
    }

    /// Takes each batch that no hold can reach, oldest first.
    ///
    /// A pool is reachable only through its own frame, so pools may pass a held one. What is retired
    /// may have been read from a slot by any earlier frame, so it passes nothing.
    pub(super) fn take_ready(&mut self, mut take: impl FnMut(Batch)) {
        let passed: usize = if self.pooled.1 >= PILE { self.due } else { self.stragglers };
        let limits: (u64, u64) = (self.held_number(passed), self.held_number(0));
        let ready = |queue: &VecDeque<Batch>, limit: u64| -> Option<u64> {
            queue.front().map(|batch| batch.frame).filter(|&frame| frame < limit)
        };
        loop {
            let (queue, len) =
                match (ready(&self.pooled.0, limits.0), ready(&self.retired.0, limits.1)) {
                    (None, None) => return,
                    (Some(pooled), retired) if retired.is_none_or(|retired| pooled <= retired) => {
                        &mut self.pooled
                    }
                    _ => &mut self.retired,
                };
            let batch: Batch = queue.pop_front().expect("it has just been seen");
            *len -= batch.len();
            take(batch);
        }
    }

    pub(super) fn status(&self) -> Status {
        let oldest_held: u64 = self.held_number(0);
        let ready = self.retired.0.iter().take_while(|batch| batch.frame < oldest_held);
        let first_in_time: u64 = self.held_number(self.stragglers);
        let overdue = self.holds.values().take_while(|site| site.frame < first_in_time);
        Status {
            open_frame: self.open.name.number,
            held_back: self.retired.1 - ready.map(Batch::len).sum::<usize>(),
            stragglers: overdue.cloned().collect(),
            idle_pages: self.spares.pages(),
        }
    }
}
