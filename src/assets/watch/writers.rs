//! Which files other programs have open for writing. Only Linux shows that, and only for this user.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

/// Those of `files`, which are real paths, that are known to be open for writing.
pub(super) fn open_for_writing(files: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    if files.is_empty() || !cfg!(target_os = "linux") {
        return BTreeSet::new();
    }
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors =
        entries(Path::new("/proc")).flat_map(move |it| entries(&it.path().join("fd")));
    // A descriptor's link has the permissions that it was opened with.
    let written = |link: DirEntry| {
        let file: PathBuf = fs::read_link(link.path()).ok().filter(|it| files.contains(it))?;
        (!link.metadata().ok()?.permissions().readonly()).then_some(file)
    };
    descriptors.filter_map(written).collect()
}
