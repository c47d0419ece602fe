//! Tracks which frames are held, closes frames, and works out which counts are then safe to release.
//!
//! ```text
//! open ──close──▶ closed and held ──the last hold ends──▶ ready ──▶ a drain, in `crate::frame`
//! ```
//!
//! This folder decides only what is *safe* to release. The barrier in `crate::frame`, which is safe code, decides
//! when to drain, in which order and for how long.
//!
//! | Term | Meaning |
//! |---|---|
//! | count | One owned reference to an object. Releasing a count is like dropping a `Ref` |
//! | hold | What a `Frame` is inside: a claim that keeps one frame's memory from being released |
//! | retired | Said of a count that is released only when its frame and all earlier ones have no hold |
//! | slot | A shared variable whose readers borrow the value through a hold, and whose writers retire the old value |
//! | batch | The counts that one thread gave to one frame, as a pool or as a list |
//! | the manager's lock | The lock of [`Epochs`], which guards the ledger |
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
//! Locks are taken in this order: the barrier's own in `crate::frame`, the manager's, a seat's, a slot's, a heap's,
//! and last that of the commons, which keeps the pages that no pool owns. No user code runs under any of them.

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
pub(crate) use batch::{Batch, BatchSource};
pub(crate) use epochs::{Epochs, LockedEpochs};
pub(crate) use hold::Hold;
pub use key::Key;
pub(crate) use ledger::HoldSite;
pub(crate) use member::ManagerHandle;
pub(crate) use realtime::Producer;
pub(crate) use versions::{SlotChange, Swapped, Versions};
