//! A manager's frames, from open to held to ready. It is behind the manager's lock.
//!
//! Safety rests on this file: a frame's pools leave it only after the frame's last hold, and what was
//! retired only after every earlier frame's too.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::thread::Thread;
use std::time::Duration;

use super::batch::{Batch, Contents, List, Load, Route};
use super::frame_pool::FramePool;
use super::ready::BatchQueue;
use super::realtime::Consumer;
use super::seat::{FrameName, Need, Seat, SeatState, Ticket};
use super::spares::Spares;
use crate::clock;
use crate::raw::heap::{Demand, Kept, Recycled};
use crate::raw::pool::{Entry, Tally};
use crate::raw::sync::{MutexGuard, unique_id};

/// When this much waits behind a frame that is due and held, later pools pass it, as they pass
/// a straggler. Otherwise a thread that lost its core for a moment could cost any amount of memory.
const PASSING_LOAD: Load = Load { counts: 1 << 16, bytes: 4 << 20 };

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
    /// What the pools that no thread is using have kept.
    pub(crate) in_idle_pools: Kept,
    /// Whether any pool has drawn pages or given any back since the last status.
    pub(crate) used_heap: bool,
}

/// A thread's pool for a frame. One that has drained comes back to the open frame, so that its thread
/// gets the pages that are in its cache.
pub(super) struct ThreadPool {
    thread: u64,
    pub(super) pool: FramePool,
    /// What it has, until its thread asks for it. From then on it is lent, while the frame is held.
    pub(super) idle: Option<Recycled>,
}

/// A frame that is open or held.
pub(super) struct FrameState {
    pub(super) name: FrameName,
    pub(super) was_entered: bool,
    /// Those in `Ledger::holds`. The open frame may have more, in seats.
    holds: usize,
    /// Sorted by thread number.
    pools: Vec<ThreadPool>,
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
        self.pools.binary_search_by_key(&thread, |pool| pool.thread)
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
    /// What closed frames with no hold had pooled, and what closed frames retired.
    pooled: BatchQueue,
    retired: BatchQueue,
    pub(super) spares: Spares,
    /// The last frame to have been let go, for the room of its lists.
    spare_frame: Option<FrameState>,
    list_demand: Demand,
    used_heap: bool,
}

impl Ledger {
    pub(super) fn is_idle(&self) -> bool {
        let mut is_idle: bool = !self.open.was_entered
            && self.held.is_empty()
            && self.realtime.is_empty()
            && self.pooled.len_from(0) + self.retired.len_from(0) == 0;
        self.each_open_list(|_, _, list| is_idle &= list.is_empty());
        is_idle
    }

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
            used_heap: false,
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
    #[inline]
    fn frame(&mut self, number: u64) -> &mut FrameState {
        if number == self.open.name.number {
            return &mut self.open;
        }
        let index: usize = self.held_index(number);
        let frame: &mut FrameState = &mut self.held[index];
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
            if self.seats.len() == self.seats.capacity() {
                self.drop_vacant_seats();
            }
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
            Need::Publication => self.enrol(seat, state, Need::List(Route::Retire)),
        }
    }

    /// Lets go of the empty seats of threads that have gone, which would pile up while no barrier runs.
    #[cold]
    fn drop_vacant_seats(&mut self) {
        self.seats.retain(|seat| {
            // A hold keeps its seat too. With no other count, nobody can have the seat locked.
            if Arc::strong_count(seat) > 1 {
                return true;
            }
            let state: MutexGuard<'_, SeatState> = seat.state.lock();
            self.open.was_entered |= state.was_entered;
            state.lists.iter().any(Option::is_some)
        });
        // So that each search is paid for by as many new seats.
        self.seats.reserve(self.seats.len());
    }

    /// Makes `was_entered` true of the open frame, for as long as this lock is held. Only the seat that
    /// [stayed](Self::collect_seats), which is first, can enter without it.
    pub(super) fn stop_first_entry(&mut self) {
        if let Some(seat) = self.seats.first().filter(|_| !self.open.was_entered) {
            let state: &mut SeatState = &mut seat.state.lock();
            (self.open.was_entered, state.keeps_holds) = (state.was_entered, false);
        }
    }

    /// Moves every seat's holds and lists here, and has each seat come back before it takes more.
    ///
    /// The calling thread's may stay, for the `next` frame. That thread is busy here until it is open.
    pub(super) fn collect_seats(&mut self, next: Option<FrameName>) {
        let (frame, own): (u64, u64) = (self.open.name.number, crate::raw::thread::number());
        self.list_demand.note(self.seats.len());
        self.seats.retain(|seat| {
            let state: &mut SeatState = &mut seat.state.lock();
            let (_, enrolment): (FrameName, u64) = state.enrolment.expect("it is enrolled");
            self.open.was_entered |= mem::take(&mut state.was_entered);
            if state.holds.len() > state.vacant.len() {
                for (place, location) in state.holds.iter().enumerate() {
                    let Some(location) = location else { continue };
                    let site: HoldSite = HoldSite { frame, location, thread: seat.thread.clone() };
                    self.holds.insert((frame, Ticket(enrolment, place)), site);
                    self.open.holds += 1;
                }
            }
            state.holds.clear();
            state.vacant.clear();
            for route in [Route::Autorelease, Route::Retire] {
                let Some(list) = state.lists[route as usize].take() else { continue };
                if list.is_empty() {
                    self.spares.keep_list(route, list, 0);
                } else {
                    self.open.lists.push(Batch::of_list(frame, seat.thread_number, route, list));
                }
            }
            self.enrolments += 1;
            let next: Option<FrameName> = next.filter(|_| seat.thread_number == own);
            state.enrolment = next.map(|next| (next, self.enrolments));
            state.keeps_holds &= next.is_some();
            next.is_some()
        });
        self.highest_seat = own;
    }

    fn collect_realtime(&mut self) {
        let mut list: Box<List> = self.spares.take_list(Route::Retire);
        let mut collect = |entry: Entry| {
            entry.note_retired();
            list.entries.push(entry);
        };
        self.realtime.retain_mut(|ring| ring.empty_into(&mut collect));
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

    /// The calling thread's pool for a frame that is open or held.
    #[inline]
    pub(super) fn pool(
        &mut self,
        number: u64,
        make: impl FnOnce() -> FramePool,
    ) -> &mut ThreadPool {
        let thread: u64 = crate::raw::thread::number();
        let index: usize = self.frame(number).find_pool(thread).unwrap_or_else(|index| {
            let mut pool: FramePool = self.spares.pools.take().unwrap_or_else(make);
            pool.give_to_this_thread();
            let idle: Option<Recycled> = Some(Recycled::default());
            self.frame(number).pools.insert(index, ThreadPool { thread, pool, idle });
            index
        });
        &mut self.frame(number).pools[index]
    }

    /// A thread's pool for the open frame, if it has asked for one.
    pub(super) fn open_pool(&self, thread: u64) -> Option<&FramePool> {
        let found: &ThreadPool = &self.open.pools[self.open.find_pool(thread).ok()?];
        found.idle.is_none().then_some(&found.pool)
    }

    /// Takes back a pool that has drained and been `recycled`.
    pub(super) fn keep_pool(&mut self, thread: u64, pool: FramePool, recycled: Recycled) {
        self.used_heap |= recycled.used_heap;
        match self.open.find_pool(thread) {
            Err(index) if self.life != Life::Over => {
                self.open.pools.insert(index, ThreadPool { thread, pool, idle: Some(recycled) });
            }
            _ => self.shelve_pool(pool),
        }
    }

    fn shelve_pool(&mut self, mut pool: FramePool) {
        self.used_heap |= pool.recycle(false).used_heap;
        self.spares.pools.keep(pool);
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
    ///
    /// If no frame is held, each pool that needs no drain is rewound here and now, and stays where it is.
    pub(super) fn close(&mut self, max_held_frames: u64, mut rewound: impl FnMut(&Thread, Tally)) {
        let number: u64 = self.open.name.number;
        let name: FrameName = FrameName { number: number + 1, id: unique_id() };
        self.collect_seats((self.life == Life::Owned).then_some(name));
        if !self.realtime.is_empty() {
            self.collect_realtime();
        }
        let mut needs_drain: bool = !self.holds.is_empty() || !self.open.lists.is_empty();
        let mut staying: usize = 0;
        for index in (0..self.open.pools.len()).filter(|_| self.holds.is_empty()) {
            let ThreadPool { pool, idle, .. } = &mut self.open.pools[index];
            let Some((tally, recycled)) = idle.is_none().then(|| pool.try_rewind()).flatten()
            else {
                needs_drain = true;
                continue;
            };
            rewound(pool.thread(), tally);
            (*idle, self.used_heap) = (Some(recycled), self.used_heap | recycled.used_heap);
            self.open.pools.swap(staying, index);
            staying += 1;
        }
        if needs_drain {
            self.set_aside(staying, max_held_frames);
        }
        (self.open.name, self.open.was_entered) = (name, false);
    }

    /// Moves all that the open frame has, save its first few pools, to the frames that are closed.
    fn set_aside(&mut self, staying: usize, max_held_frames: u64) {
        let name: FrameName = self.open.name;
        let mut closed: FrameState = self.spare_frame.take().unwrap_or_else(|| FrameState::new(0));
        (closed.name, closed.holds, closed.fell_due) =
            (name, mem::take(&mut self.open.holds), None);
        self.list_demand.note(self.open.pools.len().max(self.open.lists.len()));
        closed.pools.extend(self.open.pools.drain(staying..));
        if staying > 0 {
            closed.pools.sort_unstable_by_key(|pool| pool.thread);
        }
        for batch in self.open.lists.drain(..) {
            if matches!(batch.contents, Contents::List(Route::Retire, _)) {
                self.retired.push(batch);
            } else {
                closed.lists.push(batch);
            }
        }
        if closed.holds == 0 {
            self.queue_pools(closed)
        } else {
            self.held.push_back(closed)
        }
        while let Some(frame) = self.held.get_mut(self.due)
            && name.number - frame.name.number >= max_held_frames
        {
            frame.fell_due = Some(clock::now());
            self.due += 1;
        }
        self.list_demand
            .note(self.held.len().max(self.pooled.batches()).max(self.retired.batches()));
    }

    /// Whether no closed frame is held, or has anything left here.
    pub(super) fn is_quiet(&self) -> bool {
        self.held.is_empty() && self.pooled.batches() + self.retired.batches() == 0
    }

    /// Counts so many drains towards the decay of what is spare.
    pub(super) fn age(&mut self, drains: u32) {
        self.spares.age(drains);
        self.list_demand.age(drains);
        let room: usize = self.list_demand.room();
        self.pooled.shrink_to(room);
        self.retired.shrink_to(room);
        self.held.shrink_to(room);
        self.seats.shrink_to(room);
        for frame in self.spare_frame.iter_mut().chain([&mut self.open]) {
            frame.pools.shrink_to(room);
            frame.lists.shrink_to(room);
        }
    }

    /// Takes back the pools of a closed frame with no hold. No thread uses them now: a `&Pool` and a
    /// key's object each borrow a hold, and every hold was let go under this lock, or under that of a
    /// seat that has been collected since.
    fn queue_pools(&mut self, mut frame: FrameState) {
        let number: u64 = frame.name.number;
        for ThreadPool { thread, pool, idle } in frame.pools.drain(..) {
            if idle.is_some() {
                self.shelve_pool(pool);
            } else {
                self.pooled.push(Batch::of_pool(number, thread, pool));
            }
        }
        frame.lists.drain(..).for_each(|batch| self.pooled.push(batch));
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
        let passed: usize =
            if self.pooled.load().reaches(PASSING_LOAD) { self.due } else { self.stragglers };
        let limits: (u64, u64) = (self.held_number(passed), self.held_number(0));
        loop {
            let is_pooled_next: bool =
                match (self.pooled.oldest_before(limits.0), self.retired.oldest_before(limits.1)) {
                    (None, None) => return,
                    (pooled, retired) => {
                        pooled.is_some_and(|it| retired.is_none_or(|other| it <= other))
                    }
                };
            let queue: &mut BatchQueue =
                if is_pooled_next { &mut self.pooled } else { &mut self.retired };
            queue.pop().into_iter().for_each(&mut take);
        }
    }

    /// `is_for_barrier` starts `used_heap` afresh.
    #[inline]
    pub(super) fn status(&mut self, is_for_barrier: bool) -> Status {
        let mut status: Status = Status { open_frame: self.open.name.number, ..Status::default() };
        status.used_heap = is_for_barrier && mem::take(&mut self.used_heap);
        for idle in self.open.pools.iter().filter_map(|pool| pool.idle) {
            status.in_idle_pools += idle.kept;
        }
        if let Some(oldest) = self.held.front() {
            status.held_back = self.retired.len_from(oldest.name.number);
            let first_in_time: u64 = self.held_number(self.stragglers);
            let overdue = self.holds.values().take_while(|site| site.frame < first_in_time);
            status.stragglers = overdue.cloned().collect();
        }
        status
    }
}
