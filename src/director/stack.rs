//! The stack of scenes, and the hooks that a change to it calls.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use super::departures::{Departure, Departures};
use super::inbox::{Parcel, Switch};
use super::scene::{Context, ExitReason, Posted, Scene};

struct Placed {
    scene: Box<dyn Scene>,
    /// It has entered, and not exited since.
    is_running: bool,
    /// It has entered at some time, and has not been cleaned up.
    has_entered: bool,
    results: VecDeque<Box<dyn Any>>,
}

impl Placed {
    fn enter(&mut self, context: &Context<'_>) {
        if !mem::replace(&mut self.is_running, true) {
            self.has_entered = true;
            self.scene.enter(context);
        }
    }

    fn exit(&mut self, context: &Context<'_>, reason: ExitReason) {
        if mem::take(&mut self.is_running) {
            self.scene.exit(&Context { exit_reason: Some(reason), ..*context });
        }
    }
}

/// A hook that panics leaves this whole: the next call carries on from there.
#[derive(Default)]
pub(super) struct SceneStack {
    scenes: Vec<Placed>,
    /// Off the stack and not yet retired, and the functions that wait for those.
    removed: VecDeque<Placed>,
    waiters: Vec<Box<Posted>>,
    pub(super) departures: Departures,
    is_changed: bool,
    /// The lowest scene that ran when it was last settled.
    first_running: usize,
}

impl SceneStack {
    /// The lowest scene that each one above it `reaches` down to.
    fn lowest(&self, reaches: fn(&dyn Scene) -> bool) -> usize {
        self.scenes.iter().rposition(|placed| !reaches(&*placed.scene)).unwrap_or(0)
    }

    /// Updates the running scenes from the lowest up, or only the top one.
    pub(super) fn update(&mut self, context: &Context<'_>, delta: Duration, only_top: bool) {
        let first: usize =
            if only_top { self.scenes.len().saturating_sub(1) } else { self.first_running };
        let running = self.scenes.iter_mut().skip(first).filter(|placed| placed.is_running);
        running.for_each(|placed| placed.scene.update(context, delta));
    }

    pub(super) fn draw(&mut self, context: &Context<'_>) {
        let first: usize = self.lowest(Scene::draws_below);
        let drawn = self.scenes[first..].iter_mut().filter(|placed| placed.has_entered);
        drawn.for_each(|placed| placed.scene.draw(context));
    }

    fn keep(&mut self, len: usize) {
        self.removed.extend(self.scenes.drain(len.min(self.scenes.len())..).rev());
        self.is_changed = true;
    }

    /// Changes the stack, and calls no hook. Returns whether that took its last scene away.
    pub(super) fn apply(&mut self, switches: VecDeque<Switch<dyn Scene, Posted>>) -> bool {
        let (mut had_scenes, mut unreceived): (bool, Vec<Box<dyn Any>>) = (false, Vec::new());
        for switch in switches {
            let len: usize = self.scenes.len();
            had_scenes |= len > 0;
            let (kept, new): (usize, Option<Parcel<dyn Scene>>) = match switch {
                Switch::RunWith(scene) => (0, Some(scene)),
                Switch::Replace(scene) => (len.saturating_sub(1), Some(scene)),
                Switch::Push(scene) => (len, Some(scene)),
                Switch::Pop(result) => {
                    match len.checked_sub(2) {
                        Some(beneath) => {
                            self.scenes[beneath].results.extend(result.map(Parcel::open))
                        }
                        None => unreceived.extend(result.map(Parcel::open)),
                    }
                    (len.saturating_sub(1), None)
                }
                Switch::PopToRoot => (1, None),
                Switch::WhenGone(function) => {
                    self.waiters.push(function.open());
                    (len, None)
                }
            };
            self.keep(kept);
            let (is_running, has_entered, results) = Default::default();
            self.scenes.extend(new.map(|scene| Placed {
                scene: scene.open(),
                is_running,
                has_entered,
                results,
            }));
        }
        had_scenes && self.scenes.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.keep(0);
    }

    pub(super) fn is_settled(&self) -> bool {
        !self.is_changed
            && self.first_running == self.lowest(Scene::updates_below)
            && self.scenes[self.lowest(Scene::draws_below)..]
                .iter()
                .all(|placed| placed.has_entered)
    }

    /// Scenes that no longer run exit, from the top down. Then those that do enter, from the lowest up.
    pub(super) fn settle(&mut self, context: &Context<'_>) {
        self.is_changed = true;
        while let Some(old) = self.removed.front_mut() {
            old.exit(context, ExitReason::Removed);
            if mem::take(&mut old.has_entered) {
                old.scene.cleanup(context);
            }
            let old: Placed = self.removed.pop_front().expect("it was just seen");
            self.departures.add(Departure::Scene(old.scene), context.frame().manager());
        }
        for waiter in self.waiters.drain(..) {
            self.departures.add(Departure::Waiter(waiter), context.frame().manager());
        }
        let (first_running, first_drawn): (usize, usize) =
            (self.lowest(Scene::updates_below), self.lowest(Scene::draws_below));
        let (covered, running): (&mut [Placed], &mut [Placed]) =
            self.scenes.split_at_mut(first_running);
        covered.iter_mut().rev().for_each(|placed| placed.exit(context, ExitReason::Covered));
        // No scene is drawn before it has entered, even if it was covered from the start.
        for placed in covered.iter_mut().skip(first_drawn).filter(|placed| !placed.has_entered) {
            placed.enter(context);
            placed.exit(context, ExitReason::Covered);
        }
        self.first_running = first_running;
        for placed in running {
            placed.enter(context);
            while let Some(result) = placed.results.pop_front() {
                placed.scene.receive(context, result);
            }
        }
        self.is_changed = false;
    }
}
