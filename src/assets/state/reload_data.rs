//! The data for reloads: the pending changes, the open reload, and each loaded folder's list of files. `reload` has
//! the algorithm.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::Id;
use crate::assets::paths::match_key;
use crate::assets::priority::Priority;
use crate::assets::settings::Settings;

/// A folder's files in order, or `None` if it has not been listed or cannot be.
pub(in crate::assets) type FileList = Option<Arc<[PathBuf]>>;

/// A loaded folder, with the data needed to list it again.
pub(in crate::assets) struct LoadedListing {
    pub(in crate::assets) id: Id,
    pub(in crate::assets) path: Arc<Path>,
    pub(in crate::assets) settings: Settings,
    pub(in crate::assets) files: FileList,
}

#[derive(Default)]
pub(in crate::assets) struct Reloads {
    /// The files and folders that wait for the next reload. Each is a `match_key`.
    pub(super) changed_paths: BTreeSet<PathBuf>,
    /// The records that wait for the next reload, such as inserted assets and folders that have gained or lost
    /// files.
    pub(super) changed_records: BTreeSet<Id>,
    /// The records in the open reload. Membership is one of a record's uses.
    pub(super) members: BTreeSet<Id>,
    /// How many members have a reload result.
    pub(super) finished_members: usize,
    /// The priority of the most urgent member. All members share it, because that member must wait for the others.
    pub(super) priority: Priority,
    /// Each loaded folder, with the files that its last run found.
    pub(super) listings: BTreeMap<Id, FileList>,
}

impl Reloads {
    pub(super) fn includes(&self, id: Id) -> bool {
        self.members.contains(&id)
    }

    /// If `id` is a member and `priority` is above the reload's, raises the reload's priority and returns the
    /// members, which the caller must raise too.
    pub(super) fn raise_with(&mut self, id: Id, priority: Priority) -> Vec<Id> {
        if priority <= self.priority || !self.includes(id) {
            return Vec::new();
        }
        self.priority = priority;
        self.members.iter().copied().collect()
    }

    pub(in crate::assets) fn request(&mut self, path: &Path) {
        self.changed_paths.insert(match_key(path).into_owned().into());
    }

    pub(in crate::assets) fn request_record(&mut self, id: Id) {
        self.changed_records.insert(id);
    }

    /// Requests a reload of a loaded folder, unless its last run found the same files.
    pub(in crate::assets) fn request_if_relisted(&mut self, id: Id, files: &FileList) {
        if self.listings.get(&id).is_some_and(|known| files.is_none() || known != files) {
            self.request_record(id);
        }
    }

    pub(in crate::assets) fn note_listing(&mut self, id: Id, files: FileList) {
        self.listings.insert(id, files);
    }

    /// Whether a reload is open, and all its members have their results.
    pub(super) fn is_complete(&self) -> bool {
        self.finished_members > 0 && self.finished_members == self.members.len()
    }

    /// Whether changes are waiting, and no reload is open.
    pub(super) fn may_open(&self) -> bool {
        self.members.is_empty()
            && !(self.changed_paths.is_empty() && self.changed_records.is_empty())
    }
}
