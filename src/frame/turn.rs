//! Which barrier drains, when several threads run barriers at once.
//!
//! One barrier at a time has the **turn**, and is the **leader**, so that batches are released oldest first. A barrier
//! that finds the turn taken has already closed its frame, and queued the batches that were ready. What it does next
//! depends on its kind:
//!
//! - An `advance` does not wait. If the admitted batches have reached `LOAD_THAT_NEEDS_ASSISTANTS`, it becomes an
//!   **assistant**: it drains alongside the leader, until the batches are below that limit or its budget is spent. So
//!   draining keeps up with any number of threads that make garbage. Otherwise it leaves its batches in the queue.
//! - An `end_frame` or a `flush` waits for the turn, for at most `barrier_timeout`. If the turn is still taken after
//!   that, it does as an `advance` does.

use std::time::Duration;

use super::budget::{DrainProgress, Stretch};
use super::queue::BatchQueue;
use super::settings::Settings;
use crate::raw::sync::unique_id;

/// The right to take batches from the queue.
#[derive(Clone, Copy)]
pub(super) enum DrainRole {
    /// `arrived` is the number of counts admitted to the queue since the previous leader began.
    Leader { arrived: usize },
    /// The number identifies the assistant, and is higher than any earlier assistant's.
    Assistant(u64),
}

/// How a barrier's drain went.
pub(super) struct DrainOutcome {
    pub(super) released: usize,
    pub(super) time: Duration,
    /// Whether the drain finished its batches and their cascades. Cascades that earlier drains left may still remain.
    pub(super) caught_up: bool,
}

#[derive(Default)]
pub(super) struct DrainTurn {
    is_taken: bool,
    /// The numbers of the running assistants, oldest first.
    assistants: Vec<u64>,
    /// Set while a `flush` waits for its assistants, so that no new one takes a batch in the meantime.
    pub(super) refuses_assistants: bool,
    pub(super) stretch: Stretch,
    /// The mean time to release a count in the last leader's drain. Only a parallel drain uses it.
    pub(super) time_per_count: Duration,
}

impl DrainTurn {
    #[inline]
    pub(super) fn is_taken(&self) -> bool {
        self.is_taken
    }

    #[inline]
    pub(super) fn is_anyone_draining(&self) -> bool {
        self.is_taken || !self.assistants.is_empty()
    }

    pub(super) fn newest_assistant(&self) -> Option<u64> {
        self.assistants.last().copied()
    }

    pub(super) fn has_assistant_up_to(&self, number: u64) -> bool {
        self.assistants.first().is_some_and(|&oldest| oldest <= number)
    }

    /// Makes the caller the leader, or else an assistant. Returns `None` if there is a leader already, and either too
    /// few batches are waiting to need an assistant or `refuses_assistants` is set.
    pub(super) fn take_role(&mut self, queue: &mut BatchQueue) -> Option<DrainRole> {
        if !self.is_taken {
            self.is_taken = true;
            return Some(DrainRole::Leader { arrived: queue.take_arrivals() });
        }
        if self.refuses_assistants || !queue.needs_assistants() {
            return None;
        }
        let number: u64 = unique_id();
        self.assistants.push(number);
        Some(DrainRole::Assistant(number))
    }

    /// Ends the caller's role. For a leader, also updates `time_per_count` and `stretch` from the drain's outcome.
    pub(super) fn end_role(
        &mut self,
        role: DrainRole,
        outcome: DrainOutcome,
        queue: &BatchQueue,
        settings: &Settings,
    ) {
        let arrived: usize = match role {
            DrainRole::Leader { arrived } => arrived,
            DrainRole::Assistant(number) => {
                self.assistants.retain(|&other| other != number);
                return;
            }
        };
        self.is_taken = false;

        if settings.parallel_drain
            && let Ok(released @ 1..) = u32::try_from(outcome.released)
        {
            self.time_per_count = outcome.time / released;
        }
        if let Some(budget) = settings.drain_budget {
            let is_gaining: bool = outcome.caught_up || arrived == 0 || outcome.released > arrived;
            self.stretch
                .record(budget, DrainProgress::of(queue.has_work(), is_gaining, outcome.time));
        }
    }
}
