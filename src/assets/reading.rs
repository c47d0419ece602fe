//! Finds and reads one file for a load, within the limits on size and memory.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use super::error::{LoadError, LoadErrorKind};
use super::guarded::lock;
use super::paths::possible_files;
use super::shared::Shared;
use super::source::{Source, is_absent, names_file};

/// A file that is being written is reread at this interval, until two reads in a row are equal and not empty.
const REREAD_GAP: Duration = Duration::from_millis(3);
const MOST_REREADS: usize = 30;

/// One file of a source.
#[derive(Clone, Copy)]
pub(super) struct SourceFile<'a> {
    pub(super) shared: &'a Shared,
    pub(super) source: &'a dyn Source,
    pub(super) path: &'a Path,
}

impl SourceFile<'_> {
    /// The error of a failed call to the source. For a missing file, it says where the source looked.
    pub(super) fn error(self, error: io::Error, kind: fn(io::Error) -> LoadErrorKind) -> LoadError {
        let places: Vec<PathBuf> =
            if is_absent(&error) { self.source.search_paths() } else { Vec::new() };
        LoadError::new(self.path, kind(error)).after_looking_in(places)
    }

    fn check_size(self, size: u64) -> Result<u64, LoadError> {
        let limit: u64 = self.shared.limits.max_file_size;
        if size > limit {
            return Err(LoadError::new(self.path, LoadErrorKind::TooLarge { limit }));
        }
        Ok(size)
    }

    pub(super) fn size(self) -> Result<u64, LoadError> {
        let size: io::Result<u64> = self.source.size(self.path);
        self.check_size(size.map_err(|error| self.error(error, LoadErrorKind::Read))?)
    }

    /// Reads up to `most` bytes, into a buffer that starts with room for `expected` bytes.
    pub(super) fn read_start(self, expected: u64, most: u64) -> Result<Vec<u8>, LoadError> {
        let mut bytes: Vec<u8> = Vec::new();
        let room = bytes.try_reserve_exact(usize::try_from(expected).unwrap_or(usize::MAX));
        let read = room
            .map_err(io::Error::from)
            .and_then(|()| self.source.read_into(self.path, most, &mut bytes));
        read.map_err(|error| self.error(error, LoadErrorKind::Read))?;
        Ok(bytes)
    }

    pub(super) fn read(self, expected: u64) -> Result<Vec<u8>, LoadError> {
        let read_all =
            || self.read_start(expected, self.shared.limits.max_file_size.saturating_add(1));
        let mut bytes: Vec<u8> = read_all()?;
        // A save in place empties the file and then fills it, so one read may fall in between.
        if lock(&self.shared.being_written).contains_key(self.path) {
            for _ in 0..MOST_REREADS {
                thread::sleep(REREAD_GAP);
                let previous: Vec<u8> = std::mem::replace(&mut bytes, read_all()?);
                if previous == bytes && !bytes.is_empty() {
                    break;
                }
            }
        }
        self.check_size(bytes.len() as u64)?;
        Ok(bytes)
    }
}

/// Returns the file, if any, that takes precedence over the sub-asset `path` of `file`. Its name is longer than that of
/// `file`, and is either the whole of `path` or a part that ends before a `#`.
pub(super) fn rival_file<'a>(source: &dyn Source, path: &'a Path, file: &Path) -> Option<&'a Path> {
    let is_longer = |other: &&Path| other.as_os_str().len() > file.as_os_str().len();
    possible_files(path).take_while(is_longer).find(|other| names_file(source, other))
}

/// If `path` names a sub-asset, returns its file. That is the longest prefix that ends before a `#` and names a file.
/// A path that itself names a file is not a sub-asset.
pub(super) fn file_of<'a>(source: &dyn Source, path: &'a Path) -> Option<&'a Path> {
    // Most paths have no label, and need no call to the source.
    possible_files(path).nth(1)?;
    let is_file = |file: &&Path| !file.as_os_str().is_empty() && names_file(source, file);
    possible_files(path).find(is_file).filter(|file| file.as_os_str() != path.as_os_str())
}
