//! Managers, frames and slots, and the barrier that drains them.
//!
//! `crate::raw` decides what is safe to release. This folder decides when, on which thread and for how long, and
//! reports on it. It is all safe code, so a mistake here can leak or stall, but cannot cause undefined behaviour.
//!
//! To follow a barrier, start at [`barrier`], which lists its steps. `raw::epoch` defines *count*, *hold*, *retired*,
//! *batch*, *ledger* and *seat*. This folder adds these terms:
//!
//! | Term | Meaning |
//! |---|---|
//! | due | Said of a frame once it and `max_held_frames` later frames have closed. `end_frame` waits for its holds |
//! | overdue | Said of a frame that is still held `barrier_timeout` after it fell due. No barrier waits for it |
//! | blocked, admitted | A batch is blocked while it waits for an earlier frame, and admitted once it may drain |
//! | cascade | The objects that die because another object was destroyed, such as its children |
//! | backlog | The admitted counts that are not yet released, and the dead objects that are not yet destroyed |
//! | leader | The one barrier that has the *turn* to drain |
//! | assistant | Another thread's barrier that drains alongside the leader, because batches have piled up |
//! | helper | A rayon job that the leader spawns to share its drain, if `parallel_drain` is set |
//! | the barrier lock | The lock of `BarrierState`, shared by a manager's barriers. It is not the manager's lock |
//!
//! | File | Has |
//! |---|---|
//! | [`manager`], [`builder`], [`frame`], [`attach`], [`report`] | The public types for managers and frames |
//! | [`slot`], [`publication`], [`deferred`], [`realtime`] | The public types that retire values |
//! | [`inner`], [`settings`] | What the handles of one manager share |
//! | [`barrier`] | The steps of a barrier |
//! | [`deadlines`] | When a held frame is due, and when it is overdue |
//! | [`closers`] | Which call to `Frame::end` closed each held frame |
//! | [`queue`] | The batches that wait to be released |
//! | [`turn`] | Which barrier drains, when several run at once |
//! | [`worker`], [`parallel`], [`budget`] | The drain itself, its helpers on rayon, and its time limit |
//! | [`strays`] | Counts that are autoreleased when there is no pool or manager to take them |
//! | [`sent_home`] | Destroying this thread's `ThreadBound` values that other threads have dropped |
//! | [`decay`] | Giving spare memory back |
//! | [`gauge`], [`open_guards`] | The warnings when objects pile up in a manager or a guard |
//! | `spans` | The spans for the `tracing` feature |

mod attach;
mod barrier;
mod budget;
mod builder;
mod closers;
mod deadlines;
mod decay;
mod deferred;
#[allow(clippy::module_inception)]
mod frame;
mod gauge;
mod inner;
mod manager;
mod open_guards;
mod parallel;
mod publication;
mod queue;
mod realtime;
mod report;
mod sent_home;
mod settings;
mod slot;
#[cfg(feature = "tracing")]
mod spans;
mod strays;
mod turn;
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
