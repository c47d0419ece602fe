//! Decodes images on every core behind a loading screen, and then reads them in a frame.
//!
//! `cargo run --release --features image --example parallel_load -- docs window.png`

use std::time::Duration;
use std::{env, thread};

use ebbpool::assets::{Assets, BoxError, Folder, Group, Handle, Image};
use ebbpool::{Frame, PoolManager};

fn main() -> Result<(), BoxError> {
    let mut arguments = env::args_os().skip(1);
    let folder = arguments.next().ok_or("give a folder, and then some images within it")?;
    let manager: &PoolManager = PoolManager::global();
    let assets: Assets = Assets::builder(manager).source(Folder::new(folder)).build()?;

    let images: Vec<Handle<Image>> = arguments.map(|path| assets.load(path)).collect();
    let mut level: Group = Group::new();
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
