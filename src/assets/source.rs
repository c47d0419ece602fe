//! Where files come from.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// A tree of files that assets are loaded from.
pub trait Source: Send + Sync + 'static {
    /// Opens a file. Workers call this, several at a time.
    ///
    /// [`Assets`](super::Assets) passes only relative paths, free of `.` and `..`.
    ///
    /// # Errors
    ///
    /// If there is no such file, or it cannot be read.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>>;
}

/// The regular files under a folder on disk. Links are followed, even out of the folder.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    /// The files under `root`. Nothing is read until a load asks for it.
    #[must_use]
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }
}

impl Source for Folder {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let path: PathBuf = self.root.join(path);
        // Asked first, because opening a FIFO blocks until it has a writer.
        if !fs::metadata(&path)?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        Ok(Box::new(File::open(&path)?))
    }
}

/// `path` with `.` and `..` resolved by name, or `None` if it leaves the source.
pub(super) fn path_within_source(path: &Path) -> Option<PathBuf> {
    let mut resolved: PathBuf = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::Normal(name) => resolved.push(name),
            Component::CurDir => {}
            Component::ParentDir => resolved.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    // On Windows, pushing a name such as `C:` starts the path afresh.
    let only_names: bool =
        resolved.components().all(|component| matches!(component, Component::Normal(_)));
    only_names.then_some(resolved)
}
