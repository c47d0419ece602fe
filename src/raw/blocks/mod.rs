//! Allocates and reuses the memory of objects that are not in a page.
//!
//! A **block** is the allocation of one object, such as `Ref::new` makes. Every block comes from the global
//! allocator and can be freed individually, so a live object retains no memory but its own. When an object dies,
//! its block is kept for the next object of the same **size class**, in one of three places:
//!
//! ```text
//! the thread's free list ──full──▶ the thread's stock ──full──▶ the depot ──full──▶ the allocator
//!   4 KiB for each class             1 MiB                        8 MiB for the process
//! ```
//!
//! Allocation looks in the same order. Blocks move between these places as a **bundle**, which is one
//! full free list, so the depot's lock is taken at most once for every 4 KiB. The depot carries blocks
//! from a thread that drops objects back to a thread that makes them.
//!
//! - [`class`]: the size classes.
//! - [`list`]: a free list, and a bundle.
//! - [`stock`]: a store of bundles, which decides how many to keep. The depot is a stock too.
//! - [`cache`]: one thread's free lists and stock, and the shared depot.

mod cache;
mod class;
mod list;
mod stock;

pub(super) use cache::{allocate, deallocate};
pub(crate) use cache::{count_barriers, free_surplus};
