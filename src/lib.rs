//! Shared objects for programs that run in frames: reference-counted objects, autorelease pools, and a barrier that
//! drains every thread's pool once per frame. Use this crate where you would use `Arc`.
//!
//! ```
//! use ebbpool::{Borrowed, PoolManager, Ref};
//! use rayon::prelude::*;
//!
//! let manager = PoolManager::global();
//! let mut kept: Vec<Ref<u32>> = Vec::new();
//! for _ in 0..60 {
//!     let frame = manager.enter();
//!     let sparks: Vec<Borrowed<'_, u32>> =
//!         (0..1000).into_par_iter().map(|heat| frame.create(heat)).collect();
//!     kept.push(sparks[7].retain()); // outlives the frame
//!     frame.end();                   // frees the rest
//! }
//! assert_eq!(*kept[0], 7);
//! ```
//!
//! Start with the [guide](manual::guide). The [manual] has usage patterns, limits and performance figures.
//!
//! | To | Use |
//! |---|---|
//! | Own a count of an object | [`Ref`], [`Weak`] |
//! | Make short-lived objects | A [`Frame`] of a [`PoolManager`], or an [`AutoreleasePool`]; both give a [`Pool`] |
//! | Build linked data with no counts | [`Pool::alloc`] |
//! | Own a pool, in an async task or a long-lived structure | [`SharedPool`] |
//! | Point at an object with no count | [`Borrowed`], [`Key`] |
//! | Change a new object, and then share it | [`Unique`], [`StrBuilder`] |
//! | Point at a part of an object | [`MappedRef`], [`MappedBorrowed`] |
//! | Replace what other threads read | [`Slot`], [`OptionSlot`], [`Publication`] |
//! | Choose when and where values are destroyed | [`PoolManager::retire`], [`PoolManager::defer`], [`Deferred`], [`Piecemeal`], [`ThreadBound`], [`RealtimeHandle`] |
//! | Run a main loop and a tree of nodes | [`director`], [`scene`] |
//!
//! # Features
//!
//! No feature is on by default, and they can be combined freely.
//!
//! | Feature | Adds |
//! |---|---|
//! | `allocator-api2` | `&Pool` and `&SharedPool` as that crate's `Allocator` (0.2), for [lists and maps](manual::guide#lists-and-maps) |
//! | `assets` | The [asset service](manual::assets) |
//! | `image` | An asset loader for PNG, JPEG, GIF, BMP, TGA and WebP |
//! | `watch` | Hot reloading of assets |
//! | `zip` | An asset source that reads a zip archive |
//! | `leak-detection` | [A record of each live object, and of who holds it](manual::leaks) |
//! | `tracing` | Spans for barriers, drains and loads |
//! | `serde` | `Serialize` and `Deserialize` for [`Ref`], [`Weak`] and [`Piecemeal`], and `Serialize` for the other pointers that deref |
//! | `loom` | With `--cfg loom`, [model checking](manual::model_checking) of your own code |
//! | `cli` | The [`ebbpool` program](manual::cli) |

#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Every module but `raw` uses `forbid`, which an inner `#[allow(unsafe_code)]` cannot override.
#[cfg(feature = "assets")]
#[forbid(unsafe_code)]
pub mod assets;
#[forbid(unsafe_code)]
mod clock;
#[forbid(unsafe_code)]
pub mod director;
#[forbid(unsafe_code)]
mod frame;
#[cfg(feature = "leak-detection")]
#[forbid(unsafe_code)]
pub mod leaks;
#[forbid(unsafe_code)]
mod object;
mod raw;
#[forbid(unsafe_code)]
pub mod scene;

/// The version of allocator-api2 whose `Allocator` the pools implement. Use its `Vec` and `Box` from here, since
/// a newer version's would not accept a pool.
#[cfg(feature = "allocator-api2")]
pub use allocator_api2;
pub use frame::{
    Attachment, CompareAndSwapError, Deferred, Frame, FrameReport, GlobalAlreadySet, OptionSlot,
    PoolManager, PoolManagerBuilder, PoolReport, PoolSource, Publication, RealtimeHandle, Slot,
    Straggler, Totals,
};
#[cfg(feature = "leak-detection")]
pub use leaks::{LeakCheckpoint, LeakReport, LeakRoot, LeakSite, LiveObject};
pub use object::Piecemeal;
pub use raw::stack::AutoreleasePool;
pub use raw::thread_bound::{
    ThreadBound, collect_thread_bound, leaked_thread_bound, remaining_thread_bound,
};
pub use raw::{
    Borrowed, Key, MappedBorrowed, MappedRef, Pool, Ref, SharedPool, StrBuilder, Unique, Weak,
};

/// The only private items that the modules built on the public API may use. None of these items depends on the
/// private parts of the core.
mod plumbing {
    pub(crate) use crate::clock;
    pub(crate) use crate::object::retained_by_caller;
    pub(crate) use crate::raw::{panic, sync};
}

/// Functions that inspect this thread's stack of guards and attachments.
///
/// ```
/// use ebbpool::{AutoreleasePool, stack};
///
/// let outer = AutoreleasePool::named("level");
/// let _inner = AutoreleasePool::new();
/// assert_eq!(stack::depth(), 2);
/// assert!(stack::contains(outer.create(1)));
/// ```
pub mod stack {
    pub use crate::frame::contains;
    pub use crate::raw::stack::{StackEntry, depth, entries};
}

/// Items that the expansion of [`unsize!`] uses. They are not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::raw::Unsize;
}

#[cfg(any(doc, doctest))]
pub mod manual;
