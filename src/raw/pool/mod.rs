//! Pools, which create objects and later release their reference counts in order.
//!
//! A `Pool` combines an arena, whose pages hold its objects and counts, with scratch memory for values that have no
//! count. `pool` defines the type, and `walk` releases its counts during a drain. Most of the other modules add
//! ways to create things in a pool.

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
