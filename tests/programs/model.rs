//! ebbpool's rules, as plain numbers and lists on one thread.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::mem;

use crate::step::{Id, Keep, LastAct, Outcome, Place, Plan, Report, Route, SLOTS, Step, THREADS};

/// A guard's pool, by its index in `Model::guards`, or the manager's open frame.
#[derive(Clone, Copy)]
pub enum Sink {
    Guard(usize),
    Manager,
}

/// Where a destructor runs.
#[derive(Clone, Copy)]
struct Setting {
    top: Sink,
    is_draining: bool,
}

#[derive(Default)]
pub struct Model {
    pub counts: Vec<usize>,
    pub children: BTreeMap<Id, Vec<Id>>,
    last_acts: BTreeMap<Id, LastAct<Id>>,
    pub refs: Vec<Id>,
    pub weaks: Vec<Id>,
    pub ballast: Vec<(Id, Keep)>,
    pub holds: Vec<u64>,
    pub keys: Vec<(u64, Id)>,
    /// Each slot's values, oldest first, with the first frame that sees each.
    pub slots: [Vec<(u64, Option<Id>)>; SLOTS],
    pub stacks: [Vec<Sink>; THREADS],
    guards: Vec<VecDeque<Id>>,
    keyed: [HashSet<(u64, Id)>; THREADS],
    pub pooled: Vec<(u64, Id)>,
    pub retired: Vec<(u64, Id)>,
    open: u64,
    was_entered: bool,
    max_held_frames: u64,
    outcome: Outcome,
}

impl Model {
    pub fn new(max_held_frames: u64) -> Self {
        Self { max_held_frames, ..Self::default() }
    }

    pub fn run(&mut self, thread: usize, step: &Step) -> Outcome {
        let report = self.apply(thread, step);
        let mut outcome = mem::take(&mut self.outcome);
        outcome.died.sort_unstable();
        outcome.report = if outcome.panicked { None } else { report };
        outcome.refs = self.refs.iter().map(|&id| (id, self.counts[id])).collect();
        outcome.ballast = self.ballast.iter().map(|&(id, _)| self.counts[id]).collect();
        for sink in &self.stacks[thread] {
            if let Sink::Guard(guard) = *sink {
                outcome.pending.push(self.guards[guard].len());
            }
        }
        outcome
    }

    fn apply(&mut self, thread: usize, step: &Step) -> Option<Report> {
        let top = self.stacks[thread].last().copied().unwrap_or(Sink::Manager);
        match *step {
            Step::New(ref plan) | Step::NewIn(_, ref plan) => {
                let id = self.make(plan);
                self.refs.push(id);
            }
            Step::Create { place, ref plan, retains } => {
                let id = self.make(plan);
                self.pool(thread, place, id);
                self.keep(retains.then_some(id));
            }
            Step::Ballast(place, ref values) => {
                for &(id, _, keep) in values {
                    self.counts[id] = 1 + usize::from(keep == Keep::Strong);
                    self.pool(thread, place, id);
                    if keep != Keep::No {
                        self.ballast.push((id, keep));
                    }
                }
            }
            Step::DropBallast(index) => {
                let (id, keep) = self.ballast.remove(index);
                self.counts[id] -= usize::from(keep == Keep::Strong);
            }
            Step::RetireInRealTime(object) => {
                self.retired.push((self.open, self.refs.remove(object)))
            }
            Step::Swap { slot, object, .. } => {
                self.keep(self.seen(slot, u64::MAX));
                self.store(slot, object, 0);
            }
            Step::Retain(object) => self.keep(Some(self.refs[object])),
            Step::GiveUp(object, route) => {
                let id = self.refs.remove(object);
                self.hand(route, id, Setting { top, is_draining: false });
            }
            Step::AutoreleaseInto(object, place) => {
                let id = self.refs.remove(object);
                self.pool(thread, place, id);
            }
            Step::Downgrade(object) => self.weaks.push(self.refs[object]),
            Step::UpgradeOnce(weak) => {
                let id = self.weaks.remove(weak);
                self.keep((self.counts[id] > 0).then_some(id));
            }
            Step::PushGuard => {
                self.stacks[thread].push(Sink::Guard(self.guards.len()));
                self.guards.push(VecDeque::new());
            }
            Step::Attach => self.stacks[thread].push(Sink::Manager),
            Step::Clear(member) => self.drain(self.stacks[thread][member]),
            Step::Pop(member) => {
                let sink = self.stacks[thread].remove(member);
                self.drain(sink);
            }
            Step::Enter => {
                self.holds.push(self.open);
                self.was_entered = true;
            }
            Step::CloneHold(hold) => self.holds.push(self.holds[hold]),
            Step::LetGo(hold) => _ = self.holds.remove(hold),
            Step::End(hold) => {
                let frame = self.holds.remove(hold);
                return Some(if frame == self.open { self.barrier() } else { self.report(frame) });
            }
            Step::EndFrame | Step::Advance => return Some(self.barrier()),
            Step::Flush => return Some(self.flush()),
            Step::Insert { hold, ref plan } => {
                let entry = (self.holds[hold], self.make(plan));
                self.pooled.push(entry);
                self.keys.push(entry);
            }
            Step::Key { hold, object } => {
                let entry = (self.holds[hold], self.refs[object]);
                if self.keyed[thread].insert(entry) {
                    self.retain(entry.1);
                    self.pooled.push(entry);
                }
                self.keys.push(entry);
            }
            Step::Open { hold, key } => {
                let (frame, id) = self.keys[key];
                self.keep((frame == self.holds[hold]).then_some(id));
            }
            Step::Store { slot, object } => self.store(slot, object, 0),
            Step::Publish(objects) => {
                for (slot, object) in objects.into_iter().enumerate() {
                    self.store(slot, Some(object), self.open + u64::from(self.was_entered));
                }
            }
            Step::Load { slot, hold } => self.keep(self.seen(slot, self.holds[hold])),
            Step::LoadRef(slot) => self.keep(self.seen(slot, u64::MAX)),
            Step::Exit => {
                for sink in mem::take(&mut self.stacks[thread]) {
                    self.drain(sink);
                }
                self.keyed[thread].clear();
            }
        }
        None
    }

    fn make(&mut self, plan: &Plan) -> Id {
        let last_act = plan.last_act.map(|heir| self.make(heir));
        let children: Vec<Id> =
            plan.children.iter().map(|&child| self.retain(self.refs[child])).collect();
        self.last_acts.insert(plan.id, last_act);
        self.children.insert(plan.id, children);
        self.retain(plan.id)
    }

    fn retain(&mut self, id: Id) -> Id {
        self.counts[id] += 1;
        id
    }

    fn keep(&mut self, id: Option<Id>) {
        if let Some(id) = id {
            self.retain(id);
            self.refs.push(id);
        }
    }

    fn pool(&mut self, thread: usize, place: Place, id: Id) {
        match place {
            Place::Guard(member) => self.autorelease(self.stacks[thread][member], id),
            Place::Frame(hold) => self.pooled.push((self.holds[hold], id)),
        }
    }

    fn autorelease(&mut self, sink: Sink, id: Id) {
        match sink {
            Sink::Guard(guard) => self.guards[guard].push_back(id),
            Sink::Manager => self.pooled.push((self.open, id)),
        }
    }

    fn hand(&mut self, route: Route, id: Id, setting: Setting) {
        match route {
            Route::Release => self.release(id, setting),
            Route::Autorelease => self.autorelease(setting.top, id),
            Route::Retire | Route::Deferred | Route::Defer => self.retired.push((self.open, id)),
            Route::NewGuard => {
                self.guards.push(VecDeque::from([id]));
                self.drain(Sink::Guard(self.guards.len() - 1));
            }
            Route::NewHold => {
                self.pooled.push((self.open, id));
                self.was_entered = true;
            }
        }
    }

    fn release(&mut self, id: Id, setting: Setting) {
        self.counts[id] -= 1;
        // A plain value has no last act, and dies unseen.
        if self.counts[id] > 0 || !self.last_acts.contains_key(&id) {
            return;
        }
        self.outcome.died.push(id);
        match self.last_acts.remove(&id).unwrap() {
            LastAct::Panic => self.outcome.panicked = true,
            LastAct::Advance if !setting.is_draining => _ = self.barrier(),
            LastAct::Hand(route, heir) => self.hand(route, heir, setting),
            LastAct::Nothing | LastAct::Advance => {}
        }
        for child in self.children.remove(&id).unwrap() {
            self.release(child, setting);
        }
    }

    fn drain(&mut self, top: Sink) {
        let Sink::Guard(guard) = top else { return };
        while let Some(id) = self.guards[guard].pop_front() {
            self.release(id, Setting { top, is_draining: true });
        }
    }

    pub fn seen(&self, slot: usize, frame: u64) -> Option<Id> {
        self.slots[slot].iter().rfind(|(first_frame, _)| *first_frame <= frame)?.1
    }

    fn store(&mut self, slot: usize, object: Option<usize>, first_frame: u64) {
        if let Some(old) = self.seen(slot, u64::MAX) {
            self.retired.push((self.open, old));
        }
        let id = object.map(|object| self.retain(self.refs[object]));
        self.slots[slot].push((first_frame, id));
    }

    /// The timeout is zero, so a frame that is due and held is a straggler at once.
    fn is_straggler(&self, frame: u64) -> bool {
        frame + self.max_held_frames < self.open
    }

    fn oldest_held(&self, passing_stragglers: bool) -> u64 {
        let blocks = |frame: &u64| !(passing_stragglers && self.is_straggler(*frame));
        self.holds.iter().copied().filter(blocks).min().unwrap_or(self.open)
    }

    fn barrier(&mut self) -> Report {
        self.open += 1;
        self.was_entered = false;

        let pooled_before = self.oldest_held(true);
        let retired_before = self.oldest_held(false);
        let is_free =
            |(frame, _): &mut (u64, Id)| *frame < pooled_before && !self.holds.contains(frame);
        let mut due: Vec<(u64, Id)> = self.pooled.extract_if(.., is_free).collect();
        due.extend(self.retired.extract_if(.., |(frame, _)| *frame < retired_before));
        for &(_, id) in &due {
            self.release(id, Setting { top: Sink::Manager, is_draining: true });
        }
        Report { closed: true, released: due.len(), ..self.report(self.open - 1) }
    }

    fn flush(&mut self) -> Report {
        let mut report = self.barrier();
        while self.pooled.iter().chain(&self.retired).any(|&(frame, _)| frame == self.open) {
            let next = self.barrier();
            report = Report { released: report.released + next.released, ..next };
        }
        report
    }

    fn report(&self, frame: u64) -> Report {
        let behind_a_hold = self.oldest_held(false)..self.open;
        Report {
            frame,
            held_back: self.retired.iter().filter(|(at, _)| behind_a_hold.contains(at)).count(),
            stragglers: self.holds.iter().filter(|&&held| self.is_straggler(held)).count(),
            ..Report::default()
        }
    }
}
