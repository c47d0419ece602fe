//! Managers, frames and slots, and the barrier that drains them.
//!
//! `crate::raw` decides what is safe to release. This folder decides when, on which thread and for how long, and
//! reports on it. It is all safe code, so a mistake here can leak or stall, but cannot cause undefined behaviour.
//!
//! To follow a barrier, start at [`barrier`], which lists its steps.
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
//! | [`worker`], [`parallel`], [`budget`] | The drain itself, its helpers on rayon, and its clock |
//! | [`strays`] | What is autoreleased with no pool at hand |
//! | [`sent_home`] | `ThreadBound` values that were sent home |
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
