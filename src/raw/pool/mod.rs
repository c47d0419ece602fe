//! Pools, which create objects and later release their reference counts in order.
//!
//! A `Pool` combines an arena, whose pages hold its objects and counts, with scratch memory for values that have no
//! count. `pool` defines the type, and `walk` releases its counts during a drain. `entries` has type-erased counts, and
//! `keyed` remembers which objects a pool has retained for a `Key`. The other modules add ways to create things in a
//! pool.
//!
//! A guard, a manager or a `SharedPool` drains a pool in four steps:
//!
//! 1. `Pool::begin_walk` takes the pool's spans out, as a `Walk`.
//! 2. `Walk::release` releases their counts, in one call or several. If destructors add counts to the pool, those
//!    counts need another walk.
//! 3. `Pool::end_walk` gives the list of spans back, for reuse.
//! 4. `Pool::recycle` makes the pages and the scratch memory ready to be filled again.
//!
//! If the pool holds only plain objects that were never shared, the drain may go straight to step 4.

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
