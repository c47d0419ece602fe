//! Whole folders, as one handle.

use std::fs;

use ebbpool::assets::{
    Folder, Handle, Layers, LoadErrorKind, LoadFolderOptions, LoadState, LoadedFolder, Memory,
};

use crate::rig::{Doc, Rig, failure, next};

pub fn names<T: Send + Sync>(folder: &Handle<LoadedFolder<T>>) -> Vec<String> {
    folder.wait().unwrap().iter().map(|file| crate::rig::portable(file.path())).collect()
}

#[test]
fn a_folder_has_the_files_of_its_type_from_every_layer_and_no_hidden_ones() {
    let (disk, base) = (tempfile::tempdir().unwrap(), Memory::new());
    for path in ["in/a.N", "in/deep/b.n", "in/.c.n", "in/.git/d.n", "in/e.txt", "inner/f.n"] {
        fs::create_dir_all(disk.path().join(path).parent().unwrap()).unwrap();
        fs::write(disk.path().join(path), "top").unwrap();
    }
    ["in/a.N", "in/z.n", "in/.y.n", "in/.hid/x.n", "in.n"]
        .iter()
        .for_each(|path| base.insert(path, "b"));
    let rig = Rig::with(&[], |builder| {
        let layers = Layers::new().with(base).with(Folder::new(disk.path()));
        builder.source(layers).loader_fn(&["n"], |bytes, _| Ok(bytes.len()))
    });
    let load = |options| rig.assets.load_folder::<usize>("in", options);
    let flat = load(LoadFolderOptions::new());
    assert_eq!(names(&flat), ["in/a.N", "in/z.n"]);
    assert_eq!(flat, load(LoadFolderOptions::new()));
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
fn a_bad_file_fails_alone_and_a_missing_folder_is_an_error() {
    let rig = Rig::new(1, &[("in/bad", "fail"), ("in/good", "")]);
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new()).wait().unwrap();
    let states = Vec::from_iter(folder.iter().map(Handle::state));
    assert!(matches!(states[..], [LoadState::Failed(_), LoadState::Ready]));
    let missing = failure(&rig.assets.load_folder::<Doc>("out", LoadFolderOptions::new()));
    assert!(matches!(missing.kind(), LoadErrorKind::List(_)));
    let unknown = failure(&rig.assets.load_folder::<u8>("in", LoadFolderOptions::new()));
    assert!(matches!(unknown.kind(), LoadErrorKind::NoLoader { .. }));
}

#[test]
fn a_folder_reloads_when_files_come_and_go_and_not_when_one_changes() {
    let rig = Rig::new(2, &[("in/a", "1")]);
    let (folder, events) =
        (rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new()), rig.assets.subscribe());
    names(&folder);
    rig.save("in/a", "2");
    rig.save("in/deep/ignored", "");
    assert_eq!(next(&events, 1), ["new in/a"]);
    rig.save("in/b", "");
    assert_eq!((next(&events, 1), names(&folder).len()), (vec!["new in".into()], 2));
    ["in/a", "in/b", "in/deep/ignored"].iter().for_each(|path| _ = rig.files.remove(path));
    rig.assets.reload("in").unwrap();
    assert_eq!(next(&events, 3), ["failed in/a", "failed in/b", "new in"]);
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
    assert_eq!(
        *rig.assets.load::<usize>("b").wait_timeout(crate::rig::PATIENCE).unwrap().unwrap(),
        2
    );
}

#[test]
fn a_frame_that_sees_a_folder_sees_each_ready_file_in_it() {
    let rig = Rig::new(2, &[("part", "1"), ("in/a", "@part")]);
    let (part, events) = (rig.load("part"), rig.assets.subscribe());
    part.wait().unwrap();
    let old = rig.manager.enter();
    rig.save("part", "2");
    next(&events, 1);
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    let file = folder.wait().unwrap().get("a").unwrap().clone();
    assert_eq!((folder.get(&old).is_some(), file.get(&old).is_some()), (false, false));
    old.end();
    let new = rig.manager.enter();
    assert_eq!((folder.get(&new).is_some(), file.get(&new).is_some()), (true, true));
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
    let (atlas, events) = (rig.assets.load::<usize>("atlas"), rig.assets.subscribe());
    atlas.wait().unwrap();
    rig.save("in/b", "fail");
    assert_eq!(next(&events, 2), ["failed atlas", "new in"]);
    rig.save("in/b", "");
    crate::support::wait_until(|| *atlas.wait().unwrap() == 2);
}
