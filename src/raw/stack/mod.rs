//! Each thread's stack of pools, which decides where `Ref::autorelease` sends a count.
//!
//! An entry of the stack is a *link*. It stands for a *guard* (an `AutoreleasePool`), an *attachment* (a manager that
//! is attached to the thread), or a running drain. An autoreleased count goes to the top link.
//!
//! A manager's drain always pushes a link. A guard's drain pushes one only if the guard is not already on top, and a
//! `SharedPool`'s drain never does.
//!
//! - `link`: the linked list, and the reuse of its links.
//! - `top`: autoreleasing into the top link, and inspecting the stack.
//! - `guard`: the public `AutoreleasePool`.

mod guard;
mod link;
mod top;

pub use guard::AutoreleasePool;
pub(crate) use link::PushedLink;
pub(super) use top::as_drain;
pub(crate) use top::{Offered, attach, contains, draining, is_draining, len_of_guards, offer};
pub use top::{StackEntry, depth, entries};
