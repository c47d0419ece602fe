//! Settings, and assets that the program inserts.

use ebbpool::assets::{LoadErrorKind, LoadFolderOptions};

use crate::rig::{Doc, Rig, becomes, failure, next_events, text};

#[derive(PartialEq)]
struct Times(usize);

/// A service whose `usize` asset is the file's length, multiplied by the `Times` setting if there is one.
fn scaling(files: &[(&str, &str)]) -> Rig {
    Rig::with(files, |builder| {
        builder.loader_fn(&[], |bytes, context| {
            Ok(bytes.len() * context.settings().map_or(1, |Times(n)| *n))
        })
    })
}

#[test]
fn one_file_with_two_settings_is_two_assets_and_both_reload() {
    let rig = scaling(&[("a", "x")]);
    let load = |times| rig.assets.load_with_settings::<usize>("a", Times(times));
    let handles = [load(2), load(3), rig.assets.load("a")];
    let events = rig.assets.subscribe();
    let values = || handles.each_ref().map(|handle| *handle.wait().unwrap());

    assert_eq!(values(), [2, 3, 1]);
    assert_eq!(load(2), handles[0]);
    assert_ne!(load(2), handles[1]);

    let folder = rig.assets.load_folder::<usize>("", LoadFolderOptions::new().settings(Times(3)));
    assert_eq!(folder.wait().unwrap().get("a"), Some(&handles[1]));

    rig.save("a", "xx");
    assert_eq!(next_events(&events, 3).len(), 3);
    assert_eq!(values(), [4, 6, 2]);
}

#[test]
fn threads_that_ask_with_equal_settings_share_one_asset() {
    let rig = scaling(&[("a", "x")]);
    let ask = || {
        Vec::from_iter(
            (0..200).map(|times| rig.assets.load_with_settings::<usize>("a", Times(times))),
        )
    };

    std::thread::scope(|scope| {
        let other = scope.spawn(ask);
        assert!(ask() == other.join().unwrap());
    });
}

#[test]
fn settings_that_the_loader_does_not_take_are_an_error() {
    let error = failure(&scaling(&[("a", "")]).assets.load_with_settings::<usize>("a", 2_u8));
    assert!(matches!(error.kind(), LoadErrorKind::UnusedSettings { type_name: "u8", .. }));
}

#[test]
fn an_inserted_asset_covers_its_file_and_changes_with_its_dependents() {
    let rig = Rig::with(&[("label", ""), ("name", "file")], |builder| {
        builder.loader_fn(&[], |_, context| Ok(context.load_and_wait::<String>("name")?.len()))
    });

    let name = rig.assets.insert("name", String::from("a")).unwrap();
    assert_eq!(*name.to_ref().unwrap(), "a");
    let label = rig.assets.load::<usize>("label");
    let events = rig.assets.subscribe();
    label.wait().unwrap();

    let old = rig.manager.enter();
    rig.assets.reload("name").unwrap();
    rig.assets.insert("name", String::from("bc")).map(drop).unwrap();
    assert_eq!(next_events(&events, 2), ["new label", "new name"]);
    assert_eq!(name.get(&old).unwrap().len(), 1);
    assert_eq!(*label.get(&old).unwrap(), 1);
    assert_eq!(*label.wait().unwrap(), 2);

    // The label is now the length of "file".
    assert!(rig.assets.remove_inserted::<String>("name"));
    assert_eq!(next_events(&events, 2).len(), 2);
    assert_eq!(*label.wait().unwrap(), 4);
}

#[test]
fn an_inserted_asset_stays_until_it_is_removed() {
    let rig = Rig::new(1, &[]);

    drop(rig.assets.insert("n", rig.script.graveyard.probe(0)).unwrap());
    assert_eq!(rig.assets.remove_unused(), 0);
    assert_eq!(rig.frame(), 0);
    assert_eq!(rig.script.graveyard.count(), 0);

    assert!(!rig.assets.remove_inserted::<Doc>("n"));
    assert!(rig.assets.remove_inserted::<crate::support::Probe>("n"));
    assert_eq!(rig.frame(), 0);
    assert_eq!(rig.script.graveyard.count(), 1);
    assert_eq!(rig.listed().len(), 0);
}

#[test]
fn inserting_at_a_path_outside_the_source_is_refused() {
    let rig = Rig::new(1, &[]);

    assert!(rig.assets.insert("../n", 1).is_err());
}

#[test]
fn inserting_mends_a_load_that_failed_for_want_of_it() {
    let rig = Rig::new(1, &[("a", "@made"), ("source", "x")]);
    let handle = rig.load("a");
    failure(&handle);

    // A second service makes the `Doc` to insert.
    let other = Rig::new(1, &[("doc", "new")]);
    let doc = other.load("doc").wait().unwrap();
    drop(other);

    let _made = rig.assets.insert("made", ebbpool::Ref::into_inner(doc).unwrap()).unwrap();

    becomes(&handle, "[new]");
    assert_eq!(text(&rig.load("made")), "new");
}

#[test]
fn inserting_and_removing_what_nobody_uses_does_not_wait_for_another_reload() {
    let rig = Rig::new(2, &[("slow", ""), ("cached", "file")]);
    let slow = rig.load("slow");
    text(&slow);
    rig.assets.load::<String>("cached").wait().unwrap();
    drop(rig.assets.insert("made", String::from("made")).unwrap());
    rig.save("slow", "gate:slow");
    crate::support::wait_until(|| rig.script.has_reached("slow"));

    let inserted = rig.assets.insert("cached", String::from("inserted")).unwrap();
    assert_eq!(*inserted.wait().unwrap(), "inserted");

    assert!(rig.assets.remove_inserted::<String>("made"));
    assert!(rig.assets.load::<String>("made").wait().is_err());

    rig.script.open("slow");
}
