//! Works out which assets a change to the source touches. That takes the source's own code, so it is
//! done on the caller's thread, with no lock held.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::FolderRecipe;
use super::job;
use super::listing::digest;
use super::loader::Loaders;
use super::shared::{Locked, Shared};
use super::source::{MountId, Mounts, Source};
use super::state::{Id, LoadedListing};

/// A loaded folder, and the digest of its files if they can be listed.
type Relisted = (Id, Option<u64>);

#[derive(Clone, Copy)]
pub(super) struct Changes<'a> {
    pub(super) shared: &'a Shared,
    pub(super) loaders: &'a Loaders,
}

impl<'a> Changes<'a> {
    fn relist(self, source: &dyn Source, folders: &[LoadedListing]) -> Vec<Relisted> {
        let relist = |(id, path, settings): &LoadedListing| {
            let recipe: &FolderRecipe = settings.get().expect("only a folder has a listing");
            let files = job::list(self.shared, self.loaders, source, path, &recipe.listing);
            (*id, files.ok().map(|files| digest(&files)))
        };
        folders.iter().map(relist).collect()
    }

    /// Requests one reload of these files and folders, and of each loaded folder `near` them or any
    /// other of those paths whose files have come or gone. It begins when the lock is let go.
    pub(super) fn reload(self, paths: &[PathBuf], near: &[PathBuf]) -> Locked<'a> {
        let mut state: Locked<'a> = self.shared.lock();
        let folders: Vec<LoadedListing> = state.listings_near(near);
        if !folders.is_empty() {
            let source: Arc<dyn Source> = state.mounts.source.clone();
            drop(state);
            let relisted: Vec<Relisted> = self.relist(&*source, &folders);
            drop((source, folders));
            state = self.shared.lock();
            relisted
                .into_iter()
                .for_each(|(id, files)| state.reloads.request_if_relisted(id, files));
        }
        paths.iter().for_each(|path| state.reloads.request(path));
        state
    }

    /// Mounts a layer, or with `None` unmounts it. False if there was none to unmount.
    pub(super) fn remount(self, id: MountId, layer: Option<&Arc<dyn Source>>) -> bool {
        loop {
            let state: Locked<'a> = self.shared.lock();
            let (old, files): (Arc<Mounts>, Vec<(Id, Arc<Path>)>) =
                (state.mounts.clone(), state.files_after(None));
            let folders: Vec<LoadedListing> = state.listings_near(&[PathBuf::new()]);
            drop(state);
            if layer.is_none() && !old.has(id) {
                return false;
            }
            let new: Arc<Mounts> = Arc::new(old.with(id, layer.cloned()));
            let with_layer: &Mounts = if layer.is_some() { &new } else { &old };
            let served = files.iter().filter(|(_, path)| with_layer.serves(id, path));
            let served: Vec<&Arc<Path>> = served.map(|(_, path)| path).collect();
            let relisted: Vec<Relisted> = self.relist(&*new.source, &folders);

            let mut state: Locked<'a> = self.shared.lock();
            if !Arc::ptr_eq(&state.mounts, &old) {
                continue;
            }
            state.mounts = new.clone();
            served.into_iter().for_each(|path| state.reloads.request(path));
            // What was asked for meanwhile may have been read from the old layers.
            let late: Vec<(Id, Arc<Path>)> = state.files_after(files.last().map(|(id, _)| *id));
            late.into_iter().for_each(|(id, _)| state.reloads.request_record(id));
            for (folder, ..) in state.listings_near(&[PathBuf::new()]) {
                let known = relisted.binary_search_by_key(&folder, |(id, _)| *id).ok();
                state.reloads.request_if_relisted(folder, known.and_then(|at| relisted[at].1));
            }
            // An open reload could otherwise publish a part of the change by itself.
            state.open_reload();
            return true;
        }
    }
}
