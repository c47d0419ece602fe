//! The pool service: managers, frames and slots, and the barrier that drains them.
//!
//! The core decides what is ready to be released. This decides when, on which thread and for how
//! long, and reports on it.

mod attach;
mod barrier;
mod budget;
mod builder;
mod decay;
mod deferred;
mod drain;
#[allow(clippy::module_inception)]
mod frame;
mod mail;
mod manager;
mod parallel;
mod publication;
mod queue;
mod realtime;
mod report;
mod service;
mod slot;
#[cfg(feature = "tracing")]
mod spans;
mod worker;

pub use attach::{Attachment, contains};
pub use builder::{GlobalAlreadySet, PoolManagerBuilder};
pub use deferred::Deferred;
pub use frame::Frame;
pub use manager::PoolManager;
pub use publication::Publication;
pub use realtime::RealtimeHandle;
pub use report::{FrameReport, PoolReport, PoolSource, Straggler, Totals};
pub use slot::{CompareAndSwapError, OptionSlot, Slot};
