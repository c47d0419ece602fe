//! What the service tells of itself.

use std::path::PathBuf;

use super::{LoadError, LoadState};

/// One line of [`Assets::list`](super::Assets::list), which has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AssetInfo {
    /// Its path within the source.
    pub path: PathBuf,
    /// Its type, as [`std::any::type_name`] gives it.
    pub type_name: &'static str,
    /// How far it has got.
    pub state: LoadState,
    /// Its [size](super::LoadContext::set_size), or 0 if it is not ready.
    pub bytes: u64,
    /// Whether it is known to be held, and so cannot be evicted.
    pub is_in_use: bool,
}

/// Where the service's memory is, in bytes. [`Assets::list`](super::Assets::list) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Assets that are held.
    pub in_use: u64,
    /// Assets that are only cached.
    pub unused: u64,
    /// What running loads have reserved. With a memory budget, also what has loaded or been evicted
    /// since the last barrier.
    pub in_flight: u64,
}

/// News of reloads. [`Assets::reload`](super::Assets::reload) has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The watcher saw this file or folder added, saved or removed, whether or not it is loaded.
    /// The empty path means that anything may have changed.
    Changed(PathBuf),
    /// This asset has a new value, which frames that are first entered from now on see.
    Reloaded(PathBuf),
    /// A reload failed. The asset keeps its last good value, if it had one.
    ReloadFailed(LoadError),
}
