//! Files that hold many assets.

use std::io;
use std::path::Path;
use std::sync::{Arc, Barrier, Mutex};

use ebbpool::PoolManager;
use ebbpool::assets::{
    Assets, Folder, Group, Handle, HomeStage, LoadErrorKind, Memory, Priority, Source,
};

use crate::rig::{Doc, PATIENCE, Rig, becomes, failure, memory, next_events, text};

/// The commands that add sub-assets labelled 0, 1 and so on.
fn parts(count: usize) -> String {
    (0..count).map(|label| format!(" part:{label}")).collect()
}

#[test]
fn a_file_is_decoded_once_for_all_of_its_sub_assets() {
    for threads in [1, 2] {
        let rig = Rig::new(threads, &[("ship", &format!("gate:ship v1{}", parts(300)))]);
        let mut handles = Vec::from_iter((0..200).map(|label| rig.load(&format!("ship#{label}"))));
        handles.push(rig.load("ship"));
        if threads > 1 {
            // The other worker has seen every request once it gets to this one.
            failure(&rig.assets.load_with_priority::<String>("last", Priority::LOW));
        }

        rig.script.open("ship");
        assert!(handles.iter().all(|handle| text(handle) == "v1"));

        // The parts that nobody asked for were cached by the same call.
        assert_eq!(text(&rig.load("ship#299")), "v1");
        assert_eq!(rig.script.runs(), ["ship"]);
    }
}

#[test]
fn sub_assets_reload_in_one_frame_with_their_file_and_their_dependents() {
    for threads in [1, 2] {
        reload_a_file_with_parts(threads);
    }
}

fn reload_a_file_with_parts(threads: usize) {
    let rig = Rig::new(threads, &[("ship", "1 part:hull part:mast"), ("dock", "@ship#hull")]);
    let handles = ["ship", "ship#mast", "dock"].map(|path| rig.load(path));
    let events = rig.assets.subscribe();
    for handle in &handles {
        text(handle);
    }
    let before = rig.manager.enter();
    let runs = rig.script.runs().len();

    rig.save("ship", "2 part:hull part:mast");
    assert_eq!(next_events(&events, 4), ["new dock", "new ship", "new ship#hull", "new ship#mast"]);

    let seen = |frame| handles.each_ref().map(|handle| handle.get(frame).unwrap().text.clone());
    assert_eq!(seen(&before), ["1", "1", "[1]"]);

    rig.manager.advance();
    let after = rig.manager.enter();
    assert_eq!(seen(&after), ["2", "2", "[2]"]);

    // A second worker that is preempted just after it takes a part may decode the file again.
    if threads == 1 {
        assert_eq!(rig.script.runs().len(), runs + 2);
    }
}

#[test]
fn sub_assets_come_and_go_in_a_reload() {
    let rig = Rig::new(1, &[("ship", "1 part:old")]);
    let old = rig.load("ship#old");
    let new = rig.load("ship#new");
    let events = rig.assets.subscribe();
    text(&old);
    assert!(matches!(failure(&new).kind(), LoadErrorKind::NoSuchSubAsset { .. }));

    rig.save("ship", "2 part:new");
    assert_eq!(next_events(&events, 2), ["failed ship#old", "new ship#new"]);
    assert_eq!([text(&old), text(&new)], ["1", "2"]);

    rig.save("ship", "3 part:old");
    becomes(&old, "3");
}

#[test]
fn a_sub_asset_is_unloaded_by_itself_and_comes_back_when_it_is_wanted() {
    let rig = Rig::new(1, &[("ship", "1 part:hull part:mast")]);
    let hull = rig.load("ship#hull");
    let first = hull.wait().unwrap();
    rig.unload_until(|| rig.listed() == ["ship#hull"]);

    assert_eq!(text(&rig.load("ship#mast")), "1");
    assert!(ebbpool::Ref::ptr_eq(&first, &hull.wait().unwrap()), "the other part was replaced");
}

#[test]
fn a_file_whose_own_name_has_the_separator_loads_and_can_have_parts() {
    let rig = Rig::new(1, &[("C#", "sharp"), ("tune#2", "two part:a"), ("tune", "one part:2")]);

    let loaded = ["C#", "tune#2", "tune#2#a"].map(|path| text(&rig.load(path)));
    assert_eq!(loaded, ["sharp", "two", "two"]);
    assert!(matches!(failure(&rig.load("none#a")).kind(), LoadErrorKind::Read(_)));
}

#[test]
fn a_broken_file_fails_each_part_and_mending_it_mends_them() {
    let rig = Rig::new(2, &[("ship", "fail")]);
    let handles = ["ship#a", "ship#b"].map(|path| rig.load(path));
    for handle in &handles {
        failure(handle);
    }

    rig.save("ship", "1 part:a part:b");
    for handle in &handles {
        becomes(handle, "1");
    }
}

#[test]
fn a_staged_sub_asset_is_finished_at_home_with_its_path_and_settings() {
    let files = Memory::new();
    files.insert("ship.model", [1, 2, 3]);
    let upload = HomeStage::with_context(|pixels: Vec<u8>, asset| {
        Ok((asset.path().to_owned(), pixels.len() * asset.settings::<usize>().unwrap_or(&1)))
    });
    type Texture = (std::path::PathBuf, usize);
    let assets = Assets::builder(&PoolManager::new())
        .source(files)
        .stage(upload)
        .loader_fn(&["model"], |bytes, context| {
            assert!(
                context.add_staged_sub_asset::<u8, Texture>("other", 0, 1).is_err(),
                "no such stage"
            );
            _ = context.add_staged_sub_asset::<Vec<u8>, Texture>("skin", bytes, 3)?;
            Ok(())
        })
        .build()
        .unwrap();

    let skin = assets.load_with_settings::<Texture>("ship.model#skin", 10_usize);
    assert_eq!(*skin.wait().unwrap(), ("ship.model#skin".into(), 30));
}

#[test]
fn an_evicted_part_that_is_read_from_a_changed_file_brings_its_siblings_along() {
    let rig = Rig::new(1, &[("ship", "1 part:hull part:mast")]);
    let hull = rig.load("ship#hull");
    text(&hull);
    rig.unload_until(|| rig.listed() == ["ship#hull"]);

    // Nobody tells the service of this change.
    rig.files.insert("ship", "2 part:hull part:mast");
    let before = rig.manager.enter();
    let mast = rig.load("ship#mast");

    assert_eq!([text(&mast), text(&hull)], ["2", "2"]);
    assert_eq!(hull.get(&before).unwrap().text, "1");
    assert!(mast.get(&before).is_none());
}

#[test]
fn a_part_that_kept_its_value_through_a_failure_follows_a_sibling_that_finds_the_file_mended() {
    let rig = Rig::new(1, &[("ship", "1 part:hull part:mast")]);
    let hull = rig.load("ship#hull");
    let events = rig.assets.subscribe();
    text(&hull);
    rig.save("ship", "fail");
    assert_eq!(next_events(&events, 1), ["failed ship#hull"]);

    rig.files.insert("ship", "2 part:hull part:mast");
    assert_eq!([text(&rig.load("ship#mast")), text(&hull)], ["2", "2"]);
}

#[test]
fn parts_of_other_files_and_of_other_loaders_are_not_siblings() {
    let files = [("a", "1 part:x"), ("a#2", "2 part:x"), ("extra", "!")];
    let rig = Rig::with(&files, |builder| {
        builder.loader_fn(&[], |_, context| {
            _ = context.add_sub_asset("size", context.read("extra")?.len(), 8)?;
            Ok(())
        })
    });

    // Each file is first loaded as the type whose loader has that part.
    let wholes = ["a#2", "a"].map(|path| rig.load(path));
    for handle in &wholes {
        text(handle);
    }
    let parts = ["a#2#x", "a#x"].map(|path| rig.load(path));
    rig.assets.load::<()>("a").wait_timeout(PATIENCE).expect("it reloads for ever").unwrap();
    assert_eq!(parts.each_ref().map(text), ["2", "1"]);
    assert_eq!(rig.script.runs().len(), 2);

    // A part reloads through the loader that made it, even after its file's own asset has gone.
    drop(wholes);
    rig.unload_until(|| rig.listed().len() == 2);
    rig.save("a", "3 part:x");
    becomes(&parts[1], "3");
}

#[test]
fn a_group_of_one_part_learns_of_the_failed_handles_that_its_loader_took() {
    let rig = Rig::new(1, &[("ship", "&missing part:hull")]);
    let mut group = Group::new();

    group.add(&rig.load("ship#hull"));

    assert_eq!(group.wait().ready, 1);
    assert_eq!(group.dependency_errors().len(), 1);
}

#[test]
fn a_label_that_repeats_or_leaves_its_file_is_refused() {
    let rig = Rig::with(&[("a", "")], |builder| {
        builder.stage(HomeStage::new(|number: u8| Ok(u32::from(number)))).loader_fn(
            &[],
            |_, context| {
                _ = context.add_staged_sub_asset::<u8, u32>("x/y", 1, 4)?;
                // Another type may have the same label.
                _ = context.add_sub_asset("x/y", 2_u64, 8)?;

                let refusal = |label| context.add_sub_asset(label, 3_u32, 4).unwrap_err();
                for label in ["x/y", "x//y", r"x\y", "x/z/../y"] {
                    assert!(matches!(refusal(label).kind(), LoadErrorKind::DuplicateLabel));
                }
                for label in ["x/..", "x/../..", "x/../b"] {
                    assert!(matches!(refusal(label).kind(), LoadErrorKind::InvalidLabel));
                }
                Ok(())
            },
        )
    });

    assert_eq!(*rig.assets.load::<u32>("a#x/y").wait().unwrap(), 1);
}

#[test]
fn a_part_of_a_file_that_has_lost_all_of_its_parts_fails() {
    let rig = Rig::new(1, &[("ship", "1 part:hull")]);
    let ship = rig.load("ship");
    text(&ship);

    rig.save("ship", "2");
    becomes(&ship, "2");

    assert!(matches!(failure(&rig.load("ship#hull")).kind(), LoadErrorKind::NoSuchSubAsset { .. }));
    assert_eq!(rig.script.runs().len(), 3);
}

#[test]
fn a_file_reloads_around_a_part_that_the_program_has_replaced() {
    let rig = Rig::new(1, &[("ship", "1 part:hull part:mast")]);
    let hull = rig.load("ship#hull");
    let mast = rig.load("ship#mast");
    text(&hull);
    text(&mast);

    // A second service makes the `Doc` to insert.
    let other = Rig::new(1, &[("doc", "made")]);
    let made = other.load("doc").wait().unwrap();
    drop(other);
    _ = rig.assets.insert("ship#hull", ebbpool::Ref::into_inner(made).unwrap()).unwrap();
    becomes(&hull, "made");

    rig.save("ship", "2 part:hull part:mast");
    becomes(&mast, "2");
    assert_eq!(text(&hull), "made");
}

#[test]
fn an_edit_that_closes_a_cycle_of_handles_through_sub_assets_fails_and_leaks_nothing() {
    let rig = Rig::new(1, &[("a", "&b#y part:x"), ("b", "old part:y")]);
    let x = rig.load("a#x");
    let y = rig.load("b#y");
    text(&x);
    let events = rig.assets.subscribe();

    // The new `b#y` would hold `a#x`, which holds `b#y`.
    rig.save("b", "new &a#x part:y");
    assert_eq!(next_events(&events, 1), ["failed b#y"]);
    assert_eq!(text(&y), "old");

    // Breaking the cycle at its other end lets the edit through.
    rig.save("a", "part:x");
    becomes(&y, "new &a#x");

    drop((x, y));
    rig.unload_until(|| rig.listed().is_empty());
}

#[test]
fn a_part_loads_beside_a_sibling_whose_reload_keeps_failing() {
    let rig = Rig::new(1, &[("ship", "1 part:mast"), ("dock", "@ship")]);
    let dock = rig.load("dock");
    let events = rig.assets.subscribe();
    text(&dock);

    // The edit makes a cycle, so `ship` and `dock` keep their old values however often they are reloaded.
    rig.save("ship", "2 @dock part:mast");
    assert_eq!(next_events(&events, 2), ["failed dock", "failed ship"]);
    rig.unload_until(|| rig.listed() == ["dock", "ship"]);

    let mast = rig.load("ship#mast");
    assert_eq!(text(&mast), "2 [[1]]");
    assert!(rig.script.runs().len() < 20);

    rig.save("ship", "3 part:mast");
    becomes(&mast, "3");
    becomes(&dock, "[3]");
}

#[test]
fn a_part_that_has_lost_its_label_cannot_close_a_cycle_through_a_sibling_that_it_holds() {
    let rig = Rig::new(1, &[("a", "1 part:y link:x"), ("b", "1")]);
    let x = rig.load("a#x");
    let b = rig.load("b");
    text(&x);
    text(&b);
    let events = rig.assets.subscribe();

    // `a#x` keeps its old value, which holds `a#y`. The new `a#y` holds `b`.
    rig.save("a", "2 &b part:y");
    while next_events(&events, 1) != ["failed a#x"] {}

    // `a#x` is tried again too, because its loader asked for `b`.
    rig.save("b", "2 &a#x");
    assert_eq!(next_events(&events, 2), ["failed a#x", "failed b"]);

    drop((x, b));
    rig.unload_until(|| rig.listed().is_empty());
}

#[test]
fn a_loader_that_asks_for_its_own_file_or_its_own_part_fails_and_leaks_nothing() {
    for own in ["&a", "&a#x", "&a#missing", "@a#x"] {
        let rig = Rig::new(1, &[("a", &format!("{own} part:x"))]);

        for path in ["a#x", "a"] {
            let error = failure(&rig.load(path));
            assert!(matches!(error.kind(), LoadErrorKind::Cycle), "{own}: {error}");
            rig.unload_until(|| rig.listed().is_empty());
        }
    }
}

#[test]
fn one_reload_updates_the_parts_of_two_loaders_and_of_a_file_with_a_similar_name() {
    let rig = Rig::with(&[("a", "1 part:x"), ("a#2", "1 part:x")], |builder| {
        builder.threads(1).loader_fn(&[], |bytes, context| {
            _ = context.add_sub_asset("size", bytes.len(), 8)?;
            Ok(())
        })
    });

    // Each file is first loaded as the type whose loader has the wanted part. Then only the parts are kept.
    let wholes = ["a", "a#2"].map(|path| rig.load(path));
    for handle in &wholes {
        text(handle);
    }
    let parts = ["a#x", "a#2#x"].map(|path| rig.load(path));
    let sized = rig.assets.load::<()>("a");
    sized.wait().unwrap();
    let size = rig.assets.load::<usize>("a#size");
    drop((wholes, sized));
    rig.unload_until(|| rig.listed().len() == 3);

    let events = rig.assets.subscribe();
    rig.files.insert("a", "two part:x");
    rig.files.insert("a#2", "three part:x");
    rig.assets.reload("").unwrap();

    assert_eq!(next_events(&events, 3), ["new a#2#x", "new a#size", "new a#x"]);
    assert_eq!(parts.each_ref().map(text), ["two", "three"]);
    assert_eq!(*size.wait().unwrap(), "two part:x".len());
}

#[test]
fn a_part_whose_first_load_failed_is_mended_by_its_own_loader() {
    let rig = Rig::with(&[("a", "bad part:x")], |builder| {
        builder.threads(1).loader_fn(&[], |bytes, context| {
            if bytes.starts_with(b"bad") {
                return Err("bad".into());
            }
            _ = context.add_sub_asset("size", bytes.len(), 8)?;
            Ok(())
        })
    });
    let whole = rig.load("a");
    text(&whole);
    let _part_of_other_loader = rig.load("a#x");
    drop(whole);
    rig.unload_until(|| rig.listed() == ["a#x"]);
    let size = rig.assets.load::<usize>("a#size");
    failure(&size);

    let events = rig.assets.subscribe();
    rig.save("a", "good part:x");

    assert_eq!(next_events(&events, 2), ["new a#size", "new a#x"]);
    assert_eq!(*size.wait().unwrap(), "good part:x".len());
}

#[test]
fn a_part_stays_with_its_loader_when_another_loader_adds_the_same_label() {
    let rig = Rig::with(&[("a", "")], |builder| {
        builder
            .threads(1)
            .loader_fn(&[], |bytes, context| {
                if !bytes.is_empty() {
                    _ = context.add_sub_asset("maker", "intruder", 8)?;
                }
                Ok(0_u8)
            })
            .loader_fn(&[], |_, context| {
                _ = context.add_sub_asset("maker", "owner", 8)?;
                Ok(0_u16)
            })
    });
    let wholes = (rig.assets.load::<u8>("a"), rig.assets.load::<u16>("a"));
    wholes.0.wait().unwrap();
    wholes.1.wait().unwrap();
    let maker = rig.assets.load::<&str>("a#maker");

    let events = rig.assets.subscribe();
    rig.save("a", "edit");

    assert_eq!(next_events(&events, 3), ["new a", "new a", "new a#maker"]);
    assert_eq!(*maker.wait().unwrap(), "owner");
}

#[test]
fn a_loader_cannot_add_a_part_under_the_name_of_a_file_until_that_file_is_deleted() {
    let rig = Rig::new(1, &[("tune", "whole part:2"), ("tune#2", "file")]);
    let whole = rig.load("tune");
    let refusal = failure(&whole);
    assert!(matches!(refusal.kind(), LoadErrorKind::LabelTakenByFile), "{refusal}");
    let second = rig.load("tune#2");
    assert_eq!(text(&second), "file");

    let events = rig.assets.subscribe();
    rig.files.remove("tune#2");
    rig.assets.reload("tune#2").unwrap();

    assert_eq!(next_events(&events, 2), ["new tune", "new tune#2"]);
    assert_eq!(text(&second), "whole");
}

#[test]
fn a_new_file_replaces_the_part_that_had_its_name() {
    let rig = Rig::new(1, &[("a", "1 part:y part:x")]);
    let [y, x] = ["a#y", "a#x"].map(|path| rig.load(path));
    assert_eq!([text(&y), text(&x)], ["1", "1"]);
    rig.unload_until(|| rig.listed().len() == 2);
    let events = rig.assets.subscribe();

    rig.files.insert("a", "2 part:y");
    for contents in ["file", "edited"] {
        rig.files.insert("a#x", contents);
        rig.assets.reload("").unwrap();

        assert_eq!(next_events(&events, 2), ["new a#x", "new a#y"]);
        assert_eq!(text(&x), contents);
    }
}

/// Loads `a` with this many parts, and returns handles to the file's own asset and to each part.
fn hold_all_parts(rig: &Rig, count: usize) -> Vec<Handle<Doc>> {
    rig.files.insert("a", parts(count));
    let mut handles = vec![rig.load("a")];
    text(&handles[0]);
    handles.extend((0..count).map(|label| rig.load(&format!("a#{label}"))));
    handles
}

#[test]
fn a_file_that_comes_back_broken_is_not_decoded_once_for_each_part() {
    let rig = Rig::new(1, &[]);
    let held = hold_all_parts(&rig, 50);
    let events = rig.assets.subscribe();
    rig.files.remove("a");
    rig.assets.reload("a").unwrap();
    next_events(&events, held.len());

    let runs_before = rig.script.runs().len();
    rig.save("a", "fail");
    next_events(&events, held.len());

    assert!(rig.script.runs().len() - runs_before <= 2);
}

#[test]
fn a_cycle_through_thousands_of_parts_is_refused_and_can_be_mended() {
    let rig = Rig::new(1, &[]);
    let held = hold_all_parts(&rig, 2000);
    let events = rig.assets.subscribe();

    rig.save("a", &format!("{} &a", parts(2000)));
    assert!(next_events(&events, held.len()).iter().all(|event| event.starts_with("failed")));

    rig.save("a", &parts(2000));
    assert!(next_events(&events, held.len()).iter().all(|event| event.starts_with("new")));
}

#[test]
fn two_loaders_that_add_one_label_leak_nothing_when_one_waits_for_the_other() {
    let rig = Rig::with(&[("a", "")], |builder| {
        builder
            .threads(1)
            .loader_fn(&[], |_, context| Ok(context.add_sub_asset("z", 1_u8, 1)?))
            .loader_fn(&[], |_, context| {
                _ = context.load_and_wait::<Handle<u8>>("a");
                _ = context.add_sub_asset("z", 2_u8, 1)?;
                Ok(())
            })
    });

    assert_eq!(*rig.assets.load::<u8>("a#z").wait().unwrap(), 2);

    rig.unload_until(|| rig.listed().is_empty());
}

#[test]
fn a_file_that_appears_while_its_path_is_looked_up_as_a_part_is_loaded_as_a_file() {
    /// Pauses the first look at the file `a`, between two waits on the barrier.
    struct Pausing(Memory, Mutex<Option<Arc<Barrier>>>);

    impl Source for Pausing {
        fn size(&self, path: &Path) -> io::Result<u64> {
            let pause = self.1.lock().unwrap().take_if(|_| path == Path::new("a"));
            if let Some(barrier) = pause {
                barrier.wait();
                barrier.wait();
            }
            self.0.size(path)
        }

        fn open(&self, path: &Path) -> io::Result<Box<dyn io::Read + '_>> {
            self.0.open(path)
        }
    }

    let (files, barrier) = (memory(&[("a", ""), ("other", "")]), Arc::new(Barrier::new(2)));
    let assets = Assets::builder(&PoolManager::new())
        .source(Pausing(files.clone(), Mutex::new(Some(barrier.clone()))))
        .threads(2)
        .loader_fn(&[], |_, context| Ok(context.add_sub_asset("y", 3_u32, 1).map(|_| 2_u8)?))
        .loader_fn(&[], |_, context| Ok(context.add_sub_asset("x", 1_u8, 1).map(|_| 0_u16)?))
        .build()
        .unwrap();

    // One worker has found that `a#x` is not a file. The other then takes it for the file of `a#x#y`, and goes on.
    let x = assets.load::<u8>("a#x");
    barrier.wait();
    files.insert("a#x", "");
    let y = assets.load::<u32>("a#x#y");
    assets.load::<u8>("other").wait().unwrap();
    barrier.wait();

    assert_eq!(*x.wait_timeout(PATIENCE).unwrap().unwrap(), 2);
    assert_eq!(*y.wait_timeout(PATIENCE).unwrap().unwrap(), 3);
}

#[test]
fn a_label_need_not_be_a_valid_file_name() {
    let long = "x".repeat(300);
    let labels = ["Cube|Material:0", "nul\0", &long, "also a folder"].map(String::from);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), labels.join("\n")).unwrap();
    std::fs::create_dir(folder.path().join("a#also a folder")).unwrap();
    let assets = Assets::builder(&PoolManager::new())
        .source(Folder::new(folder.path()))
        .loader_fn(&[], |bytes, context| {
            for label in std::str::from_utf8(&bytes)?.lines() {
                _ = context.add_sub_asset(label, label.len(), 8)?;
            }
            Ok(())
        })
        .build()
        .unwrap();

    for label in labels {
        assert_eq!(*assets.load::<usize>(format!("a#{label}")).wait().unwrap(), label.len());
    }
}
