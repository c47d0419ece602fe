//! Requests files, and keeps the latest result for each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};

use ebbpool::assets::{Assets, Handle};

use crate::picture::{Picture, Summary};

pub type LoadResult = Result<Summary, String>;

/// What a load's callback sends to the `Gallery`: the path, the result, and a handle that keeps the image loaded. The
/// handle is `None` under `--memory-budget`, so that the image is unloaded.
type Sighting = (PathBuf, LoadResult, Option<Handle<Picture>>);

/// Requests files. Each request leads to exactly one callback.
pub struct Requester {
    assets: Assets,
    is_streaming: bool,
    sightings: Sender<Sighting>,
}

impl Requester {
    pub fn request(&self, path: &Path) {
        let handle: Handle<Picture> = self.assets.load(path);
        let own: Handle<Picture> = handle.clone();
        let path: PathBuf = path.to_owned();
        let is_streaming: bool = self.is_streaming;
        let sightings: Sender<Sighting> = self.sightings.clone();
        // The callback owns a handle, so that the load is not cancelled.
        _ = handle.on_loaded(move |result| {
            let outcome: LoadResult = match result {
                Ok(picture) => Ok(picture.summary.clone()),
                Err(error) => Err(error.kind().to_string()),
            };
            _ = sightings.send((path, outcome, (!is_streaming).then_some(own)));
        });
    }
}

pub struct Gallery {
    pub outcomes: BTreeMap<PathBuf, LoadResult>,
    pub handles: BTreeMap<PathBuf, Handle<Picture>>,
    sightings: Receiver<Sighting>,
}

impl Gallery {
    pub fn new(assets: &Assets, is_streaming: bool) -> (Self, Requester) {
        let (sender, sightings): (Sender<Sighting>, Receiver<Sighting>) = mpsc::channel();
        (
            Self { outcomes: BTreeMap::new(), handles: BTreeMap::new(), sightings },
            Requester { assets: assets.clone(), is_streaming, sightings: sender },
        )
    }

    /// Records the results that have arrived. Calls `on_result` with each, and with whether its file is new.
    pub fn collect(&mut self, mut on_result: impl FnMut(&Path, &LoadResult, bool)) {
        for (path, outcome, handle) in self.sightings.try_iter() {
            on_result(&path, &outcome, !self.outcomes.contains_key(&path));
            if let Some(handle) = handle {
                self.handles.insert(path.clone(), handle);
            }
            self.outcomes.insert(path, outcome);
        }
    }
}
