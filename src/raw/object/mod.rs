//! The pointers to counted objects, and what is compiled for each type of value.

mod borrowed;
mod by_pointer;
mod pointer;
mod shape;
pub(super) mod slices;
mod strong;
mod unshared;
mod unsize;
mod weak;

pub use borrowed::Borrowed;
pub(super) use pointer::Object;
pub(super) use shape::Shape;
pub use strong::Ref;
pub(crate) use unshared::Unshared;
pub use unsize::Unsize;
pub use weak::Weak;
