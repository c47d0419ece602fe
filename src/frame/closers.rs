//! Remembers which call to `Frame::end` closed each frame that is still held.
//!
//! When several holders call `end` on one frame, the first call closes it. The later calls get the source location of
//! that first call in `FrameReport::closed_at`.

use std::panic::Location;

use crate::raw::LockedEpochs;

/// A call to `Frame::end`: the frame that it ends, and its source location.
#[derive(Clone, Copy)]
pub(super) struct EndCall {
    pub(super) frame: u64,
    pub(super) location: &'static Location<'static>,
}

/// The calls, sorted by frame.
#[derive(Default)]
pub(super) struct Closers(Vec<EndCall>);

impl Closers {
    /// Records the call that has just closed its frame. When the list is full, first forgets the frames that are no
    /// longer held.
    pub(super) fn add(&mut self, call: EndCall, epochs: &LockedEpochs<'_>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|old| epochs.first_in_use_from(old.frame) == old.frame);
            // Leave room for as many calls again, so that the cost of the scan above is amortized.
            self.0.shrink_to(self.0.len() * 2 + 4);
            self.0.reserve(self.0.len());
        }
        self.0.push(call);
    }

    pub(super) fn location_of(&self, frame: u64) -> Option<&'static Location<'static>> {
        let index: usize = self.0.binary_search_by_key(&frame, |call| call.frame).ok()?;
        Some(self.0[index].location)
    }
}
