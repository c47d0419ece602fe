//! The order in which jobs fall due.
//!
//! The agenda never calls a job. Timers are kept sorted by due time, so a timer that is waiting or paused adds
//! nothing to the cost of a run.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::schedule::Schedule;

/// Nanoseconds, in a type too wide for any real sum of `Duration`s to overflow.
pub(super) type Nanos = u128;

/// A job's *standing*, which is its state in the agenda.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The job is new or paused. It will be due this long after its clock is started.
    Still(Nanos),
    /// The job is a timer, due at this time. It is in `Timeline::timers`, or has just been taken out to be called.
    Due(Nanos),
    EveryFrame,
    Ended,
}

/// A job. `B` is the part that the agenda does not look at.
pub(super) struct AgendaItem<B> {
    pub(super) number: u64,
    /// The schedule that the job was added with. `interval` overrides its interval.
    pub(super) schedule: Schedule,
    pub(super) interval: Cell<Duration>,
    /// Whether the job is still waiting out a first delay that differs from its interval.
    pub(super) is_delayed: Cell<bool>,
    standing: Cell<Standing>,
    /// Whether the job is in `Agenda::each_frame`. A job that stops stays there until the list is next tidied.
    is_listed: Cell<bool>,
    pub(super) body: B,
}

/// Orders timers by due time, then by priority, then by age.
type TimerKey = (Nanos, i32, u64);

impl<B> AgendaItem<B> {
    pub(super) fn standing(&self) -> Standing {
        self.standing.get()
    }

    fn key(&self, due: Nanos) -> TimerKey {
        (due, self.schedule.priority, self.number)
    }

    /// The index of this job's timeline in `Agenda::timelines`.
    pub(super) fn timeline(&self) -> usize {
        usize::from(self.schedule.ignores_time_scale)
    }
}

/// A clock, and the timers that run on it.
struct Timeline<B> {
    now: Nanos,
    /// What `now` was when the current run began.
    before: Nanos,
    timers: BTreeMap<TimerKey, Rc<AgendaItem<B>>>,
}

pub(super) struct Agenda<B> {
    /// Every job that has not ended, by its number.
    pub(super) items: BTreeMap<u64, Rc<AgendaItem<B>>>,
    /// Scaled time, and then unscaled time.
    timelines: [Timeline<B>; 2],
    each_frame: Vec<Rc<AgendaItem<B>>>,
    is_list_stale: bool,
    last_number: u64,
}

impl<B> Agenda<B> {
    pub(super) fn new() -> Self {
        Self {
            items: BTreeMap::new(),
            timelines: [(); 2].map(|()| Timeline { now: 0, before: 0, timers: BTreeMap::new() }),
            each_frame: Vec::new(),
            is_list_stale: false,
            last_number: 0,
        }
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub(super) fn add(&mut self, number: u64, schedule: Schedule, body: B) -> Rc<AgendaItem<B>> {
        let item = Rc::new(AgendaItem {
            number,
            schedule,
            interval: Cell::new(schedule.interval),
            is_delayed: Cell::new(schedule.delay != schedule.interval),
            standing: Cell::new(Standing::Still(schedule.delay.as_nanos())),
            is_listed: Cell::new(false),
            body,
        });
        self.items.insert(number, item.clone());
        item
    }

    /// The time on this job's clock.
    pub(super) fn now(&self, item: &AgendaItem<B>) -> Nanos {
        self.timelines[item.timeline()].now
    }

    /// Moves the scaled and the unscaled clock forward.
    pub(super) fn advance(&mut self, deltas: [Duration; 2]) {
        for (timeline, delta) in self.timelines.iter_mut().zip(deltas) {
            timeline.before = timeline.now;
            timeline.now = timeline.now.saturating_add(delta.as_nanos());
        }
    }

    /// Changes a job's standing, and moves the job to the collection that matches.
    pub(super) fn set(&mut self, item: &Rc<AgendaItem<B>>, standing: Standing) {
        let timers = &mut self.timelines[item.timeline()].timers;
        match item.standing.replace(standing) {
            Standing::Due(due) => _ = timers.remove(&item.key(due)),
            Standing::EveryFrame => self.is_list_stale = true,
            Standing::Still(_) | Standing::Ended => {}
        }
        match standing {
            Standing::Due(due) => _ = timers.insert(item.key(due), item.clone()),
            Standing::EveryFrame if !item.is_listed.replace(true) => {
                self.each_frame.push(item.clone());
                self.is_list_stale = true;
            }
            Standing::Ended => _ = self.items.remove(&item.number),
            Standing::EveryFrame | Standing::Still(_) => {}
        }
    }

    /// Starts or stops a job's clock.
    pub(super) fn set_clock_running(&mut self, item: &Rc<AgendaItem<B>>, is_clock_running: bool) {
        let now: Nanos = self.now(item);
        let standing = match (item.standing(), is_clock_running) {
            (Standing::Still(0), true) if item.interval.get().is_zero() => Standing::EveryFrame,
            (Standing::Still(left), true) => Standing::Due(now.saturating_add(left)),
            (Standing::Due(due), false) => Standing::Still(due.saturating_sub(now)),
            (Standing::EveryFrame, false) => Standing::Still(0),
            _ => return,
        };
        self.set(item, standing);
    }

    /// Changes a job's interval, and moves its next call to match, unless the job is still waiting for its first delay.
    ///
    /// `is_in_call` says that the job is being called now. Such a timer may be catching up on missed calls, so its next
    /// call moves by exactly the change of interval, even into the past. Any other timer is not moved into the past,
    /// where it would owe a burst of calls.
    pub(super) fn set_interval(
        &mut self,
        item: &Rc<AgendaItem<B>>,
        new: Duration,
        is_in_call: bool,
    ) {
        let old: Nanos = item.interval.replace(new).as_nanos();
        if item.is_delayed.get() {
            return;
        }
        let now: Nanos = self.now(item);
        let new: Nanos = new.as_nanos();
        let moved = |time: Nanos| time.saturating_add(new).saturating_sub(old);
        let standing = match item.standing() {
            Standing::Ended => return,
            Standing::Still(left) => Standing::Still(moved(left)),
            _ if new == 0 => Standing::EveryFrame,
            Standing::EveryFrame => Standing::Due(now.saturating_add(new)),
            Standing::Due(due) if is_in_call => Standing::Due(moved(due)),
            Standing::Due(due) => Standing::Due(moved(due).max(due.min(now))),
        };
        self.set(item, standing);
    }

    /// Sorts the every-frame jobs, drops those that have stopped, and returns how many are left. They keep their
    /// indices until this is next called.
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

    pub(super) fn each_frame(&self, index: usize) -> Rc<AgendaItem<B>> {
        self.each_frame[index].clone()
    }

    /// Takes out the timer that fell due first. The caller must [set](Self::set) its standing again.
    ///
    /// With `only_overdue`, it takes only a timer that was already due when this run began.
    pub(super) fn pop_due(&mut self, only_overdue: bool) -> Option<Rc<AgendaItem<B>>> {
        let first_due = |timeline: &Timeline<B>| -> Option<(f64, i32, u64)> {
            let (&(due, priority, number), _) = timeline.timers.first_key_value()?;
            let limit: Nanos = if only_overdue { timeline.before } else { timeline.now };
            // The two clocks are compared by how far through this run the timer fell due.
            let length = (timeline.now - timeline.before).max(1) as f64;
            let share = || due.saturating_sub(timeline.before) as f64 / length;
            (due <= limit).then(|| (share(), priority, number))
        };
        let index: usize = match self.timelines.each_ref().map(first_due) {
            [None, None] => return None,
            [Some(scaled), Some(unscaled)] => usize::from(unscaled < scaled),
            [Some(_), None] => 0,
            [None, Some(_)] => 1,
        };
        self.timelines[index].timers.pop_first().map(|(_, item)| item)
    }
}
