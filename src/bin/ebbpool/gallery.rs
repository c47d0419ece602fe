//! Requests files, and keeps the latest result for each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};

use ebbpool::assets::{Assets, Handle};

use crate::picture::{Picture, Summary};

pub type Outcome = Result<Summary, String>;

/// A file's result, as a frame saw it. The handle is `None` under `--memory-budget`, to unload the image.
type Sighting = (PathBuf, Outcome, Option<Handle<Picture>>);

/// Requests files. Each request leads to exactly one callback.
pub struct Requester {
    assets: Assets,
    streams: bool,
    sightings: Sender<Sighting>,
}

impl Requester {
    pub fn request(&self, path: &Path) {
        let handle: Handle<Picture> = self.assets.load(path);
        let (own, path): (Handle<Picture>, PathBuf) = (handle.clone(), path.to_owned());
        let (streams, sightings): (bool, Sender<Sighting>) = (self.streams, self.sightings.clone());
        // The callback owns a handle, so that the load is not cancelled.
        _ = handle.on_loaded(move |result| {
            let outcome: Outcome = match result {
                Ok(picture) => Ok(picture.summary.clone()),
                Err(error) => Err(error.kind().to_string()),
            };
            _ = sightings.send((path, outcome, (!streams).then_some(own)));
        });
    }
}

pub struct Gallery {
    pub outcomes: BTreeMap<PathBuf, Outcome>,
    pub handles: BTreeMap<PathBuf, Handle<Picture>>,
    sightings: Receiver<Sighting>,
}

impl Gallery {
    pub fn new(assets: &Assets, streams: bool) -> (Self, Requester) {
        let (sender, sightings): (Sender<Sighting>, Receiver<Sighting>) = mpsc::channel();
        (
            Self { outcomes: BTreeMap::new(), handles: BTreeMap::new(), sightings },
            Requester { assets: assets.clone(), streams, sightings: sender },
        )
    }

    /// Records the results that have arrived. Calls `tell` with each, and with whether its file is new.
    pub fn collect(&mut self, mut tell: impl FnMut(&Path, &Outcome, bool)) {
        for (path, outcome, handle) in self.sightings.try_iter() {
            tell(&path, &outcome, !self.outcomes.contains_key(&path));
            self.handles.extend(handle.map(|handle| (path.clone(), handle)));
            self.outcomes.insert(path, outcome);
        }
    }
}
