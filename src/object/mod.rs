//! The parts of the object API that need no `unsafe`: the standard traits that `Arc` implements, `Piecemeal`,
//! which destroys a collection one item at a time, and a helper for the source lines in leak reports.

mod caller;
mod piecemeal;
mod traits;

pub(crate) use caller::retained_by_caller;
pub use piecemeal::Piecemeal;
