//! What a source must do, and what the built-in ones share.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::assets::error::LoadError;
use crate::assets::paths::{as_on_windows, is_listed_in, path_within_source};

/// A tree of files that assets are loaded from. [`Layers`](super::Layers) joins several.
///
/// Workers call it, several at a time, and pass only relative paths that are free of `.` and `..`.
///
/// ```
/// use std::io::{self, Read};
/// use std::path::Path;
/// use std::sync::Arc;
///
/// use ebbpool::assets::{Assets, Source};
///
/// /// Every file is this many zeros.
/// struct Silence(u64);
///
/// impl Source for Silence {
///     fn size(&self, _: &Path) -> io::Result<u64> {
///         Ok(self.0)
///     }
///
///     fn open(&self, _: &Path) -> io::Result<Box<dyn Read + '_>> {
///         Ok(Box::new(io::repeat(0).take(self.0)))
///     }
/// }
///
/// let source = Arc::new(Silence(3));
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(source.clone()).build()?;
/// assert_eq!(*assets.load::<Vec<u8>>("any.raw").wait()?, [0; 3]);
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
pub trait Source: Send + Sync + 'static {
    /// A file's length in bytes, or a good guess at it.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if there is no such file, or any other if it cannot be read.
    fn size(&self, path: &Path) -> io::Result<u64>;

    /// Opens a file that `size` has found. It is then read at once and closed.
    ///
    /// # Errors
    /// As for `size`.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>>;

    /// The folders on disk whose files it serves under the same relative paths, for the watcher.
    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The path within the source of each file in `folder`, and if `recursive` in its subfolders too,
    /// in any order. The root is the empty path. Hidden files and folders may be left out.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if there is no such folder. By default a source cannot list, and
    /// gives [`io::ErrorKind::Unsupported`].
    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let _ = (folder, recursive);
        Err(io::Error::new(io::ErrorKind::Unsupported, "the source does not implement `list`"))
    }

    /// Appends a file to `bytes`, or only its start if it is longer than `limit`. Workers read by this,
    /// and by default it calls `open`. Implement it if a reader that outlives a call is costly.
    ///
    /// # Errors
    /// As for `size`.
    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.open(path)?.take(limit).read_to_end(bytes).map(drop)
    }

    /// Where on disk it looks, for the error of a missing file. By default, its `folders`.
    fn search_paths(&self) -> Vec<PathBuf> {
        self.folders()
    }
}

macro_rules! forward_source {
    ($pointer:ident) => {
        impl<S: Source + ?Sized> Source for $pointer<S> {
            fn size(&self, path: &Path) -> io::Result<u64> {
                S::size(self, path)
            }

            fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
                S::open(self, path)
            }

            fn folders(&self) -> Vec<PathBuf> {
                S::folders(self)
            }

            fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
                S::list(self, folder, recursive)
            }

            fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
                S::read_into(self, path, limit, bytes)
            }

            fn search_paths(&self) -> Vec<PathBuf> {
                S::search_paths(self)
            }
        }
    };
}

forward_source!(Arc);
forward_source!(Box);

pub(super) fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the source has no such file")
}

pub(super) fn no_such_folder() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the source has no such folder")
}

pub(in crate::assets) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether the source answers for this file, if only with an error.
pub(in crate::assets) fn has_file(source: &dyn Source, path: &Path) -> bool {
    !source.size(path).is_err_and(|error| is_absent(&error))
}

/// The asset that `path` names. A backslash is a separator, unless a file has it in its name.
pub(in crate::assets) fn resolve(
    path: &Path,
    source: impl FnOnce() -> Arc<dyn Source>,
) -> Result<PathBuf, LoadError> {
    let literal: Result<PathBuf, LoadError> = path_within_source(path);
    match as_on_windows(path) {
        Some(split) if !literal.as_ref().is_ok_and(|name| has_file(&*source(), name)) => Ok(split),
        _ => literal,
    }
}

/// [`Source::list`], for a table of files. A folder exists if a file is in it.
pub(super) fn list_keys<V>(
    files: &BTreeMap<PathBuf, V>,
    folder: &Path,
    recursive: bool,
) -> io::Result<Vec<PathBuf>> {
    let later = files.range(folder.to_owned()..).map(|(path, _)| path);
    let mut inside =
        later.take_while(|path| path.starts_with(folder)).filter(|path| *path != folder).peekable();
    if inside.peek().is_none() && !folder.as_os_str().is_empty() {
        return Err(no_such_folder());
    }
    Ok(inside.filter(|path| is_listed_in(path, folder, recursive)).cloned().collect())
}
