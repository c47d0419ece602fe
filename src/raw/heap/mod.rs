//! Memory for pools: pages that are filled by bumping a cursor, and that objects may outlive.
//!
//! This module tracks where objects are, but never runs a destructor. A pool's **arena** holds the pages that the pool
//! is filling. A **heap** holds pages that no pool is using. Each manager has a heap, each thread has one for its
//! guards, and all `SharedPool`s share one. A **survivor** is an object that outlives its pool's drain. It **pins** the
//! lines of the page that it touches, so that they are not reused. The **commons** holds the pages that have survivors,
//! and that no arena or heap wants.
//!
//! A full-size page is 32 KiB. When a pool's first page has to be allocated, it is usually a **short page** of 4 KiB.
//!
//! ```text
//!                   recycle           unwanted, with survivors
//! allocator ──▶ arena ────▶ heap ──────────────────────────────▶ commons ──its last survivor is freed──▶ allocator
//!               ▲ ▲         │ └──unwanted, empty──▶ allocator       │
//!               │ └──draw───┘                                       │
//!               └──────────────────────adopt────────────────────────┘
//! ```
//!
//! The submodules, from the bottom up:
//!
//! - [`demand`]: the rule for giving memory back.
//! - [`lines`]: the lines of a page, and sets of them.
//! - [`page_header`]: what a page records of its survivors and its shared objects.
//! - [`page`]: who owns a page, and the commons, where pages with survivors wait for an owner.
//! - [`pins`]: how survivors pin and unpin their lines.
//! - [`chunks`]: the allocations that scratch memory is cut from.
//! - [`heap`]: the heap, which stores pages and chunks while no pool is using them.
//! - [`unmanaged`]: the limits on a heap that no manager owns.
//! - [`claim`]: a pool's request for room in a page, and the spans that a drain works through.
//! - [`arena`]: the pages that one pool is filling.
//! - [`scratch`]: the chunks that one pool is filling.
//!
//! `prefetch` wraps the processor's prefetch hint, and uses none of the other submodules.

mod arena;
mod chunks;
mod claim;
mod demand;
#[allow(clippy::module_inception)]
mod heap;
mod lines;
mod page;
mod page_header;
mod pins;
mod prefetch;
mod scratch;
pub(crate) mod unmanaged;

pub(crate) use arena::KeptMemory;
pub(super) use arena::{Arena, KeepLimits};
pub(super) use claim::{Claim, LARGEST_VALUE, Span, Spans, Weight, fits_in_page};
pub(crate) use demand::{Demand, Upkeep};
pub(crate) use heap::{Census, Growth, Heap};
pub(super) use page_header::PagePtr;
pub(super) use pins::{Pins, Unpins};
pub(super) use prefetch::prefetch;
pub(super) use scratch::{LARGEST_SHARED_CHUNK, Scratch};
