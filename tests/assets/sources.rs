//! Folders, layers, paths, limits and text.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use ebbpool::assets::{Embedded, Folder, Handle, Layers, LoadErrorKind, Source};
use tempfile::TempDir;

use crate::rig::{Doc, Rig, failure, text};

#[test]
fn a_path_cannot_leave_its_source() {
    let folder: TempDir = TempDir::new().unwrap();
    let (secret, inner) = (folder.path().join("secret"), Folder::new(folder.path().join("inner")));
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(&secret, "").unwrap();
    assert!(inner.open(Path::new("../secret")).is_err());
    let rig: Rig = Rig::with(&[], |builder| builder.source(inner));
    for path in ["../secret", "a/../../secret", secret.to_str().unwrap()] {
        assert!(matches!(failure(&rig.load(path)).kind(), LoadErrorKind::OutsideSource));
        assert!(rig.assets.reload(path).is_err());
    }
}

#[test]
fn the_topmost_layer_that_has_a_file_serves_it() {
    let folder: TempDir = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), "mod").unwrap();
    fs::create_dir(folder.path().join("c")).unwrap();
    let base: Embedded = Embedded::new(["a", "./b", "c", "a/d"].map(|path| (path, &b"base"[..])));
    let layers: Layers = Layers::new().with(base).with(Folder::new(folder.path()));
    let rig: Rig = Rig::with(&[], |builder| builder.source(layers));
    assert_eq!(["a", "b", "a/d"].map(|path| text(&rig.load(path))), ["mod", "base", "base"]);
    assert!(failure(&rig.load("c")).to_string().ends_with("not a regular file"));
}

#[test]
fn all_folders_together_have_at_most_thirty_two_files_open() {
    let folder: TempDir = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), "read").unwrap();
    let other: Folder = Folder::new(folder.path());
    let rig: Rig = Rig::with(&[], |builder| builder.source(other.clone()));
    let mut open: Vec<Box<dyn Read>> =
        (0..32).map(|_| other.open(Path::new("a")).unwrap()).collect();
    let handle: Handle<Doc> = rig.load("a");
    let is_held_up: bool = handle.wait_timeout(Duration::from_millis(50)).is_none();
    open.pop();
    assert_eq!((is_held_up, text(&handle).as_str()), (true, "read"));
}

#[test]
fn a_file_over_the_limit_is_refused_even_if_its_source_understates_it() {
    struct Endless(u64);

    impl Source for Endless {
        fn size(&self, _: &Path) -> std::io::Result<u64> {
            Ok(self.0)
        }

        fn open(&self, _: &Path) -> std::io::Result<Box<dyn Read + '_>> {
            assert_eq!(self.0, 0, "it was read");
            Ok(Box::new(std::io::repeat(b' ')))
        }
    }

    for size in [0, 5] {
        let rig: Rig = Rig::with(&[], |builder| builder.source(Endless(size)).max_file_size(4));
        assert!(matches!(failure(&rig.load("a")).kind(), LoadErrorKind::TooLarge { limit: 4, .. }));
    }
    assert_eq!(text(&Rig::with(&[("a", "four")], |b| b.max_file_size(4)).load("a")), "four");
}

#[test]
fn text_is_the_same_however_it_was_saved_and_bytes_are_untouched() {
    let rig: Rig = Rig::new(1, &[("plain", "é\n"), ("windows", "\u{feff}é\r\n")]);
    rig.files.insert("wide", b"\xFF\xFE\xE9\0\r\0\n\0");
    rig.files.insert("latin", b"\xE9\n");
    for path in ["plain", "windows", "wide"] {
        assert_eq!(*rig.assets.load::<String>(path).wait().unwrap(), "é\n");
    }
    assert!(failure(&rig.assets.load::<String>("latin")).to_string().contains("not valid UTF-8"));
    assert_eq!(*rig.assets.load::<Vec<u8>>("latin").wait().unwrap(), b"\xE9\n");
}
