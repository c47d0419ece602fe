//! The leak registry's records: one for each address that holds, or recently held, an object.
//!
//! The records are split by address into *shards*, each a hash map with its own lock. A dead object's record
//! remains until its address is reused or its shard is swept.

use std::any::TypeId;
use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::panic::Location;
use std::sync::Arc;

use super::access::{Access, Readers};
use super::live_object::LiveObject;
use super::origin::{Birth, Origin};
use super::shards::{ByAddress, MutexGuard, SHARDS, shard_index, shards, yield_now};
use crate::raw::header::{HeaderPtr, TypeTable};
use crate::raw::panic::OnExit;
use crate::raw::sync::ThreadId;
use crate::raw::thread;

/// A shard is not swept until it has more dead records than this. They let a panic message name the object that a
/// stale pointer referred to.
const DEAD_RECORDS_KEPT: usize = 2048;
/// How many of the source lines that retained an object are remembered.
const KEPT_LINES: usize = 4;

/// The registry's record of one object.
pub(crate) struct Registration {
    /// This pointer dangles once `access` is `Dead`.
    header: HeaderPtr,
    pub(super) access: Access,
    readers: Readers,
    /// A copy of the header's table pointer, since the header may be changed without the shard's lock.
    pub(super) table: &'static TypeTable,
    pub(crate) birth: Birth,
    pub(super) pool_entries: u32,
    pub(super) retired: u32,
    pub(super) slots: u32,
    bytes: usize,
    pub(super) location: &'static Location<'static>,
    pub(super) label: Option<Arc<str>>,
    /// The source lines that retained the object, most recent first.
    retained_at: [Option<&'static Location<'static>>; KEPT_LINES],
}

impl Registration {
    pub(super) fn is_live(&self) -> bool {
        self.access != Access::Dead
    }

    pub(crate) fn is_lent_mutably(&self) -> bool {
        self.access == Access::Exclusive
    }

    pub(crate) fn made_as(&self) -> TypeId {
        (self.table.type_id)()
    }

    /// Records that a pointer to the object is in use, which proves that any `&mut` to the value has ended.
    pub(super) fn note_use(&mut self) {
        if self.access == Access::Exclusive {
            self.access = Access::Shared;
        }
    }

    /// Moves or inserts `line` at the front of `retained_at`.
    pub(super) fn note_line(&mut self, line: &'static Location<'static>) {
        let old =
            self.retained_at.iter().position(|it| it.is_some_and(|it| std::ptr::eq(it, line)));
        self.retained_at[..=old.unwrap_or(KEPT_LINES - 1)].rotate_right(1);
        self.retained_at[0] = Some(line);
    }

    pub(crate) fn describe(&self, address: usize) -> LiveObject {
        // SAFETY: a record is lent only under its shard's lock. It is marked as dead under that lock,
        // before the header is freed.
        let counts = self.is_live().then(|| unsafe { self.header.counts() });
        let strong_count: usize = counts.map_or(0, |counts| counts.strong());
        let [pool_entries, retired, in_slots] =
            [self.pool_entries, self.retired, self.slots].map(|it| it as usize);
        LiveObject {
            address,
            type_name: (self.table.type_name)(),
            bytes: self.bytes,
            strong_count,
            pool_entries,
            retired,
            in_slots,
            held_by_objects: 0,
            outside: strong_count.saturating_sub(pool_entries + in_slots),
            retained_at: self.retained_at.iter().flatten().copied().collect(),
            location: self.location,
            label: self.label.as_deref().map(String::from),
            thread: self.birth.thread.clone(),
            frame: self.birth.frame(),
        }
    }
}

struct Shard {
    records: ByAddress<Registration>,
    live: usize,
}

shards!(fn lock_shard() -> Shard = Shard { records: HashMap::with_hasher(BuildHasherDefault::new()), live: 0 });

fn shard_of(address: usize) -> MutexGuard<'static, Shard> {
    lock_shard(shard_index(address))
}

/// # Safety
/// The object must be alive, and its value written. [`mark_dead`] must be called before the value is
/// moved or destroyed, and [`lend_mutably`] before it is changed.
pub(super) unsafe fn insert(
    header: HeaderPtr,
    location: &'static Location<'static>,
    origin: Origin,
) {
    // SAFETY: the object is alive.
    let (table, bytes) = unsafe { (header.table(), header.size()) };
    let record = Registration {
        header,
        access: Access::Shared,
        readers: Readers::default(),
        table,
        birth: origin.complete(),
        pool_entries: u32::from(origin.is_pooled),
        retired: 0,
        slots: 0,
        bytes,
        location,
        label: None,
        retained_at: [None; KEPT_LINES],
    };

    let address: usize = header.value().addr();
    let mut shard: MutexGuard<'_, Shard> = shard_of(address);
    let is_new_address: bool = shard.records.insert(address, record).is_none();
    shard.live += 1;

    // Sweeping only when the table is about to grow keeps the cost per object constant.
    let is_full: bool = is_new_address && shard.records.len() == shard.records.capacity();
    if is_full && shard.records.len() - shard.live > shard.live.max(DEAD_RECORDS_KEPT) {
        shard.records.retain(|_, record| record.is_live());
    }
}

/// Waits until no report is reading the object's value, and returns its shard, locked.
fn lock_unread(address: usize) -> MutexGuard<'static, Shard> {
    loop {
        let shard: MutexGuard<'_, Shard> = shard_of(address);
        match shard.records.get(&address).map(|record| &record.readers) {
            Some(readers) if readers.is_empty() => return shard,
            None => return shard,
            Some(readers) if readers.has(thread::id()) => {
                // This thread is itself a reader, so it would wait for ever. It can neither continue nor unwind.
                eprintln!(
                    "ebbpool: `Holds::visit_holdings` destroyed or changed the object that it was called for"
                );
                std::process::abort();
            }
            Some(_) => drop(shard),
        }
        yield_now();
    }
}

pub(super) fn mark_dead(address: usize) {
    let mut shard: MutexGuard<'_, Shard> = lock_unread(address);
    if let Some(record) = shard.records.get_mut(&address).filter(|record| record.is_live()) {
        record.access = Access::Dead;
        record.pool_entries = 0;
        record.label = None;
        shard.live -= 1;
    }
}

/// Marks the value as mutably borrowed. Once this returns, no report reads the value until a pointer to the object
/// [is used](Registration::note_use).
pub(super) fn lend_mutably(address: usize) {
    if let Some(record) = lock_unread(address).records.get_mut(&address).filter(|it| it.is_live()) {
        record.access = Access::Exclusive;
    }
}

/// Calls `read` if the object has type `made_as` and may be read. The object stays readable until `read` returns.
/// No lock is held while `read` runs.
pub(super) fn read_value(address: usize, made_as: TypeId, read: impl FnOnce(HeaderPtr)) {
    let me: ThreadId = thread::id();
    let begin = |record: &mut Registration| -> Option<HeaderPtr> {
        if record.access != Access::Shared || record.made_as() != made_as {
            return None;
        }
        record.readers.add(me);
        Some(record.header)
    };
    if let Some(header) = update(address, begin).flatten() {
        let _end = OnExit(|| _ = update(address, |record| record.readers.remove(me)));
        read(header);
    }
}

/// Lends the record under its shard's lock.
pub(super) fn update<R>(address: usize, change: impl FnOnce(&mut Registration) -> R) -> Option<R> {
    shard_of(address).records.get_mut(&address).map(change)
}

/// Lends each live record under its shard's lock.
pub(crate) fn for_each_live(mut read: impl FnMut(usize, &Registration)) {
    for index in 0..SHARDS {
        let shard: MutexGuard<'_, Shard> = lock_shard(index);
        for (&address, record) in &shard.records {
            if record.is_live() {
                read(address, record);
            }
        }
    }
}
