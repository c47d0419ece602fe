//! A folder's files, as one asset.

use std::fmt;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use super::handle::Handle;

/// A handle for each file of a folder, in the order of their paths. From
/// [`Assets::load_folder`](super::Assets::load_folder).
///
/// It is ready once each file has loaded or failed; one that failed is still here, with its error. It
/// is reloaded when files come or go, and not when one changes, since that one's handle follows it.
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
    /// The file at `path`, which is relative to this folder.
    #[must_use]
    pub fn get(&self, path: impl AsRef<Path>) -> Option<&Handle<T>> {
        let wanted = || self.path.iter().chain(path.as_ref());
        let place = self.files.binary_search_by(|file| file.path().iter().cmp(wanted()));
        place.ok().map(|place| &self.files[place])
    }

    /// Each file's handle.
    pub fn iter(&self) -> slice::Iter<'_, Handle<T>> {
        self.files.iter()
    }

    /// How many files it has.
    #[must_use]
    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Whether it has none.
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
