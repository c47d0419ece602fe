//! Reads that are not assets: streams, and listings of folders.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ebbpool::assets::{Embedded, FileStream, Folder, Layers, LoadErrorKind, Memory, Source};
use tempfile::TempDir;

use crate::rig::{Rig, portable, text};

/// A source with only the two required methods. Its one file is `bare`.
struct Bare;

impl Source for Bare {
    fn size(&self, path: &Path) -> io::Result<u64> {
        if path == Path::new("bare") { Ok(6) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        self.size(path)?;
        Ok(Box::new(&b"a bare"[..]))
    }
}

/// The paths that `list_files` gives for this folder.
pub fn listed(rig: &Rig, folder: &str, recursive: bool) -> Vec<String> {
    rig.assets.list_files(folder, recursive).unwrap().iter().map(|path| portable(path)).collect()
}

#[test]
fn a_stream_comes_from_the_topmost_layer_can_seek_and_outlives_the_service() {
    let disk = TempDir::new().unwrap();
    fs::write(disk.path().join("disk #1"), "a disk").unwrap();
    let rig = Rig::with(&[("memory", "a copy"), ("disk #1", "covered")], |it| it.max_file_size(1));
    rig.assets.mount(Folder::new(disk.path())).unwrap();
    rig.assets.mount(Embedded::new([("in/embedded", &b"a part"[..])])).unwrap();
    rig.assets.mount(Bare).unwrap();

    let streams =
        ["./memory", "disk #1", r"in\embedded", "bare"].map(|it| rig.assets.open_stream(it));
    assert!(rig.listed().is_empty());
    drop(rig);

    let read_end = |mut stream: FileStream| {
        assert!(stream.is_seekable());
        assert_eq!(stream.size(), Some(6));
        stream.seek(SeekFrom::End(-4)).unwrap();
        io::read_to_string(stream).unwrap()
    };
    let ends = std::thread::spawn(move || streams.map(|stream| read_end(stream.unwrap())));
    assert_eq!(ends.join().unwrap(), ["copy", "disk", "part", "bare"]);
}

#[test]
fn open_streams_do_not_hold_up_loads() {
    let disk = TempDir::new().unwrap();
    fs::write(disk.path().join("a"), "read").unwrap();
    let rig = Rig::with(&[], |builder| builder.source(Folder::new(disk.path())));

    // More than the 32 files that loads may have open at once.
    let streams = Vec::from_iter((0..40).map(|_| rig.assets.open_stream("a").unwrap()));
    assert_eq!(text(&rig.load("a")), "read");

    // This line checks that streams are `Send` and `Sync`.
    let _: &(dyn Send + Sync) = &streams;
}

#[test]
fn a_bad_path_fails_to_open_or_list_as_it_would_fail_to_load() {
    let disk = TempDir::new().unwrap();
    fs::create_dir(disk.path().join("folder")).unwrap();
    let assets = Rig::with(&[], |builder| builder.source(Folder::new(disk.path()))).assets;

    assert!(matches!(assets.open_stream("../a").unwrap_err().kind(), LoadErrorKind::OutsideSource));
    assert!(assets.open_stream("folder").unwrap_err().to_string().ends_with("not a regular file"));
    assert_eq!(assets.open_stream("none").unwrap_err().looked_in(), [disk.path()]);

    assert!(matches!(assets.list_files("none", true).unwrap_err().kind(), LoadErrorKind::List(_)));
    assert!(matches!(
        assets.list_files("..", true).unwrap_err().kind(),
        LoadErrorKind::OutsideSource
    ));
}

#[test]
fn a_listing_is_sorted_joins_the_mounts_and_leaves_out_hidden_files() {
    let rig = Rig::new(1, &[("in/c", ""), ("in/.hidden", ""), ("in/deep/d", ""), ("out", "")]);

    let patch = rig.assets.mount(Embedded::new(["in/c", "in/a"].map(|it| (it, &b""[..])))).unwrap();
    assert_eq!(listed(&rig, "in", false), ["in/a", "in/c"]);

    rig.assets.unmount(patch);
    assert_eq!(listed(&rig, "./in/", true), ["in/c", "in/deep/d"]);
}

#[test]
fn a_layer_that_cannot_list_does_not_hide_the_files_of_the_others() {
    struct Denied;

    impl Source for Denied {
        fn size(&self, path: &Path) -> io::Result<u64> {
            Bare.size(path)
        }

        fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
            Bare.open(path)
        }

        fn list(&self, _: &Path, _: bool) -> io::Result<Vec<PathBuf>> {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }

    let files = Memory::new();
    files.insert("in/a", "");
    let rig = Rig::with(&[], |it| it.source(Layers::new().with(Bare).with(files).with(Denied)));

    let folder = rig.assets.load_folder::<String>("in", Default::default());
    assert_eq!(crate::folders::names(&folder), ["in/a"]);

    let error = rig.assets.list_files("other", false).unwrap_err();
    assert!(error.to_string().contains("permission denied"), "{error}");
}
