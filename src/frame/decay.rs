//! Frees spare memory as barriers run: both the manager's own, and the memory that belongs to no manager. The latter is
//! the cached blocks of `raw::blocks`, and the idle heaps of `raw::heap::unmanaged`.
//!
//! One round of this work is an **upkeep**. Not every barrier runs one: [`Upkeep`](crate::raw::Upkeep) says when the
//! next is due.

use std::time::Duration;

use super::budget::Meter;
use super::inner::{Locks, ManagerInner};
use super::open_guards;
use super::report::FrameReport;
use crate::clock;
use crate::raw::{blocks, sync, unmanaged};

/// The most pages, or bundles of blocks, that one barrier frees from memory outside its own manager. A bundle is a list
/// of cached blocks of one size class. Freeing this many takes about 50 microseconds.
const MOST_FREED: usize = 32;

/// Records that a barrier has closed a frame. If an upkeep is due, frees surplus memory while the budget lasts.
#[inline]
pub(super) fn count_barrier<'a>(
    manager: &'a ManagerInner,
    mut locks: Locks<'a>,
    budget: Option<Duration>,
    report: &mut FrameReport,
) -> Locks<'a> {
    if let Some(drains) = locks.state.upkeep.count(manager.epochs.heap().take_was_used()) {
        let capacity: usize = locks.state.queue.age(drains);
        locks.state.deadlines.shrink_to(capacity);
        locks.epochs.age(drains);
        drop(locks);

        open_guards::inspect();
        let (spare_bytes, has_surplus) = free_surplus(manager, drains, budget, report);
        locks = manager.lock();
        locks.state.heap_spare_bytes = spare_bytes;
        locks.state.upkeep.has_surplus = has_surplus;
    }
    locks.state.totals.spare_bytes =
        locks.state.heap_spare_bytes + locks.epochs.kept_by_pools().spare_bytes;
    locks
}

/// Frees surplus memory while the budget lasts. `drains` is the number of barriers by which to age the records of
/// recent peak use. Returns the spare bytes left in the manager's heap, and whether there was any surplus.
#[inline(never)]
fn free_surplus(
    manager: &ManagerInner,
    drains: u32,
    budget: Option<Duration>,
    report: &mut FrameReport,
) -> (usize, bool) {
    let (census, has_surplus_pages) = manager.epochs.heap().age(drains);
    // Skip the process-wide memory under loom. A lock that every barrier takes would synchronize the model's threads,
    // and so hide their races.
    // `|` does not short-circuit, so both calls count the barriers.
    let has_other_surplus: bool =
        !sync::MODELLED && (blocks::count_barriers(drains) | unmanaged::count_barriers(drains));
    if !has_surplus_pages && !has_other_surplus {
        return (census.spare_bytes, false);
    }

    let start: Duration = clock::now();
    let mut meter = Meter::new(start, budget.map(|all| all.saturating_sub(report.drain_time)));
    while manager.epochs.heap().shed() && meter.has_time() {}

    let mut left: usize = if has_other_surplus { MOST_FREED } else { 0 };
    while left > 0 && (blocks::free_surplus() || unmanaged::free_surplus()) && meter.has_time() {
        left -= 1;
    }
    report.drain_time += clock::now().saturating_sub(start);
    (manager.epochs.heap().census().spare_bytes, true)
}
