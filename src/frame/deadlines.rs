//! How long barriers wait for a frame that is held.
//!
//! A frame becomes **due** once it and `max_held_frames` later frames have closed. `end_frame` and `Frame::end` then
//! wait for its holds. If the frame is still held `barrier_timeout` after it fell due, it is **overdue**, and barriers
//! stop waiting. A hold on an overdue frame is a **straggler**.
//!
//! | A closed frame that is held and | `end_frame` waits | Later frames' pools are blocked |
//! |---|---|---|
//! | not yet due | No | Yes |
//! | due, but not overdue | Yes | Yes, unless the queue is overloaded |
//! | overdue | No | No |
//!
//! In every case, the ledger keeps the frame's own pools, and everything that was retired in that frame or later.

use std::collections::VecDeque;
use std::time::Duration;

use super::report::Straggler;
use super::settings::Settings;
use crate::clock;
use crate::raw::LockedEpochs;

/// A report lists no more stragglers than this, so that a barrier's time does not grow with their number.
const MOST_STRAGGLERS_REPORTED: usize = 100;

#[derive(Default)]
pub(super) struct Deadlines {
    /// The frames that were held when they fell due, oldest first, each with the time at which it becomes overdue. An
    /// entry is removed once its frame is found to be overdue or no longer held.
    due: VecDeque<(u64, Duration)>,
    /// Every frame before this one is due.
    first_not_due: u64,
}

fn is_held(epochs: &LockedEpochs<'_>, closed_frame: u64) -> bool {
    epochs.first_in_use_from(closed_frame) == closed_frame
}

impl Deadlines {
    /// Sets a deadline for the frame that has just fallen due, if it is held. Call this after each frame closes.
    #[inline]
    pub(super) fn note_close(&mut self, epochs: &LockedEpochs<'_>, settings: &Settings) {
        self.first_not_due = epochs.open_frame().saturating_sub(settings.max_held_frames);
        if let Some(frame) = self.first_not_due.checked_sub(1)
            && is_held(epochs, frame)
        {
            self.add(frame, clock::now().saturating_add(settings.barrier_timeout), epochs);
        }
    }

    fn add(&mut self, frame: u64, deadline: Duration, epochs: &LockedEpochs<'_>) {
        if self.due.len() == self.due.capacity() {
            // `oldest_not_overdue` removes entries only from the front. While the front frame stays held, the entries
            // of later frames that are no longer held would otherwise pile up.
            self.due.retain(|&(frame, _)| is_held(epochs, frame));
            self.due.reserve(self.due.len());
        }
        self.due.push_back((frame, deadline));
    }

    #[inline]
    pub(super) fn first_not_due(&self) -> u64 {
        self.first_not_due
    }

    /// The oldest held frame that is due and not overdue, and the time that it has left.
    pub(super) fn oldest_not_overdue(
        &mut self,
        epochs: &LockedEpochs<'_>,
    ) -> Option<(u64, Duration)> {
        while let Some(&(frame, deadline)) = self.due.front() {
            if is_held(epochs, frame) {
                let time_left: Duration = deadline.saturating_sub(clock::now());
                if !time_left.is_zero() {
                    return Some((frame, time_left));
                }
            }
            self.due.pop_front();
        }
        None
    }

    /// Returns a frame number such that every held frame before it is overdue.
    fn first_not_overdue(&mut self, epochs: &LockedEpochs<'_>) -> u64 {
        self.oldest_not_overdue(epochs).map_or(self.first_not_due, |(frame, _)| frame)
    }

    /// Returns the oldest held frame that later frames' pools must wait for, or the open frame if there is none.
    ///
    /// Pools drain in the order of their frames, but they do not wait for a frame that is overdue. `is_overloaded` says
    /// that the blocked batches have reached `MOST_BLOCKED_LOAD`, and the pools then do not wait for any frame that is
    /// due. Otherwise a thread that is briefly descheduled while it holds a frame could make memory grow without limit.
    pub(super) fn first_blocking_frame(
        &mut self,
        epochs: &LockedEpochs<'_>,
        is_overloaded: bool,
    ) -> u64 {
        let passed: u64 =
            if is_overloaded { self.first_not_due } else { self.first_not_overdue(epochs) };
        epochs.first_in_use_from(passed)
    }

    /// The oldest stragglers.
    pub(super) fn stragglers(&mut self, epochs: &LockedEpochs<'_>) -> Vec<Straggler> {
        let holds = epochs.holds_before(self.first_not_overdue(epochs));
        holds.take(MOST_STRAGGLERS_REPORTED).cloned().map(Straggler::at).collect()
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        self.due.shrink_to(capacity.max(self.due.len() * 2));
    }
}
