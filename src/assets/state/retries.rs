//! Records that run again when a path changes, though no edge says so.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::record::Id;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Retry {
    records: Vec<Id>,
    /// Each is a `match_key`.
    paths: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Retries {
    /// Each with a number of its own.
    all: BTreeMap<Arc<Retry>, u64>,
    by_path: BTreeMap<(PathBuf, u64), Arc<Retry>>,
    last_number: u64,
    /// How many were left when the dead ones were last removed.
    live: usize,
}

impl Retries {
    pub(super) fn insert(&mut self, records: Vec<Id>, paths: Vec<PathBuf>) {
        let retry: Arc<Retry> = Arc::new(Retry { records, paths });
        if !self.all.contains_key(&retry) {
            self.last_number += 1;
            let listed = |path: &PathBuf| ((path.clone(), self.last_number), retry.clone());
            self.by_path.extend(retry.paths.iter().map(listed));
            self.all.insert(retry, self.last_number);
        }
    }

    fn remove(&mut self, retry: &Retry) {
        let number: u64 = self.all.remove(retry).expect("both tables have it");
        retry.paths.iter().for_each(|path| _ = self.by_path.remove(&(path.clone(), number)));
    }

    /// Removes those with no record left, each time that their number has doubled.
    pub(super) fn sweep(&mut self, exists: impl Fn(&Id) -> bool) {
        if self.all.len() > 2 * self.live {
            let dead = self.all.keys().filter(|retry| !retry.records.iter().any(&exists));
            Vec::from_iter(dead.cloned()).iter().for_each(|retry| self.remove(retry));
            self.live = self.all.len();
        }
    }

    /// Takes those that wait for `changed`, or for anything inside it.
    pub(super) fn take_due(&mut self, changed: &Path, records: &mut impl Extend<Id>) {
        while let Some(((path, _), retry)) = self.by_path.range((changed.to_owned(), 0)..).next()
            && path.starts_with(changed)
        {
            let retry: Arc<Retry> = retry.clone();
            records.extend(retry.records.iter().copied());
            self.remove(&retry);
        }
    }
}
