//! Zip archives.

use std::io::{Cursor, Write};
use std::path::Path;

use ebbpool::assets::{Folder, LoadErrorKind, LoadFolderOptions, Source, Zip};
use zip::write::SimpleFileOptions;

use crate::folders::names;
use crate::rig::{Doc, Rig, failure, text};

fn pack(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Changes a field of the only entry, at its offsets in the local and the central header.
fn patch(archive: &mut [u8], [local, central]: [usize; 2], bytes: &[u8]) {
    let start = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    [local, start + central]
        .iter()
        .for_each(|&at| archive[at..][..bytes.len()].copy_from_slice(bytes));
}

fn serving(archive: Vec<u8>) -> Rig {
    Rig::with(&[], |builder| {
        builder.source(Zip::from_bytes(archive).unwrap()).max_file_size(1 << 20)
    })
}

#[test]
fn names_load_alike_whichever_system_wrote_them() {
    let without_flag = |mut archive: Vec<u8>| (patch(&mut archive, [6, 8], &[0, 0]), archive).1;
    let mut code_page = pack(&[("in/caf?", b"x")]);
    patch(&mut code_page, [30 + 6, 46 + 6], &[0x82]);
    let archives = [
        pack(&[("in/", b""), ("./in/café", b"x")]),
        pack(&[(r"in\café", b"x")]),
        pack(&[("in/cafe\u{301}", b"x"), ("__MACOSX/in/other", b""), ("in/.DS_Store", b"")]),
        without_flag(pack(&[("in/café", b"x")])),
        code_page,
    ];
    for archive in archives {
        let rig = serving(archive);
        assert_eq!(
            names(&rig.assets.load_folder::<Doc>("", LoadFolderOptions::new().recursive(true))),
            ["in/café"]
        );
        assert_eq!([text(&rig.load("in/café")), text(&rig.load("in/cafe\u{301}"))], ["x", "x"]);
    }
}

#[test]
fn names_that_leave_the_root_are_refused_and_the_rest_load() {
    let bad = ["../a", "/b", r"..\c", "C:/d", "in/../../e"];
    let files = Vec::from_iter(bad.iter().chain(&["good"]).map(|name| (*name, &b""[..])));
    assert_eq!(Zip::from_bytes(pack(&files)).unwrap().refused_names(), bad);
    let all = LoadFolderOptions::new().recursive(true);
    assert_eq!(names(&serving(pack(&files)).assets.load_folder::<Doc>("", all)), ["good"]);
}

#[test]
fn an_entry_that_inflates_past_the_limit_is_refused_whatever_size_it_states() {
    let mut archive = pack(&[("a", &vec![b' '; 2 << 20])]);
    assert!(matches!(
        failure(&serving(archive.clone()).load("a")).kind(),
        LoadErrorKind::TooLarge { .. }
    ));
    patch(&mut archive, [22, 24], &100_u32.to_le_bytes());
    let rig = serving(archive);
    assert!(matches!(failure(&rig.load("a")).kind(), LoadErrorKind::Read(_)));
    assert!(rig.script.runs().is_empty());
}

#[test]
fn a_damaged_entry_or_archive_is_an_error() {
    let mut archive = pack(&[("a", b"text")]);
    assert!(Zip::from_bytes(archive[..archive.len() / 2].to_vec()).is_err());
    patch(&mut archive, [14, 16], &[1, 2, 3, 4]);
    assert!(matches!(failure(&serving(archive).load("a")).kind(), LoadErrorKind::Read(_)));
}

#[test]
fn workers_read_one_file_of_many_entries_at_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let files = Vec::from_iter(
        (0..60).map(|n| (n.to_string(), Vec::from_iter((0..n * 2000).map(|_| random.u8(..9))))),
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my пак.PAK");
    std::fs::write(
        &path,
        pack(&Vec::from_iter(files.iter().map(|(name, bytes)| (&**name, &**bytes)))),
    )
    .unwrap();
    let rig = Rig::with(&[], |builder| builder.threads(4).source(Zip::from_file(&path).unwrap()));
    let handles = Vec::from_iter(files.iter().map(|(name, _)| rig.assets.load::<Vec<u8>>(name)));
    assert!(
        handles.iter().zip(&files).all(|(handle, (_, bytes))| *handle.wait().unwrap() == *bytes)
    );
    assert_eq!(failure(&rig.load("none")).looked_in(), [path]);
}

#[test]
fn an_empty_folder_has_no_files_and_a_missing_one_is_an_error() {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.add_directory("empty", SimpleFileOptions::default()).unwrap();
    let rig = serving(writer.finish().unwrap().into_inner());
    let folder = |path| rig.assets.load_folder::<Doc>(path, LoadFolderOptions::new());
    assert!(names(&folder("empty")).is_empty());
    assert!(folder("missing").wait().is_err());
}

#[test]
fn an_archive_and_a_folder_append_no_more_than_the_limit() {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("a"), "abcdef").unwrap();
    let archive = Zip::from_bytes(pack(&[("a", b"abcdef")])).unwrap();
    for source in [&archive as &dyn Source, &Folder::new(root.path())] {
        let mut bytes = Vec::new();
        for limit in [0, 2, 6, u64::MAX] {
            source.read_into(Path::new("a"), limit, &mut bytes).unwrap();
        }
        assert_eq!(bytes, b"ababcdefabcdef");
    }
}
