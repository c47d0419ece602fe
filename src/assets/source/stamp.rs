//! A stamp is the metadata of a file or folder. Comparing two stamps shows whether it has changed.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::assets) struct Stamp {
    pub(in crate::assets) is_folder: bool,
    pub(in crate::assets) is_link: bool,
    /// The device, inode and creation time. These change when another file takes the same name.
    pub(in crate::assets) identity: (u64, u64, Option<SystemTime>),
    len: u64,
    modified: Option<SystemTime>,
    /// Unix's `ctime`. It also changes with the permissions, and no program can set it back.
    touched: (i64, i64),
}

impl Stamp {
    /// The stamp of `path`, or of its target if it is a link. A dangling link counts as a file.
    pub(in crate::assets) fn of(path: &Path) -> Option<Self> {
        let own: Metadata = fs::symlink_metadata(path).ok()?;
        let is_link = own.is_symlink();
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

    /// The time since the last write.
    #[cfg(feature = "watch")]
    pub(in crate::assets) fn age(&self) -> std::time::Duration {
        self.modified.and_then(|time| time.elapsed().ok()).unwrap_or_default()
    }
}
