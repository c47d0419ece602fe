//! `--watch`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use image::{ImageFormat, RgbImage};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ebbpool, folder_of_pngs, load, paths};

/// A running program, which is killed when this is dropped.
struct Watching {
    child: Child,
    /// The lines of its standard error. A line that repeats the one before is left out.
    lines: Receiver<String>,
}

impl Watching {
    fn spawn(command: &mut Command) -> Self {
        command.args(["--watch", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();

        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            // On a busy machine, one save's events may be far enough apart to count as two.
            let mut last = String::new();
            for line in stderr.lines().map(Result::unwrap) {
                if line == last {
                    continue;
                }
                last.clone_from(&line);
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Self { child, lines }
    }

    /// Like `spawn`, but waits until the program says that it is watching.
    fn start(command: &mut Command) -> Self {
        let watching = Self::spawn(command);
        assert!(watching.next().starts_with("watching"));
        watching
    }

    fn next(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends `SIGINT`, checks that the program succeeds, and returns its report.
    fn interrupt(mut self) -> Value {
        self.signal("INT");
        let report: Value = serde_json::from_reader(self.child.stdout.take().unwrap()).unwrap();
        assert!(self.child.wait().unwrap().success());
        report
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Adds or replaces a file, which is never seen half written.
fn save(path: &Path, side: u32) {
    let draft = path.with_file_name(".saving");
    RgbImage::new(side, side).save_with_format(&draft, ImageFormat::Png).unwrap();
    fs::rename(draft, path).unwrap();
}

#[test]
fn watching_prints_each_change_and_ends_with_a_report_on_an_interrupt() {
    for streaming in [&[][..], &["--memory-budget", "1MiB"]] {
        let folder = folder_of_pngs(&["a.png"]);
        let new = folder_of_pngs(&["new/b.png"]);
        let watching = Watching::start(load(&folder).args(streaming));
        let path = |name: &str| folder.path().join(name);

        fs::rename(new.path().join("new"), path("new")).unwrap();
        assert_eq!(watching.next(), "added new/b.png");
        fs::write(path("a.png"), "").unwrap();
        assert_eq!(watching.next(), "failed a.png: the file is empty");
        save(&path("a.png"), 7);
        assert_eq!(watching.next(), "reloaded a.png");
        fs::remove_dir_all(path("new")).unwrap();
        assert_eq!(watching.next(), "removed new/b.png");

        let report = watching.interrupt();
        assert_eq!(paths(&report["assets"]), ["a.png"]);
        assert_eq!(report["assets"][0]["width"], 7);
        assert_eq!(report["leaked"], json!(cfg!(feature = "leak-detection").then_some(0)));
    }
}

#[test]
fn watching_the_sample_art_says_where_it_is() {
    let temporary = TempDir::new().unwrap();
    let watching = Watching::spawn(ebbpool().arg("load").env("TMPDIR", temporary.path()));
    assert!(watching.next().contains(temporary.path().to_str().unwrap()));

    watching.interrupt();
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

/// Only Linux tells when a writer has closed a file.
#[cfg(target_os = "linux")]
#[test]
fn a_new_file_is_left_alone_while_it_is_written_whatever_else_changes() {
    use std::io::Write;

    let folder = folder_of_pngs(&["a.png"]);
    let watching = Watching::start(&mut load(&folder));

    let mut slow = fs::File::create(folder.path().join("slow.png")).unwrap();
    save(&folder.path().join("z.png"), 2);
    // Keep changing the unfinished file until the program prints a line.
    let line: String = (0..6000)
        .find_map(|_| {
            slow.set_len(0).unwrap();
            watching.lines.recv_timeout(Duration::from_millis(10)).ok()
        })
        .unwrap();
    assert_eq!(line, "added z.png");

    slow.write_all(&fs::read(folder.path().join("a.png")).unwrap()).unwrap();
    drop(slow);
    assert_eq!(watching.next(), "added slow.png");
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_that_comes_while_events_are_lost_is_found_and_then_watched() {
    let folder = folder_of_pngs(&["a.png", "b.png"]);
    let watching = Watching::start(&mut load(&folder));
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();

    // Overflow the system's queue of events while the program is stopped.
    watching.signal("STOP");
    // Equal events in a row count as one.
    for name in ["a.png", "b.png"].iter().cycle().take(2 * room.trim().parse::<usize>().unwrap()) {
        fs::File::open(folder.path().join(name)).unwrap();
    }
    crate::draw(folder.path().join("late/c.png"), ImageFormat::Png);
    watching.signal("CONT");

    while watching.next() != "added late/c.png" {}

    fs::remove_file(folder.path().join("late/c.png")).unwrap();
    while watching.next() != "removed late/c.png" {}
}

#[test]
fn a_signal_without_watch_still_closes_the_trace_and_removes_the_sample_art() {
    for signal in ["INT", "TERM"] {
        let temporary = TempDir::new().unwrap();
        let out = TempDir::new().unwrap();
        let mut command = ebbpool();
        command.args(["load", "--fps", "1", "--trace"]).arg(out.path().join("trace"));
        let child = command.env("TMPDIR", temporary.path()).stdout(Stdio::null()).spawn().unwrap();
        let mut running = Watching { child, lines: mpsc::channel().1 };
        while fs::read_dir(&temporary).unwrap().count() == 0 {
            thread::yield_now();
        }

        running.signal(signal);

        assert_eq!(running.child.wait().unwrap().code(), Some(130));
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
        serde_json::from_slice::<Value>(&fs::read(out.path().join("trace")).unwrap()).unwrap();
    }
}

#[test]
fn a_hang_up_under_nohup_does_not_end_the_watch() {
    let folder = folder_of_pngs(&["a.png"]);
    let mut command = Command::new("nohup");
    command.args([env!("CARGO_BIN_EXE_ebbpool"), "load"]).arg(folder.path()).stdin(Stdio::null());
    let watching = Watching::start(&mut command);

    watching.signal("HUP");
    save(&folder.path().join("a.png"), 7);

    assert_eq!(watching.next(), "reloaded a.png");
    watching.interrupt();
}

#[cfg(target_os = "linux")]
#[test]
fn a_hang_up_that_is_not_ignored_ends_the_watch_with_a_report() {
    let folder = folder_of_pngs(&["a.png"]);
    // The tests themselves may be running under `nohup`.
    let mut command = Command::new("env");
    command
        .args(["--default-signal=HUP", env!("CARGO_BIN_EXE_ebbpool"), "load"])
        .arg(folder.path());
    let mut watching = Watching::start(&mut command);

    watching.signal("HUP");

    let report: Value = serde_json::from_reader(watching.child.stdout.take().unwrap()).unwrap();
    assert_eq!(paths(&report["assets"]), ["a.png"]);
}
