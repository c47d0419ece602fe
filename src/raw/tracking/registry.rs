//! A record for each address that holds, or lately held, an object.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;

use super::live_object::LiveObject;
use super::origin::{Birth, Origin};
use crate::raw::header::HeaderPtr;

const SHARD_BITS: u32 = 8;
/// Neighbouring blocks tend to be one thread's, so they share a shard.
const REGION_BITS: u32 = 16;
/// A shard keeps this many dead records at least, to name what a stale pointer meant.
const KEPT_DEAD: usize = 2048;

pub(super) struct Registration {
    /// `None` once the object has died.
    header: Option<HeaderPtr>,
    pub(super) birth: Birth,
    pool_entries: u32,
    bytes: usize,
    type_name: fn() -> &'static str,
    location: &'static Location<'static>,
}

impl Registration {
    pub(super) fn is_live(&self) -> bool {
        self.header.is_some()
    }

    pub(super) fn describe(&self, address: usize) -> LiveObject {
        LiveObject {
            address,
            type_name: (self.type_name)(),
            bytes: self.bytes,
            // SAFETY: a record is lent only under its shard's lock. `mark_dead` needs that lock, and
            // comes before the header is freed.
            strong_count: self.header.map_or(0, |header| unsafe { header.counts() }.strong()),
            pool_entries: self.pool_entries as usize,
            location: self.location,
            thread: self.birth.thread.clone(),
            frame: self.birth.frame(),
        }
    }
}

fn scramble(number: usize) -> u64 {
    (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The keys are the allocator's choice, not a stranger's, so one multiplication is enough.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only addresses are hashed");
    }

    fn write_usize(&mut self, address: usize) {
        self.0 = scramble(address);
    }

    fn finish(&self) -> u64 {
        self.0 ^ (self.0 >> 32)
    }
}

struct Shard {
    records: HashMap<usize, Registration, BuildHasherDefault<AddressHasher>>,
    live: usize,
}

static SHARDS: [CachePadded<Mutex<Shard>>; 1 << SHARD_BITS] = [const {
    CachePadded::new(Mutex::new(Shard {
        records: HashMap::with_hasher(BuildHasherDefault::new()),
        live: 0,
    }))
}; 1 << SHARD_BITS];

fn lock(shard: &Mutex<Shard>) -> MutexGuard<'_, Shard> {
    shard.lock().unwrap_or_else(PoisonError::into_inner)
}

fn shard_of(address: usize) -> MutexGuard<'static, Shard> {
    lock(&SHARDS[(scramble(address >> REGION_BITS) >> (64 - SHARD_BITS)) as usize])
}

/// # Safety
/// The object must be alive, and `mark_dead` must be called before its header is freed.
pub(super) unsafe fn insert(
    header: HeaderPtr,
    location: &'static Location<'static>,
    origin: Origin,
) {
    // SAFETY: the object is alive.
    let (type_name, bytes) = unsafe { (header.table().type_name, header.size()) };
    let address: usize = header.value().addr();
    let record: Registration = Registration {
        header: Some(header),
        birth: origin.complete(),
        pool_entries: u32::from(origin.is_pooled),
        bytes,
        type_name,
        location,
    };
    let mut shard: MutexGuard<'_, Shard> = shard_of(address);
    let is_new_address: bool = shard.records.insert(address, record).is_none();
    shard.live += 1;
    // Sweeping only when the table is about to grow keeps the cost per object constant.
    let (len, live): (usize, usize) = (shard.records.len(), shard.live);
    if is_new_address && len == shard.records.capacity() && len - live > live.max(KEPT_DEAD) {
        shard.records.retain(|_, record| record.is_live());
    }
}

pub(super) fn mark_dead(address: usize) {
    let mut shard: MutexGuard<'_, Shard> = shard_of(address);
    if let Some(record) = shard.records.get_mut(&address).filter(|record| record.is_live()) {
        record.header = None;
        record.pool_entries = 0;
        shard.live -= 1;
    }
}

pub(super) fn add_pool_entries(address: usize, change: i32) {
    if let Some(record) = shard_of(address).records.get_mut(&address) {
        record.pool_entries = record.pool_entries.saturating_add_signed(change);
    }
}

/// Lends the record under its shard's lock.
pub(super) fn look_up<R>(address: usize, read: impl FnOnce(&Registration) -> R) -> Option<R> {
    shard_of(address).records.get(&address).map(read)
}

/// Lends each record under its shard's lock.
pub(super) fn for_each(mut read: impl FnMut(usize, &Registration)) {
    for shard in &SHARDS {
        for (&address, record) in &lock(shard).records {
            read(address, record);
        }
    }
}
