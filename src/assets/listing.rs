//! Selects the files that are loaded with a folder.
//!
//! Files are matched by **ending**: an extension in lower case, with its leading dot, such as `.atlas.json`.

use std::any::TypeId;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::paths::{is_hidden, is_listed_in, path_within_source};
use super::settings::Settings;
use super::source::Source;

/// Converts extensions to endings. No extensions gives the empty ending, which matches every name.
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

/// Controls how [`Assets::load_folder`](super::Assets::load_folder) selects and loads a folder's files.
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
    /// Returns the default options. They select the files directly in the folder that have one of the
    /// [extensions](super::Loader::folder_extensions) named by the asset type's loaders.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the files in subfolders are loaded too.
    pub fn recursive(mut self, enabled: bool) -> Self {
        self.is_recursive = enabled;
        self
    }

    /// Selects files by these extensions instead of the loaders', ignoring case. An empty list selects every file.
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

/// The options and asset type that decide which files a folder's listing has.
#[derive(PartialEq)]
pub(super) struct FileFilter {
    pub(super) options: LoadFolderOptions,
    pub(super) asset_type: TypeId,
}

impl FileFilter {
    /// Returns whether the listing of `folder` would include a file at `path`.
    pub(super) fn takes(&self, path: &Path, folder: &Path, usual_endings: &[String]) -> bool {
        let LoadFolderOptions { is_recursive, endings, .. } = &self.options;
        is_listed_in(path, folder, *is_recursive)
            && !path.iter().skip(folder.iter().count()).any(is_hidden)
            && longest_ending(endings.as_deref().unwrap_or(usual_endings), path).is_some()
    }

    /// Returns the selected files, sorted. They are matched by `usual_endings`, unless the options name others.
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
