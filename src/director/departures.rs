//! Scenes that have left the stack and are waiting to be dropped, and the functions that wait for them to be gone.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::scene::{Posted, Scene};
use crate::{FrameReport, PoolManager};

/// A flag that a barrier sets once everything retired before the marker has been released. The marker has then
/// *passed*. A budget may still have put off destroying what those objects owned, which the report's backlog shows.
struct Marker(Arc<OnceLock<()>>);

impl Marker {
    fn retire(manager: &PoolManager) -> Self {
        let flag: Arc<OnceLock<()>> = Arc::default();
        let own = Self(flag.clone());
        manager.defer(move || _ = flag.set(()));
        own
    }

    fn has_passed(&self) -> bool {
        self.0.get().is_some()
    }
}

pub(super) enum Departure {
    Scene(Box<dyn Scene>),
    Waiter(Box<Posted>),
}

/// A *waiter* is a function given to `post_when_scenes_are_gone`. After its scenes are dropped, it waits for one marker
/// to cover the scenes' objects, and for a second to cover whatever those objects' destructors retire.
const MARKERS_PER_WAITER: u8 = 2;

/// Scenes and waiters are not `Send`, so they cannot be retired. Each waits here until a marker that was retired in its
/// place has passed.
#[derive(Default)]
pub(super) struct Departures {
    in_order: VecDeque<(Marker, Departure)>,
    /// Waiters whose scenes have been dropped, each with the number of markers that it must still wait for.
    waiters: VecDeque<(Marker, u8, Box<Posted>)>,
}

impl Departures {
    pub(super) fn add(&mut self, departure: Departure, manager: &PoolManager) {
        self.in_order.push_back((Marker::retire(manager), departure));
    }

    /// Drops the scenes that no held frame can still be drawing. Call this after each barrier.
    pub(super) fn advance(&mut self, manager: &PoolManager, report: &FrameReport) {
        for (marker, left, _) in &mut self.waiters {
            if *left > 0 && marker.has_passed() && report.backlog == 0 {
                *left -= 1;
                if *left > 0 {
                    *marker = Marker::retire(manager);
                }
            }
        }
        while self.in_order.front().is_some_and(|(marker, _)| marker.has_passed()) {
            match self.in_order.pop_front().expect("it was just seen").1 {
                // Dismantling keeps the scene's objects alive past its destructor, which hangs a destructor that
                // waits for one of them to die. So it is used only where a budget calls for it.
                Departure::Scene(scene) if manager.drain_budget().is_some() => {
                    manager.dismantle(scene)
                }
                Departure::Scene(scene) => drop(scene),
                Departure::Waiter(function) => {
                    self.waiters.push_back((Marker::retire(manager), MARKERS_PER_WAITER, function));
                }
            }
        }
    }

    pub(super) fn next_ready(&mut self) -> Option<Box<Posted>> {
        self.waiters.front().filter(|(_, left, _)| *left == 0)?;
        self.waiters.pop_front().map(|(.., function)| function)
    }

    pub(super) fn take_any(&mut self) -> Option<Departure> {
        let next: Option<Departure> = self.in_order.pop_front().map(|(_, departure)| departure);
        next.or_else(|| self.waiters.pop_front().map(|(.., function)| Departure::Waiter(function)))
    }
}
