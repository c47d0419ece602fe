//! The pool service: frames, the barrier that drains them, and what is retired through it.
//!
//! One mutex guards a manager's [`Ledger`](ledger::Ledger): the open frame, the holds, and all that
//! waits to be released. Entering, letting go, retiring and closing all take it, so their order is
//! plain. The two hot paths take nothing: `Frame::create` finds its pool through a thread-local,
//! and `Slot::load` is one atomic load. No user code runs under the mutex.

#![allow(unsafe_code)]

mod attach;
mod barrier;
mod batch;
mod budget;
mod builder;
#[cfg(feature = "leak-detection")]
mod checkpoint;
mod deferred;
mod drain;
#[allow(clippy::module_inception)]
mod frame;
mod holds;
mod key;
mod ledger;
mod manager;
mod parallel;
mod publication;
mod report;
mod shared;
mod slot;
mod stamp;
mod versions;
mod worker;

pub use attach::{Attachment, contains};
pub use builder::{GlobalAlreadySet, PoolManagerBuilder};
#[cfg(feature = "leak-detection")]
pub use checkpoint::LeakCheckpoint;
pub use deferred::Deferred;
pub use frame::Frame;
pub use key::Key;
pub use manager::PoolManager;
pub use publication::Publication;
pub use report::{FrameReport, PoolReport, PoolSource, Straggler, Totals};
pub use slot::{OptionSlot, Slot};
