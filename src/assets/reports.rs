//! What the service tells of itself.

use std::path::PathBuf;

use super::error::LoadError;

/// How far a load has got.
///
/// ```
/// use ebbpool::assets::{Assets, LoadState, Memory};
///
/// # let files = Memory::new();
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// match assets.load::<String>("motd.txt").state() {
///     LoadState::Ready => println!("ready"),
///     LoadState::Failed(error) => println!("{error}"),
///     _ => println!("not yet"),
/// }
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LoadState {
    /// It is queued, or a worker has it.
    Loading,
    /// It has a value, and keeps one through any reload.
    Ready,
    /// It has no value, unless a reload brings one.
    Failed(LoadError),
}

/// One line of [`Assets::list`](super::Assets::list).
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// # let files = Memory::new();
/// # files.insert("noise.bin", [0; 1000]);
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// let noise = assets.load::<Vec<u8>>("noise.bin");
/// noise.wait()?;
/// let info = &assets.list()[0];
/// assert_eq!((&*info.path, info.bytes, info.is_in_use), (noise.path(), 1000, true));
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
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

/// Where the service's memory is, in bytes.
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// # let files = Memory::new();
/// # files.insert("noise.bin", [0; 1000]);
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// let noise = assets.load::<Vec<u8>>("noise.bin");
/// noise.wait()?;
/// assert_eq!(assets.memory_use().in_use, 1000);
/// drop(noise);
/// assert_eq!(assets.memory_use().unused, 1000);
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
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
