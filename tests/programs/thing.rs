//! The object that the programs make, and its destructor.

use std::sync::{Arc, Mutex};

use ebbpool::{AutoreleasePool, Deferred, PoolManager, Ref};

use crate::step::{Id, LastAct, Plan, Route};

/// The panic of a destructor that was planned to panic.
pub struct Planned;

pub struct World {
    pub manager: PoolManager,
    pub died: Mutex<Vec<Id>>,
}

impl World {
    pub fn hand(&self, route: Route, object: Ref<Thing>) {
        match route {
            Route::Release => Ref::release(object),
            Route::Autorelease => Ref::autorelease(object),
            Route::Retire => self.manager.retire(object),
            Route::Deferred => drop(Deferred::new(&self.manager, object)),
            Route::Defer => self.manager.defer(move || drop(object)),
            Route::NewGuard => _ = AutoreleasePool::new().autorelease(object),
            Route::NewHold => _ = self.manager.enter().autorelease(object),
        }
    }
}

pub struct Thing {
    pub id: Id,
    last_act: LastAct<Ref<Thing>>,
    _children: Vec<Ref<Thing>>,
    world: Arc<World>,
}

impl Thing {
    pub fn new(plan: &Plan, refs: &[Ref<Self>], world: &Arc<World>) -> Self {
        Self {
            id: plan.id,
            last_act: plan.last_act.map(|heir| Ref::new(Self::new(heir, refs, world))),
            _children: plan.children.iter().map(|&child| refs[child].clone()).collect(),
            world: world.clone(),
        }
    }
}

impl Drop for Thing {
    fn drop(&mut self) {
        self.world.died.lock().unwrap().push(self.id);
        match std::mem::take(&mut self.last_act) {
            LastAct::Nothing => {}
            LastAct::Panic => std::panic::resume_unwind(Box::new(Planned)),
            LastAct::Advance => _ = self.world.manager.advance(),
            LastAct::Hand(route, heir) => self.world.hand(route, heir),
        }
    }
}
