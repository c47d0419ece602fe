//! `--memory-budget`, `--sheet` and `--trace`.

use std::fs;

use image::{Rgb, RgbImage};
use serde_json::Value;
use tempfile::TempDir;

use crate::{folder_of_pngs, load, report};

#[test]
fn streaming_gives_the_same_output_under_any_budget() {
    let folder = folder_of_pngs(&["a.png", "b/c.png", "d.png"]);
    fs::write(folder.path().join("empty.png"), "").unwrap();
    let whole = report(&mut load(&folder), 1);

    for budget in ["64MiB", "1.5GB", "1"] {
        let streamed = report(load(&folder).args(["--memory-budget", budget]), 1);
        for field in ["assets", "failed", "leaked", "decoded_bytes"] {
            assert_eq!(streamed[field], whole[field]);
        }
    }
}

#[test]
fn a_budget_that_is_not_a_size_is_refused_with_an_example() {
    let folder = folder_of_pngs(&["a.png"]);

    let wrong = load(&folder).args(["--memory-budget", "lots"]).output().unwrap();
    assert_eq!(wrong.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&wrong.stderr).contains("such as 64MiB"));
}

#[test]
fn the_sheet_shows_each_image_in_order_and_in_proportion() {
    let folder = folder_of_pngs(&["a.png"]);
    let out = TempDir::new().unwrap();
    RgbImage::from_pixel(512, 256, Rgb([255, 0, 0])).save(folder.path().join("b.bmp")).unwrap();
    let path = out.path().join("sheet.PNG");

    report(load(&folder).args(["--memory-budget", "1MiB", "--sheet"]).arg(&path), 0);

    // Each image has a cell of 128 by 128 pixels. The wide red one fills half of its cell.
    let sheet = image::open(path).unwrap().into_rgba8();
    assert_eq!(sheet.dimensions(), (256, 128));
    assert_eq!(sheet[(63, 63)].0, [10, 20, 40, 255]);
    assert_eq!(sheet.pixels().filter(|pixel| pixel.0 == [255, 0, 0, 255]).count(), 128 * 64);
}

#[test]
fn the_trace_has_loads_on_the_workers_and_frames_and_drains_on_the_main_thread() {
    let folder = folder_of_pngs(&["a \"b\".png"]);
    let path = folder.path().join("trace.json");

    report(load(&folder).arg("--trace").arg(&path), 0);

    let events: Vec<Value> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    // In the trace format, phase `B` begins a span, and phase `M` is metadata, such as a thread's name.
    let begun = |name: &str| events.iter().find(|e| e["name"] == name && e["ph"] == "B").unwrap();
    let thread = |name: &str| {
        let named = events.iter().find(|e| e["ph"] == "M" && e["tid"] == begun(name)["tid"]);
        named.unwrap()["args"]["name"].as_str().unwrap()
    };
    assert_eq!(thread("frame"), "main");
    assert_eq!(thread("drain"), "main");
    assert!(thread("load").starts_with("ebbpool-load"), "{}", thread("load"));
    assert_ne!(begun("frame")["tid"], 0);
    assert_ne!(begun("load")["tid"], 0);
    assert_eq!(begun("load")["args"]["path"], "a \"b\".png");
}

#[test]
fn an_output_file_that_cannot_be_written_is_named() {
    let folder = folder_of_pngs(&["a.png"]);
    for flag in ["--sheet", "--trace"] {
        let output = load(&folder).arg(flag).arg(folder.path().join("no/such")).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("no/such"));
    }
}

#[cfg(unix)]
#[test]
fn five_thousand_files_load_with_sixty_four_handles_allowed() {
    let folder = folder_of_pngs(&["0.png"]);
    for name in 1..5000 {
        fs::copy(folder.path().join("0.png"), folder.path().join(format!("{name}.png"))).unwrap();
    }

    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -n 64 && exec "$0" "$@""#, env!("CARGO_BIN_EXE_ebbpool"), "load"]);
    let report = report(shell.arg(folder.path()).args(["--threads", "100"]), 0);

    assert_eq!(report["assets"].as_array().unwrap().len(), 5000);
}
