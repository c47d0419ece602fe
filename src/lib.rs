//! Shared objects for programs that run in frames: counted objects, autorelease pools, and a barrier
//! that drains every thread's pool once a frame. Use it where you would use `Arc`.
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
//! The [guide](manual::guide) teaches it, and the [manual] has the patterns, limits and figures.
//!
//! | To | Use |
//! |---|---|
//! | Own a count of an object | [`Ref`], [`Weak`] |
//! | Make short-lived objects | A [`Frame`] of a [`PoolManager`], or an [`AutoreleasePool`]; both give a [`Pool`] |
//! | Point at an object with no count | [`Borrowed`], [`Key`] |
//! | Replace what other threads read | [`Slot`], [`OptionSlot`], [`Publication`] |
//! | Choose when and where things die | [`PoolManager::retire`], [`Deferred`], [`Piecemeal`], [`ThreadBound`] |
//! | Run a main loop and a tree of nodes | [`director`], [`scene`] |
//!
//! # Features
//!
//! None is on by default, and any may be combined.
//!
//! | Feature | Adds |
//! |---|---|
//! | `assets` | The [asset service](manual::assets) |
//! | `image` | Its loader of PNG, JPEG, GIF, BMP, TGA and WebP |
//! | `watch` | Its hot reload |
//! | `leak-detection` | [A record of each live object](manual::leaks) |
//! | `tracing` | Spans for barriers, drains and loads |
//! | `serde` | `Serialize` and `Deserialize` for [`Ref`], [`Weak`] and [`Piecemeal`], and `Serialize` for [`Borrowed`] |
//! | `loom` | With `--cfg loom`, [model checking](manual::model_checking) of your own code |
//! | `cli` | The [`ebbpool` program](manual::cli) |

#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "assets")]
pub mod assets;
mod clock;
pub mod director;
mod first_panic;
mod frame;
#[cfg(feature = "leak-detection")]
mod leaks;
mod object;
mod pool;
pub mod scene;
mod sync;
mod thread_bound;

#[cfg(feature = "leak-detection")]
pub use frame::LeakCheckpoint;
pub use frame::{
    Attachment, Deferred, Frame, FrameReport, GlobalAlreadySet, Key, OptionSlot, PoolManager,
    PoolManagerBuilder, PoolReport, PoolSource, Publication, Slot, Straggler, Totals,
};
#[cfg(feature = "leak-detection")]
pub use leaks::{LeakReport, LeakSite, LiveObject};
pub use object::{Borrowed, Piecemeal, Ref, Weak};
pub use pool::{AutoreleasePool, Pool};
pub use thread_bound::{ThreadBound, collect_thread_bound, leaked_thread_bound};

/// A look at this thread's stack of guards and attachments.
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
    pub use crate::pool::stack::{StackEntry, depth, entries};
}

/// What [`unsize!`] expands to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::object::Unsize;
}

#[cfg(any(doc, doctest))]
pub mod manual;
