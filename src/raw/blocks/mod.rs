//! Allocates and reuses the memory of objects that are not in a page.
//!
//! A **block** is the allocation of one object, such as `Ref::new` makes. Every block comes from the global allocator
//! and can be freed individually, so a live object retains no memory but its own. Blocks are rounded up to a fixed set
//! of sizes, the **size classes**. When an object is freed, its block is kept for the next object of the same class, in
//! one of three places:
//!
//! ```text
//! the thread's free list ──full──▶ the thread's stock ──full──▶ the depot ──full──▶ the allocator
//!   4 KiB for each class             1 MiB                        8 MiB for the process
//! ```
//!
//! Allocation looks in the same order. A **free list** is a linked list of blocks of one class. Blocks move between the
//! three places as a **bundle**, which is one full free list, so the depot's lock is taken once for a whole bundle
//! rather than for each block. A **stock** is a store of bundles, and the **depot** is the stock that all threads
//! share. The depot carries blocks from a thread that drops objects back to a thread that makes them. A stock also
//! counts as full for a class once it holds as many bundles of that class as the program has been reusing.
//!
//! A block that is larger than 4,608 bytes, or aligned to more than its class provides, has no class. It goes directly
//! to and from the allocator. Pages are allocated through this module too, and a 4 KiB page is reused like any other
//! block.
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
