//! Loads a folder, unloads it, and reports what happened.

use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, Folder, Handle, Image, ImageError};
use indicatif::ProgressBar;

use crate::arguments::LoadArguments;
use crate::frame_loop;
use crate::report::{Failure, FrameTimes, LoadedImage, Report, milliseconds, portable_path};
use crate::walk::{self, Listing};

/// The worker takes the checksum, so that a frame's time does not grow with the pixels.
struct ChecksummedImage {
    image: Image,
    crc32: u32,
}

impl ChecksummedImage {
    fn decode(file: &mut dyn Read) -> Result<Self, ImageError> {
        let image: Image = Image::decode(file)?;
        let crc32: u32 = crc32fast::hash(image.pixels());
        Ok(Self { image, crc32 })
    }
}

pub fn load_folder(dir: &Path, arguments: &LoadArguments) -> io::Result<Report> {
    let started: Instant = Instant::now();
    let manager: PoolManager = PoolManager::new();
    let assets: Assets = Assets::builder(&manager)
        .source(Folder::new(dir))
        .threads(arguments.threads.map_or(0, usize::from))
        .loader(|file, _| ChecksummedImage::decode(file))
        .build()?;
    let threads: usize = assets.threads();

    let listing: Listing = walk::find_images(dir);
    let handles: Vec<Handle<ChecksummedImage>> =
        listing.images.iter().map(|path| assets.load(path)).collect();
    let mut failed: Vec<Failure> =
        listing.unreadable.iter().map(|(path, cause)| Failure::new(path, cause)).collect();

    let mut loaded: Vec<LoadedImage> = Vec::with_capacity(handles.len());
    let mut decoded_bytes: u64 = 0;
    // indicatif draws on standard error, and only if that is a terminal.
    let progress: ProgressBar = ProgressBar::new(handles.len() as u64);
    let frame_times: Vec<Duration> = frame_loop::run(
        &manager,
        &assets,
        &handles,
        arguments.fps,
        |index, outcome| match outcome {
            Ok(ChecksummedImage { image, crc32 }) => {
                decoded_bytes += image.pixels().len() as u64;
                loaded.push(LoadedImage {
                    path: portable_path(&listing.images[index]),
                    width: image.width(),
                    height: image.height(),
                    crc32: format!("{crc32:08x}"),
                });
            }
            Err(error) => failed.push(Failure::new(error.path(), error.kind())),
        },
        |finished| progress.set_position(finished as u64),
    );
    let load_time: Duration = started.elapsed();
    progress.finish_and_clear();

    // The workers go first: one may still hold the load that it has just finished.
    drop(assets);
    drop(handles);
    manager.flush();
    let unload_time: Duration = started.elapsed() - load_time;

    loaded.sort();
    failed.sort();
    Ok(Report {
        assets: loaded,
        failed,
        frames: FrameTimes::of(frame_times),
        leaked: live_objects(),
        decoded_bytes,
        threads,
        load_ms: milliseconds(load_time),
        unload_ms: milliseconds(unload_time),
    })
}

#[cfg(feature = "leak-detection")]
fn live_objects() -> Option<usize> {
    Some(ebbpool::LeakReport::all().len())
}

#[cfg(not(feature = "leak-detection"))]
fn live_objects() -> Option<usize> {
    None
}
