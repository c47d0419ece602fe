//! Counted objects: their blocks, the pointers to them, and their destruction.
//!
//! An object is one block from the global allocator: a [`Header`](header::Header) of two words,
//! then the value. Typed pointers aim at the value, so they coerce like any raw pointer; pools keep
//! the header's address, which is one word whatever the type.

#![allow(unsafe_code)]

mod bins;
mod borrowed;
pub(crate) mod cascade;
mod counts;
mod entries;
mod header;
mod layout;
mod list;
mod piecemeal;
mod pointer;
mod raw;
mod slices;
mod stitch;
mod strong;
pub(crate) mod tracking;
mod traits;
mod unsize;
mod weak;

pub(crate) use bins::Bins;
pub use borrowed::Borrowed;
pub(crate) use entries::{Drainer, Entries, Entry, Tally};
pub(crate) use layout::{BlockLayout, Class};
pub use piecemeal::Piecemeal;
pub(crate) use pointer::Object;
pub(crate) use slices::{format_in, slice_in, str_in};
pub use strong::Ref;
pub use unsize::Unsize;
pub use weak::Weak;
