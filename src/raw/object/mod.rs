//! The pointers to counted objects, and what is compiled for each type of value.

mod borrowed;
pub(super) mod bulky;
mod by_pointer;
mod encoded;
#[cfg(feature = "leak-detection")]
pub(crate) mod inspect;
mod make_mut;
mod mapped;
mod pointer;
pub(super) mod shape;
pub(super) mod slices;
mod strong;
mod uninit;
mod unshared;
mod unsize;
mod weak;

pub use borrowed::Borrowed;
pub use mapped::{MappedBorrowed, MappedRef};
pub(super) use pointer::Object;
pub(super) use shape::Shape;
pub use strong::Ref;
pub(crate) use unshared::Unshared;
pub use unsize::Unsize;
pub use weak::Weak;
