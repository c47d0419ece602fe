//! Frames: who holds them, when they close, and what is then ready to be released.
//!
//! ```text
//! open ──close──▶ closed and held ──the last hold ends──▶ ready ──▶ a drain, in `crate::frame`
//! ```
//!
//! This folder decides only what is *safe* to release. When, in which order and for how long to drain is
//! decided by the barrier, which is safe code.
//!
//! | File | Has |
//! |---|---|
//! | [`ledger`] | The holds and what waits for them. Start here: it lists the rules that safety rests on |
//! | [`seat`] | What each thread has in the open frame, behind a lock of its own |
//! | [`epochs`] | One manager's ledger and seats behind the manager's lock, and the calls that a barrier makes |
//! | [`member`] | How a thread finds its seat, and autoreleases or retires through it |
//! | [`hold`], [`key`] | The insides of a `Frame` and of a `Key` |
//! | [`frame_pool`] | A pool that is lent to a thread, and one that is idle |
//! | [`batch`] | The unit of a drain: one pool or list of one frame |
//! | [`spares`] | Drained pools and lists, kept for later frames |
//! | [`versions`], [`numbers`] | The inside of a slot |
//! | [`realtime`] | A ring that retires counts with no lock |
//! | [`afterwards`] | Work that must wait until no lock is held |
//!
//! Locks are taken in this order: the manager's, a seat's, a slot's, a heap's, the commons'. No user code runs
//! under any of them.

mod afterwards;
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

pub(super) use afterwards::Afterwards;
pub(crate) use batch::{Batch, Source};
pub(crate) use epochs::{Epochs, LockedEpochs};
pub(crate) use hold::Hold;
pub use key::Key;
pub(crate) use ledger::HoldSite;
pub(crate) use member::ManagerHandle;
pub(crate) use realtime::Producer;
pub(crate) use versions::{Change, Versions};
