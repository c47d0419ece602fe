//! The set of objects that a pool has recently retained to back a `Key`.
//!
//! `Pool::keep` checks this set, so that making many keys to one object does not add a count for each.

const PLACE_BITS: u32 = 9;
const PLACES: usize = 1 << PLACE_BITS;

/// An exact set of up to 256 addresses, which is cleared when it is full.
///
/// The pool holds a count of each object in the set, so none of the addresses can be reused for another object.
/// Memory safety depends on this: a false hit would produce a key that no count keeps alive.
#[derive(Default)]
pub(super) struct Keyed {
    /// A hash table with open addressing, in which 0 is an empty slot. It is allocated at the first insert.
    places: Option<Box<[usize; PLACES]>>,
    len: usize,
}

impl Keyed {
    /// Returns the index of the slot that holds `address`, or of the empty slot where it would go.
    #[inline]
    fn find(places: &[usize; PLACES], address: usize) -> usize {
        let hash: u64 = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut place: usize = (hash >> (64 - PLACE_BITS)) as usize;
        while places[place] != address && places[place] != 0 {
            place = (place + 1) % PLACES;
        }
        place
    }

    #[inline]
    pub(super) fn contains(&self, address: usize) -> bool {
        self.places.as_ref().is_some_and(|places| places[Self::find(places, address)] == address)
    }

    /// # Safety
    /// The pool must have a count of the object at this address, and keep it until this set is cleared.
    pub(super) unsafe fn insert(&mut self, address: usize) {
        if self.len == PLACES / 2 {
            self.clear();
        }
        let places: &mut [usize; PLACES] = self.places.get_or_insert_with(|| Box::new([0; PLACES]));
        places[Self::find(places, address)] = address;
        self.len += 1;
    }

    pub(super) fn clear(&mut self) {
        if let (1.., Some(places)) = (self.len, &mut self.places) {
            places.fill(0);
            self.len = 0;
        }
    }
}
