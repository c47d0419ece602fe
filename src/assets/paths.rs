//! Normalises and compares paths within a source. Everything here works on names alone, and never reads the disk.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::error::{LoadError, LoadErrorKind};

/// Returns whether a path is already normal: only names, with single separators between them. Most
/// paths are, and this check is much faster than splitting one into components.
fn is_plain(path: &Path) -> bool {
    let mut names = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b'/');
    cfg!(unix) && names.all(|name| !matches!(name, b"" | b"." | b".."))
}

/// Resolves `.` and `..` without looking at the disk. Fails if the path leaves the source.
pub(super) fn path_within_source(path: &Path) -> Result<PathBuf, LoadError> {
    if is_plain(path) {
        return Ok(path.into());
    }
    let mut resolved = PathBuf::with_capacity(path.as_os_str().len());
    let is_inside = path.components().all(|component| match component {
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

/// Reads `path` with its backslashes as separators. Returns `None` if it has no backslashes or leaves
/// the source, and on Windows, where they are separators already.
pub(super) fn as_on_windows(path: &Path) -> Option<PathBuf> {
    let text: &str = path.to_str().filter(|text| !cfg!(windows) && text.contains('\\'))?;
    path_within_source(Path::new(&text.replace('\\', "/"))).ok()
}

/// The key by which a changed file is matched to its assets. On Windows and Apple systems one file has
/// several spellings, and the system may report a change under any of them.
pub(super) fn match_key(path: &Path) -> Cow<'_, OsStr> {
    match path.to_str() {
        Some(text) if cfg!(any(windows, target_vendor = "apple")) => {
            Cow::Owned(fold_spelling(text).into())
        }
        _ => Cow::Borrowed(path.as_os_str()),
    }
}

/// Maps all spellings that differ only in case or in Unicode normal form to the same string.
pub(super) fn fold_spelling(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_lowercase().nfc().collect() }
}

/// Like `Path::join`, but an empty `path` adds no trailing separator.
pub(super) fn join(folder: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() { folder.into() } else { folder.join(path) }
}

pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Returns whether `path` belongs in a listing of `folder`.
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

#[cfg(test)]
mod tests {
    use super::fold_spelling;

    #[test]
    fn a_name_folds_to_one_key_in_either_case_and_normal_form() {
        for name in ["Caf\u{e9}/\u{30ac}", "cafe\u{301}/\u{30ab}\u{3099}", "CAFE\u{301}/\u{30ac}"] {
            assert_eq!(fold_spelling(name), "caf\u{e9}/\u{30ac}");
        }
    }
}
