//! Scenes that have left the stack and are waiting to be dropped, and the functions that wait for them to be gone.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::scene::{Posted, Scene};
use crate::{FrameReport, PoolManager};

/// A *marker* is a flag that a closure given to `PoolManager::defer` sets. A barrier runs that closure once everything
/// that was retired before it has been released, and the marker has then *passed*. A drain budget may still have put
/// off destroying what the released objects owned. The report's `backlog` is then above zero.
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

/// A waiter whose scenes have been dropped.
struct PendingWaiter {
    marker: Marker,
    /// How many markers must still pass, including `marker`.
    markers_left: u8,
    function: Box<Posted>,
}

/// Scenes and waiters are not `Send`, so they cannot be given to `PoolManager::retire`. Each waits here instead, until
/// a marker that was made when it was added has passed.
#[derive(Default)]
pub(super) struct Departures {
    in_order: VecDeque<(Marker, Departure)>,
    waiters: VecDeque<PendingWaiter>,
}

impl Departures {
    pub(super) fn add(&mut self, departure: Departure, manager: &PoolManager) {
        self.in_order.push_back((Marker::retire(manager), departure));
    }

    /// Drops the scenes that no held frame can still be drawing. Call this after each barrier.
    pub(super) fn advance(&mut self, manager: &PoolManager, report: &FrameReport) {
        for waiter in &mut self.waiters {
            if waiter.markers_left > 0 && waiter.marker.has_passed() && report.backlog == 0 {
                waiter.markers_left -= 1;
                if waiter.markers_left > 0 {
                    waiter.marker = Marker::retire(manager);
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
                    self.waiters.push_back(PendingWaiter {
                        marker: Marker::retire(manager),
                        markers_left: MARKERS_PER_WAITER,
                        function,
                    });
                }
            }
        }
    }

    /// Takes the oldest waiter's function, if all its markers have passed.
    pub(super) fn next_ready(&mut self) -> Option<Box<Posted>> {
        if self.waiters.front()?.markers_left > 0 {
            return None;
        }
        self.waiters.pop_front().map(|waiter| waiter.function)
    }

    /// Takes the next scene or waiter, whether or not its marker has passed.
    pub(super) fn take_any(&mut self) -> Option<Departure> {
        match self.in_order.pop_front() {
            Some((_, departure)) => Some(departure),
            None => self.waiters.pop_front().map(|waiter| Departure::Waiter(waiter.function)),
        }
    }
}
