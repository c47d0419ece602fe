//! A source whose files appear inside a folder.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::interface::{Source, WatchRoot, folder_within_source, no_such_folder, not_found};
use super::stream::FileStream;
use crate::assets::paths::{join, path_within_source};

/// Serves the files of another source under a prefix, as if they were all in that folder.
///
/// Use it to give each expansion or mod its own part of the tree. [`Subfolder`](super::Subfolder)
/// does the opposite.
///
/// ```
/// use ebbpool::assets::{Assets, Embedded, Prefixed};
///
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).build()?;
/// let pack = Embedded::new([("map.txt", b"islands".as_slice())]);
/// assets.mount(Prefixed::new(pack, "dlc/sea")?)?;
/// assert_eq!(*assets.load::<String>("dlc/sea/map.txt").wait()?, "islands");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Prefixed<S> {
    source: S,
    prefix: PathBuf,
}

impl<S: Source> Prefixed<S> {
    /// Serves each file `path` of `source` as `prefix/path`.
    ///
    /// # Errors
    /// [`io::ErrorKind::InvalidInput`] if `prefix` is absolute, or leaves the root through `..`.
    pub fn new(source: S, prefix: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { source, prefix: folder_within_source(prefix.as_ref())? })
    }

    fn inner_path<'a>(&self, path: &'a Path) -> io::Result<&'a Path> {
        let inner = path.strip_prefix(&self.prefix).ok();
        inner.filter(|inner| !inner.as_os_str().is_empty()).ok_or_else(not_found)
    }
}

impl<S: Source> Source for Prefixed<S> {
    fn size(&self, path: &Path) -> io::Result<u64> {
        self.source.size(self.inner_path(path)?)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        self.source.open(self.inner_path(path)?)
    }

    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        self.source.open_stream(self.inner_path(path)?)
    }

    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.source.read_into(self.inner_path(path)?, limit, bytes)
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let files = match folder.strip_prefix(&self.prefix) {
            Ok(inner) => self.source.list(inner, recursive)?,
            Err(_) if !self.prefix.starts_with(folder) => return Err(no_such_folder()),
            // The folder is above the prefix, so all the files are in its subfolders.
            Err(_) if recursive => self.source.list(Path::new(""), true)?,
            Err(_) => Vec::new(),
        };
        let files = files.iter().filter_map(|path| path_within_source(path).ok());
        Ok(files.map(|path| join(&self.prefix, &path)).collect())
    }

    fn watch_roots(&self) -> Vec<WatchRoot> {
        let roots = self.source.watch_roots().into_iter();
        roots.map(|root| WatchRoot::new(root.folder, join(&self.prefix, &root.prefix))).collect()
    }

    fn search_paths(&self) -> Vec<PathBuf> {
        self.source.search_paths()
    }
}
