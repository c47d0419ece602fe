//! All of the crate's `unsafe`, and all that its safety rests on. No safe function here has a safety
//! contract, so no edit elsewhere can cause undefined behaviour.
//!
//! # The algorithm
//!
//! An **object** is a header and a value. The header has its type's table, and its strong and weak
//! counts in one atomic word. `Ref::new` gives an object a block from the allocator.
//!
//! A **pool** makes objects by bumping a cursor through **pages**, and owns the first count of each.
//! It keeps no list of them. A count that is handed to it is one more word in the page, a **record**.
//! So the pages are the pool's log, first in and first out. A stretch that was filled without a break
//! is a **span**.
//!
//! A **drain** walks the spans. An object that nobody else has is destroyed where it lies, with no
//! atomic write. A span with no destructor in it is not walked at all: the first to share such a
//! **plain** object sets its **mark** in the page, and the drain visits only the marks.
//!
//! An object that others still have is a **survivor**. Before the pool lets go of it, it **pins** the
//! **lines** that it touches, and whoever frees it later unpins them, on any thread. After the drain
//! the pages are filled again: whole if they have no pin, and otherwise **hole** by hole, after a rest.
//! A pinned page that its owner does not want goes to the **commons**, where another owner adopts it,
//! or its last survivor frees it.
//!
//! A guard's pool drains when the guard is dropped. A **frame** has a pool for each thread, and these
//! are ready for a drain once it has closed and its last **hold** has gone. What is **retired** waits for
//! every earlier frame too, which is what lets a frame read a slot without a count.
//!
//! # The modules
//!
//! Each uses only those before it.
//!
//! | Module | Has |
//! |---|---|
//! | [`panic`] | The one way to catch a panic |
//! | [`header`] | The counts, the type's table, and the words of a page |
//! | [`heap`] | Pages, pins, the commons, spare pages, and a pool's cursor |
//! | [`thread`] | All of a thread's state |
//! | [`tracking`] | The leak registry |
//! | [`destroy`] | Destruction in bounded stack space, and freeing |
//! | [`object`] | `Ref`, `Weak` and `Borrowed` |
//! | [`pool`] | `Pool`, and the walk that releases it |
//! | [`epoch`] | Holds, closing, what is ready, keys, and a slot's versions |
//! | [`stack`] | A thread's guards and attachments |
//! | [`thread_bound`] | `ThreadBound` |

#![allow(unsafe_code)]

pub(crate) mod destroy;
mod epoch;
mod header;
mod heap;
mod object;
pub(crate) mod panic;
mod pool;
pub(crate) mod stack;
mod thread;
pub(crate) mod thread_bound;
#[cfg_attr(not(feature = "leak-detection"), path = "tracking/off.rs")]
pub(crate) mod tracking;

pub use epoch::Key;
pub(crate) use epoch::{
    Batch, Change, Closed, Epochs, Hold, HoldSite, Owner, Producer, Source, Status, Versions,
};
pub(crate) use heap::{Census, Demand, Upkeep};
pub(crate) use object::Unshared;
pub use object::{Borrowed, Ref, Unsize, Weak};
pub use pool::Pool;
pub(crate) use pool::{Entry, Tally};
pub(crate) use thread::{Pieces, number as thread_number};
#[cfg(feature = "leak-detection")]
pub use tracking::LiveObject;
