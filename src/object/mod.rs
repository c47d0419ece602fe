//! The parts of the object API that need no `unsafe`: the standard traits that `Arc` implements, and `Piecemeal`,
//! which destroys a collection one item at a time.

mod piecemeal;
mod traits;

pub use piecemeal::Piecemeal;
