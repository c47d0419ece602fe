//! The stack of scenes, and those that are on their way out.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::requests::{Parcel, Switch};
use super::scene::{Context, Scene};
use crate::{PoolManager, Ref, ThreadBound};

type Flag = Arc<OnceLock<()>>;

struct Placed {
    scene: Box<dyn Scene>,
    /// It has entered, and not exited since. At most one has.
    is_running: bool,
}

/// A hook that panics leaves this whole: the next call carries on from there.
#[derive(Default)]
pub(super) struct SceneStack {
    scenes: Vec<Placed>,
    /// Off the stack, and not yet retired.
    removed: VecDeque<Placed>,
    /// A scene cannot leave this thread, so each waits here for a deferred call to set its flag.
    retired: VecDeque<(Flag, Box<dyn Scene>)>,
    is_unsettled: bool,
}

impl SceneStack {
    pub(super) fn running(&mut self) -> Option<&mut dyn Scene> {
        self.scenes.last_mut().filter(|top| top.is_running).map(|top| &mut *top.scene)
    }

    fn keep(&mut self, len: usize) {
        self.removed.extend(self.scenes.drain(len.min(self.scenes.len())..).rev());
        self.is_unsettled = true;
    }

    /// Changes the stack, and calls no hook. Returns whether that took its last scene away.
    pub(super) fn apply(&mut self, switches: VecDeque<Switch>) -> bool {
        let mut had_scenes: bool = false;
        for switch in switches {
            let len: usize = self.scenes.len();
            had_scenes |= len > 0;
            let (kept, new): (usize, Option<Parcel<dyn Scene>>) = match switch {
                Switch::RunWith(scene) => (0, Some(scene)),
                Switch::Replace(scene) => (len.saturating_sub(1), Some(scene)),
                Switch::Push(scene) => (len, Some(scene)),
                Switch::Pop => (len.saturating_sub(1), None),
                Switch::PopToRoot => (1, None),
            };
            self.keep(kept);
            self.scenes.extend(new.map(|scene| Placed { scene: scene.open(), is_running: false }));
        }
        had_scenes && self.scenes.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.keep(0);
    }

    /// If the top has changed, the old scene exits and the new one enters.
    pub(super) fn settle(&mut self, context: &Context<'_>) {
        if !self.is_unsettled {
            return;
        }
        let covered = self.scenes.iter_mut().rev().skip(1);
        if let Some(old) = self.removed.iter_mut().chain(covered).find(|placed| placed.is_running) {
            old.is_running = false;
            old.scene.exit(context);
        }
        for Placed { scene, .. } in self.removed.drain(..) {
            let released: Flag = Arc::default();
            self.retired.push_back((released.clone(), scene));
            context.frame().manager().defer(move || _ = released.set(()));
        }
        self.is_unsettled = false;
        if let Some(new) = self.scenes.last_mut().filter(|top| !top.is_running) {
            new.is_running = true;
            new.scene.enter(context);
        }
    }

    /// Drops the retired scenes that no frame can still be drawing.
    pub(super) fn drop_released(&mut self, manager: &PoolManager) {
        while self.retired.front().is_some_and(|(released, _)| released.get().is_some()) {
            manager.dismantle(self.retired.pop_front());
        }
    }

    /// Leaves every scene that is off the stack to the manager, which may outlive the director.
    pub(super) fn hand_over(&mut self, manager: &PoolManager) {
        let retired = self.retired.drain(..).map(|(_, scene)| scene);
        for scene in retired.chain(self.removed.drain(..).map(|placed| placed.scene)) {
            manager.retire(Ref::new(ThreadBound::new(scene)));
        }
    }
}
