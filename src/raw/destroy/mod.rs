//! Runs destructors in bounded stack space, and defers their panics until destruction is over.
//!
//! An object is *dead* when its last strong count has been released but its destructor has not yet run. Each thread
//! counts the destructors that are nested on its stack, which is its *depth*. Below `MAX_DEPTH`, a dead object is
//! destroyed immediately. At `MAX_DEPTH`, the thread opens a *dead queue*: objects that die from then on are pushed
//! onto the queue, and a loop destroys them without further recursion. A drain with a time budget opens such a
//! queue from the start, so that it can stop between any two destructors.
//!
//! A panic never unwinds out of a nested destructor, since a second panic in the parent's destructor would abort
//! the process. The first panic is stored, and resumes when the outermost destructor or drain has finished.
//!
//! Fibers (stackful coroutines) may suspend these calls and finish them in any order. The depth is therefore only
//! added to and subtracted from, never saved and restored, and the call that closes the last queue destroys any
//! objects that other calls left queued.

mod depth;
mod drain;
mod free;
mod queue;

pub(super) use depth::{can_destroy_now, is_running};
pub(crate) use depth::{catching, keep_panic, nested, resuming_panic, returning_panic};
pub(crate) use drain::Drain;
pub(crate) use free::flush_unpins;
pub(super) use free::release_weak;
pub(crate) use queue::{DeadQueue, destroy_next_queued, incrementally, keeping_order, queued};
pub(super) use queue::{object, release};
