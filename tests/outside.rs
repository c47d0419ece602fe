//! The scene graph and the director need only the public API: here they are built as another crate's
//! modules. And no folder's imports go round in a circle.

#![allow(dead_code, unused_imports, unused_macros, missing_docs, clippy::duplicate_mod)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ebbpool::*;

#[path = "../src/clock.rs"]
mod clock;
#[path = "../src/director/mod.rs"]
mod director;
#[path = "../src/scene/mod.rs"]
mod scene;

/// Helpers over std, which know nothing of the core.
#[path = "../src/raw"]
mod raw {
    pub mod panic;
    pub mod sync;
    pub mod thread_id;
}

mod plumbing {
    pub(crate) use crate::clock;
    pub(crate) use crate::raw::{panic, sync};
}

#[test]
fn the_copies_work() {
    let (mut director, root) = (director::Director::new(&PoolManager::new()), scene::Node::new(()));
    let handle = director.local_handle();
    root.enter(|_, _| ());
    director.scheduler().add_for(&root, scene::Schedule::every_frame(), move |_, _| handle.end());
    director.run();
    assert!(director.has_ended());
}

/// The neighbours that a file, or any in a folder, names in its imports.
fn imports(path: &Path, prefixes: &[String]) -> BTreeSet<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|it| imports(&it.unwrap().path(), &prefixes[..1]))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let paths = prefixes
        .iter()
        .flat_map(|prefix| text.split(prefix).skip(1).map(|it| it.split(';').next().unwrap()));
    let names = |it: &str| match it.strip_prefix('{') {
        Some(list) => Vec::from_iter(list.split([',', '}']).map(|name| name.trim().to_owned())),
        None => vec![it.split(':').next().unwrap().to_owned()],
    };
    paths.flat_map(names).collect()
}

#[test]
fn imports_do_not_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut folders =
        Vec::from_iter(["assets", "director", "frame", "raw", "scene"].map(PathBuf::from));
    while let Some(folder) = folders.pop() {
        let module = Vec::from_iter(folder.iter().map(|name| name.to_str().unwrap())).join("::");
        let prefixes = [format!("use crate::{module}::"), "\nuse super::".to_owned()];
        let mut left = BTreeMap::new();
        for path in fs::read_dir(source.join(&folder)).unwrap().map(|it| it.unwrap().path()) {
            folders.extend(path.is_dir().then(|| folder.join(path.file_name().unwrap())));
            left.insert(
                path.file_stem().unwrap().to_str().unwrap().to_owned(),
                imports(&path, &prefixes),
            );
        }
        while let Some(end) = left
            .keys()
            .find(|name| left[*name].iter().all(|it| it == *name || !left.contains_key(it)))
        {
            left.remove(&end.clone());
        }
        assert!(left.is_empty(), "in {module}: {left:#?}");
    }
}
