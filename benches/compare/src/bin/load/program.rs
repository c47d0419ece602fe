//! The `ebbpool` program's memory under a budget, and its cost per file as a folder grows.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use image::RgbaImage;
use serde::Deserialize;
use tempfile::TempDir;
use wait4::Wait4;

use crate::harness::{ONCE, emit, quantile, rounds};

const MIB: f64 = (1 << 20) as f64;

#[derive(Deserialize)]
struct Report {
    load_ms: f64,
    frames: Frames,
    assets: Vec<Size>,
}

#[derive(Deserialize)]
struct Frames {
    p99_ms: f64,
}

#[derive(Deserialize)]
struct Size {
    width: f64,
    height: f64,
}

/// The report, and the peak of resident memory in MiB.
fn load(program: &Path, folder: &Path, options: &[&str]) -> (Report, f64) {
    let mut command = Command::new(program);
    command.arg("load").arg(folder).args(["--json", "--threads", "2"]).args(options);
    let mut child: Child = command.stdout(Stdio::piped()).spawn().unwrap();
    let text: String = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
    let used: wait4::ResUse = child.wait4().unwrap();
    assert!(used.status.success());
    (serde_json::from_str(&text).unwrap(), used.rusage.maxrss as f64 / MIB)
}

fn copies(image: &RgbaImage, count: usize) -> TempDir {
    let (folder, mut png): (TempDir, Vec<u8>) = (TempDir::new().unwrap(), Vec::new());
    image.write_to(&mut std::io::Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
    (0..count).for_each(|n| fs::write(folder.path().join(format!("{n}.png")), &png).unwrap());
    folder
}

pub fn streaming(program: &Path, art: &Path) {
    let large: TempDir = copies(&RgbaImage::new(1024, 1024), if *ONCE { 4 } else { 500 });
    for (name, folder) in [("the art", art), ("500 images of 4 MiB", large.path())] {
        let (report, peak): (Report, f64) = load(program, folder, &["--memory-budget", "64MiB"]);
        let sizes = report.assets.iter().map(|image| image.width * image.height * 4.0 / MIB);
        let figures: [(&str, f64); 3] = [
            ("ebbpool", peak),
            ("twice the budget and the largest image", 128.0 + sizes.fold(0.0, f64::max)),
            ("with no budget", load(program, folder, &[]).1),
        ];
        emit(&format!("Streaming {name} in 64 MiB, peak"), "MiB", figures, Vec::new());
    }
}

pub fn many_files(program: &Path) {
    let counts: [usize; 2] = if *ONCE { [50, 5] } else { [50_000, 5_000] };
    let folders: [TempDir; 2] = counts.map(|count| copies(&RgbaImage::new(16, 16), count));
    let round = |_| folders.each_ref().map(|folder| load(program, folder.path(), &[]).0);
    let reports: Vec<[Report; 2]> = (0..rounds(7)).map(round).collect();
    let medians = |figure: fn(&Report) -> f64| -> [(&'static str, f64); 2] {
        let median = |size: usize| -> f64 {
            quantile(&Vec::from_iter(reports.iter().map(|round| figure(&round[size]))), 0.5)
        };
        [("ebbpool", median(0)), ("5,000 files", median(1))]
    };
    let per_file = medians(|report| report.load_ms * 1e3 / report.assets.len() as f64);
    emit("50,000 small files, per file", "µs", per_file, Vec::new());
    emit("50,000 small files, p99 frame", "ms", medians(|it| it.frames.p99_ms), Vec::new());
    crate::frames::own_share(folders[0].path(), counts[0]);
}
