//! Remembers the files under one watched folder, and finds which of them have changed.
//!
//! For each path the tree keeps a **stamp**, which is the path's metadata. A different stamp shows a change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::os_watches::{NEEDS_WATCH_PER_FOLDER, OsWatches};
use crate::assets::paths::join;
use crate::assets::source::{MountId, Stamp, WatchRoot};

/// A file that was added, removed or changed, or a folder that was added or removed.
pub(super) struct Difference {
    pub(super) path: PathBuf,
    pub(super) before: Option<Stamp>,
    pub(super) now: Option<Stamp>,
}

/// One watched folder. Its paths are relative to `root`, and may pass through links, as a load's path
/// can. A *real* path is a canonical one, which is what the system's events carry.
pub(super) struct Tree {
    pub(super) layer: Option<MountId>,
    root: PathBuf,
    /// The path of the root within the source.
    prefix: PathBuf,
    stamps: BTreeMap<PathBuf, Stamp>,
    /// The real path of the root and of each link.
    targets: BTreeMap<PathBuf, PathBuf>,
    /// The inverse of `targets`.
    names: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The path after which the next patrol begins.
    last_patrolled: PathBuf,
}

impl Tree {
    /// Reads the stamps under a root, and watches it. The root need not exist. A patrol finds it when it appears.
    pub(super) fn new(
        layer: Option<MountId>,
        WatchRoot { folder, prefix }: WatchRoot,
        watches: &mut OsWatches,
    ) -> io::Result<Self> {
        let root = match fs::read_dir(&folder) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            // `absolute` refuses the empty path, which a `Folder` takes for the current directory.
            _ => std::path::absolute(Path::new(".").join(&folder)),
        };
        let root = root.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot watch the folder {folder:?}: {error}"))
        })?;
        let mut tree = Self {
            layer,
            root,
            prefix,
            stamps: BTreeMap::new(),
            targets: BTreeMap::new(),
            names: BTreeMap::new(),
            last_patrolled: PathBuf::new(),
        };
        tree.examine(Path::new(""), true, watches);
        Ok(tree)
    }

    /// Joins `path` to the root. `Path::join` would add a separator for the empty path, and so follow a link.
    pub(super) fn on_disk(&self, path: &Path) -> PathBuf {
        self.root.iter().chain(path).collect()
    }

    pub(super) fn in_source(&self, path: &Path) -> PathBuf {
        join(&self.prefix, path)
    }

    pub(super) fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.stamps.get(path).copied()
    }

    /// Every path in this tree that leads to the given real path.
    pub(super) fn names_of(&self, real: &Path) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for above in real.ancestors() {
            if let (Ok(rest), Some(names)) = (real.strip_prefix(above), self.names.get(above)) {
                paths.extend(names.iter().map(|name| name.iter().chain(rest).collect()));
            }
        }
        paths
    }

    pub(super) fn needs_watch(&self, real: &Path) -> bool {
        let first_inside = self.names.range(real.to_owned()..).next();
        !self.names_of(real).is_empty() || first_inside.is_some_and(|(it, _)| it.starts_with(real))
    }

    pub(super) fn real_root_if_empty(&self) -> Option<&Path> {
        self.targets.get(Path::new("")).filter(|_| self.stamps.len() == 1).map(PathBuf::as_path)
    }

    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let later = self.stamps.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.map(|(path, _)| path).take_while(move |path| path.starts_with(folder))
    }

    /// Checks the root and the next `count` paths, and returns those whose stamps have changed.
    pub(super) fn patrol(&mut self, count: usize) -> Vec<PathBuf> {
        let start: Bound<&Path> = Bound::Excluded(&self.last_patrolled);
        let later = self.stamps.range::<Path, _>((start, Bound::Unbounded));
        let mut paths: Vec<PathBuf> = later.take(count).map(|(path, _)| path.clone()).collect();
        self.last_patrolled = paths.get(count - 1).cloned().unwrap_or_default();
        paths.push(PathBuf::new());
        paths.retain(|path| Stamp::of(&self.on_disk(path)) != self.stamp(path));
        paths
    }

    /// Updates the stamps of `start` and the paths below it, and returns the differences. Unless
    /// `is_thorough` is true, it descends only into folders whose own stamps have changed.
    pub(super) fn examine(
        &mut self,
        start: &Path,
        is_thorough: bool,
        watches: &mut OsWatches,
    ) -> Vec<Difference> {
        let mut differences = Vec::new();
        let mut rest = vec![(start.to_owned(), is_thorough)];
        while let Some((path, is_thorough)) = rest.pop() {
            let on_disk: PathBuf = self.on_disk(&path);
            let before: Option<Stamp> = self.stamp(&path);
            let now: Option<Stamp> = Stamp::of(&on_disk);
            if now == before && !is_thorough {
                continue;
            }
            match now {
                Some(stamp) => self.stamps.insert(path.clone(), stamp),
                None => self.stamps.remove(&path),
            };

            let folder_of =
                |stamp: Option<Stamp>| stamp.filter(|it| it.is_folder).map(|it| it.identity);
            let folder_now = folder_of(now);
            let folder_before = folder_of(before);
            let is_other_folder = folder_now != folder_before;
            let is_entered = self.follow(&path, now, is_other_folder, watches);
            if folder_now.is_some() || folder_before.is_some() {
                let known = self.below(&path).filter(|below| below.parent() == Some(&path));
                let mut children: BTreeSet<PathBuf> = known.cloned().collect();
                // `follow` has set the watch, so a file too new for this listing causes an event.
                if is_entered && let Ok(listed) = fs::read_dir(&on_disk) {
                    children.extend(listed.flatten().map(|entry| path.join(entry.file_name())));
                }
                for child in children {
                    rest.push((child, is_thorough || is_other_folder));
                }
            }

            let is_still_folder = folder_now.is_some() && folder_before.is_some();
            if now != before && !is_still_folder {
                differences.push(Difference { path, before, now });
            }
        }
        differences
    }

    /// Records the real path of `path`, and watches it. Returns whether `path` is a folder to descend
    /// into, which a link to one of its own ancestors is not.
    fn follow(
        &mut self,
        path: &Path,
        stamp: Option<Stamp>,
        is_new: bool,
        watches: &mut OsWatches,
    ) -> bool {
        let is_folder = stamp.is_some_and(|stamp| stamp.is_folder);
        let is_link = stamp.is_some_and(|stamp| stamp.is_link);
        let is_root_or_link = is_link || path.as_os_str().is_empty();
        let needs_real_path = is_root_or_link || (is_folder && NEEDS_WATCH_PER_FOLDER);
        let real: Option<PathBuf> =
            if needs_real_path { self.on_disk(path).canonicalize().ok() } else { None };
        let target: Option<&Path> = if is_root_or_link { real.as_deref() } else { None };
        let has_moved = self.set_target(path, target);
        let Some(real) = real else { return is_folder };

        if NEEDS_WATCH_PER_FOLDER || is_new || has_moved {
            let folder: &Path = if is_folder { &real } else { real.parent().unwrap_or(&real) };
            watches.renew(folder);
        }

        let leads_back =
            |above: &Path| self.on_disk(above).canonicalize().is_ok_and(|it| it == real);
        is_folder && !(is_link && path.ancestors().skip(1).any(leads_back))
    }

    /// Records or forgets the real path of the root or a link. Returns whether it has changed.
    fn set_target(&mut self, path: &Path, real: Option<&Path>) -> bool {
        if self.targets.get(path).map(PathBuf::as_path) == real {
            return false;
        }
        if let Some(old) = self.targets.remove(path)
            && let Some(names) = self.names.get_mut(&old)
        {
            let was_listed = names.remove(path);
            if was_listed && names.is_empty() {
                self.names.remove(&old);
            }
        }
        if let Some(real) = real {
            self.targets.insert(path.into(), real.into());
            self.names.entry(real.into()).or_default().insert(path.into());
        }
        true
    }
}
