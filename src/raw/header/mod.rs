//! The two words before each value: its type's table with its place, and its counts.
//!
//! Typed pointers aim at the value, so that they coerce like any raw pointer. Pools keep the header's
//! address, which is one word whatever the type.

mod block;
mod counts;
#[allow(clippy::module_inception)]
mod header;
mod layout;
mod place;
mod word;

pub(super) use counts::Counts;
pub(super) use header::{Header, HeaderPtr, Run, TableAndPlace, TypeTable};
pub(super) use layout::ObjectLayout;
pub(super) use place::Place;
pub(super) use word::Word;
