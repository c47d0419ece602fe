//! How a file or folder looked.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) is_folder: bool,
    pub(super) is_link: bool,
    /// It differs for another file under the same name.
    pub(super) identity: (u64, u64, Option<SystemTime>),
    len: u64,
    modified: Option<SystemTime>,
    /// It moves with a change of permissions too, and no program can set it back.
    touched: (i64, i64),
}

impl Stamp {
    /// That of what `path` leads to. A link that leads nowhere counts as an empty file.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let own: Metadata = fs::symlink_metadata(path).ok()?;
        let is_link: bool = own.is_symlink();
        let metadata: Metadata = if is_link { fs::metadata(path).unwrap_or(own) } else { own };
        #[cfg(unix)]
        let (device, inode, touched): (u64, u64, (i64, i64)) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino(), (metadata.ctime(), metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (device, inode, touched): (u64, u64, (i64, i64)) = Default::default();
        Some(Self {
            is_folder: metadata.is_dir(),
            is_link,
            identity: (device, inode, metadata.created().ok()),
            len: metadata.len(),
            modified: metadata.modified().ok(),
            touched,
        })
    }

    pub(super) fn age(&self) -> Duration {
        self.modified.and_then(|time| time.elapsed().ok()).unwrap_or_default()
    }
}
