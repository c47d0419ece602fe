//! Each thread's stack of guards, attachments and running drains.

mod guard;
mod link;
mod top;

pub use guard::AutoreleasePool;
pub(crate) use link::Pushed;
pub(super) use top::as_drain;
pub(crate) use top::{Offered, attach, contains, draining, is_draining, len_of_guards, offer};
pub use top::{StackEntry, depth, entries};
