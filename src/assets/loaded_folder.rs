//! A folder's files, as one asset.

use std::fmt;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use super::handle::Handle;

/// An asset that holds a handle for each file of a folder, sorted by path. Created by
/// [`Assets::load_folder`](super::Assets::load_folder).
///
/// The folder is ready once every file has loaded or failed. A file that failed still has a handle, which holds the
/// error. The folder is reloaded when files are added or removed. It is not reloaded when a file changes, because
/// that file's handle follows the change.
///
/// ```
/// use ebbpool::assets::{Assets, LoadFolderOptions, Memory};
///
/// let files = Memory::new();
/// files.insert("tips/jump.txt", "Press A");
/// files.insert("tips/late/fly.txt", "Hold A");
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(files).build()?;
///
/// let tips = assets.load_folder::<String>("tips", LoadFolderOptions::new().recursive(true)).wait()?;
/// assert_eq!(*tips.get("late/fly.txt").unwrap().to_ref().unwrap(), "Hold A");
/// for tip in tips.iter() {
///     println!("{:?} is {:?}", tip.path(), tip.state());
/// }
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
pub struct LoadedFolder<T: 'static> {
    pub(super) path: Arc<Path>,
    pub(super) files: Vec<Handle<T>>,
}

impl<T: Send + Sync> LoadedFolder<T> {
    /// Returns the handle of the file at `path`, which is relative to this folder.
    #[must_use]
    pub fn get(&self, path: impl AsRef<Path>) -> Option<&Handle<T>> {
        let wanted = || self.path.iter().chain(path.as_ref());
        let place = self.files.binary_search_by(|file| file.path().iter().cmp(wanted()));
        place.ok().map(|place| &self.files[place])
    }

    /// Iterates over the files' handles, in path order.
    pub fn iter(&self) -> slice::Iter<'_, Handle<T>> {
        self.files.iter()
    }

    /// Returns the number of files.
    #[must_use]
    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Returns whether the folder has no files.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl<'a, T: Send + Sync> IntoIterator for &'a LoadedFolder<T> {
    type Item = &'a Handle<T>;
    type IntoIter = slice::Iter<'a, Handle<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Send + Sync> fmt::Debug for LoadedFolder<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self).finish()
    }
}
