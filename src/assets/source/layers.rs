//! `Layers`, which stacks sources. A read asks them from the top down, and a listing merges them all.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::interface::{NearMiss, Source, WatchRoot, is_absent, no_such_folder, not_found};
use super::stream::FileStream;

/// Several sources as one, for mods and patches. A file comes from the topmost layer that has it.
///
/// If that layer cannot read the file, the load fails; a lower layer's file is not used instead.
///
/// A folder contains the files of every layer that can [list](Source::list) it. Listing fails only if
/// no layer can. To change the layers while the service runs, use
/// [`Assets::mount`](crate::assets::Assets::mount).
///
/// ```
/// use ebbpool::assets::{Assets, Embedded, Folder, Layers};
///
/// # let mods = tempfile::tempdir()?;
/// std::fs::write(mods.path().join("hero.txt"), "modded")?;
/// let base = Embedded::new([("hero.txt", b"plain".as_slice()), ("foe.txt", b"plain")]);
/// let files = Layers::new().with(base).with(Folder::new(mods.path()));
///
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
/// assert_eq!(*assets.load::<String>("hero.txt").wait()?, "modded");
/// assert_eq!(*assets.load::<String>("foe.txt").wait()?, "plain");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Layers(pub(super) Vec<Arc<dyn Source>>);

impl Layers {
    /// Creates a source with no layers, and so no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `source` on top.
    pub fn with(mut self, source: impl Source) -> Self {
        self.0.push(Arc::new(source));
        self
    }

    /// Asks each layer from the top down, and returns the first answer other than "no such file".
    fn topmost<'a, R>(
        &'a self,
        mut ask: impl FnMut(&'a dyn Source) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut near_miss = None;
        for source in self.0.iter().rev() {
            match ask(&**source) {
                Err(error) if NearMiss::is_in(&error) => _ = near_miss.get_or_insert(error),
                Err(error) if is_absent(&error) => {}
                answer => return answer,
            }
        }
        Err(near_miss.unwrap_or_else(not_found))
    }
}

impl Source for Layers {
    fn size(&self, path: &Path) -> io::Result<u64> {
        self.topmost(|source| source.size(path))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        self.topmost(|source| source.open(path))
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(Source::folders).collect()
    }

    fn watch_roots(&self) -> Vec<WatchRoot> {
        self.0.iter().flat_map(Source::watch_roots).collect()
    }

    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        self.topmost(|source| source.open_stream(path))
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let mut merged: Option<BTreeSet<PathBuf>> = None;
        let mut failures: Vec<io::Error> = Vec::new();
        let mut near_miss: Option<io::Error> = None;
        for source in &self.0 {
            match source.list(folder, recursive) {
                Ok(files) => merged.get_or_insert_default().extend(files),
                Err(error) if NearMiss::is_in(&error) => near_miss = Some(error),
                Err(error) if is_absent(&error) => {}
                Err(error) => failures.push(error),
            }
        }

        let Some(files) = merged else {
            return Err(failures.pop().or(near_miss).unwrap_or_else(no_such_folder));
        };
        for error in failures.iter().filter(|error| error.kind() != io::ErrorKind::Unsupported) {
            log::warn!("the folder {folder:?} was listed without one of its layers: {error}");
        }
        Ok(Vec::from_iter(files))
    }

    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        let before: usize = bytes.len();
        self.topmost(|source| {
            bytes.truncate(before);
            source.read_into(path, limit, bytes)
        })
    }

    fn search_paths(&self) -> Vec<PathBuf> {
        self.0.iter().rev().flat_map(Source::search_paths).collect()
    }
}

impl fmt::Debug for Layers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Layers").field("len", &self.0.len()).finish_non_exhaustive()
    }
}
