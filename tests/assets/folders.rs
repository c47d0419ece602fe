//! Whole folders, as one handle.

use std::fs;

use ebbpool::assets::{
    Folder, Handle, Layers, LoadErrorKind, LoadFolderOptions, LoadState, LoadedFolder, Memory,
};

use crate::rig::{Doc, PATIENCE, Rig, failure, next_events};

/// Waits for the folder, and returns the path of each file in it.
pub fn names<T: Send + Sync>(folder: &Handle<LoadedFolder<T>>) -> Vec<String> {
    folder.wait().unwrap().iter().map(|file| crate::rig::portable(file.path())).collect()
}

#[test]
fn a_folder_has_the_files_of_its_type_from_every_layer_and_no_hidden_ones() {
    let disk = tempfile::tempdir().unwrap();
    let base = Memory::new();
    for path in ["in/a.N", "in/deep/b.n", "in/.c.n", "in/.git/d.n", "in/e.txt", "inner/f.n"] {
        fs::create_dir_all(disk.path().join(path).parent().unwrap()).unwrap();
        fs::write(disk.path().join(path), "top").unwrap();
    }
    for path in ["in/a.N", "in/z.n", "in/.y.n", "in/.hid/x.n", "in.n"] {
        base.insert(path, "b");
    }
    let rig = Rig::with(&[], |builder| {
        let layers = Layers::new().with(base).with(Folder::new(disk.path()));
        builder.source(layers).loader_fn(&["n"], |bytes, _| Ok(bytes.len()))
    });
    let load = |options| rig.assets.load_folder::<usize>("in", options);

    let flat = load(LoadFolderOptions::new());
    assert_eq!(names(&flat), ["in/a.N", "in/z.n"]);
    assert_eq!(flat, load(LoadFolderOptions::new()));
    // The asset is the file's length, so this is "top", from the upper layer.
    assert_eq!(*flat.wait().unwrap().get("a.N").unwrap().to_ref().unwrap(), 3);

    assert_eq!(
        names(&load(LoadFolderOptions::new().recursive(true))),
        ["in/a.N", "in/deep/b.n", "in/z.n"]
    );

    assert_eq!(
        names(
            &rig.assets.load_folder::<String>("in", LoadFolderOptions::new().extensions(&["TXT"]))
        ),
        ["in/e.txt"]
    );
}

#[test]
fn a_bad_file_in_a_folder_fails_alone() {
    let rig = Rig::new(1, &[("in/bad", "fail"), ("in/good", "")]);

    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new()).wait().unwrap();
    let states = Vec::from_iter(folder.iter().map(Handle::state));
    assert!(matches!(states[..], [LoadState::Failed(_), LoadState::Ready]));
}

#[test]
fn a_missing_folder_is_an_error() {
    let rig = Rig::new(1, &[("in/bad", "fail"), ("in/good", "")]);

    let missing = failure(&rig.assets.load_folder::<Doc>("out", LoadFolderOptions::new()));
    assert!(matches!(missing.kind(), LoadErrorKind::List(_)));
}

#[test]
fn a_folder_of_a_type_with_no_loader_is_an_error() {
    let rig = Rig::new(1, &[("in/bad", "fail"), ("in/good", "")]);

    let unknown = failure(&rig.assets.load_folder::<u8>("in", LoadFolderOptions::new()));
    assert!(matches!(unknown.kind(), LoadErrorKind::NoLoader { .. }));
}

#[test]
fn a_folder_reloads_when_files_come_and_go_and_not_when_one_changes() {
    let rig = Rig::new(2, &[("in/a", "1")]);
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    let events = rig.assets.subscribe();
    names(&folder);

    rig.save("in/a", "2");
    rig.save("in/deep/ignored", "");
    assert_eq!(next_events(&events, 1), ["new in/a"]);

    rig.save("in/b", "");
    assert_eq!(next_events(&events, 1), ["new in"]);
    assert_eq!(names(&folder).len(), 2);

    for path in ["in/a", "in/b", "in/deep/ignored"] {
        rig.files.remove(path);
    }
    rig.assets.reload("in").unwrap();
    assert_eq!(next_events(&events, 3), ["failed in/a", "failed in/b", "new in"]);
    assert!(folder.wait().unwrap().is_empty());
}

#[test]
fn a_loader_can_wait_for_a_folder_on_one_thread() {
    let rig = Rig::with(&[("in/a", "@b"), ("in/c", ""), ("b", "")], |builder| {
        builder.threads(1).loader_fn(&[], |_, context| {
            let folder = context.load_folder::<Doc>("in", LoadFolderOptions::new()).wait()?;
            Ok(folder.iter().filter_map(Handle::to_ref).count())
        })
    });

    let loaded_files = rig.assets.load::<usize>("b");

    assert_eq!(*loaded_files.wait_timeout(PATIENCE).unwrap().unwrap(), 2);
}

#[test]
fn a_frame_that_sees_a_folder_sees_each_ready_file_in_it() {
    let rig = Rig::new(2, &[("part", "1"), ("in/a", "@part")]);
    let part = rig.load("part");
    let events = rig.assets.subscribe();
    part.wait().unwrap();

    let old = rig.manager.enter();
    rig.save("part", "2");
    next_events(&events, 1);

    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    let file = folder.wait().unwrap().get("a").unwrap().clone();
    assert!(folder.get(&old).is_none());
    assert!(file.get(&old).is_none());

    old.end();
    let new = rig.manager.enter();
    assert!(folder.get(&new).is_some());
    assert!(file.get(&new).is_some());
}

#[test]
fn mending_a_new_file_reaches_a_loader_that_failed_on_the_folder_for_it() {
    let rig = Rig::with(&[("in/a", ""), ("atlas", "")], |builder| {
        builder.loader_fn(&[], |_, context| {
            let folder = context.load_folder::<Doc>("in", LoadFolderOptions::new()).wait()?;
            folder.iter().try_for_each(|file| file.to_ref().map(drop).ok_or("broken"))?;
            Ok(folder.len())
        })
    });
    let atlas = rig.assets.load::<usize>("atlas");
    let events = rig.assets.subscribe();
    atlas.wait().unwrap();

    rig.save("in/b", "fail");
    assert_eq!(next_events(&events, 2), ["failed atlas", "new in"]);

    rig.save("in/b", "");
    crate::support::wait_until(|| *atlas.wait().unwrap() == 2);
}
