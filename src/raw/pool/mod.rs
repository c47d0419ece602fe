//! Pools: making objects in an arena, and releasing their counts in order.

mod alloc;
#[cfg(feature = "allocator-api2")]
mod allocator;
mod entries;
mod keyed;
mod new_in;
#[allow(clippy::module_inception)]
mod pool;
mod slices;
mod str_builder;
mod unique;
mod walk;

#[cfg(feature = "allocator-api2")]
pub(super) use allocator::impl_allocator;
pub(super) use entries::Entries;
pub(crate) use entries::{Entry, Tally};
pub use pool::Pool;
pub use str_builder::StrBuilder;
pub use unique::Unique;
pub(super) use walk::Walk;
