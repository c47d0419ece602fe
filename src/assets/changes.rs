//! Works out which assets are affected by a changed file, a mount or an unmount. That requires calls to the source,
//! which may be the user's code, so it is done on the caller's thread with no lock held.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::FolderRecipe;
use super::events::Event;
use super::guarded::lock;
use super::job;
use super::listing::FileFilter;
use super::loader::Loaders;
use super::path_index::PathIndex;
use super::paths::possible_files;
use super::shared::Shared;
use super::source::{MountId, Mounts, Source};
use super::state::{FileList, LoadedListing, State};

/// The parts of the service that are needed to turn a change into a reload.
#[derive(Clone, Copy)]
pub(super) struct Reloader<'a> {
    pub(super) shared: &'a Shared,
    pub(super) loaders: &'a Loaders,
}

fn recipe_of(folder: &LoadedListing) -> &FolderRecipe {
    folder.settings.get().expect("only a folder has a listing")
}

impl Reloader<'_> {
    fn relist(self, source: &dyn Source, folder: &LoadedListing) -> FileList {
        let files =
            job::list(self.shared, self.loaders, source, &folder.path, &recipe_of(folder).filter);
        files.ok().map(Arc::from)
    }

    /// Whether a change at `path` may have added a file to the folder or removed one. It has not if the path is
    /// a file that the folder already had, or one that the folder does not take.
    fn may_change_listing(
        self,
        source: &dyn Source,
        folder: &LoadedListing,
        path: &PathBuf,
    ) -> bool {
        let filter: &FileFilter = &recipe_of(folder).filter;
        let Some(files) = &folder.files else { return true };
        let endings: &[String] = self.loaders.folder_endings(filter.asset_type).unwrap_or_default();
        let is_as_known: bool =
            files.binary_search(path).is_ok() == filter.takes(path, &folder.path, endings);
        !(is_as_known
            && path.starts_with(&folder.path)
            && source.size(path).is_ok()
            && !self.is_folder(source, path))
    }

    fn is_folder(self, source: &dyn Source, path: &Path) -> bool {
        source.list(path, false).is_ok()
    }

    /// Requests one reload of the files and folders in `paths`. The reload also includes each loaded folder that
    /// has gained or lost files, if that folder is above or below a path in `near`. `events` are sent first.
    pub(super) fn reload(self, paths: &[PathBuf], near: &[PathBuf], events: Vec<Event>) {
        let (source, mut folders) =
            self.shared.read(|state| (state.mounts.source.clone(), state.listings_near(near)));
        folders.retain(|folder| {
            near.iter().any(|path| self.may_change_listing(&*source, folder, path))
        });
        let relisted: Vec<FileList> =
            folders.iter().map(|folder| self.relist(&*source, folder)).collect();

        self.shared.change(|state| {
            for event in events {
                state.announce(event);
            }
            for (folder, files) in folders.iter().zip(&relisted) {
                state.reloads.request_if_relisted(folder.id, files);
            }
            for path in paths {
                state.reloads.request(path);
            }
        });
    }

    /// Returns an index of the paths in use. The last index is reused if no path has been added since.
    fn path_index(self) -> Arc<PathIndex> {
        let known: Option<Arc<PathIndex>> = lock(&self.shared.path_index).clone();
        let (version, paths) = self.shared.read(|state| {
            let is_current: bool =
                known.as_ref().is_some_and(|known| known.version == state.paths_version);
            (state.paths_version, (!is_current).then(|| state.paths_in_use()))
        });
        let index = paths.map(|paths| Arc::new(PathIndex::new(version, &paths))).or(known);
        lock(&self.shared.path_index).clone_from(&index);
        index.expect("it was current, or has just been made")
    }

    /// Mounts a layer, or with `None` unmounts it. Returns false if there was none to unmount.
    pub(super) fn remount(self, id: MountId, layer: Option<&Arc<dyn Source>>) -> bool {
        let everything = [PathBuf::new()];
        loop {
            let (old, folders) =
                self.shared.read(|state| (state.mounts.clone(), state.listings_near(&everything)));
            let Some(changed) = layer.cloned().or_else(|| old.layer(id)) else { return false };
            let new: Arc<Mounts> = Arc::new(old.with(id, layer.cloned()));
            let with_layer: &Mounts = if layer.is_some() { &new } else { &old };

            let index: Arc<PathIndex> = self.path_index();
            let mut served: Vec<&Arc<Path>> = index.candidates(&*changed);
            served.retain(|path| with_layer.serves(id, path));
            let relisted: Vec<FileList> =
                folders.iter().map(|folder| self.relist(&*new.source, folder)).collect();

            let is_done: bool = self.shared.change(|state| {
                // If another thread has mounted or unmounted a layer meanwhile, start again.
                if !Arc::ptr_eq(&state.mounts, &old) {
                    return false;
                }
                state.mounts = new.clone();
                for path in served {
                    state.reloads.request(path);
                }
                request_latecomers(state, &index);
                for folder in state.listings_near(&everything) {
                    let files: &FileList =
                        match folders.binary_search_by_key(&folder.id, |known| known.id) {
                            Ok(position) => &relisted[position],
                            Err(_) => &None,
                        };
                    state.reloads.request_if_relisted(folder.id, files);
                }
                // If a reload is already open, add these changes to it now. Otherwise its assets could be read from the
                // new layers, and be published before the other assets that the layer affects.
                state.open_reload();
                true
            });
            if is_done {
                return true;
            }
        }
    }
}

/// Reloads the files that were first requested after `index` was built, since they may have come from the old
/// layers.
fn request_latecomers(state: &mut State, index: &PathIndex) {
    if state.paths_version != index.version {
        for path in state.paths_in_use() {
            for file in possible_files(&path).filter(|file| !index.contains(file)) {
                state.reloads.request(file);
            }
        }
    }
}
