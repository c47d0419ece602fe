//! Reads that are not assets: listing a folder, and opening a file as a stream.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{LoadError, LoadErrorKind};
use super::paths::{is_hidden, is_listed_in, path_within_source};
use super::service::Assets;
use super::source::{FileStream, Source, is_absent, resolve};

impl Assets {
    /// Opens a file as a stream, for music, video and other files that are too large to load whole.
    ///
    /// The file is found as for a load, through the service's layers and mounts, but on the calling
    /// thread. The stream is not an asset: it is not cached or reloaded, and neither the memory
    /// budget nor the limit on a file's size applies to it.
    ///
    /// ```
    /// use std::io::Read;
    ///
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let files = Memory::new();
    /// files.insert("theme.ogg", "OggS and the rest");
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
    ///
    /// let mut signature = [0; 4];
    /// assets.open_stream("theme.ogg")?.read_exact(&mut signature)?;
    /// assert_eq!(&signature, b"OggS");
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source, or the file is missing or cannot be opened.
    pub fn open_stream(&self, path: impl AsRef<Path>) -> Result<FileStream, LoadError> {
        let source = self.current_source();
        let path = resolve(path.as_ref(), || source.clone())?;
        source
            .open_stream(&path)
            .map_err(|error| failure(&*source, &path, error, LoadErrorKind::Read))
    }

    /// Returns the sorted paths of the files in `folder`, and in its subfolders if `recursive` is
    /// true. It lists all the service's layers and mounts, on the calling thread, and loads nothing.
    ///
    /// The root is the empty path. Each result is relative to the root, so it can be passed to
    /// [`load`](Self::load) or [`open_stream`](Self::open_stream). Files and subfolders whose names begin with a
    /// dot are left out.
    ///
    /// ```
    /// use std::path::Path;
    ///
    /// use ebbpool::assets::{Assets, Memory};
    ///
    /// let files = Memory::new();
    /// files.insert("music/day.ogg", "");
    /// files.insert("music/boss/last.ogg", "");
    /// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
    /// assert_eq!(assets.list_files("music", false)?, [Path::new("music/day.ogg")]);
    /// assert_eq!(assets.list_files("music", true)?.len(), 2);
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the path leaves the source, or no layer can list the folder.
    pub fn list_files(
        &self,
        folder: impl AsRef<Path>,
        recursive: bool,
    ) -> Result<Vec<PathBuf>, LoadError> {
        let source = self.current_source();
        let folder = resolve(folder.as_ref(), || source.clone())?;
        let listed = source
            .list(&folder, recursive)
            .map_err(|error| failure(&*source, &folder, error, LoadErrorKind::List))?;

        // A program's own source may list hidden files, duplicates, or paths such as `./a`.
        let depth = folder.iter().count();
        let mut files: Vec<PathBuf> = listed
            .iter()
            .filter_map(|path| path_within_source(path).ok())
            .filter(|path| is_listed_in(path, &folder, recursive))
            .filter(|path| !path.iter().skip(depth).any(is_hidden))
            .collect();
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }

    /// The source with the layers that are mounted now. The lock is released before it is used.
    fn current_source(&self) -> Arc<dyn Source> {
        self.0.shared.read(|state| state.mounts.source.clone())
    }
}

fn failure(
    source: &dyn Source,
    path: &Path,
    error: io::Error,
    kind: fn(io::Error) -> LoadErrorKind,
) -> LoadError {
    let places = if is_absent(&error) { source.search_paths() } else { Vec::new() };
    LoadError::new(path, kind(error)).after_looking_in(places)
}
