//! Where each `Frame` in existence was made, for the report of stragglers.

#![deny(unsafe_code)]

use super::report::Straggler;

/// A slab. Each hold is kept as the report that it would get.
#[derive(Default)]
pub(super) struct Holds {
    places: Vec<Option<Straggler>>,
    vacant: Vec<usize>,
}

impl Holds {
    pub(super) fn insert(&mut self, hold: Straggler) -> usize {
        let place: usize = self.vacant.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() - 1
        });
        self.places[place] = Some(hold);
        place
    }

    pub(super) fn remove(&mut self, place: usize) {
        self.places[place] = None;
        self.vacant.push(place);
    }

    /// The holds on frames before `frame`, oldest frame first.
    pub(super) fn before(&self, frame: u64) -> Vec<Straggler> {
        let mut holds: Vec<Straggler> =
            self.places.iter().flatten().filter(|hold| hold.frame < frame).cloned().collect();
        holds.sort_by_key(|hold| hold.frame);
        holds
    }
}
