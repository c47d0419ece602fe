//! The two words before each value: its type's table with its place, and its counts.
//!
//! Typed pointers aim at the value, so that they coerce like any raw pointer. Pools keep the header's
//! address, which is one word whatever the type.

mod block;
mod counts;
mod layout;
mod table;
mod word;

pub(super) use counts::Counts;
pub(super) use layout::{Header, HeaderPtr, ObjectLayout};
pub(super) use table::{Place, Run, TableAndPlace, TypeTable};
pub(super) use word::Word;
