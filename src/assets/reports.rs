//! The types in which the service reports the state of its assets and its memory use.

use std::path::PathBuf;

use super::error::LoadError;

/// The state of a load.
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
    /// The load has not finished yet.
    Loading,
    /// The asset has a value, and keeps one through any reload.
    Ready,
    /// The load failed. The asset has no value, unless a later reload succeeds.
    Failed(LoadError),
}

/// Describes one asset in the result of [`Assets::list`](super::Assets::list).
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
    /// The asset's path within the source.
    pub path: PathBuf,
    /// The asset's type, as [`std::any::type_name`] gives it.
    pub type_name: &'static str,
    /// The state of the asset's load.
    pub state: LoadState,
    /// The asset's [size](super::LoadContext::set_size), or 0 if it is not ready.
    pub bytes: u64,
    /// Whether the service knows of something that uses the asset, such as a handle, a `Ref` or a dependent that is in
    /// use. An asset that is in use cannot be evicted.
    pub is_in_use: bool,
}

/// The service's memory use, in bytes.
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
    /// The total size of the assets that are in use.
    pub in_use: u64,
    /// The total size of the unused assets in the cache.
    pub unused: u64,
    /// The memory that running loads have reserved. With a memory budget, this also includes the assets that have
    /// loaded or been evicted since the last barrier.
    pub in_flight: u64,
}
