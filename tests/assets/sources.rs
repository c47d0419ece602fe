//! Folders, layers, paths, limits and text.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, Embedded, Folder, Layers, LoadErrorKind, Source, decode_text};
use tempfile::TempDir;

use crate::rig::{Doc, Rig, failure, text};
use crate::support::wait_until;

#[test]
fn a_path_cannot_leave_its_source() {
    let folder = TempDir::new().unwrap();
    let secret = folder.path().join("secret");
    let inner = Folder::new(folder.path().join("inner"));
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(&secret, "").unwrap();

    assert!(inner.open(Path::new("../secret")).is_err());

    let rig = Rig::with(&[], |builder| builder.source(inner));
    for path in ["../secret", "a/../../secret", secret.to_str().unwrap()] {
        assert!(matches!(failure(&rig.load(path)).kind(), LoadErrorKind::OutsideSource));
        assert!(rig.assets.reload(path).is_err());
    }
}

#[test]
fn the_topmost_layer_that_has_a_file_serves_it() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), "mod").unwrap();
    fs::create_dir(folder.path().join("c")).unwrap();
    let base = Embedded::new(["a", "./b", "c", "a/d"].map(|path| (path, &b"base"[..])));
    let layers = Layers::new().with(base).with(Folder::new(folder.path()));
    let rig = Rig::with(&[], |builder| builder.source(layers));

    assert_eq!(["a", "b", "a/d"].map(|path| text(&rig.load(path))), ["mod", "base", "base"]);
    assert!(failure(&rig.load("c")).to_string().ends_with("not a regular file"));
}

#[test]
fn all_folders_together_have_at_most_thirty_two_files_open() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), "read").unwrap();
    let other = Folder::new(folder.path());
    let rig = Rig::with(&[], |builder| builder.source(other.clone()));

    let mut open: Vec<Box<dyn Read>> =
        (0..32).map(|_| other.open(Path::new("a")).unwrap()).collect();
    let handle = rig.load("a");
    let is_held_up = handle.wait_timeout(Duration::from_millis(50)).is_none();
    open.pop();

    assert!(is_held_up);
    assert_eq!(text(&handle), "read");
}

#[test]
fn a_file_over_the_limit_is_refused_even_if_its_source_understates_it() {
    /// A file that never ends, and claims to have this size. Only a claim of 0 may lead to a read.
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
        let rig = Rig::with(&[], |builder| builder.source(Endless(size)).max_file_size(4));
        assert!(matches!(failure(&rig.load("a")).kind(), LoadErrorKind::TooLarge { limit: 4, .. }));
    }

    assert_eq!(text(&Rig::with(&[("a", "four")], |b| b.max_file_size(4)).load("a")), "four");
}

#[test]
fn text_is_the_same_however_it_was_saved_and_bytes_are_untouched() {
    let rig = Rig::new(1, &[("plain", "é\n"), ("windows", "\u{feff}é\r\n")]);
    rig.files.insert("wide", b"\xFF\xFE\xE9\0\r\0\n\0");
    rig.files.insert("latin", b"\xE9\n");

    for path in ["plain", "windows", "wide"] {
        assert_eq!(*rig.assets.load::<String>(path).wait().unwrap(), "é\n");
    }

    assert!(failure(&rig.assets.load::<String>("latin")).to_string().contains("not valid UTF-8"));
    assert_eq!(*rig.assets.load::<Vec<u8>>("latin").wait().unwrap(), b"\xE9\n");
}

#[test]
fn text_that_contains_a_nul_is_refused() {
    let wide =
        |text: &str, order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
    let utf32 =
        Vec::from_iter("\u{feff}hi".chars().flat_map(|letter| u32::from(letter).to_le_bytes()));
    let files = [
        wide("a", u16::to_le_bytes),
        wide("hi\r\n", u16::to_be_bytes),
        wide("あいうえお\n", u16::to_le_bytes),
        b"one\0two".to_vec(),
        utf32,
    ];

    for file in files {
        assert!(decode_text(&file).unwrap_err().to_string().contains("UTF-16"), "{file:?}");
    }

    assert_eq!(decode_text(b"a\x01b\x02").unwrap(), "a\x01b\x02");
}

#[test]
fn a_backslash_is_a_separator_unless_a_file_has_it_in_its_name() {
    let rig = Rig::with(
        &[("models/crate", r"..\skins\oak"), ("skins/oak", "oak"), ("a/b", "split")],
        |builder| {
            // A model's file names its skin, and its asset is the length of the skin's text.
            builder.loader_fn(&[], |bytes, context| {
                Ok(context.load_and_wait::<Doc>(context.sibling(decode_text(&bytes)?))?.text.len())
            })
        },
    );

    let model = rig.assets.load::<usize>("models/crate");
    assert_eq!(*model.wait().unwrap(), 3);

    rig.save("skins/oak", "walnut");
    wait_until(|| *model.to_ref().unwrap() == 6);

    assert_eq!(rig.load(r"a\b"), rig.load("a/b"));
    assert!(rig.load(r"..\a\b").wait().is_err());

    if !cfg!(windows) {
        rig.files.insert(r"a\b", "whole");
        assert_eq!(text(&rig.load(r"a\b")), "whole");
    }
}

#[test]
fn a_path_with_backslashes_may_be_longer_than_a_file_name_can_be() {
    let name = "x".repeat(200);
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join(&name)).unwrap();
    fs::write(folder.path().join(&name).join(&name), "deep").unwrap();
    let assets =
        Assets::builder(&PoolManager::new()).source(Folder::new(folder.path())).build().unwrap();

    let bytes = assets.load::<Vec<u8>>(format!(r"{name}\{name}")).wait().unwrap();
    assert_eq!(*bytes, b"deep");
}

#[test]
fn the_error_of_a_missing_file_says_where_it_looked() {
    let layers = Layers::new().with(Folder::new("base")).with(Folder::new("mods"));
    let rig = Rig::with(&[], |builder| builder.source(layers));

    let error = failure(&rig.load("a"));
    let here = std::env::current_dir().unwrap();

    let places = [here.join("mods"), here.join("base")];
    assert_eq!(error.looked_in(), places);
    assert!(
        error.to_string().ends_with(&format!("; looked in {:?} and {:?}", places[0], places[1]))
    );
}
