//! Gives spare memory back as barriers run: the manager's own, and what belongs to no manager.

use std::time::Duration;

use super::budget::Meter;
use super::report::FrameReport;
use super::service::Service;
use crate::clock;
use crate::raw::{blocks, sync, unmanaged};

/// Of the memory that is not its manager's, one barrier frees at most this many pages or bundles of blocks.
/// That takes about 50 microseconds.
const MOST_FREED: usize = 32;

/// Counts `drains` barriers, and frees surplus memory while the budget lasts. Returns the size of the
/// manager's spare memory, and whether anything was surplus.
#[inline(never)]
pub(super) fn run(
    service: &Service,
    drains: u32,
    budget: Option<Duration>,
    report: &mut FrameReport,
) -> (usize, bool) {
    let (census, has_surplus_pages) = service.epochs.age(drains);
    // A lock that every barrier takes would order a model's threads, and so hide their races.
    let has_other_surplus: bool =
        !sync::MODELLED && (blocks::count_barriers(drains) | unmanaged::count_barriers(drains));
    if !has_surplus_pages && !has_other_surplus {
        return (census.spare_bytes, false);
    }

    let start: Duration = clock::now();
    let mut meter = Meter::new(start, budget.map(|all| all.saturating_sub(report.drain_time)));
    while service.epochs.heap().shed() && meter.has_time() {}
    let mut left: usize = if has_other_surplus { MOST_FREED } else { 0 };
    while left > 0 && (blocks::free_surplus() || unmanaged::free_surplus()) && meter.has_time() {
        left -= 1;
    }
    report.drain_time += clock::now().saturating_sub(start);
    (service.epochs.heap().census().spare_bytes, true)
}
