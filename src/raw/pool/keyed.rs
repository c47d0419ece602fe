//! The set of objects that a pool has recently retained to back a `Key`.
//!
//! A `Key` owns no count, and relies on a pool's count to keep its object alive. `Pool::retain_for_key` checks this
//! set, so that making many keys to one object does not add a count for each.

const BUCKET_BITS: u32 = 9;
const BUCKETS: usize = 1 << BUCKET_BITS;

/// A set of up to 256 addresses, which is cleared when it is full. It may forget an address, which costs only an extra
/// count, but it never reports an address that was not inserted.
///
/// The pool holds a count of each object in the set, so none of the addresses can be reused for another object.
/// Memory safety depends on this: a false hit would produce a key that no count keeps alive.
#[derive(Default)]
pub(super) struct KeyedObjects {
    /// A hash table with open addressing, in which 0 is an empty bucket. It is allocated at the first insert.
    buckets: Option<Box<[usize; BUCKETS]>>,
    len: usize,
}

impl KeyedObjects {
    /// Returns the index of the bucket that holds `address`, or of the empty bucket where it would go.
    #[inline]
    fn find(buckets: &[usize; BUCKETS], address: usize) -> usize {
        let hash = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut place = (hash >> (64 - BUCKET_BITS)) as usize;
        while buckets[place] != address && buckets[place] != 0 {
            place = (place + 1) % BUCKETS;
        }
        place
    }

    #[inline]
    pub(super) fn contains(&self, address: usize) -> bool {
        self.buckets
            .as_ref()
            .is_some_and(|buckets| buckets[Self::find(buckets, address)] == address)
    }

    /// # Safety
    /// The pool must have a count of the object at this address, and keep it until this set is cleared.
    pub(super) unsafe fn insert(&mut self, address: usize) {
        if self.len == BUCKETS / 2 {
            self.clear();
        }
        let buckets: &mut [usize; BUCKETS] =
            self.buckets.get_or_insert_with(|| Box::new([0; BUCKETS]));
        buckets[Self::find(buckets, address)] = address;
        self.len += 1;
    }

    pub(super) fn clear(&mut self) {
        if self.len > 0
            && let Some(buckets) = &mut self.buckets
        {
            buckets.fill(0);
            self.len = 0;
        }
    }
}
