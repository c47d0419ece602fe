//! Paths within a source.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::error::{LoadError, LoadErrorKind};

/// Whether a path is names alone, with one separator between each two. Most are, and this is much
/// faster than taking it apart.
fn is_plain(path: &Path) -> bool {
    let mut names = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b'/');
    cfg!(unix) && names.all(|name| !matches!(name, b"" | b"." | b".."))
}

/// `path` with `.` and `..` resolved by name, unless it leaves the source.
pub(super) fn path_within_source(path: &Path) -> Result<PathBuf, LoadError> {
    if is_plain(path) {
        return Ok(path.into());
    }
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

/// What `path` names if its backslashes are separators, where the system does not take them so.
pub(super) fn as_on_windows(path: &Path) -> Option<PathBuf> {
    let text: &str = path.to_str().filter(|text| !cfg!(windows) && text.contains('\\'))?;
    path_within_source(Path::new(&text.replace('\\', "/"))).ok()
}

/// What a change to a file is matched by. Where disks ignore case, a change reaches every spelling.
pub(super) fn match_key(path: &Path) -> Cow<'_, OsStr> {
    match path.to_str() {
        Some(text) if cfg!(any(windows, target_vendor = "apple")) => {
            Cow::Owned(text.to_lowercase().into())
        }
        _ => Cow::Borrowed(path.as_os_str()),
    }
}

pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Whether a listing of `folder` has `path`.
pub(super) fn is_listed_in(path: &Path, folder: &Path, is_recursive: bool) -> bool {
    let depth: usize = path.strip_prefix(folder).map_or(0, |inside| inside.iter().count());
    depth == 1 || (is_recursive && depth > 1)
}

/// The files that `path` may name: itself, and then each part of it that comes before a `#`, longest first.
pub(super) fn possible_files(path: &Path) -> impl Iterator<Item = &Path> {
    let has_label: bool = path.as_os_str().as_encoded_bytes().contains(&b'#');
    let text: &str = if has_label { path.to_str().unwrap_or_default() } else { "" };
    std::iter::once(path).chain(text.rmatch_indices('#').map(|(at, _)| Path::new(&text[..at])))
}
