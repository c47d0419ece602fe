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
//! Locks are taken in this order: the ledger, a seat, a slot's writers. No user code runs under any.

mod batch;
mod epochs;
mod frame_pool;
mod hold;
mod key;
mod ledger;
mod member;
mod numbers;
mod realtime;
mod seat;
mod spares;
mod versions;

pub(crate) use batch::{Batch, Source};
pub(crate) use epochs::{Closed, Epochs};
pub(crate) use hold::Hold;
pub use key::Key;
pub(crate) use ledger::{HoldSite, Status};
pub(super) use member::Afterwards;
pub(crate) use member::Owner;
pub(crate) use realtime::Producer;
pub(crate) use versions::{Change, Versions};
