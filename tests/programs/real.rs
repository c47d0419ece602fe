//! Runs each step with ebbpool, on the thread that it names.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ebbpool::{
    Attachment, AutoreleasePool, Borrowed, Frame, FrameReport, Key, OptionSlot, Pool, PoolManager,
    Publication, RealtimeHandle, Ref, Weak,
};

use crate::step::{Keep, Outcome, Place, Report, SLOTS, Step, THREADS};
use crate::thing::{Planned, Thing, World};

enum Member {
    Guard(AutoreleasePool),
    Manager { _attachment: Attachment },
}

impl Member {
    fn guard(&self) -> Option<&AutoreleasePool> {
        if let Self::Guard(guard) = self { Some(guard) } else { None }
    }
}

/// A plain value, and the byte that it is full of.
type Ballast = (u8, Weak<[u8]>, Option<Ref<[u8]>>);

/// What the program has, on whichever thread.
struct Lists {
    refs: Vec<Ref<Thing>>,
    weaks: Vec<Weak<Thing>>,
    ballast: Vec<Ballast>,
    realtime: RealtimeHandle,
    holds: Vec<Frame>,
    keys: Vec<Key<Thing>>,
    slots: [OptionSlot<Thing>; SLOTS],
    world: Arc<World>,
}

fn pool<'a>(place: Place, stack: &'a [Member], holds: &'a [Frame]) -> &'a Pool {
    match place {
        Place::Guard(member) => stack[member].guard().unwrap(),
        Place::Frame(hold) => holds[hold].pool(),
    }
}

fn count_if_whole(weak: &Weak<[u8]>, byte: u8) -> usize {
    let is_whole = |bytes: Ref<[u8]>| bytes.iter().step_by(7).all(|&each| each == byte);
    assert!(weak.upgrade().is_none_or(is_whole), "a survivor was overwritten");
    weak.strong_count()
}

/// `None` if a destructor panicked as it was planned to.
fn survive<R>(work: impl FnOnce() -> R) -> Option<R> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => Some(result),
        Err(payload) => {
            assert!(payload.is::<Planned>());
            None
        }
    }
}

impl Lists {
    fn run(&mut self, stack: &mut Vec<Member>, step: &Step) -> Outcome {
        let result = survive(|| self.apply(stack, step));
        let mut died: Vec<usize> = std::mem::take(&mut self.world.died.lock().unwrap());
        died.sort_unstable();
        Outcome {
            died,
            panicked: result.is_none(),
            report: result.flatten().map(|report| Report {
                frame: report.frame,
                closed: report.closed,
                released: report.released,
                held_back: report.held_back,
                stragglers: report.stragglers.len(),
            }),
            refs: self.refs.iter().map(|object| (object.id, Ref::strong_count(object))).collect(),
            ballast: self
                .ballast
                .iter()
                .map(|(byte, weak, _)| count_if_whole(weak, *byte))
                .collect(),
            pending: stack.iter().filter_map(Member::guard).map(|guard| guard.len()).collect(),
        }
    }

    fn apply(&mut self, stack: &mut Vec<Member>, step: &Step) -> Option<FrameReport> {
        let Self { refs, weaks, ballast, realtime, holds, keys, slots, world } = self;
        let manager = &world.manager;
        match *step {
            Step::New(ref plan) => refs.push(Ref::new(Thing::new(plan, refs, world))),
            Step::Create { place, ref plan, retains } => {
                let made = pool(place, stack, holds).create(Thing::new(plan, refs, world));
                if retains {
                    refs.push(made.retain());
                }
            }
            Step::NewIn(place, ref plan) => {
                refs.push(Ref::new_in(Thing::new(plan, refs, world), pool(place, stack, holds)));
            }
            Step::Ballast(place, ref values) => {
                for &(id, size, keep) in values {
                    let made = pool(place, stack, holds).create_slice(vec![id as u8; size]);
                    if keep != Keep::No {
                        let strong = (keep == Keep::Strong).then(|| made.retain());
                        ballast.push((id as u8, Borrowed::downgrade(made), strong));
                    }
                }
            }
            Step::DropBallast(index) => drop(ballast.remove(index)),
            Step::RetireInRealTime(object) => {
                assert!(realtime.try_retire(refs.remove(object)).is_ok())
            }
            Step::Swap { slot, object, by_update } => {
                let new = || object.map(|at| refs[at].clone());
                let old =
                    if by_update { slots[slot].update(|_| new()) } else { slots[slot].swap(new()) };
                refs.extend(old);
            }
            Step::Retain(object) => refs.push(Ref::retain(&refs[object])),
            Step::GiveUp(object, route) => world.hand(route, refs.remove(object)),
            Step::AutoreleaseInto(object, place) => {
                pool(place, stack, holds).autorelease(refs.remove(object));
            }
            Step::Downgrade(object) => weaks.push(Ref::downgrade(&refs[object])),
            Step::UpgradeOnce(weak) => refs.extend(weaks.remove(weak).upgrade()),
            Step::PushGuard => stack.push(Member::Guard(AutoreleasePool::new())),
            Step::Attach => stack.push(Member::Manager { _attachment: manager.attach() }),
            Step::Clear(member) => {
                let Member::Guard(guard) = &mut stack[member] else { unreachable!() };
                guard.clear();
            }
            Step::Pop(member) => drop(stack.remove(member)),
            Step::Enter => holds.push(manager.enter()),
            Step::CloneHold(hold) => holds.push(holds[hold].clone()),
            Step::LetGo(hold) => drop(holds.remove(hold)),
            Step::End(hold) => return Some(holds.remove(hold).end()),
            Step::EndFrame => return Some(manager.end_frame()),
            Step::Advance => return Some(manager.advance()),
            Step::Flush => return Some(manager.flush()),
            Step::Insert { hold, ref plan } => {
                keys.push(holds[hold].insert(Thing::new(plan, refs, world)));
            }
            Step::Key { hold, object } => keys.push(holds[hold].key(Ref::borrowed(&refs[object]))),
            Step::Open { hold, key } => {
                refs.extend(holds[hold].get(keys[key]).map(Borrowed::retain));
            }
            Step::Store { slot, object } => slots[slot].store(object.map(|at| refs[at].clone())),
            Step::Publish(objects) => {
                let mut publication = Publication::new(manager);
                for (slot, object) in slots.iter().zip(objects) {
                    publication.store_option(slot, Some(refs[object].clone()));
                }
                publication.commit();
            }
            Step::Load { slot, hold } => {
                refs.extend(slots[slot].load(&holds[hold]).map(Borrowed::retain));
            }
            Step::LoadRef(slot) => refs.extend(slots[slot].load_ref()),
            // Once one guard has panicked, the others drain while the thread unwinds.
            Step::Exit => stack.clear(),
        }
        None
    }
}

struct Actor {
    steps: Sender<Step>,
    outcomes: Receiver<Outcome>,
    thread: JoinHandle<()>,
}

impl Actor {
    fn spawn(lists: &Arc<Mutex<Lists>>) -> Self {
        let (steps, inbox) = mpsc::channel();
        let (outbox, outcomes) = mpsc::channel();
        let lists = lists.clone();
        let thread = thread::spawn(move || {
            let _instead_of_the_global = lists.lock().unwrap().world.manager.attach();
            let mut stack: Vec<Member> = Vec::new();
            for step in inbox {
                outbox.send(lists.lock().unwrap().run(&mut stack, &step)).unwrap();
            }
        });
        Self { steps, outcomes, thread }
    }

    fn join(self) {
        drop(self.steps);
        self.thread.join().unwrap();
    }
}

pub struct Real {
    actors: Vec<Actor>,
    lists: Arc<Mutex<Lists>>,
}

impl Real {
    pub fn new(max_held_frames: u64) -> Self {
        let manager = PoolManager::builder()
            .max_held_frames(max_held_frames as usize)
            .barrier_timeout(Duration::ZERO)
            .build();
        let lists = Arc::new(Mutex::new(Lists {
            refs: Vec::new(),
            weaks: Vec::new(),
            ballast: Vec::new(),
            realtime: manager.realtime(250),
            holds: Vec::new(),
            keys: Vec::new(),
            slots: std::array::from_fn(|_| OptionSlot::new(&manager, None)),
            world: Arc::new(World { manager, died: Mutex::default() }),
        }));
        Self { actors: (0..THREADS).map(|_| Actor::spawn(&lists)).collect(), lists }
    }

    pub fn run(&mut self, thread: usize, step: Step) -> Outcome {
        let exits = matches!(step, Step::Exit);
        self.actors[thread].steps.send(step).unwrap();
        let outcome = self.actors[thread].outcomes.recv().unwrap();
        if exits {
            std::mem::replace(&mut self.actors[thread], Actor::spawn(&self.lists)).join();
        }
        outcome
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        if thread::panicking() {
            // A failed program still has destructors that panic, which would hide its message.
            std::mem::forget((std::mem::take(&mut self.actors), self.lists.clone()));
        }
        self.actors.drain(..).for_each(Actor::join);
    }
}
