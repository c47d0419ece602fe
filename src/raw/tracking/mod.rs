//! The leak registry, and the hooks that report each event in an object's life to it.
//!
//! The registry keeps a *record* for each object, keyed by the address of its value. The record says where the
//! object was created, how many of its counts are in pools and slots, and whether a leak report may read the value.
//! Without the `leak-detection` feature, `off.rs` replaces this module with hooks that do nothing.

mod access;
mod live_object;
mod origin;
mod registry;
mod shards;

use std::any::TypeId;
use std::panic::Location;
use std::sync::Arc;

pub use live_object::LiveObject;
pub(crate) use origin::{Birth, next_checkpoint};
pub(super) use origin::{Origin, note_frame, note_manager};
pub(crate) use registry::for_each_live;
pub(crate) use shards::ByAddress;

use super::header::{HeaderPtr, TypeTable};
use registry::Registration;

/// Registers a new object.
///
/// # Safety
/// The object must be alive, and its value written. [`died`] must be called before the value is moved
/// or destroyed, and [`lent_mutably`] before it is changed.
#[track_caller]
pub(super) unsafe fn born(header: HeaderPtr, origin: Origin) {
    // SAFETY: `died` and `lent_mutably` make the calls that `insert` requires.
    unsafe { registry::insert(header, Location::caller(), origin) }
}

pub(super) fn died(header: HeaderPtr) {
    registry::mark_dead(header.value().addr());
}

pub(super) fn lent_mutably(header: HeaderPtr) {
    registry::lend_mutably(header.value().addr());
}

fn update(header: HeaderPtr, change: impl FnOnce(&mut Registration)) {
    registry::update(header.value().addr(), change);
}

/// Records that any mutable borrow of the value has ended, so that reports may read it again.
///
/// # Safety
/// No `&mut` to the value may be in use. That is so if the caller has a `Ref` or a `Borrowed` to the object.
pub(super) unsafe fn shared(header: HeaderPtr) {
    update(header, Registration::note_use);
}

/// Like `shared`, and also records the caller's source line, unless that line is in this crate.
///
/// # Safety
/// As for [`shared`].
#[track_caller]
pub(super) unsafe fn retained(header: HeaderPtr) {
    let line = Location::caller();
    let own_source: &str = &file!()[..file!().len() - "raw/tracking/mod.rs".len()];
    update(header, |record| {
        record.note_use();
        if !line.file().starts_with(own_source) {
            record.note_line(line);
        }
    });
}

/// # Safety
/// The value must be a valid instance of the type that `table` describes.
pub(super) unsafe fn retyped(header: HeaderPtr, table: &'static TypeTable) {
    update(header, |record| record.table = table);
}

pub(super) fn pooled(header: HeaderPtr) {
    update(header, |record| record.pool_entries += 1);
}

pub(super) fn unpooled(header: HeaderPtr) {
    update(header, |record| record.pool_entries = record.pool_entries.saturating_sub(1));
}

pub(super) fn count_retired(header: HeaderPtr, change: i32) {
    update(header, |record| record.retired = record.retired.saturating_add_signed(change));
}

pub(super) fn count_slots(header: HeaderPtr, change: i32) {
    update(header, |record| record.slots = record.slots.saturating_add_signed(change));
}

pub(crate) fn set_origin(
    address: usize,
    line: &'static Location<'static>,
    label: Arc<str>,
    manager: u64,
) {
    registry::update(address, |record| {
        record.location = line;
        record.label = Some(label);
        record.birth.manager = manager;
    });
}

/// Calls `read` if `address` holds a live object of type `made_as`, and no `&mut` to it is in use. The object stays
/// alive and is not lent mutably until `read` returns.
pub(super) fn read_value(address: usize, made_as: TypeId, read: impl FnOnce(HeaderPtr)) {
    registry::read_value(address, made_as, read);
}

#[track_caller]
fn expect_alive(address: usize, action: &str) -> LiveObject {
    match registry::update(address, |record| record.describe(address)) {
        Some(object) if object.strong_count > 0 => object,
        Some(object) => panic!("tried to {action} a dead object: {object}"),
        None => panic!("tried to {action} {address:#x}, which is long dead or was never an object"),
    }
}

#[track_caller]
pub(super) fn check_retain(address: usize) {
    expect_alive(address, "retain");
}

#[track_caller]
pub(super) fn check_release(address: usize) {
    let object: LiveObject = expect_alive(address, "release");
    assert!(
        object.strong_count > object.pool_entries,
        "tried to release a count that a pool owns; retain it first: {object}"
    );
}
