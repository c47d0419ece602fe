//! Pools, the reuse of their blocks, the guard, and each thread's stack.

#![allow(unsafe_code)]

mod depot;
mod gauge;
mod guard;
mod keyed;
mod owned;
mod peak;
#[allow(clippy::module_inception)]
mod pool;
pub(crate) mod stack;
mod unsized_values;

pub(crate) use depot::Depot;
pub(crate) use gauge::FillGauge;
pub use guard::AutoreleasePool;
pub(crate) use owned::OwnedPool;
pub use pool::Pool;
