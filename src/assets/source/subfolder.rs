//! One folder of a source, served as a source of its own.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::interface::{Source, WatchRoot, folder_within_source};
use super::stream::FileStream;
use crate::assets::paths::{join, path_within_source};

/// Serves one folder of another source as the root. Files outside that folder cannot be reached.
///
/// Use it for a mod that was zipped together with its own folder, or for the `assets` folder of an
/// APK. [`Prefixed`](super::Prefixed) does the opposite.
///
/// ```
/// use ebbpool::assets::{Assets, Embedded, Subfolder};
///
/// let pack = Embedded::new([("Winter/hero.txt", b"in a scarf".as_slice())]);
/// let builder = Assets::builder(&ebbpool::PoolManager::new());
/// let assets = builder.source(Subfolder::new(pack, "Winter")?).build()?;
/// assert_eq!(*assets.load::<String>("hero.txt").wait()?, "in a scarf");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Subfolder<S> {
    source: S,
    folder: PathBuf,
}

impl<S: Source> Subfolder<S> {
    /// Serves the files under `folder` in `source`. The folder need not exist yet.
    ///
    /// # Errors
    /// [`io::ErrorKind::InvalidInput`] if `folder` is absolute, or leaves the source through `..`.
    pub fn new(source: S, folder: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { source, folder: folder_within_source(folder.as_ref())? })
    }

    fn inner_path(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(join(&self.folder, &path_within_source(path).map_err(io::Error::other)?))
    }

    /// The part of one of the inner source's roots that this source serves, if any.
    fn narrow(&self, root: &WatchRoot) -> Option<WatchRoot> {
        if let Ok(prefix) = root.prefix.strip_prefix(&self.folder) {
            return Some(WatchRoot::new(&root.folder, prefix));
        }
        let below_root = self.folder.strip_prefix(&root.prefix).ok()?;
        Some(root.folder.join(below_root).into())
    }
}

impl<S: Source> Source for Subfolder<S> {
    fn size(&self, path: &Path) -> io::Result<u64> {
        self.source.size(&self.inner_path(path)?)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        self.source.open(&self.inner_path(path)?)
    }

    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        self.source.open_stream(&self.inner_path(path)?)
    }

    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.source.read_into(&self.inner_path(path)?, limit, bytes)
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let outer_path = |path: &PathBuf| {
            Some(path_within_source(path).ok()?.strip_prefix(&self.folder).ok()?.to_owned())
        };
        let files = self.source.list(&self.inner_path(folder)?, recursive)?;
        Ok(files.iter().filter_map(outer_path).collect())
    }

    fn folders(&self) -> Vec<PathBuf> {
        let roots = self.watch_roots().into_iter();
        roots.filter(|root| root.prefix.as_os_str().is_empty()).map(|root| root.folder).collect()
    }

    fn watch_roots(&self) -> Vec<WatchRoot> {
        self.source.watch_roots().iter().filter_map(|root| self.narrow(root)).collect()
    }

    fn search_paths(&self) -> Vec<PathBuf> {
        let roots = self.source.watch_roots();
        let narrow_place = |place: PathBuf| match roots.iter().find(|root| root.folder == place) {
            Some(root) => self.narrow(root).map(|root| root.folder),
            None => Some(place),
        };
        self.source.search_paths().into_iter().filter_map(narrow_place).collect()
    }
}
