//! The `Source` trait, and helpers that the built-in sources share.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{error, fmt};

use super::stream::FileStream;
use crate::assets::error::LoadError;
use crate::assets::paths::{as_on_windows, is_listed_in, path_within_source};

/// A tree of files that assets are loaded from. [`Layers`](super::Layers) joins several.
///
/// Several threads may call a source at once. They pass only relative paths, with no `.` or `..`.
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
    /// Returns a file's length in bytes, or a good estimate of it.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if there is no such file. Any other kind if it cannot be read.
    fn size(&self, path: &Path) -> io::Result<u64>;

    /// Opens a file for a load. The caller reads it at once and then drops the reader.
    ///
    /// # Errors
    /// The same as for `size`.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>>;

    /// Returns the folders on disk whose files this source serves under the same relative paths. By default
    /// there are none. The watcher follows these folders, unless the source overrides `watch_roots`.
    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Lists the files in `folder`, and in its subfolders if `recursive` is true, in any order.
    ///
    /// Each result is relative to the source's root, which is the empty path. Hidden files and
    /// folders may be left out.
    ///
    /// # Errors
    /// [`io::ErrorKind::NotFound`] if there is no such folder. The default implementation always
    /// returns [`io::ErrorKind::Unsupported`].
    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let _ = (folder, recursive);
        Err(io::Error::new(io::ErrorKind::Unsupported, "the source does not implement `list`"))
    }

    /// Appends a file to `bytes`, stopping after `limit` bytes. Workers read files through this method.
    ///
    /// The default calls `open`. Override it if the source can read a file more cheaply than it can
    /// return a reader.
    ///
    /// # Errors
    /// The same as for `size`.
    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.open(path)?.take(limit).read_to_end(bytes).map(drop)
    }

    /// Returns the folders and archives on disk that the source searches. The error for a missing file
    /// names them. The default is the result of `folders`.
    fn search_paths(&self) -> Vec<PathBuf> {
        self.folders()
    }

    /// Opens a file for [`Assets::open_stream`](crate::assets::Assets::open_stream). The program may keep the stream
    /// for as long as it likes.
    ///
    /// The default reads the whole file into memory, because the reader from `open` cannot outlive
    /// the source or move to another thread. Override it if the source has large files.
    ///
    /// # Errors
    /// The same as for `size`.
    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(self.size(path)?).unwrap_or(usize::MAX))?;
        self.read_into(path, u64::MAX, &mut bytes)?;
        let size = bytes.len() as u64;
        Ok(FileStream::seekable(Cursor::new(bytes), size))
    }

    /// Returns the folders on disk that the watcher follows, each with the prefix of its files' paths.
    ///
    /// The default is the result of `folders`, with no prefixes. Override it in a source that serves
    /// a folder under a prefix, or that wraps another source.
    fn watch_roots(&self) -> Vec<WatchRoot> {
        self.folders().into_iter().map(WatchRoot::from).collect()
    }
}

/// A folder on disk that a source serves. See [`Source::watch_roots`].
///
/// ```
/// use ebbpool::assets::{Folder, Prefixed, Source, WatchRoot};
///
/// let source = Prefixed::new(Folder::new("downloads/sea"), "dlc")?;
/// assert_eq!(source.watch_roots(), [WatchRoot::new("downloads/sea", "dlc")]);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WatchRoot {
    /// The folder on disk.
    pub folder: PathBuf,
    /// The path of that folder within the source. It is empty for the source's root.
    pub prefix: PathBuf,
}

impl WatchRoot {
    /// States that the file `folder/name` on disk is served as `prefix/name`.
    #[must_use]
    pub fn new(folder: impl Into<PathBuf>, prefix: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), prefix: prefix.into() }
    }
}

/// A folder that is served with no prefix.
impl From<PathBuf> for WatchRoot {
    fn from(folder: PathBuf) -> Self {
        Self::new(folder, PathBuf::new())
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

            fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
                S::open_stream(self, path)
            }

            fn watch_roots(&self) -> Vec<WatchRoot> {
                S::watch_roots(self)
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

/// The payload of a `NotFound` error that names what the source has instead. `Layers` passes such an
/// error on, in place of its own, if no other layer has the file.
#[derive(Debug)]
pub(super) struct NearMiss(String);

impl NearMiss {
    #[cfg(feature = "zip")]
    pub(super) fn error(message: String) -> io::Error {
        io::Error::new(io::ErrorKind::NotFound, Self(message))
    }

    pub(super) fn is_in(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|payload| payload.is::<Self>())
    }
}

impl fmt::Display for NearMiss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl error::Error for NearMiss {}

/// Normalises the folder that was given to a source's constructor. A backslash is a separator.
pub(super) fn folder_within_source(folder: &Path) -> io::Result<PathBuf> {
    let with_slashes = folder.to_str().map(|text| PathBuf::from(text.replace('\\', "/")));
    path_within_source(with_slashes.as_deref().unwrap_or(folder)).map_err(|_| {
        let message = format!("the folder {folder:?} must be relative, and stay inside the source");
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })
}

/// Returns whether the error means that the file or folder does not exist.
pub(in crate::assets) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Returns whether `path` is the name of a file, even of one that cannot be read. A path with a label or backslashes
/// may be a name that no file can have, such as a very long one.
pub(in crate::assets) fn names_file(source: &dyn Source, path: &Path) -> bool {
    let is_impossible =
        |kind| matches!(kind, io::ErrorKind::InvalidFilename | io::ErrorKind::InvalidInput);
    !source.size(path).is_err_and(|error| is_absent(&error) || is_impossible(error.kind()))
}

/// Normalises a path that the program gave. A backslash counts as a separator, unless the source has a
/// file with the backslash in its name.
pub(in crate::assets) fn resolve(
    path: &Path,
    source: impl FnOnce() -> Arc<dyn Source>,
) -> Result<PathBuf, LoadError> {
    let literal: Result<PathBuf, LoadError> = path_within_source(path);
    match as_on_windows(path) {
        Some(split) if !literal.as_ref().is_ok_and(|name| names_file(&*source(), name)) => {
            Ok(split)
        }
        _ => literal,
    }
}

/// Implements [`Source::list`] for a map of files. A folder exists if it contains a file.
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
