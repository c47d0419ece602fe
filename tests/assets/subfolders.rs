//! A subfolder as a source, and a source under a prefix.

use std::io;
use std::path::PathBuf;

use ebbpool::assets::{
    Folder, Layers, LoadFolderOptions, Memory, Prefixed, Source, Subfolder, WatchRoot,
};

use crate::folders::names;
use crate::rig::{Doc, Rig, becomes, failure, memory, text};
use crate::streams::listed;
use crate::support::wait_until;

#[test]
fn a_mounted_subfolder_covers_lists_streams_and_reloads_its_own_files_only() {
    let rig = Rig::new(1, &[("hero", "base")]);
    let hero = rig.load("hero");
    text(&hero);
    let pack =
        memory(&[("Winter/hero", "scarf"), ("Winter/in/sled", ""), ("Winters/a", ""), ("b", "")]);
    let winter = Subfolder::new(pack.clone(), "./Winter/").unwrap();
    assert!(winter.size("../b".as_ref()).is_err());

    let mounted = rig.assets.mount(winter).unwrap();
    becomes(&hero, "scarf");
    assert_eq!(listed(&rig, "", true), ["hero", "in/sled"]);
    assert_eq!(listed(&rig, "in", false), ["in/sled"]);
    assert_eq!(io::read_to_string(rig.assets.open_stream("hero").unwrap()).unwrap(), "scarf");

    pack.insert("Winter/hero", "hat");
    rig.assets.reload("hero").unwrap();
    becomes(&hero, "hat");

    rig.assets.unmount(mounted);
    becomes(&hero, "base");
}

#[test]
fn a_source_under_a_prefix_shows_in_that_folder_and_in_the_folders_above_it() {
    let rig = Rig::new(1, &[("map", "base")]);
    let all = rig.assets.load_folder::<Doc>("", LoadFolderOptions::new().recursive(true));
    names(&all);

    let pack = memory(&[("map", "sea"), ("in/ship", "")]);
    rig.assets.mount(Prefixed::new(pack.clone(), r"dlc\sea").unwrap()).unwrap();
    wait_until(|| names(&all) == ["dlc/sea/in/ship", "dlc/sea/map", "map"]);

    assert!(listed(&rig, "dlc", false).is_empty());
    assert!(rig.assets.list_files("dl", true).is_err());
    assert_eq!(listed(&rig, "dlc/sea", false), ["dlc/sea/map"]);
    assert_eq!(listed(&rig, "dlc/sea/in", false), ["dlc/sea/in/ship"]);
    assert_eq!(io::read_to_string(rig.assets.open_stream("dlc/sea/map").unwrap()).unwrap(), "sea");

    let map = rig.load("dlc/sea/map");
    pack.insert("map", "islands");
    rig.assets.reload("dlc").unwrap();
    becomes(&map, "islands");
    assert_eq!(text(&rig.load("map")), "base");
}

#[test]
fn a_folder_or_prefix_that_leaves_the_source_is_refused() {
    for bad in ["..", "/a", r"a\..\.."] {
        let errors =
            [Subfolder::new(Memory::new(), bad).err(), Prefixed::new(Memory::new(), bad).err()];
        assert_eq!(errors.map(|it| it.unwrap().kind()), [io::ErrorKind::InvalidInput; 2]);
    }
}

#[test]
fn nested_sources_name_the_folders_on_disk_that_they_really_serve() {
    let under = |disk: &str, prefix: &str| Prefixed::new(Folder::new(disk), prefix).unwrap();
    let layers =
        Layers::new().with(under("x", "a")).with(under("y", "a/b/c")).with(under("z", "d"));
    let source = Subfolder::new(layers, "a/b").unwrap();

    assert_eq!(source.watch_roots(), [WatchRoot::new("x/b", ""), WatchRoot::new("y", "c")]);
    assert_eq!(source.folders(), [PathBuf::from("x/b")]);

    let rig = Rig::with(&[], |builder| builder.source(source));
    let here = std::env::current_dir().unwrap();
    assert_eq!(failure(&rig.load("none")).looked_in(), [here.join("y"), here.join("x/b")]);
}

#[cfg(feature = "watch")]
#[test]
fn the_watcher_follows_a_subfolder_and_a_prefix() {
    use std::fs;

    let disk = tempfile::tempdir().unwrap();
    let save =
        |name: &str, text: &str| fs::write(disk.path().join("pack").join(name), text).unwrap();
    fs::create_dir(disk.path().join("pack")).unwrap();
    save("a", "old");
    let pack = Subfolder::new(Folder::new(disk.path()), "pack").unwrap();
    let base = Layers::new().with(pack.clone()).with(Prefixed::new(pack.clone(), "built").unwrap());
    let rig = Rig::with(&[], |builder| builder.source(base).watch(true));
    rig.assets.mount(Prefixed::new(pack, "dlc/sea").unwrap()).unwrap();
    let handles = ["a", "built/a", "dlc/sea/a"].map(|path| rig.load(path));
    let folder = rig.assets.load_folder::<Doc>("dlc", LoadFolderOptions::new().recursive(true));
    for handle in &handles {
        text(handle);
    }
    names(&folder);

    save("a", "new");
    save("b", "");
    for handle in &handles {
        becomes(handle, "new");
    }
    wait_until(|| names(&folder) == ["dlc/sea/a", "dlc/sea/b"]);
}
