//! The stack of scenes, and the hooks that a change to it calls.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;

use super::departures::{Departure, Departures};
use super::inbox::{Parcel, Pause, Switch};
use super::scene::{self, Context, ExitReason, Posted, Scene};
use crate::scene::{RunArguments, Scheduler, Turn};

/// A scene, and what the stack keeps for it.
struct StackedScene {
    scene: Box<dyn Scene>,
    /// Identifies the scene as the owner of the jobs that it adds to the director's scheduler. It is never zero.
    number: u64,
    /// The scene's own jobs.
    jobs: Scheduler,
    is_on_top: bool,
    /// The scene has entered, and has not exited since.
    is_running: bool,
    /// The scene has entered at some time, and has not been cleaned up.
    has_entered: bool,
    /// Whether the scene has been updated since it was last covered or paused. If so, `interpolation` is copied from
    /// the director in each loop. If not, it keeps its last value.
    is_advancing: bool,
    interpolation: f32,
    /// Results from scenes that were popped, which this scene has yet to receive.
    results: VecDeque<Box<dyn Any>>,
}

impl StackedScene {
    fn new(scene: Box<dyn Scene>, number: u64) -> Self {
        Self {
            scene,
            number,
            jobs: Scheduler::new(),
            is_on_top: false,
            is_running: false,
            has_entered: false,
            is_advancing: false,
            interpolation: 1.0,
            results: VecDeque::new(),
        }
    }

    /// Calls one of the scene's hooks, with a context that describes this scene.
    fn call(&mut self, context: &Context<'_>, hook: impl FnOnce(&mut dyn Scene, &Context<'_>)) {
        let own = Context {
            scene_jobs: Some(&self.jobs),
            is_on_top: self.is_on_top,
            interpolation: self.interpolation,
            ..*context
        };
        context.scheduler.with_owner(self.number, || hook(&mut *self.scene, &own));
    }

    fn enter(&mut self, context: &Context<'_>) {
        if !mem::replace(&mut self.is_running, true) {
            self.has_entered = true;
            self.call(context, |scene, context| scene.enter(context));
        }
    }

    fn exit(&mut self, context: &Context<'_>, reason: ExitReason) {
        if mem::take(&mut self.is_running) {
            self.is_advancing = false;
            let context = Context { exit_reason: Some(reason), ..*context };
            self.call(&context, |scene, context| scene.exit(context));
        }
    }

    fn is_updated_during(&self, pause: Pause) -> bool {
        self.is_running && (pause == Pause::None || (pause == Pause::ExceptTop && self.is_on_top))
    }

    fn run_jobs(&mut self, context: &Context<'_>, arguments: RunArguments<'_>) {
        self.call(context, |scene, context| {
            let scene = RefCell::new(scene);
            let host = |job: &mut dyn Any, turn: &Turn<'_>| {
                scene::call_job(&mut **scene.borrow_mut(), job, context, turn);
            };
            let time_scale: f64 = context.scheduler.time_scale();
            context.scene_scheduler().run_with(RunArguments {
                time_scale,
                host: Some(&host),
                ..arguments
            });
        });
    }
}

/// The stack changes in two steps: `apply` rearranges the scenes, and `settle` calls the hooks that the change
/// requires. If a hook panics, the stack stays consistent, and the next `settle` continues after that hook.
#[derive(Default)]
pub(super) struct SceneStack {
    scenes: Vec<StackedScene>,
    /// Scenes that are off the stack and not yet retired. `waiters` are the functions that wait for them to be gone.
    removed: VecDeque<StackedScene>,
    waiters: Vec<Box<Posted>>,
    pub(super) departures: Departures,
    is_changed: bool,
    /// The index of the lowest scene that was running after the last `settle`.
    first_running: usize,
    last_number: u64,
}

impl SceneStack {
    /// The index of the lowest scene that is drawn or running, when `reaches` is `Scene::draws_below` or
    /// `Scene::updates_below`. That is the highest scene for which `reaches` returns `false`, or 0 if there is none.
    fn lowest(&self, reaches: fn(&dyn Scene) -> bool) -> usize {
        self.scenes.iter().rposition(|stacked| !reaches(&*stacked.scene)).unwrap_or(0)
    }

    /// The number of the top scene. With no scene, it is a number that owns no jobs.
    pub(super) fn top_number(&self) -> u64 {
        self.scenes.last().map_or(0, |stacked| stacked.number)
    }

    /// Brings each scene's interpolation up to date, unless that scene has not been updated since it was last covered
    /// or paused.
    pub(super) fn interpolate(&mut self, interpolation: f32, pause: Pause) {
        for stacked in self.scenes.iter_mut().skip(self.first_running) {
            stacked.is_advancing &= stacked.is_updated_during(pause);
            if stacked.is_advancing {
                stacked.interpolation = interpolation;
            }
        }
    }

    /// Updates each scene that `pause` allows, from the lowest up. A scene's jobs run right after its update.
    pub(super) fn update(
        &mut self,
        context: &Context<'_>,
        arguments: RunArguments<'_>,
        pause: Pause,
    ) {
        let running = self.scenes.iter_mut().skip(self.first_running);
        for stacked in running.filter(|stacked| stacked.is_updated_during(pause)) {
            stacked.is_advancing = true;
            stacked.interpolation = context.interpolation;
            stacked.call(context, |scene, context| scene.update(context, arguments.delta));

            // The update may have asked for a pause.
            let pause = context.handle.0.lock().pause;
            if stacked.is_updated_during(pause) {
                stacked.run_jobs(context, arguments);
            }
        }
    }

    pub(super) fn draw(&mut self, context: &Context<'_>) {
        let first: usize = self.lowest(Scene::draws_below);
        for stacked in self.scenes[first..].iter_mut().filter(|stacked| stacked.has_entered) {
            stacked.call(context, |scene, context| scene.draw(context));
        }
    }

    pub(super) fn drop_ended_jobs(&self) {
        for stacked in &self.scenes {
            stacked.jobs.drop_ended();
        }
    }

    /// Keeps the lowest `len` scenes, takes the rest off the stack, and then pushes `new`.
    fn keep(&mut self, len: usize, new: Option<Box<dyn Scene>>) {
        if let Some(top) = self.scenes.last_mut() {
            top.is_on_top = false;
        }
        self.removed.extend(self.scenes.drain(len.min(self.scenes.len())..).rev());
        if let Some(scene) = new {
            self.last_number += 1;
            self.scenes.push(StackedScene::new(scene, self.last_number));
        }
        if let Some(top) = self.scenes.last_mut() {
            top.is_on_top = true;
        }
        self.is_changed = true;
    }

    /// Changes the stack without calling any hook. Returns whether the changes removed the last scene.
    pub(super) fn apply(&mut self, switches: VecDeque<Switch<dyn Scene, Posted>>) -> bool {
        let mut had_scenes = false;
        // Results with no scene beneath to receive them. They are dropped after every switch has been applied.
        let mut unreceived: Vec<Box<dyn Any>> = Vec::new();
        for switch in switches {
            let len = self.scenes.len();
            had_scenes |= len > 0;
            let (kept, new): (usize, Option<Parcel<dyn Scene>>) = match switch {
                Switch::RunWith(scene) => (0, Some(scene)),
                Switch::Replace(scene) => (len.saturating_sub(1), Some(scene)),
                Switch::Push(scene) => (len, Some(scene)),
                Switch::Pop(result) => {
                    if let Some(result) = result {
                        match len.checked_sub(2) {
                            Some(beneath) => self.scenes[beneath].results.push_back(result.open()),
                            None => unreceived.push(result.open()),
                        }
                    }
                    (len.saturating_sub(1), None)
                }
                Switch::PopToRoot => (1, None),
                Switch::WhenGone(function) => {
                    self.waiters.push(function.open());
                    (len, None)
                }
            };
            self.keep(kept, new.map(Parcel::open));
        }
        had_scenes && self.scenes.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.keep(0, None);
    }

    pub(super) fn is_settled(&self) -> bool {
        !self.is_changed
            && self.first_running == self.lowest(Scene::updates_below)
            && self.scenes[self.lowest(Scene::draws_below)..]
                .iter()
                .all(|stacked| stacked.has_entered)
    }

    /// Calls `exit` on the scenes that no longer run, from the top down. Then calls `enter` on those that now run, from
    /// the lowest up.
    pub(super) fn settle(&mut self, context: &Context<'_>) {
        self.is_changed = true;
        while let Some(old) = self.removed.front_mut() {
            old.exit(context, ExitReason::Removed);
            if mem::take(&mut old.has_entered) {
                old.call(context, |scene, context| scene.cleanup(context));
            }
            old.jobs.cancel_all();
            let old: StackedScene = self.removed.pop_front().expect("it was just seen");
            self.departures.add(Departure::Scene(old.scene), context.frame().manager());
        }
        for waiter in self.waiters.drain(..) {
            self.departures.add(Departure::Waiter(waiter), context.frame().manager());
        }

        let first_running: usize = self.lowest(Scene::updates_below);
        let first_drawn: usize = self.lowest(Scene::draws_below);
        let (covered, running): (&mut [StackedScene], &mut [StackedScene]) =
            self.scenes.split_at_mut(first_running);
        for stacked in covered.iter_mut().rev() {
            stacked.exit(context, ExitReason::Covered);
        }
        // No scene is drawn before it has entered, even if it was covered from the start.
        for stacked in covered.iter_mut().skip(first_drawn).filter(|stacked| !stacked.has_entered) {
            stacked.enter(context);
            stacked.exit(context, ExitReason::Covered);
        }

        self.first_running = first_running;
        for stacked in running {
            stacked.enter(context);
            while let Some(result) = stacked.results.pop_front() {
                stacked.call(context, |scene, context| scene.receive(context, result));
            }
        }
        self.is_changed = false;
    }
}
