//! Which job is next. It calls no job, and a job that waits or is paused costs a run nothing.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::schedule::Schedule;

/// Wide enough that no sum of `Duration`s that a program can run reaches its end.
pub(super) type Nanos = u128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// It is new or paused, and will be due this long after it is started.
    Still(Nanos),
    /// It is among the timers, or has just been taken from them.
    Due(Nanos),
    EveryFrame,
    Ended,
}

pub(super) struct Item<B> {
    pub(super) number: u64,
    pub(super) schedule: Schedule,
    standing: Cell<Standing>,
    /// Whether `Agenda::each_frame` has it, which it may for a while after it has stopped.
    is_listed: Cell<bool>,
    pub(super) body: B,
}

impl<B> Item<B> {
    pub(super) fn standing(&self) -> Standing {
        self.standing.get()
    }

    fn key(&self, due: Nanos) -> (Nanos, i32, u64) {
        (due, self.schedule.priority, self.number)
    }
}

pub(super) struct Agenda<B> {
    /// The sum of the scaled deltas.
    pub(super) now: Nanos,
    /// Each that has not ended, by its number.
    pub(super) items: BTreeMap<u64, Rc<Item<B>>>,
    timers: BTreeMap<(Nanos, i32, u64), Rc<Item<B>>>,
    each_frame: Vec<Rc<Item<B>>>,
    is_list_stale: bool,
    numbers: u64,
}

impl<B> Agenda<B> {
    pub(super) fn new() -> Self {
        let (now, items, timers, each_frame, is_list_stale, numbers) = Default::default();
        Self { now, items, timers, each_frame, is_list_stale, numbers }
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    pub(super) fn add(&mut self, number: u64, schedule: Schedule, body: B) -> Rc<Item<B>> {
        let (standing, is_listed) =
            (Cell::new(Standing::Still(schedule.delay.as_nanos())), Cell::new(false));
        let item: Rc<Item<B>> = Rc::new(Item { number, schedule, standing, is_listed, body });
        self.items.insert(number, item.clone());
        item
    }

    /// Moves it to where it now belongs.
    pub(super) fn set(&mut self, item: &Rc<Item<B>>, standing: Standing) {
        match item.standing.replace(standing) {
            Standing::Due(due) => _ = self.timers.remove(&item.key(due)),
            Standing::EveryFrame => self.is_list_stale = true,
            Standing::Still(_) | Standing::Ended => {}
        }
        match standing {
            Standing::Due(due) => _ = self.timers.insert(item.key(due), item.clone()),
            Standing::EveryFrame if !item.is_listed.replace(true) => {
                self.each_frame.push(item.clone());
                self.is_list_stale = true;
            }
            Standing::Ended => _ = self.items.remove(&item.number),
            Standing::EveryFrame | Standing::Still(_) => {}
        }
    }

    /// Starts or stops its clock.
    pub(super) fn set_going(&mut self, item: &Rc<Item<B>>, is_going: bool) {
        let standing: Standing = match (item.standing(), is_going) {
            (Standing::Still(0), true) if item.schedule.interval.is_zero() => Standing::EveryFrame,
            (Standing::Still(left), true) => Standing::Due(self.now.saturating_add(left)),
            (Standing::Due(due), false) => Standing::Still(due.saturating_sub(self.now)),
            (Standing::EveryFrame, false) => Standing::Still(0),
            _ => return,
        };
        self.set(item, standing);
    }

    /// Puts the jobs of every frame in order. Until the next call, those keep their places.
    pub(super) fn tidy_each_frame(&mut self) -> usize {
        if std::mem::take(&mut self.is_list_stale) {
            self.each_frame.retain(|item| {
                item.is_listed.set(item.standing() == Standing::EveryFrame);
                item.is_listed.get()
            });
            self.each_frame.sort_by_key(|item| (item.schedule.priority, item.number));
        }
        self.each_frame.len()
    }

    pub(super) fn each_frame(&self, place: usize) -> Rc<Item<B>> {
        self.each_frame[place].clone()
    }

    /// Takes the earliest timer that is due. It stands as it did until it is [set](Self::set) again.
    pub(super) fn pop_due(&mut self) -> Option<Rc<Item<B>>> {
        Some(self.timers.first_entry().filter(|first| first.key().0 <= self.now)?.remove())
    }
}
