//! A record for each address that holds, or lately held, an object.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;

use super::origin::{Birth, Origin};
use super::report::LiveObject;

const SHARD_BITS: u32 = 8;
/// Neighbouring blocks tend to be one thread's, so they share a shard.
const REGION_BITS: u32 = 16;
/// A shard keeps this many dead records at least, to name what a stale pointer meant.
const KEPT_DEAD: usize = 2048;

pub(crate) struct Record {
    pub(crate) is_live: bool,
    pub(crate) birth: Birth,
    pool_entries: u32,
    bytes: usize,
    type_name: fn() -> &'static str,
    location: &'static Location<'static>,
}

impl Record {
    pub(crate) fn describe(&self, address: usize, strong_count: usize) -> LiveObject {
        LiveObject {
            address,
            type_name: (self.type_name)(),
            bytes: self.bytes,
            strong_count,
            pool_entries: self.pool_entries as usize,
            location: self.location,
            thread: self.birth.thread_handle(),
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
    records: HashMap<usize, Record, BuildHasherDefault<AddressHasher>>,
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

pub(crate) fn insert(
    address: usize,
    type_name: fn() -> &'static str,
    bytes: usize,
    location: &'static Location<'static>,
    origin: Origin,
) {
    let record: Record = Record {
        is_live: true,
        birth: origin.complete(),
        pool_entries: u32::from(origin.is_pooled),
        bytes,
        type_name,
        location,
    };
    let mut shard: MutexGuard<'_, Shard> = shard_of(address);
    shard.live += 1;
    let is_new_address: bool = shard.records.insert(address, record).is_none();
    // Sweeping only when the table is about to grow keeps the cost per object constant.
    let (len, live): (usize, usize) = (shard.records.len(), shard.live);
    if is_new_address && len == shard.records.capacity() && len - live > live.max(KEPT_DEAD) {
        shard.records.retain(|_, record| record.is_live);
    }
}

pub(crate) fn mark_dead(address: usize) {
    let mut shard: MutexGuard<'_, Shard> = shard_of(address);
    if let Some(record) = shard.records.get_mut(&address) {
        record.is_live = false;
        record.pool_entries = 0;
        shard.live -= 1;
    }
}

pub(crate) fn add_pool_entries(address: usize, change: i32) {
    if let Some(record) = shard_of(address).records.get_mut(&address) {
        record.pool_entries = record.pool_entries.saturating_add_signed(change);
    }
}

/// Lends the record under its shard's lock.
pub(crate) fn look_up<R>(address: usize, read: impl FnOnce(&Record) -> R) -> Option<R> {
    shard_of(address).records.get(&address).map(read)
}

/// Lends each record under its shard's lock.
pub(crate) fn for_each(mut read: impl FnMut(usize, &Record)) {
    for shard in &SHARDS {
        for (&address, record) in &lock(shard).records {
            read(address, record);
        }
    }
}
