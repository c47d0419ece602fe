//! What objects offer beyond the core: the traits of `Arc`, and collections that die item by item.

mod piecemeal;
mod traits;

pub use piecemeal::Piecemeal;
