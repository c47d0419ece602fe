//! Counted objects, autorelease pools and a frame barrier.

#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "assets")]
pub mod assets;
mod clock;
pub mod director;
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
