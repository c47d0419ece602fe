//! The `ebbpool` program, run as a user runs it.

mod streaming;
#[cfg(unix)]
mod watching;

use std::fs;
use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Command;

use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};
use tempfile::TempDir;

fn ebbpool() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ebbpool"))
}

fn load(dir: impl AsRef<Path>) -> Command {
    let mut command = ebbpool();
    command.arg("load").arg(dir.as_ref());
    command
}

/// Runs with `--json`, checks the exit status and that nothing else is printed, and returns the report.
fn report(command: &mut Command, status: i32) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The path of each entry in one of a report's lists.
fn paths(list: &Value) -> Vec<&str> {
    let entries = list.as_array().unwrap();
    entries.iter().map(|entry| entry["path"].as_str().unwrap()).collect()
}

/// Saves an image of 3 by 2 pixels, all of one colour.
fn draw(path: PathBuf, format: ImageFormat) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let picture = RgbImage::from_pixel(3, 2, Rgb([10, 20, 40]));
    picture.save_with_format(path, format).unwrap();
}

/// The temporary folder's own name begins with a dot, which must not hide what is in it.
fn folder_of_pngs(names: &[&str]) -> TempDir {
    let folder = TempDir::with_prefix(".art").unwrap();
    for name in names {
        draw(folder.path().join(name), ImageFormat::Png);
    }
    folder
}

/// The writing end of a pipe whose reader has gone.
fn closed_pipe() -> PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn the_json_gives_each_images_size_and_checksum() {
    let folder = folder_of_pngs(&["ui/a.png"]);
    let report = report(load(&folder).args(["--threads", "3"]), 0);

    // zlib's CRC-32 of the six pixels. Its leading zero must be kept.
    let asset = json!({"path": "ui/a.png", "width": 3, "height": 2, "crc32": "0e588343"});
    assert_eq!(report["assets"], json!([asset]));
    assert_eq!(report["failed"], json!([]));
    assert_eq!(report["decoded_bytes"], 24);
    assert_eq!(report["threads"], 3);

    let [count, p50, p99, max] =
        ["count", "p50_ms", "p99_ms", "max_ms"].map(|key| report["frames"][key].as_f64().unwrap());
    assert!(count >= 1.0);
    assert!(p50 <= p99);
    assert!(p99 <= max);
}

#[test]
fn nothing_leaks_and_only_leak_detection_says_so() {
    let folder = folder_of_pngs(&["a.png", "b.png"]);
    fs::write(folder.path().join("empty.png"), "").unwrap();

    let expected = json!(cfg!(feature = "leak-detection").then_some(0));
    assert_eq!(report(&mut load(&folder), 1).get("leaked"), Some(&expected));
}

#[test]
fn paths_are_relative_and_sorted_as_text() {
    let sorted = ["B.png", "a-b.png", "a.png", "a/b/c.png", "a/z.png", "b0.png"];
    let folder = folder_of_pngs(&sorted);

    assert_eq!(paths(&report(&mut load(&folder), 0)["assets"]), sorted);
    assert_eq!(paths(&report(load("./").current_dir(&folder), 0)["assets"]), sorted);
}

#[test]
fn files_are_picked_by_extension_in_any_case_and_decoded_by_content() {
    let names = [
        "a.PNG", "b.jpg", "c.JpEg", "d.gif", "e.Bmp", "f.TGA", "g.webP", "h.jfif", "i.jpe",
        "j.apng",
    ];
    let folder = TempDir::new().unwrap();
    for name in names {
        draw(folder.path().join(name), ImageFormat::Jpeg);
    }

    assert_eq!(paths(&report(&mut load(&folder), 0)["assets"]), names);
}

#[test]
fn other_files_and_hidden_ones_are_skipped() {
    let folder = folder_of_pngs(&[
        "dir.png/a.png",
        ".b.png",
        ".git/c.png",
        "d.txt",
        "png",
        "e.png.bak",
        "f.TXT",
    ]);

    let report = report(&mut load(&folder), 0);
    assert_eq!(paths(&report["assets"]), ["dir.png/a.png"]);
    assert_eq!(report["skipped"], json!({"": 1, "bak": 1, "txt": 2}));

    let summary = String::from_utf8(load(&folder).output().unwrap().stdout).unwrap();
    assert!(
        summary.contains("Skipped   4 files: 1 with no extension, 1 .bak, 2 .txt\n"),
        "{summary}"
    );
}

#[test]
fn an_archive_under_any_name_loads_as_its_folder_does() {
    use std::io::Write;

    let folder = folder_of_pngs(&["ui/a.png"]);
    let expected = report(&mut load(&folder), 0);
    let archive = folder.path().join("my art.PAK");
    let mut writer = zip::ZipWriter::new(fs::File::create(&archive).unwrap());
    for name in ["ui/a.png", "ui/._a.png", "../out.png"] {
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(&fs::read(folder.path().join("ui/a.png")).unwrap()).unwrap();
    }
    writer.finish().unwrap();

    let report = report(&mut load(&archive), 1);
    assert_eq!(report["assets"], expected["assets"]);
    assert_eq!(paths(&report["failed"]), ["../out.png"]);

    assert_eq!(load(&archive).arg("--watch").output().unwrap().status.code(), Some(2));
}

#[test]
fn an_option_names_the_code_page_of_an_archive() {
    use std::io::Write;

    let folder = folder_of_pngs(&["a.png"]);
    let mut writer = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    writer.start_file("??.png", zip::write::SimpleFileOptions::default()).unwrap();
    writer.write_all(&fs::read(folder.path().join("a.png")).unwrap()).unwrap();
    let mut bytes = writer.finish().unwrap().into_inner();
    // The writer takes only UTF-8 names, so replace the placeholder with 表 in Shift JIS.
    while let Some(at) = bytes.windows(6).position(|name| name == b"??.png") {
        bytes[at..][..2].copy_from_slice(b"\x95\x5C");
    }
    let archive = folder.path().join("art.zip");
    fs::write(&archive, bytes).unwrap();

    let report = report(load(&archive).args(["--name-encoding", "shift_jis"]), 0);
    assert_eq!(paths(&report["assets"]), ["表.png"]);

    let unknown = load(&archive).args(["--name-encoding", "klingon"]).output().unwrap();
    assert_eq!(unknown.status.code(), Some(2));
}

#[test]
fn an_empty_folder_is_a_success() {
    let folder = TempDir::new().unwrap();
    let report = report(&mut load(&folder), 0);
    assert_eq!(report["assets"], json!([]));
    assert_eq!(report["frames"]["count"], 1);
}

#[test]
fn each_bad_file_is_one_failure_with_its_cause_and_the_rest_load() {
    let folder = folder_of_pngs(&["good.png"]);
    let good = fs::read(folder.path().join("good.png")).unwrap();
    // Bytes 16 to 24 of a PNG are its width and height.
    let huge = [&good[..16], &[0, 1, 0, 0, 0, 1, 0, 0], &good[24..]].concat();
    let cases: [(&str, &[u8], &str); 4] = [
        ("1.png", &good[..good.len() - 20], "cut off"),
        ("2.png", b"", "empty"),
        ("3.png", &huge, "65536 x 65536"),
        ("4.png", b"Only words.", "not a PNG"),
    ];
    for (name, content, _) in cases {
        fs::write(folder.path().join(name), content).unwrap();
    }

    let report = report(&mut load(&folder), 1);
    assert_eq!(paths(&report["assets"]), ["good.png"]);
    assert_eq!(paths(&report["failed"]), cases.map(|(name, ..)| name));

    let summary = String::from_utf8(load(&folder).output().unwrap().stdout).unwrap();
    assert!(summary.contains("1 file, 24 B decoded"), "{summary}");
    assert!(summary.contains("p99"), "{summary}");
    for (index, (name, _, cause)) in cases.into_iter().enumerate() {
        let error = report["failed"][index]["error"].as_str().unwrap();
        assert!(error.contains(cause), "{name}: {error}");
        assert!(summary.contains(&format!("{name}: {error}\n")), "{summary}");
    }
}

#[test]
fn with_no_folder_it_loads_sample_art_of_every_format_and_removes_it() {
    let temporary = TempDir::new().unwrap();

    let report = report(ebbpool().arg("load").env("TMPDIR", temporary.path()), 0);

    let loaded = paths(&report["assets"]);
    for extension in [".png", ".jpg", ".gif", ".bmp", ".tga", ".webp"] {
        assert!(loaded.iter().any(|path| path.ends_with(extension)));
    }
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn frames_come_no_oftener_than_asked() {
    let folder = TempDir::new().unwrap();
    RgbImage::new(512, 512).save(folder.path().join("a.png")).unwrap();

    let report = report(load(&folder).args(["--fps", "10"]), 0);

    // At 10 frames per second, each interval takes at least 100 ms.
    let intervals = report["frames"]["count"].as_f64().unwrap() - 1.0;
    assert!(intervals * 100.0 <= report["load_ms"].as_f64().unwrap());
}

#[test]
fn a_wrong_call_or_a_missing_folder_exits_with_2_and_says_why() {
    let folder = folder_of_pngs(&["a.png"]);
    let calls: [&[&str]; 12] = [
        &[],
        &["unload"],
        &["load", "--json", "missing"],
        &["load", "a.png"],
        &["load", ".", "."],
        &["load", ".", "--fps", "0"],
        &["load", ".", "--fps", "NaN"],
        &["load", ".", "--fps=-1"],
        &["load", ".", "--threads", "0"],
        &["load", ".", "--threads", "1025"],
        &["load", ".", "--threads", "two"],
        &["load", ".", "--threads"],
    ];

    for call in calls {
        let output = ebbpool().args(call).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{call:?}");
        assert!(output.stdout.is_empty(), "{call:?}");
        assert!(!output.stderr.is_empty(), "{call:?}");
    }
}

#[test]
fn closed_pipes_change_no_exit_status() {
    let folder = folder_of_pngs(&["a.png"]);
    let calls: [(&[&str], i32); 5] = [
        (&["load", "."], 0),
        (&["load", ".", "--json"], 0),
        (&["load", "--help"], 0),
        (&["load", "missing"], 2),
        (&["load", "--wrong"], 2),
    ];

    for (call, status) in calls {
        let mut command = ebbpool();
        command.args(call).current_dir(&folder);
        command.stdout(closed_pipe()).stderr(closed_pipe());
        assert_eq!(command.status().unwrap().code(), Some(status), "{call:?}");
    }
}

/// Not every Unix file system allows these names, or has `/dev/full`.
#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_name_that_is_not_utf8_loads() {
        let folder = TempDir::new().unwrap();
        draw(folder.path().join(OsStr::from_bytes(b"caf\xE9.png")), ImageFormat::Png);
        assert_eq!(paths(&report(&mut load(&folder), 0)["assets"]), ["caf\u{FFFD}.png"]);
    }

    #[test]
    fn a_report_that_cannot_be_written_is_a_failure() {
        let folder = TempDir::new().unwrap();
        let full = fs::File::options().write(true).open("/dev/full").unwrap();

        let output = load(&folder).stdout(full).output().unwrap();

        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the report"));
    }
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
    use std::os::unix::process::CommandExt;

    use super::*;

    fn link(folder: &TempDir, name: &str, target: impl AsRef<Path>) {
        symlink(target, folder.path().join(name)).unwrap();
    }

    #[test]
    fn links_are_followed_and_loops_of_them_are_skipped() {
        let elsewhere = folder_of_pngs(&["b.png"]);
        let folder = folder_of_pngs(&["sub/a.png"]);
        link(&folder, "file.png", "sub/a.png");
        link(&folder, "out", &elsewhere);
        link(&folder, "sub/up", "..");
        link(&folder, "ping.png", "pong.png");
        link(&folder, "pong.png", "ping.png");

        assert_eq!(
            paths(&report(&mut load(&folder), 0)["assets"]),
            ["file.png", "out/b.png", "sub/a.png"]
        );
    }

    #[test]
    fn a_dangling_link_fails_if_it_is_named_like_an_image() {
        let folder = folder_of_pngs(&["a.png"]);
        for name in ["gone.png", ".hidden.png", "notes.txt"] {
            link(&folder, name, "nowhere");
        }

        let report = report(&mut load(&folder), 1);
        assert_eq!(paths(&report["assets"]), ["a.png"]);
        assert_eq!(paths(&report["failed"]), ["gone.png"]);
        assert!(report["failed"][0]["error"].to_string().contains("dangling"));
    }

    #[test]
    fn a_fifo_is_skipped() {
        let folder = folder_of_pngs(&["a.png"]);
        let mut mkfifo = Command::new("mkfifo");
        assert!(mkfifo.arg(folder.path().join("fifo.png")).status().unwrap().success());
        link(&folder, "link.png", "fifo.png");

        assert_eq!(paths(&report(&mut load(&folder), 0)["assets"]), ["a.png"]);
    }

    #[test]
    fn an_unreadable_file_or_folder_is_one_failure() {
        const NOBODY: u32 = 65_534;

        let folder = folder_of_pngs(&["a.png", "b.png", "locked/c.png", "sub/d.png"]);
        link(&folder, "sub/door", "../locked");
        let set_mode = |name: &str, mode: u32| {
            fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
        };
        let mut command = load(&folder);
        // Root can read anything. So as root, run the program as another user, from a copy that this user can reach.
        if folder.path().metadata().unwrap().uid() == 0 {
            let program = folder.path().join("ebbpool");
            // A copy made in this process could be open for writing in another test's child.
            let mut copy = Command::new("cp");
            assert!(copy.arg(command.get_program()).arg(&program).status().unwrap().success());
            for name in [".", "ebbpool", "a.png", "sub", "sub/d.png"] {
                set_mode(name, 0o755);
            }
            command = Command::new(program);
            command.arg("load").arg(folder.path()).uid(NOBODY).gid(NOBODY);
        }

        set_mode("b.png", 0);
        set_mode("locked", 0);
        let report = report(&mut command, 1);
        set_mode("locked", 0o700);

        assert_eq!(paths(&report["assets"]), ["a.png", "sub/d.png"]);
        assert_eq!(paths(&report["failed"]), ["b.png", "locked", "sub"]);
        assert_eq!(report["failed"].to_string().matches("denied").count(), 3);
    }

    #[test]
    fn control_characters_in_a_name_never_come_out_raw() {
        let name = "a\x1b[2J\x07\r\x7f\u{9b}\n.png";
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), "").unwrap();
        assert_eq!(paths(&report(&mut load(&folder), 1)["failed"]), [name]);

        for call in [&["."][..], &[".", "--json"], &[name], &[".", name]] {
            let mut command = ebbpool();
            command.arg("load").args(call).current_dir(&folder);
            let output = command.env("CLICOLOR_FORCE", "1").output().unwrap();
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(text.contains(".png"), "{text:?}");
            assert!(!text.replace('\n', "").contains(char::is_control), "{text:?}");
        }
    }
}
