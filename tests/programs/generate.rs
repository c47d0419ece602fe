//! Picks steps that the program's state allows.

use fastrand::Rng;

use crate::model::{Model, Sink};
use crate::step::{Id, Keep, LastAct, Place, Plan, Route, SLOTS, Step, THREADS};
use crate::support::size;

/// How many variants `Step` has.
pub const KINDS: usize = 31;
const ROUTES: [Route; 7] = [
    Route::Release,
    Route::Autorelease,
    Route::Retire,
    Route::Deferred,
    Route::Defer,
    Route::NewGuard,
    Route::NewHold,
];

pub fn step(random: &mut Rng, model: &mut Model, thread: usize) -> Step {
    loop {
        if let Some(step) = try_step(random, model, thread) {
            return step;
        }
    }
}

/// Draws a step. Returns `None` if the step needs something that the program does not have.
fn try_step(random: &mut Rng, model: &mut Model, thread: usize) -> Option<Step> {
    let stack: &[Sink] = &model.stacks[thread];
    let [object, weak, hold, member] =
        [model.refs.len(), model.weaks.len(), model.holds.len(), stack.len()]
            .map(|len| random.choice(0..len));
    // Only a recent key is likely to be of a frame that is still held.
    let key = random.choice(model.keys.len().saturating_sub(3)..model.keys.len());
    let guard = member.filter(|&member| matches!(stack[member], Sink::Guard(_)));
    let place = if random.bool() { guard.map(Place::Guard) } else { hold.map(Place::Frame) };
    let slot = random.usize(..SLOTS);
    Some(match random.u32(..64) {
        0..4 => Step::New(plan(random, model, 0)),
        4..10 => {
            Step::Create { place: place?, plan: plan(random, model, 0), retains: random.bool() }
        }
        10 => Step::Retain(object?),
        11..21 => Step::GiveUp(object?, random.choice(ROUTES)?),
        21..24 => Step::AutoreleaseInto(object?, place?),
        24 => Step::Downgrade(object?),
        25 => Step::UpgradeOnce(weak?),
        26..29 => Step::PushGuard,
        29 => Step::Attach,
        30 => Step::Clear(guard?),
        31..34 => Step::Pop(member?),
        34..37 => Step::Enter,
        37 => Step::CloneHold(hold?),
        38..40 => Step::LetGo(hold?),
        40..43 => Step::End(hold?),
        43 => random.choice([Step::EndFrame, Step::Advance, Step::Flush])?,
        44 => Step::Insert { hold: hold?, plan: plan(random, model, 0) },
        45 => Step::Key { hold: hold?, object: object? },
        46 => Step::Open { hold: hold?, key: key? },
        47 => Step::Store { slot, object: object.filter(|_| random.bool()) },
        48 => Step::Publish([object?, random.usize(..model.refs.len())]),
        49..51 => Step::Load { slot, hold: hold? },
        51..53 => Step::NewIn(place?, plan(random, model, 0)),
        53..57 => {
            // Many small values leave holes that the largest do not fit, so that those overflow.
            let (most, largest): (u32, usize) = random
                .choice(size([(30, 40), (200, 200), (30, 4500)], [(8, 40), (20, 100), (8, 300)]))?;
            let values = (0..random.u32(..most)).map(|_| ballast(random, model, largest));
            Step::Ballast(place?, values.collect())
        }
        57..61 => Step::DropBallast(random.choice(0..model.ballast.len())?),
        61 => Step::RetireInRealTime(object?),
        62 => {
            Step::Swap { slot, object: object.filter(|_| random.bool()), by_update: random.bool() }
        }
        _ => random.choice([Step::LoadRef(slot), Step::Exit])?,
    })
}

fn ballast(random: &mut Rng, model: &mut Model, largest: usize) -> (Id, usize, Keep) {
    model.counts.push(0);
    let keep = match random.u32(..12) {
        0 => Keep::Strong,
        1 => Keep::Weak,
        _ => Keep::No,
    };
    (model.counts.len() - 1, random.usize(..largest), keep)
}

/// Chains stay short, and heirs are never shared. Otherwise where a destructor runs would depend on
/// what is not promised: the depth limit, and the order of one frame's pools.
fn plan(random: &mut Rng, model: &mut Model, generation: u32) -> Plan {
    let id = model.counts.len();
    model.counts.push(0);
    let last_act: LastAct<Box<Plan>> = match random.u32(..10) {
        0 => LastAct::Panic,
        1 if generation == 0 => LastAct::Advance,
        2..5 if generation < 2 => {
            // An heir does not use the last two routes, `NewGuard` and `NewHold`.
            let routes = if generation == 0 { ROUTES.len() } else { ROUTES.len() - 2 };
            let route = ROUTES[random.usize(..routes)];
            LastAct::Hand(route, Box::new(plan(random, model, generation + 1)))
        }
        _ => LastAct::Nothing,
    };
    let adopts = |&object: &usize| {
        generation == 0 && model.children[&model.refs[object]].is_empty() && random.u32(..8) == 0
    };
    Plan { id, last_act, children: (0..model.refs.len()).filter(adopts).collect() }
}

/// The next step towards a program that has nothing left.
pub fn winding_down(model: &Model) -> Option<(usize, Step)> {
    if let Some(thread) = (0..THREADS).find(|&thread| !model.stacks[thread].is_empty()) {
        return Some((thread, Step::Exit));
    }
    let step = if !model.holds.is_empty() {
        Step::LetGo(0)
    } else if !model.ballast.is_empty() {
        Step::DropBallast(0)
    } else if !model.refs.is_empty() {
        Step::GiveUp(0, Route::Release)
    } else if let Some(slot) = (0..SLOTS).find(|&slot| model.seen(slot, u64::MAX).is_some()) {
        Step::Store { slot, object: None }
    } else if model.pooled.len() + model.retired.len() > 0 {
        Step::Flush
    } else {
        return None;
    };
    Some((0, step))
}
