//! Hot reload, on real files.

use std::fs;
#[cfg(unix)]
use std::fs::File;
#[cfg(target_os = "linux")]
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ebbpool::assets::{Assets, Embedded, Event, Folder, Layers, LoadFolderOptions};
use tempfile::TempDir;

use crate::rig::{Doc, PATIENCE, Rig, becomes, failure, text};
use crate::support::wait_until;

/// A service that watches a new folder with these files, and a function that gives a file's path on disk.
/// The function owns the folder, which is removed when the function is dropped.
fn watched(files: &[(&str, &str)]) -> (Rig, impl Fn(&str) -> PathBuf + use<>) {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
    }
    let rig = Rig::with(&[], |builder| builder.source(Folder::new(folder.path())).watch(true));
    (rig, move |name: &str| folder.path().join(name))
}

#[test]
fn a_save_in_place_or_by_rename_reloads_the_file_and_its_dependents() {
    let (rig, path) = watched(&[("skin", "1"), ("model", "@skin")]);
    let model = rig.load("model");
    text(&model);

    for round in ["2", "3"] {
        fs::write(path("skin"), round).unwrap();
        becomes(&model, &format!("[{round}]"));

        fs::write(path(".skin.tmp"), "renamed").unwrap();
        fs::rename(path(".skin.tmp"), path("skin")).unwrap();
        becomes(&model, "[renamed]");
    }
}

/// Only Linux tells when a writer has closed a file.
#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_written_slowly_is_not_read_half_way() {
    let (rig, path) = watched(&[("a", "old")]);
    let handle = rig.load("a");
    text(&handle);

    let mut file = File::create(path("a")).unwrap();
    for word in ["one ", "two"] {
        thread::sleep(Duration::from_millis(120));
        file.write_all(word.as_bytes()).unwrap();
    }
    drop(file);

    becomes(&handle, "one two");
    assert_eq!(rig.script.runs().len(), 2);
}

#[test]
fn a_broken_save_or_a_removal_keeps_the_last_good_value() {
    let (rig, path) = watched(&[("a", "good")]);
    let handle = rig.load("a");
    let events = rig.assets.subscribe();
    text(&handle);

    let breaks: [fn(PathBuf) -> std::io::Result<()>; 2] =
        [|path| fs::write(path, "fail"), fs::remove_file];
    for break_file in breaks {
        break_file(path("a")).unwrap();
        while !matches!(events.recv_timeout(PATIENCE).unwrap(), Event::ReloadFailed { .. }) {}
        assert_eq!(text(&handle), "good");
    }
}

#[test]
fn a_missing_file_loads_once_it_appears_even_with_its_folder() {
    let (rig, path) = watched(&[]);
    let handle = rig.load("new/deep/a");
    failure(&handle);

    fs::create_dir_all(path("new/deep")).unwrap();
    fs::write(path("new/deep/a"), "here").unwrap();

    becomes(&handle, "here");
}

#[test]
fn a_folder_that_cannot_be_watched_is_named() {
    let file = || Folder::new("Cargo.toml");
    let builder = Assets::builder(&ebbpool::PoolManager::new()).source(file());

    assert!(builder.watch(true).build().unwrap_err().to_string().contains("\"Cargo.toml\""));

    assert!(watched(&[]).0.assets.mount(file()).is_err());
}

#[test]
fn a_layer_whose_folder_does_not_exist_yet_takes_effect_when_it_appears() {
    let top = TempDir::new().unwrap();
    let base = Embedded::new([("hero", &b"base"[..])]);
    let [mods, later] = ["user/mods", "later"].map(|name| top.path().join(name));
    let layers = Layers::new().with(base).with(Folder::new(&mods));
    let rig = Rig::with(&[], |builder| builder.source(layers).watch(true));
    rig.assets.mount(Folder::new(&later)).unwrap();
    let hero = rig.load("hero");
    assert_eq!(text(&hero), "base");

    for (folder, text) in [(&mods, "mod"), (&mods, "edited"), (&later, "mounted")] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("hero"), text).unwrap();
        becomes(&hero, text);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_touched_or_renamed_while_its_writer_has_it_open_is_published_only_whole() {
    let (rig, path) = watched(&[("touched", "old"), ("renamed", "old"), ("mark", "old")]);
    let [touched, renamed, mark] = ["touched", "renamed", "mark"].map(|name| rig.load(name));
    for handle in [&touched, &renamed, &mark] {
        text(handle);
    }

    let mut files = ["touched", "draft"].map(|name| File::create(path(name)).unwrap());
    for file in &mut files {
        file.write_all(b"first ").unwrap();
    }
    // Another writer opens and closes the file, as `touch` does.
    drop(File::options().write(true).open(path("touched")).unwrap());
    fs::rename(path("draft"), path("renamed")).unwrap();

    // The mark is saved last, so the watcher has judged the other two by the time that it reloads.
    fs::write(path("mark"), "new").unwrap();
    becomes(&mark, "new");
    assert_eq!([&touched, &renamed].map(text), ["old", "old"]);

    for mut file in files {
        file.write_all(b"second").unwrap();
    }
    for handle in [&touched, &renamed] {
        becomes(handle, "first second");
    }
}

/// The system gives a folder one watch, and so reports its changes under one name, however many names it has.
#[cfg(unix)]
#[test]
fn a_link_to_a_folder_does_not_hide_the_changes_in_it() {
    let folder = TempDir::new().unwrap();
    let names: Vec<String> = (0..8).map(|name| format!("{name}/a")).collect();
    for name in 0..8 {
        let link = || {
            std::os::unix::fs::symlink(name.to_string(), folder.path().join(format!("to{name}")))
        };
        // Which name wins depends on the order of the listing.
        if name % 2 == 0 {
            link().unwrap();
        }
        fs::create_dir(folder.path().join(name.to_string())).unwrap();
        if name % 2 == 1 {
            link().unwrap();
        }
    }
    let save = |text: &str| {
        for name in &names {
            fs::write(folder.path().join(name), text).unwrap();
        }
    };
    save("old");
    let rig = Rig::with(&[], |builder| builder.source(Folder::new(folder.path())).watch(true));
    let handles: Vec<_> = names.iter().map(|name| rig.load(name)).collect();
    for handle in &handles {
        becomes(handle, "old");
    }

    save("new");
    for handle in &handles {
        becomes(handle, "new");
    }
}

#[test]
fn the_root_may_go_and_come_back_with_the_folders_above_it() {
    let top = TempDir::new().unwrap();
    let root = top.path().join("build/out");
    let export = |text: &str| {
        fs::create_dir_all(root.join("in")).and_then(|()| fs::write(root.join("in/a"), text))
    };
    export("0").unwrap();
    let rig = Rig::with(&[], |builder| builder.source(Folder::new(&root)).watch(true));
    let handle = rig.load("in/a");

    for (round, gone) in ["build/out/in", "build/out", "build"].into_iter().enumerate() {
        text(&handle);
        // Wine refuses to remove a folder at the moment that it is being listed.
        wait_until(|| fs::remove_dir_all(top.path().join(gone)).is_ok());
        for text in [format!("new{round}"), format!("saved{round}")] {
            wait_until(|| export(&text).is_ok());
            becomes(&handle, &text);
        }
    }
}

#[cfg(unix)]
#[test]
fn links_of_any_kind_neither_hide_a_change_nor_end_a_watch() {
    use std::os::unix::fs::symlink;

    let (rig, path) = watched(&[]);
    let outside = TempDir::new().unwrap();
    for folder in [path("v2"), path("v3"), outside.path().into()] {
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("a"), "old").unwrap();
    }
    symlink("v2", path("latest")).unwrap();
    symlink(outside.path(), path("far")).unwrap();
    symlink(".", path("v2/loop")).unwrap();
    symlink(outside.path().join("a"), path("file")).unwrap();
    fs::write(outside.path().join("b"), "old").unwrap();
    fs::hard_link(outside.path().join("b"), path("hard")).unwrap();
    let [real, latest, far, file, hard] =
        ["v2/a", "latest/a", "far/a", "file", "hard"].map(|name| rig.load(name));

    // Once the mark has loaded, the watcher has dealt with the creation of the links.
    let mark = rig.load("mark");
    thread::sleep(Duration::from_millis(1200));
    fs::write(path("mark"), "seen").unwrap();
    becomes(&mark, "seen");

    for name in [path("v2/a"), outside.path().join("a"), outside.path().join("b")] {
        fs::write(name, "new").unwrap();
    }
    for handle in [&real, &latest, &far, &file, &hard] {
        becomes(handle, "new");
    }

    fs::remove_file(path("latest")).unwrap();
    symlink("v3", path("latest")).unwrap();
    becomes(&latest, "old");

    fs::write(path("v2/a"), "last").unwrap();
    becomes(&real, "last");
}

#[test]
fn a_file_that_is_saved_without_a_pause_still_reloads() {
    let (rig, path) = watched(&[("a", "old")]);
    let handle = rig.load("a");
    let is_over = AtomicBool::new(false);
    text(&handle);

    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..4000 {
                if is_over.load(Ordering::Relaxed) {
                    break;
                }
                fs::write(path("a"), "new").unwrap();
                thread::sleep(Duration::from_millis(15));
            }
        });

        wait_until(|| text(&handle) != "old");
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(text(&handle), "new");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_export_into_a_new_folder_is_published_only_whole() {
    let (rig, path) = watched(&[("out/level", "old")]);
    let handle = rig.load("out/level");
    let folder = rig.assets.load_folder::<Doc>("out", LoadFolderOptions::new());
    folder.wait().unwrap();

    fs::remove_dir_all(path("out")).unwrap();
    fs::create_dir(path("out")).unwrap();
    let mut files = ["out/level", "out/extra"].map(|name| File::create(path(name)).unwrap());
    for file in &mut files {
        file.write_all(b"first ").unwrap();
    }
    fs::write(path("out/quick"), "").unwrap();
    thread::sleep(Duration::from_millis(1500));
    assert_eq!(text(&handle), "old");
    assert!(folder.wait().unwrap().get("extra").is_none());

    for mut file in files {
        file.write_all(b"second").unwrap();
    }
    becomes(&handle, "first second");
    wait_until(|| folder.wait().unwrap().len() == 3);
}

#[cfg(unix)]
#[test]
fn a_change_to_a_folders_time_reloads_nothing() {
    let (rig, path) = watched(&[("a", ""), ("mark", "old")]);
    let a = rig.load("a");
    let mark = rig.load("mark");
    text(&a);
    text(&mark);

    File::open(path("")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::write(path("mark"), "new").unwrap();
    becomes(&mark, "new");

    assert_eq!(rig.script.runs().iter().filter(|run| *run == "a").count(), 1);
}

#[test]
fn a_folder_follows_the_files_that_come_and_go_in_a_mounted_layer_too() {
    let (rig, path) = watched(&[("a", "")]);
    let layer = TempDir::new().unwrap();
    let folder = rig.assets.load_folder::<Doc>("", LoadFolderOptions::new());
    rig.assets.mount(Folder::new(layer.path())).unwrap();

    fs::write(layer.path().join("b"), "").unwrap();
    fs::rename(path("a"), path("c")).unwrap();

    wait_until(|| crate::folders::names(&folder) == ["b", "c"]);
}

#[cfg(any(windows, target_vendor = "apple"))]
#[test]
fn a_file_that_was_loaded_in_another_case_reloads() {
    let (rig, path) = watched(&[("hero", "old")]);
    let handle = rig.load("Hero");
    text(&handle);

    fs::write(path("hero"), "new").unwrap();
    becomes(&handle, "new");
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_keeps_a_file_while_an_upper_layer_writes_its_own() {
    let (rig, path) = watched(&[("hero", "base")]);
    let upper = TempDir::new().unwrap();
    rig.assets.mount(Folder::new(upper.path())).unwrap();
    let folder = rig.assets.load_folder::<Doc>("", LoadFolderOptions::new());
    crate::folders::names(&folder);

    let mut unfinished = File::create(upper.path().join("hero")).unwrap();
    unfinished.write_all(b"mod").unwrap();
    fs::write(path("foe"), "").unwrap();

    wait_until(|| crate::folders::names(&folder).contains(&"foe".into()));
    assert_eq!(crate::folders::names(&folder), ["foe", "hero"]);
}

#[test]
fn the_watch_does_not_keep_a_removed_root_from_going() {
    let (_rig, path) = watched(&[]);
    fs::remove_dir(path("")).unwrap();
    wait_until(|| !path("").exists());
}

#[test]
fn a_sub_asset_follows_its_file_though_the_files_own_asset_is_not_loaded() {
    let (rig, path) = watched(&[("ship", "read:paint part:hull"), ("paint", "red")]);
    let hull = rig.load("ship#hull");
    let mast = rig.load("ship#mast");
    text(&hull);
    failure(&mast);
    rig.unload_until(|| !rig.listed().contains(&"ship".into()));

    fs::write(path("ship"), "new read:paint part:hull part:mast").unwrap();
    becomes(&hull, "new red");
    becomes(&mast, "new red");

    fs::write(path("paint"), "blue").unwrap();
    becomes(&hull, "new blue");
}
