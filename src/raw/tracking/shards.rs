//! The hashing and the locks for the leak registry's shards.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

fn scramble(number: usize) -> u64 {
    (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hasher for addresses. The allocator chooses the keys, and an attacker cannot, so one multiplication is enough.
#[derive(Default)]
pub(crate) struct AddressHasher(u64);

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

pub(crate) type ByAddress<V> = HashMap<usize, V, BuildHasherDefault<AddressHasher>>;

/// Picks the shard for an address. Neighbouring blocks tend to belong to one thread, so each 64 KiB region maps to
/// a single shard.
pub(super) fn shard_index(address: usize) -> usize {
    const REGION_BITS: u32 = 16;
    (scramble(address >> REGION_BITS) >> 56) as usize * SHARDS / 256
}

pub(super) use locks::{MutexGuard, SHARDS, shards, yield_now};

/// The shards' locks. They are std's even under loom, so that a user's loom models do not explore them.
#[cfg(not(ebbpool_model_registry))]
mod locks {
    pub(in crate::raw) use std::sync::MutexGuard;
    pub(in crate::raw) use std::thread::yield_now;

    pub(in crate::raw) const SHARDS: usize = 256;

    /// Defines `fn $name(index)`, which locks a shard.
    macro_rules! shards {
        (fn $name:ident() -> $type:ty = $empty:expr) => {
            fn $name(index: usize) -> MutexGuard<'static, $type> {
                use crossbeam_utils::CachePadded;
                use std::sync::{Mutex, PoisonError};

                static ALL: [CachePadded<Mutex<$type>>; SHARDS] =
                    [const { CachePadded::new(Mutex::new($empty)) }; SHARDS];
                ALL[index].lock().unwrap_or_else(PoisonError::into_inner)
            }
        };
    }
    pub(in crate::raw) use shards;
}

#[cfg(ebbpool_model_registry)]
mod locks {
    pub(in crate::raw) use loom::sync::MutexGuard;
    pub(in crate::raw) use loom::thread::yield_now;

    pub(in crate::raw) const SHARDS: usize = 1;

    macro_rules! shards {
        (fn $name:ident() -> $type:ty = $empty:expr) => {
            fn $name(_: usize) -> MutexGuard<'static, $type> {
                loom::lazy_static!(static ref ONLY: loom::sync::Mutex<$type> = loom::sync::Mutex::new($empty););
                ONLY.lock().unwrap()
            }
        };
    }
    pub(in crate::raw) use shards;
}
