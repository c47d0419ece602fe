//! Tracks which frames are held, closes frames, and works out which counts are then safe to release.
//!
//! A manager divides time into numbered frames. Exactly one frame is open, and a barrier closes it and opens the next.
//! The public type `Frame` is not the frame itself, but one hold on it. A frame's pools pass through these states:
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
//! | hold | A claim that keeps one frame's pools from being drained. Each `Frame` value wraps one hold |
//! | ready | Said of counts that no hold protects any more, so that a drain may release them |
//! | autoreleased | Said of a count that is released only when its own frame is closed and has no hold |
//! | retired | Said of a count that is released only when its frame and all earlier ones are closed and have no hold |
//! | slot | A shared variable whose readers borrow the value through a hold, and whose writers retire the old value |
//! | publication | A change to several slots at once. A frame that was entered before the change does not see it |
//! | batch | Counts of one frame that are released as a unit: one pool, or one list of autoreleased or retired counts |
//! | ledger | A manager's record of its holds, and of the pools and lists that wait for those holds to end |
//! | seat | One thread's holds and lists in the open frame. They move to the ledger when the frame closes |
//! | the manager's lock | The lock of [`Epochs`], which guards the ledger |
//! | orphaned | Said of a manager that has no `PoolManager` handle left, and that only holds keep alive |
//! | ended | Said of a manager that has shut down, because it had no `PoolManager` handle and no hold left |
//!
//! | File | Has |
//! |---|---|
//! | [`ledger`] | The ledger. Start here: it lists the rules that safety rests on |
//! | [`seat`] | Seats, each with its own lock, so that threads seldom need the manager's lock |
//! | [`epochs`] | One manager's ledger and seats behind the manager's lock, and the calls that a barrier makes |
//! | [`member`] | How a thread finds its seat, and autoreleases or retires through it |
//! | [`hold`], [`key`] | Taking and ending a hold, and `Key`, a pointer that only a hold on its frame can follow |
//! | [`frame_pool`] | A pool that is lent to a thread, and one that is idle |
//! | [`batch`] | The unit of a drain: one pool or list of one frame |
//! | [`spares`] | Drained pools and lists, kept for later frames |
//! | [`versions`], [`numbers`] | A slot's current and older values, and the test that selects its fast path |
//! | [`realtime`] | A ring buffer through which a real-time thread retires counts without taking a lock |
//! | [`afterwards`] | Work that must wait until no lock is held |
//!
//! # Locks
//!
//! A thread that needs several locks takes them in this order. No user code runs under any of them.
//!
//! 1. The barrier lock, which guards `BarrierState` in `crate::frame`.
//! 2. The manager's lock.
//! 3. A seat's lock.
//! 4. A slot's lock, `Versions::writers`.
//! 5. A heap's lock.
//! 6. The lock of the commons, which keeps the pages that no pool owns.
//!
//! | Call | Usually locks | Also takes the manager's lock |
//! |---|---|---|
//! | `PoolManager::enter` | The thread's seat | Usually for the thread's first hold in a frame: see `accepts_holds` |
//! | Dropping a `Frame` | The seat that made the hold | If the hold is in the ledger, as on any closed frame |
//! | `Frame::pool` | Nothing | If the pool is not in the thread's cache, as on its first use in a frame |
//! | Retiring a count | The thread's seat | For the first count that the thread retires in a frame |
//! | `Slot::load` | Nothing | Never |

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
