//! Where files come from.

mod folder;
mod layers;
mod memory;

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use self::folder::Folder;
pub use self::layers::Layers;
pub use self::memory::{Embedded, Memory};
use super::{LoadError, LoadErrorKind};

/// A tree of files that assets are loaded from. [`Layers`] joins several.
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
        }
    };
}

forward_source!(Arc);
forward_source!(Box);

fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the source has no such file")
}

/// `path` with `.` and `..` resolved by name, unless it leaves the source.
pub(super) fn path_within_source(path: &Path) -> Result<PathBuf, LoadError> {
    let mut resolved: PathBuf = PathBuf::with_capacity(path.as_os_str().len());
    let is_inside: bool = path.components().all(|component| match component {
        Component::Normal(name) => {
            resolved.push(name);
            true
        }
        Component::CurDir => true,
        Component::ParentDir => resolved.pop(),
        Component::RootDir | Component::Prefix(_) => false,
    });
    // On Windows, pushing a name such as `C:` starts the path afresh.
    if is_inside && resolved.components().all(|part| matches!(part, Component::Normal(_))) {
        Ok(resolved)
    } else {
        Err(LoadError::new(path, LoadErrorKind::OutsideSource))
    }
}
