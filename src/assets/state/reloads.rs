//! The changes that wait for a reload, and the reload that is open.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::record::Id;
use super::retries::Retries;
use crate::assets::paths::match_key;
use crate::assets::priority::Priority;

#[derive(Default)]
pub(in crate::assets) struct Reloads {
    /// Files and folders that wait for the next reload. Each is a `match_key`.
    pub(super) changed_paths: BTreeSet<PathBuf>,
    pub(super) changed_records: BTreeSet<Id>,
    /// Being here is one of a record's uses.
    pub(super) members: BTreeSet<Id>,
    /// The members that have changed themselves, and not only by a dependency.
    pub(super) causes: BTreeSet<Id>,
    /// The paths that `request_unblocked` has been given since the program last did anything.
    pub(super) unblocked: BTreeSet<PathBuf>,
    pub(super) staged: usize,
    /// That of the most urgent member, which must wait for all the others.
    pub(super) priority: Priority,
    pub(super) retries: Retries,
    /// Each loaded folder, and the digest of its last listing.
    pub(super) listings: BTreeMap<Id, Option<u64>>,
}

impl Reloads {
    pub(super) fn includes(&self, id: Id) -> bool {
        self.members.contains(&id)
    }

    /// The members that must rise, now that `id` has this priority.
    pub(super) fn raise_with(&mut self, id: Id, priority: Priority) -> Vec<Id> {
        if priority <= self.priority || !self.includes(id) {
            return Vec::new();
        }
        self.priority = priority;
        self.members.iter().copied().collect()
    }

    pub(in crate::assets) fn request(&mut self, path: &Path) {
        self.changed_paths.insert(match_key(path).into_owned().into());
        self.unblocked.clear();
    }

    /// An outdated record is let go, so what it held back is tried again. That may load it anew, and
    /// files that form a cycle could so go round for ever: each path gets one try.
    pub(super) fn request_unblocked(&mut self, path: &Path) {
        if self.unblocked.insert(path.into()) {
            // They are taken now, since the record may be gone before the next reload opens.
            self.retries.take_due(Path::new(&match_key(path)), &mut self.changed_records);
        }
    }

    pub(in crate::assets) fn request_record(&mut self, id: Id) {
        self.changed_records.insert(id);
    }

    /// Requests a folder, unless its last run found the same files.
    pub(in crate::assets) fn request_if_relisted(&mut self, id: Id, digest: Option<u64>) {
        if self.listings.get(&id).is_some_and(|known| digest.is_none() || *known != digest) {
            self.request_record(id);
        }
    }

    pub(in crate::assets) fn note_listing(&mut self, id: Id, digest: Option<u64>) {
        self.listings.insert(id, digest);
    }

    pub(super) fn is_complete(&self) -> bool {
        self.staged > 0 && self.staged == self.members.len()
    }

    pub(super) fn may_open(&self) -> bool {
        self.members.is_empty()
            && !(self.changed_paths.is_empty() && self.changed_records.is_empty())
    }
}
