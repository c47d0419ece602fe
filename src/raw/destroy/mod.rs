//! Runs destructors in bounded stack space, and defers their panics until destruction is over.
//!
//! An object is *dead* when its last strong count has been released but its destructor has not yet run. Each thread
//! counts the destructors and drains that are nested on its stack, which is its *depth*. Below `MAX_DEPTH`, a dead
//! object is destroyed immediately. At `MAX_DEPTH`, the thread opens a *dead queue*: objects that die while the queue
//! is open are pushed onto it, and a loop destroys them without further recursion. So dropping a linked list of any
//! length recurses through only its first `MAX_DEPTH` nodes, and the loop destroys the rest.
//!
//! A drain may have a *budget*, a limit on the time that it takes. Such a drain opens a dead queue from the start, so
//! that it can stop between any two destructors. If the stack has room, the drain still calls the destructor of each
//! object whose last count it releases. The queue gets the objects that die inside those destructors.
//!
//! A panic never unwinds out of a nested destructor, since a second panic in the parent's destructor would abort
//! the process. The first panic is stored, and resumes when the outermost destructor or drain has finished.
//!
//! Fibers (stackful coroutines) on one thread share its depth and its queue. A fiber may be suspended inside a
//! destructor or a drain, so these calls may finish in any order. The depth is therefore only added to and subtracted
//! from, never saved and restored, and the call that closes the last queue destroys any objects that other calls left
//! queued.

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
pub(super) use queue::{now_or_later, release};
