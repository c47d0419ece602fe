//! The object header: the two words before each value.
//!
//! The first word points to the **table** that describes the value's type. Its spare low bits hold the object's
//! **place**, which says whether the object is in a page and, if so, how to find the start of that page. The second
//! word holds the strong and weak counts. A slice or a string also has a length word before its header.
//!
//! ```text
//! ┌─ ─ ─ ─ ┬─────────────────┬────────┬───────────┐
//! │ length │ table and place │ counts │   value   │
//! └─ ─ ─ ─ ┴─────────────────┴────────┴───────────┘
//!          ▲ `HeaderPtr`              ▲ `Ref<T>`, `Weak<T>`, `Borrowed<T>`
//! ```
//!
//! Typed pointers point to the value, so that they coerce like any raw pointer. Pools store the header's address
//! instead, which is one word for every type.

mod block;
mod counts;
#[allow(clippy::module_inception)]
mod header;
mod layout;
mod place;
mod word;

pub(super) use counts::Counts;
pub(super) use header::{DestroyedRun, Header, HeaderPtr, TableAndPlace, TypeTable};
pub(super) use layout::ObjectLayout;
pub(super) use place::Place;
pub(super) use word::Word;
