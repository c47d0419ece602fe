//! Frames: who holds them, when they close, and what is then ready to be released.
//!
//! ```text
//! open ──close──▶ closed and held ──last hold goes──▶ ready ──▶ a drain, which is safe code
//! ```
//!
//! Each thread that uses the open frame has a [seat](seat) in it: its holds, and what it has
//! autoreleased and retired, behind a lock that no other thread wants until the frame closes. A seat is
//! enrolled in the [ledger](ledger), under the manager's lock, once for each frame. Closing takes that
//! lock and then empties every seat, so nobody can enter the next frame while any seat still takes
//! work for the last.
//!
//! A thread finds its seat through its [member](member), which also keeps the manager for its holds.
//!
//! A held frame is **due** once `max_held_frames` later frames have closed, and barriers then wait for
//! it. A timeout later it is **overdue**, and its holds are **stragglers**.
//!
//! Locks are taken in this order: the ledger, a seat, a slot's writers, a heap's shelves, the commons.
//! No user code runs under any.

mod afterwards;
mod batch;
mod epochs;
mod frame_pool;
mod hold;
mod key;
mod ledger;
mod member;
mod numbers;
mod ready;
mod realtime;
mod seat;
mod spares;
mod versions;

pub(super) use afterwards::Afterwards;
pub(crate) use batch::{Batch, Load, Source};
pub(crate) use epochs::{Closed, Epochs};
pub(crate) use hold::Hold;
pub use key::Key;
pub(crate) use ledger::{HoldSite, Status};
pub(crate) use member::ManagerHandle;
pub(crate) use realtime::Producer;
pub(crate) use versions::{Change, Versions};
