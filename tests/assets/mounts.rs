//! Layers that come and go while the service runs.

use ebbpool::assets::{LoadFolderOptions, Memory};

use crate::folders::names;
use crate::rig::{Doc, Rig, next, text};
use crate::support::wait_until;

fn layer(files: &[(&str, &str)]) -> Memory {
    let memory = Memory::new();
    files.iter().for_each(|(path, text)| memory.insert(path, text));
    memory
}

#[test]
fn only_what_a_layer_covers_or_uncovers_reloads_and_all_in_one_frame() {
    let rig = Rig::new(2, &[("in/a", "1"), ("b", "1"), ("c", "1"), ("cached", "1")]);
    let (handles, events) = (["in/a", "b", "c"].map(|path| rig.load(path)), rig.assets.subscribe());
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    _ = (handles.each_ref().map(text), names(&folder), text(&rig.load("cached")));
    let files = [("in/a", "2"), ("b", "gate:b 2"), ("in/new", ""), ("cached", "2")];
    let patch = rig.assets.mount(layer(&files)).unwrap();
    assert_eq!(text(&rig.load("cached")), "2");
    wait_until(|| rig.script.has_reached("b"));
    rig.script.wait_for_run("in/new");
    assert_eq!((text(&handles[0]), names(&folder).len()), ("1".into(), 1));
    rig.script.open("b");
    assert_eq!(next(&events, 3), ["new b", "new in", "new in/a"]);
    assert_eq!(
        (handles.each_ref().map(text), names(&folder).len()),
        (["2", "2", "1"].map(String::from), 2)
    );

    rig.assets.mount(layer(&[("b", "3")])).unwrap();
    assert_eq!(next(&events, 1), ["new b"]);
    assert!(rig.assets.unmount(patch));
    assert_eq!(next(&events, 3), ["failed in/new", "new in", "new in/a"]);
    assert_eq!(handles.each_ref().map(text), ["1", "3", "1"]);
}

#[test]
fn a_mount_during_a_reload_is_not_published_in_parts() {
    let rig = Rig::new(1, &[("a", "1"), ("b", "@a"), ("c", "1")]);
    let (b, c, events) = (rig.load("b"), rig.load("c"), rig.assets.subscribe());
    _ = (text(&b), text(&c));
    rig.save("a", "gate:a 2");
    wait_until(|| rig.script.has_reached("a"));
    rig.assets.mount(layer(&[("b", "@a mod"), ("c", "gate:c mod")])).unwrap();
    rig.script.open("a");
    wait_until(|| rig.script.has_reached("c"));
    assert_eq!(text(&b), "[1]");
    rig.script.open("c");
    assert_eq!((next(&events, 3).len(), text(&b)), (3, "[2] mod".into()));
}

#[test]
fn a_file_that_only_the_old_values_used_does_not_hold_back_an_unmount() {
    let rig = Rig::new(2, &[("level", "base @shared"), ("shared", "base")]);
    let files = [("level", "mod @shared @extra"), ("extra", "@shared"), ("shared", "mod")];
    let patch = rig.assets.mount(layer(&files)).unwrap();
    let (level, events) = (rig.load("level"), rig.assets.subscribe());
    text(&level);
    rig.assets.unmount(patch);
    assert_eq!(next(&events, 2), ["new level", "new shared"]);
    assert_eq!(text(&level), "base [base]");
    wait_until(|| (rig.frame(), rig.listed() == ["level", "shared"]).1);
}

#[test]
fn a_mount_reaches_a_folder_that_has_just_been_asked_for() {
    for round in 0..500 {
        let (rig, patch) = (Rig::new(1, &[("in/a", "")]), layer(&[("in/b", "")]));
        text(&rig.load("in/a"));
        let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
        (0..round % 100 * 20).for_each(|_| std::hint::spin_loop());
        rig.assets.mount(patch).unwrap();
        wait_until(|| names(&folder).len() == 2);
    }
}
