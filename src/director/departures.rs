//! Scenes on their way out, and the functions that wait for them to be gone.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::scene::{Posted, Scene};
use crate::{FrameReport, PoolManager};

/// Set once all that was retired before it has been released. A budget may have put off what dies
/// with that, which the backlog shows.
struct Marker(Arc<OnceLock<()>>);

impl Marker {
    fn retire(manager: &PoolManager) -> Self {
        let flag: Arc<OnceLock<()>> = Arc::default();
        let own: Self = Self(flag.clone());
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

/// A waiter lets one marker pass for the scenes' objects, and one for what their destructors retire.
const MARKERS_PER_WAITER: u8 = 2;

/// None of these can leave this thread, so each waits here for a marker.
#[derive(Default)]
pub(super) struct Departures {
    in_order: VecDeque<(Marker, Departure)>,
    /// Their scenes have been dropped. Each has so many markers to go.
    waiters: VecDeque<(Marker, u8, Box<Posted>)>,
}

impl Departures {
    pub(super) fn add(&mut self, departure: Departure, manager: &PoolManager) {
        self.in_order.push_back((Marker::retire(manager), departure));
    }

    /// Drops the scenes that no frame can still be drawing. Call it after a barrier.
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
