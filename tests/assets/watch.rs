//! Hot reload, on real files.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use ebbpool::assets::{Assets, Event, Folder, Handle};
use tempfile::TempDir;

use crate::rig::{Doc, PATIENCE, Rig, failure, text};
use crate::support::wait_until;

fn watched(files: &[(&str, &str)]) -> (Rig, impl Fn(&str) -> PathBuf + use<>) {
    let folder: TempDir = TempDir::new().unwrap();
    files.iter().for_each(|(path, text)| fs::write(folder.path().join(path), text).unwrap());
    let rig: Rig = Rig::with(&[], |builder| builder.source(Folder::new(folder.path())).watch(true));
    (rig, move |name: &str| folder.path().join(name))
}

#[track_caller]
fn becomes(handle: &Handle<Doc>, expected: &str) {
    wait_until(|| handle.to_ref().is_some_and(|doc| doc.text == expected));
}

#[test]
fn a_save_in_place_or_by_rename_reloads_the_file_and_its_dependents() {
    let (rig, path) = watched(&[("skin", "1"), ("model", "@skin")]);
    let model: Handle<Doc> = rig.load("model");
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
    let handle: Handle<Doc> = rig.load("a");
    text(&handle);
    let mut file: File = File::create(path("a")).unwrap();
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
    let (handle, events) = (rig.load("a"), rig.assets.subscribe());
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
    let handle: Handle<Doc> = rig.load("new/deep/a");
    failure(&handle);
    fs::create_dir_all(path("new/deep")).unwrap();
    fs::write(path("new/deep/a"), "here").unwrap();
    becomes(&handle, "here");
}

#[test]
fn a_folder_that_cannot_be_watched_is_named() {
    let builder = Assets::builder(&ebbpool::PoolManager::new()).source(Folder::new("no-such"));
    assert!(builder.watch(true).build().unwrap_err().to_string().contains("\"no-such\""));
}

/// The system gives a folder one watch, and so one name, however many it has.
#[cfg(unix)]
#[test]
fn a_link_to_a_folder_does_not_hide_the_changes_in_it() {
    let folder: TempDir = TempDir::new().unwrap();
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
        names.iter().for_each(|name| fs::write(folder.path().join(name), text).unwrap())
    };
    save("old");
    let rig: Rig = Rig::with(&[], |builder| builder.source(Folder::new(folder.path())).watch(true));
    let handles: Vec<Handle<Doc>> = names.iter().map(|name| rig.load(name)).collect();
    handles.iter().for_each(|handle| becomes(handle, "old"));
    save("new");
    handles.iter().for_each(|handle| becomes(handle, "new"));
}
