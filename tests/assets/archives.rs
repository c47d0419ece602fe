//! Zip archives.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use ebbpool::assets::{
    Folder, Layers, LoadErrorKind, LoadFolderOptions, Memory, Source, Subfolder, Zip,
};
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::folders::names;
use crate::rig::{Doc, Rig, becomes, failure, text};
use crate::streams::listed;

/// The offsets of a field in an entry's local header and in its central header.
type Field = [usize; 2];

const FLAGS: Field = [6, 8];
const METHOD: Field = [8, 10];
const CHECKSUM: Field = [14, 16];
const UNCOMPRESSED_SIZE: Field = [22, 24];
const NAME: Field = [30, 46];

/// A zip archive of these names and contents, deflated.
fn pack(files: &[(&str, &[u8])]) -> Vec<u8> {
    pack_with(CompressionMethod::Deflated, files)
}

fn pack_with(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Overwrites the start of a field with `bytes`, in both headers of the archive's only entry.
fn patch(archive: &mut [u8], [local, central]: Field, bytes: &[u8]) {
    let central_header = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    for at in [local, central_header + central] {
        archive[at..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// A service that reads from this archive, and refuses files over 1 MiB.
fn serving(archive: Vec<u8>) -> Rig {
    Rig::with(&[], |builder| {
        builder.source(Zip::from_bytes(archive).unwrap()).max_file_size(1 << 20)
    })
}

#[test]
fn names_load_alike_whichever_system_wrote_them() {
    let mut without_utf8_flag = pack(&[("in/café", b"x")]);
    patch(&mut without_utf8_flag, FLAGS, &[0, 0]);
    // In code page 437, 0x82 is é.
    let mut code_page = pack(&[("in/caf?", b"x")]);
    patch(&mut code_page, NAME.map(|start| start + "in/caf".len()), &[0x82]);
    let archives = [
        pack(&[("in/", b""), ("./in/café", b"x")]),
        pack(&[(r"in\café", b"x")]),
        pack(&[("in/cafe\u{301}", b"x"), ("__MACOSX/in/other", b""), ("in/.DS_Store", b"")]),
        without_utf8_flag,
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

    patch(&mut archive, UNCOMPRESSED_SIZE, &100_u32.to_le_bytes());
    let rig = serving(archive);
    assert!(matches!(failure(&rig.load("a")).kind(), LoadErrorKind::Read(_)));
    assert!(rig.script.runs().is_empty());
}

#[test]
fn a_damaged_entry_or_archive_is_an_error() {
    let mut archive = pack(&[("a", b"text")]);
    assert!(Zip::from_bytes(archive[..archive.len() / 2].to_vec()).is_err());

    patch(&mut archive, CHECKSUM, &[1, 2, 3, 4]);
    assert!(matches!(failure(&serving(archive).load("a")).kind(), LoadErrorKind::Read(_)));
}

#[test]
fn workers_read_one_file_of_many_entries_at_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut files = Vec::new();
    for number in 0..60 {
        let bytes = Vec::from_iter((0..number * 2000).map(|_| random.u8(..9)));
        files.push((number.to_string(), bytes));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my пак.PAK");
    let entries =
        Vec::from_iter(files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())));
    std::fs::write(&path, pack(&entries)).unwrap();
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
        // The four reads appended nothing, "ab", "abcdef" and "abcdef".
        assert_eq!(bytes, b"ababcdefabcdef");
    }
}

/// Writes empty, stored files as an old tool does: raw names, no flags, and a count of 16 bits.
fn pack_raw(names: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut files = Vec::new();
    let mut directory = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        let offset = (files.len() as u32).to_le_bytes();
        let length = (name.len() as u16).to_le_bytes();
        files.extend([&b"PK\x03\x04"[..], &[0; 22], &length, &[0; 2], name].concat());
        directory.extend([&b"PK\x01\x02"[..], &[0; 24], &length, &[0; 12], &offset, name].concat());
    }

    let count = (names.len() as u16).to_le_bytes();
    let [size, start] = [&directory, &files].map(|part| (part.len() as u32).to_le_bytes());
    [&files[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &size, &start, &[0; 2]].concat()
}

/// In Shift JIS, the second byte of 表, of ソ and of 十 is the code of a backslash.
const JAPANESE: [&str; 4] = ["tips/ソード.txt", "tips/剣.txt", "tips/十", "tips/表示.txt"];

fn in_shift_jis(separator: &str) -> Vec<u8> {
    let encode =
        |name: &str| encoding_rs::SHIFT_JIS.encode(&name.replace('/', separator)).0.to_vec();
    pack_raw(&JAPANESE.map(encode))
}

#[test]
fn no_file_is_lost_from_an_archive_in_a_code_page_that_was_not_named() {
    let rig = serving(in_shift_jis("/"));
    let folder = rig.assets.load_folder::<Doc>("tips", LoadFolderOptions::new()).wait().unwrap();
    assert_eq!(folder.iter().filter(|file| file.wait().is_ok()).count(), JAPANESE.len());

    let with_backslashes = serving(pack_raw(&[b"in\\caf\x82\\a"]));
    assert_eq!(listed(&with_backslashes, "", true), ["in/café/a"]);
}

#[test]
fn a_setting_names_the_code_page_and_leaves_utf8_archives_alone() {
    for archive in [in_shift_jis("/"), in_shift_jis("\\"), pack_raw(&JAPANESE)] {
        let archive = Zip::from_bytes(archive).unwrap().with_name_encoding("Shift_JIS").unwrap();
        let rig = Rig::with(&[], |builder| builder.source(archive));
        assert_eq!(listed(&rig, "tips", false), JAPANESE);
        assert_eq!(text(&rig.load("tips/表示.txt")), "");
    }
}

#[test]
fn a_name_encoding_that_is_unknown_or_unusable_is_named_in_the_error() {
    for label in ["klingon", "utf-16"] {
        let error = Zip::from_bytes(pack(&[])).unwrap().with_name_encoding(label).unwrap_err();
        assert!(error.to_string().contains(label));
    }
}

#[test]
fn a_mod_zipped_with_its_own_folder_names_that_folder_and_loads_as_a_subfolder() {
    let files =
        ["Winter/hero.txt", "Winter/in/a", "readme", "__MACOSX/b"].map(|it| (it, &b"x"[..]));
    let archive = Zip::from_bytes(pack(&files)).unwrap();
    let rig =
        Rig::with(&[], |it| it.source(Layers::new().with(Memory::new()).with(archive.clone())));

    assert!(failure(&rig.load("hero.txt")).to_string().contains("\"Winter\""));
    assert!(rig.assets.list_files("in", false).unwrap_err().to_string().contains("\"Winter\""));
    assert!(!failure(&rig.load("foe.txt")).to_string().contains("Winter"));

    let rig = Rig::with(&[], |builder| builder.source(Subfolder::new(archive, "Winter").unwrap()));
    assert_eq!(text(&rig.load("hero.txt")), "x");
    assert_eq!(listed(&rig, "", true), ["hero.txt", "in/a"]);
}

#[test]
fn a_path_in_another_case_loads_if_only_one_entry_matches() {
    let rig = serving(pack(&[("units/héro.txt", b"hero"), ("ab/c", b"lower"), ("AB/C", b"upper")]));

    assert_eq!(
        ["Units/HÉRO.txt", "ab/c", "AB/C"].map(|it| text(&rig.load(it))),
        ["hero", "lower", "upper"]
    );
    assert!(failure(&rig.load("Ab/c")).to_string().contains("exact case"));

    assert_eq!(listed(&rig, "Units", false), ["Units/héro.txt"]);
    assert_eq!(listed(&rig, "ab", false), ["ab/c"]);
}

#[test]
fn every_file_is_listed_when_the_count_of_entries_has_wrapped_around() {
    // The count has 16 bits. The stub is whatever comes before the archive in its file.
    for (count, stub) in [(70_000, ""), (65_536, ""), (65_537, "a self-extractor's code")] {
        let names = Vec::from_iter((0..count).map(|number| number.to_string()));
        let archive = Zip::from_bytes([stub.as_bytes(), &pack_raw(&names)].concat()).unwrap();

        assert_eq!(archive.list(Path::new(""), true).unwrap().len(), count);
        archive.read_into(Path::new(&names[count - 1]), 1, &mut Vec::new()).unwrap();
    }
}

#[test]
fn an_unsupported_compression_method_is_named() {
    for (number, name) in [(12, "bzip2"), (14, "lzma"), (95, "xz")] {
        let mut archive = pack(&[("a", b"text")]);
        patch(&mut archive, METHOD, &[number]);
        let rig = serving(archive);

        for error in [failure(&rig.load("a")), rig.assets.open_stream("a").unwrap_err()] {
            assert!(error.to_string().to_lowercase().contains(name), "{error}");
        }
    }
}

#[test]
fn a_reload_reads_an_archive_that_was_replaced_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mod.zip");
    let draft = folder.path().join("draft");
    std::fs::write(&path, pack(&[("a", b"first")])).unwrap();
    let rig = Rig::new(1, &[("base", "base")]);
    rig.assets.mount(Zip::from_file(&path).unwrap()).unwrap();
    let handle = rig.load("a");
    text(&handle);

    std::fs::write(&path, pack(&[("b", b"other"), ("a", b"overwritten")])).unwrap();
    rig.assets.reload("").unwrap();
    becomes(&handle, "overwritten");

    std::fs::write(&draft, pack(&[("a", b"renamed"), ("c", b"")])).unwrap();
    if cfg!(windows) {
        // Wine, like older versions of Windows, can move an open file away but cannot rename another over it.
        std::fs::rename(&path, folder.path().join("old")).unwrap();
    }
    std::fs::rename(&draft, &path).unwrap();
    rig.assets.reload("a").unwrap();
    becomes(&handle, "renamed");
    assert_eq!(listed(&rig, "", false), ["a", "base", "c"]);

    std::fs::write(&path, "half a download").unwrap();
    assert!(failure(&rig.load("c")).to_string().contains("changed on disk"));
    assert_eq!(text(&rig.load("base")), "base");
}

#[test]
fn a_stored_entry_seeks_within_itself() {
    let files: [(&str, &[u8]); 3] = [("before", b"xx"), ("a", b"intro loop"), ("after", b"yy")];
    let mut stream =
        serving(pack_with(CompressionMethod::Stored, &files)).assets.open_stream("a").unwrap();
    let mut read_from = |target| {
        stream.seek(target).unwrap();
        io::read_to_string(&mut stream).unwrap()
    };

    let targets =
        [SeekFrom::End(-4), SeekFrom::Start(0), SeekFrom::Current(-2), SeekFrom::Start(99)];
    assert_eq!(targets.map(&mut read_from), ["loop", "intro loop", "op", ""]);
    assert!(stream.seek(SeekFrom::End(-11)).is_err());
}

#[test]
fn a_deflated_entry_streams_without_being_read_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    let music = Vec::from_iter((0..1 << 20).map(|_| random.u8(..16)));
    let mut archive = pack(&[("music", &music)]);

    let mut whole = serving(archive.clone()).assets.open_stream("music").unwrap();
    assert_eq!(whole.rewind().unwrap_err().kind(), io::ErrorKind::Unsupported);
    let mut bytes = Vec::new();
    whole.read_to_end(&mut bytes).unwrap();
    assert!(bytes == music);
    assert!(!whole.is_seekable());
    assert_eq!(whole.size(), Some(1 << 20));

    // Damage near the end is not met until the reader gets there.
    let near_end = archive.len() - 1000;
    archive[near_end..][..100].fill(0);
    let mut damaged = serving(archive).assets.open_stream("music").unwrap();
    let mut start = [0; 4096];
    damaged.read_exact(&mut start).unwrap();
    assert!(start == music[..4096]);
    assert!(damaged.read_to_end(&mut bytes).is_err());
}

#[test]
fn a_deflate64_entry_streams() {
    const DEFLATE64: u8 = 9;

    // Text with no long repeats is encoded alike by Deflate and Deflate64.
    let mut archive = pack(&[("a", b"some text")]);
    patch(&mut archive, METHOD, &[DEFLATE64]);

    assert_eq!(
        io::read_to_string(serving(archive).assets.open_stream("a").unwrap()).unwrap(),
        "some text"
    );
}

#[test]
fn a_stream_fails_on_a_wrong_checksum_or_size() {
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        // The true size is 4.
        for (field, value) in [(CHECKSUM, 1), (UNCOMPRESSED_SIZE, 3), (UNCOMPRESSED_SIZE, 5)] {
            let mut archive = pack_with(method, &[("a", b"text")]);
            patch(&mut archive, field, &[value]);

            let stream = serving(archive).assets.open_stream("a");
            assert!(!stream.is_ok_and(|it| io::read_to_string(it).is_ok()), "{method} {field:?}");
        }
    }
}
