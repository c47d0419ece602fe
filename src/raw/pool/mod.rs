//! Pools: making objects in an arena, and releasing their counts in order.

mod entries;
mod keyed;
#[allow(clippy::module_inception)]
mod pool;
mod slices;
mod walk;

pub(super) use entries::Entries;
pub(crate) use entries::{Entry, Tally};
pub use pool::Pool;
pub(super) use walk::Walk;
