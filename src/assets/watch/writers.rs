//! Finds the files that are open for writing. Only Linux shows them, and only for this user's processes.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

/// Returns those of `files` that some process has open for writing. The paths must be canonical.
pub(super) fn open_for_writing(files: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    if files.is_empty() || !cfg!(target_os = "linux") {
        return BTreeSet::new();
    }
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors =
        entries(Path::new("/proc")).flat_map(move |it| entries(&it.path().join("fd")));
    // The permissions of a link in `/proc/*/fd` show the mode in which its file was opened.
    let written = |link: DirEntry| {
        let file: PathBuf = fs::read_link(link.path()).ok().filter(|it| files.contains(it))?;
        (!link.metadata().ok()?.permissions().readonly()).then_some(file)
    };
    descriptors.filter_map(written).collect()
}
