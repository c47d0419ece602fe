//! Layers that come and go while the service runs.

use ebbpool::assets::LoadFolderOptions;

use crate::folders::names;
use crate::rig::{Doc, Rig, memory, next_events, text};
use crate::support::wait_until;

#[test]
fn only_what_a_layer_covers_or_uncovers_reloads_and_all_in_one_frame() {
    let rig = Rig::new(2, &[("in/a", "1"), ("b", "1"), ("c", "1"), ("cached", "1")]);
    let handles = ["in/a", "b", "c"].map(|path| rig.load(path));
    let events = rig.assets.subscribe();
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    for handle in &handles {
        text(handle);
    }
    names(&folder);
    text(&rig.load("cached"));

    // While `b` waits at its gate, nothing else that is in use changes.
    let files = [("in/a", "2"), ("b", "gate:b 2"), ("in/new", ""), ("cached", "2")];
    let patch = rig.assets.mount(memory(&files)).unwrap();
    assert_eq!(text(&rig.load("cached")), "2");
    wait_until(|| rig.script.has_reached("b"));
    rig.script.wait_for_run("in/new");
    assert_eq!(text(&handles[0]), "1");
    assert_eq!(names(&folder).len(), 1);

    rig.script.open("b");
    assert_eq!(next_events(&events, 3), ["new b", "new in", "new in/a"]);
    assert_eq!(handles.each_ref().map(text), ["2", "2", "1"]);
    assert_eq!(names(&folder).len(), 2);

    rig.assets.mount(memory(&[("b", "3")])).unwrap();
    assert_eq!(next_events(&events, 1), ["new b"]);

    assert!(rig.assets.unmount(patch));
    assert_eq!(next_events(&events, 3), ["failed in/new", "new in", "new in/a"]);
    assert_eq!(handles.each_ref().map(text), ["1", "3", "1"]);
}

#[test]
fn a_mount_during_a_reload_is_not_published_in_parts() {
    let rig = Rig::new(1, &[("a", "1"), ("b", "@a"), ("c", "1")]);
    let b = rig.load("b");
    let c = rig.load("c");
    let events = rig.assets.subscribe();
    text(&b);
    text(&c);

    rig.save("a", "gate:a 2");
    wait_until(|| rig.script.has_reached("a"));
    rig.assets.mount(memory(&[("b", "@a mod"), ("c", "gate:c mod")])).unwrap();

    rig.script.open("a");
    wait_until(|| rig.script.has_reached("c"));
    assert_eq!(text(&b), "[1]");

    rig.script.open("c");
    assert_eq!(next_events(&events, 3).len(), 3);
    assert_eq!(text(&b), "[2] mod");
}

#[test]
fn a_file_that_only_the_old_values_used_does_not_hold_back_an_unmount() {
    let rig = Rig::new(2, &[("level", "base @shared"), ("shared", "base")]);
    let files = [("level", "mod @shared @extra"), ("extra", "@shared"), ("shared", "mod")];
    let patch = rig.assets.mount(memory(&files)).unwrap();
    let level = rig.load("level");
    let events = rig.assets.subscribe();
    text(&level);

    rig.assets.unmount(patch);

    assert_eq!(next_events(&events, 2), ["new level", "new shared"]);
    assert_eq!(text(&level), "base [base]");
    rig.run_frames_until(|| rig.listed() == ["level", "shared"]);
}

#[test]
fn a_mount_reaches_a_folder_that_has_just_been_asked_for() {
    for round in 0..500 {
        let rig = Rig::new(1, &[("in/a", "")]);
        let patch = memory(&[("in/b", "")]);
        text(&rig.load("in/a"));
        let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());

        // The delay varies, so that the mount meets the folder's load at different points.
        for _ in 0..round % 100 * 20 {
            std::hint::spin_loop();
        }
        rig.assets.mount(patch).unwrap();

        wait_until(|| names(&folder).len() == 2);
    }
}
