//! Sources on top of one another.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::interface::{Source, is_absent, no_such_folder, not_found};

/// Several sources as one, for mods and patches. A file comes from the topmost that has it.
///
/// A file that is there and cannot be read is an error, and does not fall through. A folder has the
/// files of every layer, so each must be able to [list](Source::list). To change the layers while the service runs, see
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
pub struct Layers(Vec<Box<dyn Source>>);

impl Layers {
    /// No layers, and so no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `source` on top.
    pub fn with(mut self, source: impl Source) -> Self {
        self.0.push(Box::new(source));
        self
    }

    fn topmost<'a, R>(
        &'a self,
        mut ask: impl FnMut(&'a dyn Source) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut answers = self.0.iter().rev().map(|source| ask(&**source));
        answers.find(|answer| !answer.as_ref().is_err_and(is_absent)).ok_or_else(not_found)?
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

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let mut merged: Option<BTreeSet<PathBuf>> = None;
        for source in &self.0 {
            match source.list(folder, recursive) {
                Err(error) if is_absent(&error) => {}
                files => merged.get_or_insert_default().extend(files?),
            }
        }
        merged.map(Vec::from_iter).ok_or_else(no_such_folder)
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
