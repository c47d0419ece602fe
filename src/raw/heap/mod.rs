//! Memory for pools: pages that are filled by bumping a cursor, and that objects may outlive.
//!
//! It knows where objects are, and never runs a destructor. From the bottom up:
//!
//! - [`demand`]: the rule for giving memory back.
//! - [`lines`]: the lines of a page, and sets of them.
//! - [`page`]: what a page records of its survivors and its shared objects.
//! - [`owner`]: who has a page, and the commons, where pages with survivors wait for an owner.
//! - [`pins`]: how survivors are counted in and out.
//! - [`chunks`]: memory for what is not an object.
//! - [`shelves`]: the pages and chunks that a manager or a thread has no use for just now.
//! - [`unmanaged`]: the limits on a heap that no manager owns.
//! - [`claim`]: what a pool asks of its pages, and what a drain gets from them.
//! - [`arena`]: the pages that one pool is filling.
//! - [`scratch`]: the chunks that one pool is filling.

mod arena;
mod chunks;
mod claim;
mod demand;
mod lines;
mod owner;
mod page;
mod pins;
mod prefetch;
mod scratch;
mod shelves;
pub(crate) mod unmanaged;

pub(crate) use arena::Kept;
pub(super) use arena::{Arena, Keep};
pub(super) use claim::{Claim, LARGEST_VALUE, Span, Spans, Weight, fits_in_page};
pub(crate) use demand::{Demand, Upkeep};
pub(super) use page::PagePtr;
pub(super) use pins::{Pins, Unpins};
pub(super) use prefetch::prefetch;
pub(super) use scratch::{LARGEST_SHARED_CHUNK, Scratch};
pub(crate) use shelves::{Census, Growth, Heap};
