//! What a reload does when a part of it fails.

use ebbpool::assets::{Assets, Group, Handle, LoadFolderOptions, Memory, Priority};
use ebbpool::{PoolManager, Ref};

use crate::rig::{Doc, Rig, becomes, failure, next_events, portable, text};
use crate::support::wait_until;

#[test]
fn an_asset_that_fails_to_reload_keeps_its_last_good_value_while_its_dependency_changes() {
    let rig = Rig::new(2, &[("a/skin", "1"), ("a/model", "@a/skin"), ("a/other", "1")]);
    let handles = ["a/skin", "a/model", "a/other"].map(|path| rig.load(path));
    let texts = || handles.each_ref().map(text);
    let events = rig.assets.subscribe();
    texts();

    for (path, text) in [("a/skin", "2"), ("a/model", "@a/skin @extra"), ("a/other", "2")] {
        rig.files.insert(path, text);
    }
    rig.assets.reload("a").unwrap();
    assert_eq!(next_events(&events, 3), ["failed a/model", "new a/other", "new a/skin"]);
    assert_eq!(texts(), ["2", "[1]", "2"]);

    rig.save("extra", "x");
    assert_eq!(next_events(&events, 1), ["new a/model"]);
    assert_eq!(texts(), ["2", "[2] [x]", "2"]);
}

#[test]
fn what_depends_on_a_failure_keeps_its_value_and_gets_no_reloaded_event() {
    // With `?`, the loader of `top` would go on without a dependency that had never loaded.
    for top in ["@in/a @in/b", "?in/a @in/b"] {
        let rig = Rig::new(1, &[("in/a", "1"), ("in/b", "1"), ("top", top)]);
        let top = rig.load("top");
        let b = rig.load("in/b");
        let events = rig.assets.subscribe();
        text(&top);

        rig.files.insert("in/a", "fail");
        rig.files.insert("in/b", "2");
        rig.assets.reload("in").unwrap();
        assert_eq!(next_events(&events, 3), ["failed in/a", "failed top", "new in/b"]);
        assert_eq!([text(&top), text(&b)], ["[1] [1]", "2"]);

        rig.save("in/a", "2");
        assert_eq!(next_events(&events, 2), ["new in/a", "new top"]);
        assert_eq!(text(&top), "[2] [2]");
    }
}

#[test]
fn a_failed_reload_is_tried_again_when_a_file_far_below_its_new_dependency_is_mended() {
    let rig = Rig::new(1, &[("top", "1"), ("new", "@mid"), ("mid", "@leaf"), ("leaf", "fail")]);
    let top = rig.load("top");
    let events = rig.assets.subscribe();
    text(&top);

    rig.save("top", "@new");
    assert_eq!(next_events(&events, 1), ["failed top"]);
    assert_eq!(rig.listed(), ["top"]);

    rig.save("leaf", "2");
    becomes(&top, "[[[2]]]");
}

#[test]
fn a_handle_that_is_mended_beside_a_failed_reload_gets_its_event() {
    let rig = Rig::new(1, &[("skin", "1"), ("model", "@skin"), ("hat", "@skin fail")]);
    let model = rig.load("model");
    let hat = rig.load("hat");
    let events = rig.assets.subscribe();
    text(&model);
    failure(&hat);

    rig.files.insert("model", "@skin fail");
    rig.files.insert("hat", "@skin");
    rig.save("skin", "2");

    assert_eq!(next_events(&events, 3), ["failed model", "new hat", "new skin"]);
    assert_eq!(text(&hat), "[2]");
}

#[test]
fn unmounting_a_mod_restores_the_base_while_a_handle_to_the_mods_own_file_is_kept() {
    let rig = Rig::new(2, &[("skin", "base")]);
    let patch = Memory::new();
    patch.insert("skin", "mod");
    patch.insert("hat", "@skin");
    let patch = rig.assets.mount(patch).unwrap();
    let hat = rig.load("hat");
    let skin = rig.load("skin");
    assert_eq!(text(&hat), "[mod]");

    rig.assets.unmount(patch);
    becomes(&skin, "base");
    rig.save("skin", "edited");
    becomes(&skin, "edited");
    assert_eq!(text(&hat), "[mod]");
}

#[test]
fn a_table_loses_the_row_that_its_index_no_longer_lists() {
    struct Row;
    struct Table(Vec<Handle<Row>>);

    let files = Memory::new();
    for (path, text) in [("index", "a.row b.row"), ("all.table", ""), ("a.row", ""), ("b.row", "")]
    {
        files.insert(path, text);
    }
    let assets = Assets::builder(&PoolManager::new())
        .source(files.clone())
        .loader_fn(&["row"], |_, context| {
            let index = context.load_and_wait::<String>("index")?;
            if index.contains(context.path().to_str().unwrap()) {
                Ok(Row)
            } else {
                Err("not listed".into())
            }
        })
        .loader_fn(&["table"], |_, context| {
            let index = context.load_and_wait::<String>("index")?;
            let rows = index.split(' ').map(|row| context.load(row).into_handle());
            Ok(Table(rows.collect::<Result<_, _>>()?))
        })
        .build()
        .unwrap();
    let table = assets.load::<Table>("all.table");
    assert_eq!(table.wait().unwrap().0.len(), 2);

    files.insert("index", "a.row");
    assets.reload("index").unwrap();
    wait_until(|| table.to_ref().unwrap().0.len() == 1);
}

#[test]
fn a_file_that_a_loader_only_reads_reloads_it_and_is_not_kept() {
    let rig = Rig::new(1, &[("shader", "read:include"), ("include", "1")]);
    let shader = rig.load("shader");
    let events = rig.assets.subscribe();
    assert_eq!(text(&shader), "1");
    assert_eq!(rig.listed(), ["shader"]);

    rig.files.remove("include");
    rig.assets.reload("include").unwrap();
    assert_eq!(next_events(&events, 1), ["failed shader"]);
    rig.save("include", "2");
    becomes(&shader, "2");

    let patch = Memory::new();
    patch.insert("include", "mod");
    rig.assets.mount(patch).unwrap();
    becomes(&shader, "mod");

    // Once the loader has stopped reading the file, a change to it runs nothing.
    rig.save("shader", "alone");
    becomes(&shader, "alone");
    let runs = rig.script.runs().len();
    rig.assets.reload("include").unwrap();
    // A load of low priority lets the only worker run any reload first.
    failure(&rig.assets.load_with_priority::<Doc>("last", Priority::LOW));
    assert_eq!(rig.script.runs().len(), runs);
}

#[test]
fn a_group_learns_of_failures_behind_handles_and_in_folders() {
    let files =
        [("level", "@room"), ("room", "&wall"), ("wall", "fail"), ("in/a", "fail"), ("in/b", "")];
    let rig = Rig::new(2, &files);
    let mut group = Group::new();
    group.add(&rig.load("level"));
    group.add(&rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new()));

    assert_eq!(group.wait().ready, 2);
    assert_eq!(group.errors().len(), 0);

    let mut failed =
        Vec::from_iter(group.dependency_errors().iter().map(|error| portable(error.path())));
    failed.sort();
    assert_eq!(failed, ["in/a", "wall"]);
}

#[test]
fn a_handle_cloned_out_of_an_unloaded_folder_keeps_its_asset_for_a_held_frame() {
    let rig = Rig::new(1, &[("in/a", "1")]);
    let folder = rig.assets.load_folder::<Doc>("in", LoadFolderOptions::new());
    let clone = folder.wait().unwrap().iter().next().unwrap().clone();

    drop(folder);
    rig.assets.remove_unused();
    rig.run_frames_until(|| rig.listed() == ["in/a"]);

    let frame = rig.manager.enter();
    let watcher = Ref::downgrade(&clone.get(&frame).unwrap().retain());
    drop(clone);
    rig.assets.remove_unused();
    rig.manager.advance();
    assert!(watcher.upgrade().is_some(), "it died under the frame that drew it");

    drop(frame);
    rig.unload_until(|| watcher.upgrade().is_none());
}

#[test]
fn a_handle_inside_a_kept_old_value_cannot_close_a_cycle() {
    let rig = Rig::new(1, &[("a", "@b"), ("b", "&c"), ("c", "")]);
    let a = rig.load("a");
    let events = rig.assets.subscribe();
    text(&a);

    // `a` keeps the old value of `b`, and so a handle to `c`.
    rig.files.insert("a", "fail");
    rig.save("b", "");
    assert_eq!(next_events(&events, 2), ["failed a", "new b"]);

    rig.save("c", "&a");
    assert_eq!(next_events(&events, 2), ["failed a", "failed c"]);

    drop(a);
    rig.unload_until(|| rig.listed().is_empty());
}
