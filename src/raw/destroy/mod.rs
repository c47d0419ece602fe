//! Destruction in bounded stack space, with panics held back until it is over.
//!
//! Each thread counts the destructors on its stack. Below `MAX_DEPTH` a dead object is destroyed
//! on the spot. The one at `MAX_DEPTH` opens a queue, where all that dies beneath it waits, and
//! works through that in a loop. A budgeted drain opens such a queue from the start, so that it can
//! stop between any two destructors.
//!
//! No panic leaves a nested destructor, since a second one in its parent would abort the process.
//! The first is kept, and resumes when the outermost destructor or drain is done.
//!
//! Fibers may suspend these calls and finish them in any order. So depths are added and subtracted,
//! never saved and restored, and whichever call closes the last queue destroys what others left.

mod depth;
mod drain;
mod free;
mod queue;

pub(crate) use depth::{catching, keep_panic, nested, resuming_panic, returning_panic};
pub(super) use depth::{has_room, is_running};
pub(crate) use drain::Drain;
pub(crate) use free::flush_unpins;
pub(super) use free::release_weak;
pub(crate) use queue::{DeadQueue, destroy_next_queued, keeping_order, pieces, queued};
pub(super) use queue::{object, release};
