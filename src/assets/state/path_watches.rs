//! A **watch** makes a record run again when a path changes, although the record has no edge to an asset at that
//! path. Watches are unrelated to the file system watcher, and work without it.
//!
//! A record watches the files that its loader read with `LoadContext::read`. After a failure it also watches
//! everything that it asked for, directly or indirectly, so that it is retried when any of those files is fixed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::Id;
use crate::assets::paths::{match_key, possible_files};

#[derive(Default)]
pub(super) struct PathWatches {
    by_record: BTreeMap<Id, BTreeSet<Arc<Path>>>,
    /// The same watches, ordered by each path's `match_key`.
    by_path: BTreeSet<(PathBuf, Id)>,
}

fn keys_of(path: &Path) -> impl Iterator<Item = PathBuf> {
    possible_files(path).map(|file| match_key(file).into_owned().into())
}

impl PathWatches {
    pub(super) fn add(&mut self, id: Id, paths: impl IntoIterator<Item = Arc<Path>>) {
        for path in paths {
            self.by_path.extend(keys_of(&path).map(|key| (key, id)));
            self.by_record.entry(id).or_default().insert(path);
        }
    }

    pub(super) fn remove(&mut self, id: Id) {
        for path in self.by_record.remove(&id).unwrap_or_default() {
            for key in keys_of(&path) {
                self.by_path.remove(&(key, id));
            }
        }
    }

    pub(super) fn of(&self, id: Id) -> impl Iterator<Item = &Arc<Path>> {
        self.by_record.get(&id).into_iter().flatten()
    }

    pub(super) fn all_paths(&self) -> impl Iterator<Item = &Arc<Path>> {
        self.by_record.values().flatten()
    }

    /// Returns the records that watch `key`, a path inside `key`, or a folder that contains `key`.
    pub(super) fn touched_by(&self, key: &Path) -> Vec<Id> {
        if self.by_path.is_empty() {
            return Vec::new();
        }
        let from = |path: &Path| self.by_path.range((path.to_owned(), Id(0))..);
        let inside = from(key).take_while(|(path, _)| path.starts_with(key));
        let folders = key.ancestors().skip(1);
        let above =
            folders.flat_map(|folder| from(folder).take_while(move |(path, _)| path == folder));
        inside.chain(above).map(|&(_, id)| id).collect()
    }
}
