//! Which of a folder's files are loaded with it.

use std::any::TypeId;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::paths::{is_hidden, is_listed_in, path_within_source};
use super::settings::Settings;
use super::source::Source;

/// Each in lower case, with its dot. With no extensions it is the empty one, which ends every name.
pub(super) fn endings(extensions: &[&str]) -> Vec<String> {
    let ending =
        |extension: &&str| format!(".{}", extension.trim_start_matches('.').to_lowercase());
    if extensions.is_empty() {
        vec![String::new()]
    } else {
        extensions.iter().map(ending).collect()
    }
}

/// The length of the longest of `endings` that the file's name has.
pub(super) fn longest_ending(endings: &[String], path: &Path) -> Option<usize> {
    if let [any] = endings
        && any.is_empty()
    {
        return Some(0);
    }
    let name: String = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    endings.iter().filter(|ending| name.ends_with(*ending)).map(String::len).max()
}

/// How [`Assets::load_folder`](super::Assets::load_folder) picks and loads a folder's files.
///
/// ```
/// use ebbpool::assets::LoadFolderOptions;
///
/// let options = LoadFolderOptions::new().recursive(true).extensions(&["txt", "md"]);
/// assert_ne!(options, LoadFolderOptions::new());
/// ```
#[derive(Clone, Default, PartialEq)]
#[must_use]
pub struct LoadFolderOptions {
    is_recursive: bool,
    endings: Option<Vec<String>>,
    pub(super) settings: Settings,
}

impl LoadFolderOptions {
    /// The folder's own files, of the [extensions](super::Loader::folder_extensions) that the type's
    /// loaders name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the files of its subfolders load too.
    pub fn recursive(mut self, enabled: bool) -> Self {
        self.is_recursive = enabled;
        self
    }

    /// Picks the files by these extensions instead, in any case. With none, it takes all.
    pub fn extensions(mut self, extensions: &[&str]) -> Self {
        self.endings = Some(endings(extensions));
        self
    }

    /// Loads each file with these [settings](super::Assets::load_with_settings).
    pub fn settings(mut self, settings: impl PartialEq + Send + Sync + 'static) -> Self {
        self.settings = Settings::new(settings);
        self
    }
}

impl fmt::Debug for LoadFolderOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("LoadFolderOptions")
            .field("recursive", &self.is_recursive)
            .field("extensions", &self.endings)
            .field("settings", &self.settings.type_name())
            .finish()
    }
}

/// What a folder is listed by.
#[derive(PartialEq)]
pub(super) struct Listing {
    pub(super) options: LoadFolderOptions,
    pub(super) asset_type: TypeId,
}

impl Listing {
    /// Whether a file at this path would be among the folder's.
    pub(super) fn takes(&self, path: &Path, folder: &Path, usual_endings: &[String]) -> bool {
        let LoadFolderOptions { is_recursive, endings, .. } = &self.options;
        is_listed_in(path, folder, *is_recursive)
            && !path.iter().skip(folder.iter().count()).any(is_hidden)
            && longest_ending(endings.as_deref().unwrap_or(usual_endings), path).is_some()
    }

    /// The files in order, by `usual_endings` unless the options name others.
    pub(super) fn files(
        &self,
        source: &dyn Source,
        folder: &Path,
        usual_endings: &[String],
    ) -> io::Result<Vec<PathBuf>> {
        let all: Vec<PathBuf> = source.list(folder, self.options.is_recursive)?;
        let resolved = all.iter().filter_map(|path| path_within_source(path).ok());
        let mut files: Vec<PathBuf> =
            resolved.filter(|path| self.takes(path, folder, usual_endings)).collect();
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }
}
