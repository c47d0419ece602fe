//! Tells the leak registry of each object's life. Without `leak-detection`, `off.rs` stands in.

mod live_object;
mod origin;
mod registry;

use std::panic::Location;

pub use live_object::LiveObject;
pub(crate) use origin::{Birth, next_checkpoint};
pub(super) use origin::{Origin, note_frame, note_manager};

use super::header::HeaderPtr;

/// # Safety
/// The object must be alive, and [`died`] must be called before its header is freed.
#[track_caller]
pub(super) unsafe fn born(header: HeaderPtr, origin: Origin) {
    // SAFETY: `died` calls `mark_dead`.
    unsafe { registry::insert(header, Location::caller(), origin) }
}

pub(super) fn died(header: HeaderPtr) {
    registry::mark_dead(header.value().addr());
}

pub(super) fn pooled(header: HeaderPtr) {
    registry::add_pool_entries(header.value().addr(), 1);
}

pub(super) fn unpooled(header: HeaderPtr) {
    registry::add_pool_entries(header.value().addr(), -1);
}

pub(crate) fn live_objects(wanted: impl Fn(&Birth) -> bool) -> Vec<LiveObject> {
    let mut objects: Vec<LiveObject> = Vec::new();
    registry::for_each(|address, record| {
        if record.is_live() && wanted(&record.birth) {
            objects.push(record.describe(address));
        }
    });
    objects
}

#[track_caller]
fn expect_alive(address: usize, action: &str) -> LiveObject {
    match registry::look_up(address, |record| record.describe(address)) {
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
