//! Decodes images on every core behind a loading screen, and then reads them in a frame.
//!
//! `cargo run --release --features image --example parallel_load -- [FOLDER]`

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use ebbpool::assets::{Assets, BoxError, Folder, Group, Handle, Image};
use ebbpool::{Frame, PoolManager};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/window/sprites");

fn main() -> Result<(), BoxError> {
    let folder = env::args_os().nth(1).map_or(SAMPLES.into(), PathBuf::from);
    let manager = PoolManager::global();
    let assets = Assets::builder(manager).source(Folder::new(&folder)).build()?;

    let mut images: Vec<Handle<Image>> = Vec::new();
    for file in fs::read_dir(&folder).map_err(|error| format!("cannot list {folder:?}: {error}"))? {
        images.push(assets.load(file?.file_name()));
    }
    let mut level = Group::new();
    images.iter().for_each(|image| level.add(image));
    while !level.progress().is_done() {
        let frame: Frame = manager.enter();
        assets.update(&frame);
        println!("frame {}: {:.0}%", frame.number(), 100.0 * level.progress().fraction());
        frame.end();
        thread::sleep(Duration::from_millis(16));
    }

    let frame: Frame = manager.enter();
    for handle in &images {
        if let Some(image) = handle.get(&frame) {
            println!("{:?} is {} by {}", handle.path(), image.width(), image.height());
        }
    }
    level.errors().iter().for_each(|error| eprintln!("{error}"));
    Ok(())
}
