//! The unsafe core: all of the crate's `unsafe` code, and all the code that its soundness depends on. No safe function
//! that this module exports has an unchecked contract, and the rest of the crate has no `unsafe` code, so no edit
//! elsewhere can cause undefined behaviour. The manual's page on internals has a glossary.
//!
//! # The algorithm
//!
//! An **object** is a header followed by a value. The header points to a table that describes the value's type, and
//! holds the strong and weak reference counts in one atomic word. To own "a count" of an object is to own one such
//! reference. An object is **unique** while it has one strong count and no `Weak`, and is **shared** once it gains
//! another count of either kind. An **unshared** object has never been shared, whereas a shared object may become
//! unique again. `Ref::new` gives an object its own allocation, a **block**. The thread that frees the object keeps the
//! block for the next object of that size.
//!
//! A **pool** holds counts that are to be released together. It creates objects by bumping a cursor through **pages**
//! of up to 32 KiB, and owns the first count of each object. When a pool is handed a count of an existing object, it
//! writes one word to its current page, a **record** that points to the object. So the pool needs no separate list: its
//! pages are a first-in, first-out log of its counts. The part of one page that a pool has filled is a **span**.
//!
//! A **drain** releases a pool's counts by walking its spans, which means reading their objects and records in order. A
//! unique object is destroyed in place, with no atomic read-modify-write. An object with no destructor is **plain**,
//! and a span that holds only plain objects, and no records, is not walked at all. Instead, the first thread to share a
//! plain object sets the object's **mark**, a bit at the start of the page, and the drain visits only the marked
//! objects.
//!
//! An object that still has other references at the drain, strong or weak, is a **survivor**. A survivor never moves. A
//! page is divided into **lines** of 128 bytes, and the drain **pins** the lines that a survivor touches before it
//! releases the pool's count. Whichever thread later frees the survivor unpins those lines.
//!
//! After the drain, the pool is **recycled**: it keeps some of its pages to fill again, and returns the rest to its
//! **heap**, a store of idle pages that several pools use. A page with no pins is reused whole. In any other page, a
//! pool fills each **hole**, or run of unpinned lines. If an object does not fit the current hole, and moving on to the
//! next would waste too much room, the object **overflows**: it gets a block, and the page gets a record. A value of
//! more than 4 KiB, or one aligned to more than 256 bytes, counts as too large for a page, and always gets a block.
//!
//! A page's **owner** is the pool or heap that has the page. A pinned page that its heap does not want goes to the
//! process-wide **commons**, where it has no owner. It stays there until a pool adopts it, or until a thread frees its
//! last survivor, and so frees the page.
//!
//! A pool also lends **scratch** memory, for collections and for the values of `Pool::alloc`. Scratch memory is cut
//! from **chunks**, which are allocations that hold no objects. Recycling the pool reclaims all of its scratch memory
//! at once.
//!
//! A **guard** is an `AutoreleasePool`, which drains its pool when it is dropped. A **manager** has one open **frame**,
//! with a pool for each thread. A **hold** on a frame keeps the frame's pools from being drained. A **barrier** closes
//! the open frame, opens the next, and drains the closed frames that have no hold, oldest first. So a held frame
//! normally delays the pools of later frames too. If the frame is held too long, those pools are drained ahead of it.
//! The barrier itself is safe code, in `crate::frame`.
//!
//! To **retire** a count is to give it to a manager, which keeps it until the frame that is open now and all earlier
//! frames are closed and have no hold, however long that takes. A **slot** is a `Ref` that any thread may replace, and
//! replacing it retires the old value's count. So a thread that holds a frame can read a slot without taking a count.
//!
//! # The modules
//!
//! Each module uses only the modules listed before it.
//!
//! | Module | Has |
//! |---|---|
//! | [`sync`] | Locks and atomics from either std or loom, and thread ids from `thread_id` |
//! | [`one_copy`] | The check that nothing passes between two copies of this crate |
//! | [`panic`](mod@panic) | Catching, storing and resuming panics |
//! | [`poison`] | Telling AddressSanitizer which bytes are unused |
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
    Batch, BatchSource, Epochs, Hold, HoldSite, LockedEpochs, ManagerHandle, Producer, SlotChange,
    Swapped, Versions,
};
pub(crate) use heap::{Census, Demand, Growth, KeptMemory, Upkeep, unmanaged};
pub(crate) use object::Unshared;
#[cfg(feature = "leak-detection")]
pub(crate) use object::inspect;
pub(crate) use object::shape::is_bulky;
pub use object::{Borrowed, MappedBorrowed, MappedRef, Ref, Unsize, Weak};
pub(crate) use pool::{Entry, Tally};
pub use pool::{Pool, StrBuilder, Unique};
pub use shared_pool::SharedPool;
pub(crate) use thread::{IncrementalDrop, number as thread_number};
#[cfg(feature = "leak-detection")]
pub use tracking::LiveObject;
