//! All of the crate's `unsafe`, and all that its safety rests on. Nothing that this module exports has
//! an unchecked contract, so no edit elsewhere can cause undefined behaviour. The manual's page on
//! internals has a glossary.
//!
//! # The algorithm
//!
//! An **object** is a header and a value. The header has its type's table, and its strong and weak
//! counts in one atomic word. `Ref::new` gives an object a **block** of its own, which the thread that
//! frees it keeps for the next object of that size.
//!
//! A **pool** makes objects by bumping a cursor through **pages**, and owns the first count of each.
//! It keeps no list of them. A count that is handed to it is one more word in the page, a **record**.
//! So the pages are the pool's log, first in and first out. What a pool has put in one page is a **span**.
//!
//! A **drain** walks the spans. An object that nobody else has is destroyed where it lies, with no
//! atomic read-modify-write. An object with no destructor is **plain**, and a span of nothing else is not
//! walked at all: the first to share one sets its **mark** in the page, and the drain visits only the marks.
//!
//! An object that others still have is a **survivor**. Before the pool lets go of it, it **pins** the
//! **lines** that it touches, and whoever frees it later unpins them, on any thread. After the drain
//! the pages are filled again: whole if they have no pin, and otherwise **hole** by hole. An object that
//! fits no hole **overflows** into a block.
//! A pinned page that its owner does not want goes to the **commons**, where another owner adopts it,
//! or its last survivor frees it.
//!
//! A pool also lends **scratch** memory, for collections and for the values of `alloc`. It comes from
//! **chunks** that hold no object, and the drain rewinds it.
//!
//! A **guard** is an `AutoreleasePool`, whose pool drains when it is dropped. A **manager** has one open
//! **frame**, with a pool for each thread, which a **hold** keeps. A **barrier** closes that frame, and
//! drains the closed frames that have no hold, oldest first; pools may pass a frame that is held too
//! long. What is **retired** waits for every earlier frame, always. So a frame can read a **slot**, a
//! `Ref` that others replace, without a count.
//!
//! # The modules
//!
//! Each uses only those before it.
//!
//! | Module | Has |
//! |---|---|
//! | [`sync`] | The one shim over std and loom, with `thread_id` |
//! | [`one_copy`] | The check that nothing passes between two copies of this crate |
//! | [`panic`] | The one way to catch a panic |
//! | [`poison`] | What AddressSanitizer is told |
//! | [`blocks`] | Memory for objects that are not in pages, and its reuse |
//! | [`header`] | The counts, the type's table, and the words of a page |
//! | [`heap`] | Pages, pins, the commons, spare pages, a pool's cursor, and scratch memory |
//! | [`thread`] | All of a thread's state |
//! | [`tracking`] | The leak registry |
//! | [`destroy`] | Destruction in bounded stack space, and freeing |
//! | [`object`] | `Ref`, `Weak`, `Borrowed`, and pointers to parts |
//! | [`pool`] | `Pool`, `Unique`, and the walk that releases it |
//! | [`epoch`] | Holds, closing frames, what is ready, keys, and a slot's versions |
//! | [`stack`] | A thread's guards and attachments |
//! | [`shared_pool`] | `SharedPool`, with a pool for each thread that uses it |
//! | [`thread_bound`] | `ThreadBound` |

#![allow(unsafe_code)]

pub(crate) mod blocks;
pub(crate) mod destroy;
mod epoch;
mod header;
mod heap;
mod object;
mod one_copy;
pub(crate) mod panic;
mod poison;
mod pool;
mod shared_pool;
pub(crate) mod stack;
pub(crate) mod sync;
mod thread;
pub(crate) mod thread_bound;
#[cfg(not(all(loom, feature = "loom")))]
mod thread_id;
#[cfg_attr(not(feature = "leak-detection"), path = "tracking/off.rs")]
pub(crate) mod tracking;

pub use epoch::Key;
pub(crate) use epoch::{
    Batch, Change, Epochs, Hold, HoldSite, LockedEpochs, ManagerHandle, Producer, Source, Swapped,
    Versions,
};
pub(crate) use heap::{Census, Demand, Growth, Kept, Upkeep, unmanaged};
pub(crate) use object::Unshared;
#[cfg(feature = "leak-detection")]
pub(crate) use object::inspect;
pub(crate) use object::shape::is_bulky;
pub use object::{Borrowed, MappedBorrowed, MappedRef, Ref, Unsize, Weak};
pub(crate) use pool::{Entry, Tally};
pub use pool::{Pool, StrBuilder, Unique};
pub use shared_pool::SharedPool;
pub(crate) use thread::{Pieces, number as thread_number};
#[cfg(feature = "leak-detection")]
pub use tracking::LiveObject;
