//! The warning for a mod that was zipped with its own folder. It needs the process's one logger.

#![cfg(feature = "zip")]

use std::io::Cursor;
use std::sync::Mutex;

use ebbpool::assets::{Assets, Embedded, Zip};

struct Warnings(Mutex<Vec<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
fn a_mounted_mod_that_covers_nothing_because_of_its_top_folder_says_so_once() {
    static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file("Winter/hero.txt", zip::write::SimpleFileOptions::default()).unwrap();
    let base = Embedded::new([("hero.txt", &b"base"[..])]);
    let assets = Assets::builder(&ebbpool::PoolManager::new()).source(base).build().unwrap();

    assets.mount(Zip::from_bytes(writer.finish().unwrap().into_inner()).unwrap()).unwrap();
    assert_eq!(*assets.load::<String>("hero.txt").wait().unwrap(), "base");
    let warnings = WARNINGS.0.lock().unwrap();
    assert!(matches!(&warnings[..], [only] if only.contains("\"Winter\"")), "{warnings:?}");
}
