//! The scene graph and the director need only the public API: here they are built as another crate's
//! modules. And no folder's imports go round in a circle.

#![allow(dead_code, unused_imports, unused_macros, missing_docs, clippy::duplicate_mod)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ebbpool::*;

#[path = "../src/object/caller.rs"]
mod caller;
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
    pub(crate) use crate::caller::retained_by_caller;
    pub(crate) use crate::clock;
    pub(crate) use crate::raw::{panic, sync};
}

#[test]
fn the_director_and_the_scene_graph_work_as_another_crates_modules() {
    let mut director = director::Director::new(&PoolManager::new());
    let root = scene::Node::new(());
    let handle = director.local_handle();

    root.enter(|_, _| ());
    director.scheduler().add_for(&root, scene::Schedule::every_frame(), move |_, _| handle.end());
    director.run();

    assert!(director.has_ended());
}

/// The sibling modules that a file, or any file in a folder, imports by a `use` that begins with one of `prefixes`.
/// Only the first prefix applies inside a folder, where `super` means a different module.
fn imports(path: &Path, prefixes: &[String]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            names.extend(imports(&entry.unwrap().path(), &prefixes[..1]));
        }
        return names;
    }

    let text = fs::read_to_string(path).unwrap();
    for prefix in prefixes {
        for after_prefix in text.split(prefix).skip(1) {
            let imported = after_prefix.split(';').next().unwrap();
            match imported.strip_prefix('{') {
                Some(list) => {
                    names.extend(list.split([',', '}']).map(|name| name.trim().to_owned()))
                }
                None => _ = names.insert(imported.split(':').next().unwrap().to_owned()),
            }
        }
    }
    names
}

#[test]
fn imports_do_not_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut folders =
        Vec::from_iter(["assets", "director", "frame", "raw", "scene"].map(PathBuf::from));

    while let Some(folder) = folders.pop() {
        let module = Vec::from_iter(folder.iter().map(|name| name.to_str().unwrap())).join("::");
        let prefixes = [format!("use crate::{module}::"), "\nuse super::".to_owned()];

        // Each module in the folder, with the names that it imports.
        let mut left = BTreeMap::new();
        for entry in fs::read_dir(source.join(&folder)).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(folder.join(path.file_name().unwrap()));
            }
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            left.insert(name, imports(&path, &prefixes));
        }

        // Remove modules that import no other remaining module. Any that are left are in a circle, or import one.
        while let Some(leaf) = left
            .keys()
            .find(|name| left[*name].iter().all(|it| it == *name || !left.contains_key(it)))
        {
            left.remove(&leaf.clone());
        }
        assert!(left.is_empty(), "in {module}: {left:#?}");
    }
}
