//! `Embedded` and `Memory`, the sources whose files are already in memory. Each is a map from path to bytes.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::interface::{Source, list_keys, not_found};
use super::stream::FileStream;
use crate::assets::guarded::lock;
use crate::assets::paths::path_within_source;

/// Normalises a file's path. One that leaves the source is stored unchanged, so no load can reach it.
fn key(path: impl AsRef<Path>) -> PathBuf {
    path_within_source(path.as_ref()).unwrap_or_else(|error| error.path().to_owned())
}

/// Files that are built into the program.
///
/// ```standalone_crate
/// use ebbpool::assets::Embedded;
///
/// let files = Embedded::new([("docs/manifest.toml", include_bytes!("../../../Cargo.toml").as_slice())]);
/// ```
#[derive(Clone, Default)]
pub struct Embedded(BTreeMap<PathBuf, &'static [u8]>);

impl Embedded {
    /// Serves these relative paths. Nothing is copied until it is loaded.
    #[must_use]
    pub fn new<P: AsRef<Path>>(files: impl IntoIterator<Item = (P, &'static [u8])>) -> Self {
        Self(files.into_iter().map(|(path, bytes)| (key(path), bytes)).collect())
    }
}

impl Source for Embedded {
    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(self.0.get(path).ok_or_else(not_found)?.len() as u64)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(*self.0.get(path).ok_or_else(not_found)?))
    }

    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        let bytes = *self.0.get(path).ok_or_else(not_found)?;
        Ok(FileStream::seekable(Cursor::new(bytes), bytes.len() as u64))
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        list_keys(&self.0, folder, recursive)
    }
}

/// Files that the program can change as it runs. Clones share the same files.
///
/// Changing a file does not update its assets until you call
/// [`Assets::reload`](crate::assets::Assets::reload).
///
/// ```
/// use ebbpool::assets::{Assets, Memory};
///
/// let files = Memory::new();
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files.clone()).build()?;
/// files.insert("downloads/motd.txt", "Hello");
/// assert_eq!(*assets.load::<String>("downloads/motd.txt").wait()?, "Hello");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<PathBuf, Arc<[u8]>>>>);

impl Memory {
    /// Creates a source with no files.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds or replaces the file at this relative path.
    pub fn insert(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path: PathBuf = key(path);
        let bytes: Arc<[u8]> = bytes.as_ref().into();
        lock(&self.0).insert(path, bytes);
    }

    /// Removes a file, and returns whether it was there.
    pub fn remove(&self, path: impl AsRef<Path>) -> bool {
        let path: PathBuf = key(path);
        lock(&self.0).remove(&path).is_some()
    }
}

impl Source for Memory {
    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(lock(&self.0).get(path).ok_or_else(not_found)?.len() as u64)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(Cursor::new(lock(&self.0).get(path).ok_or_else(not_found)?.clone())))
    }

    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        let bytes = lock(&self.0).get(path).ok_or_else(not_found)?.clone();
        let size = bytes.len() as u64;
        Ok(FileStream::seekable(Cursor::new(bytes), size))
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        list_keys(&lock(&self.0), folder, recursive)
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Embedded").field(&self.0.keys()).finish()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<PathBuf> = lock(&self.0).keys().cloned().collect();
        formatter.debug_tuple("Memory").field(&paths).finish()
    }
}
