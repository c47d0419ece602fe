//! The pointers to counted objects, and the code that is generated for each type of value.
//!
//! An *object* is a header followed by a value. `Object` is a typed pointer to the value that owns nothing, and the
//! public pointers wrap it: `Ref` owns a strong count, `Weak` owns a weak count, and `Borrowed` owns no count. A
//! `Borrowed` is *backed* by a strong count that something else, such as a pool, holds for its whole lifetime.
//!
//! All the strong counts together own one weak count, which is released after the value has been destroyed. `shape`
//! builds each type's *table*, through which an object can be destroyed once its type has been erased.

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
