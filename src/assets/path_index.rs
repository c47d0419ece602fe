//! Finds the loaded files that a layer may have, without asking the layer about every one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::paths::{is_hidden, path_within_source, possible_files};
use super::source::Source;

/// With no more files than this, asking a layer about each is quicker than listing it.
const MOST_ASKED_DIRECTLY: usize = 256;

/// A snapshot of the files that are in use.
pub(super) struct PathIndex {
    /// The state's `paths_version` at that time.
    pub(super) version: u64,
    /// The files with plain ASCII paths, keyed in lower case because a layer may ignore case.
    ascii: BTreeMap<String, Vec<Arc<Path>>>,
    /// The non-ASCII and hidden paths. A layer may spell these differently or leave them out of its listing, so it
    /// is always asked about them.
    others: Vec<Arc<Path>>,
}

fn folded(path: &Path) -> Option<String> {
    let text: &str = path.to_str()?;
    (text.is_ascii() && !path.iter().any(is_hidden)).then(|| text.to_ascii_lowercase())
}

impl PathIndex {
    pub(super) fn new(version: u64, paths: &[Arc<Path>]) -> Self {
        let mut index = Self { version, ascii: BTreeMap::new(), others: Vec::new() };
        for file in paths.iter().flat_map(|path| possible_files(path)) {
            match folded(file) {
                Some(key) => index.ascii.entry(key).or_default().push(file.into()),
                None => index.others.push(file.into()),
            }
        }
        index
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        let same_key = folded(path).map_or(Some(&self.others), |key| self.ascii.get(&key));
        same_key.is_some_and(|paths| paths.iter().any(|other| **other == *path))
    }

    /// Every file here that the layer may have.
    pub(super) fn candidates(&self, layer: &dyn Source) -> Vec<&Arc<Path>> {
        let is_worth_listing: bool = self.ascii.len() > MOST_ASKED_DIRECTLY;
        let Some(Ok(listed)) = is_worth_listing.then(|| layer.list(Path::new(""), true)) else {
            return self.ascii.values().flatten().chain(&self.others).collect();
        };
        let in_use = |path: &_| self.ascii.get(&folded(&path_within_source(path).ok()?)?);
        listed
            .iter()
            .filter_map(|path| in_use(path.as_path()))
            .flatten()
            .chain(&self.others)
            .collect()
    }
}
