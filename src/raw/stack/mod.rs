//! Each thread's stack of guards, attachments and running drains.

mod guard;
mod link;
mod top;

pub use guard::AutoreleasePool;
pub(crate) use link::Pushed;
pub(super) use top::as_drain;
pub use top::{StackEntry, depth, entries};
pub(crate) use top::{attach, contains, draining, is_draining, offer};
