//! Turns changes on disk into reloads, once each file has been left alone.
//!
//! The system's events only say where to look. A `tree` knows how each file looked last, and tells
//! what is different; it also goes round all its files slowly, which finds what no event told of.
//! What has changed then waits in `pending` until it is whole. notify's own debouncers do not say
//! whether a writer still has a file open, and that is what keeps a slow export from being read early.

mod pending;
mod tree;
mod watcher;
mod watches;
mod writers;

pub(super) use self::watcher::Watcher;
