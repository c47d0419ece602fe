//! Times the loader, with a frame loop running, against a bare rayon loop over the same files.
//!
//! `cargo bench --features cli --bench load -- [DIR]`
//!
//! `EBBPOOL_BENCH_DIR` can name the folder too; with neither, it draws sample art.
//! `RAYON_NUM_THREADS` sets the threads of both sides.

#[path = "../src/bin/ebbpool/frame_loop.rs"]
mod frame_loop;
#[path = "../src/bin/ebbpool/sample_art.rs"]
mod sample_art;
#[path = "../src/bin/ebbpool/walk.rs"]
mod walk;

use std::error::Error;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, Folder, Handle, Image};
use image::{ImageFormat, ImageReader, RgbaImage};
use rayon::prelude::*;
use tempfile::TempDir;

const ROUNDS: usize = 15;
const FPS: u32 = 60;
const SAMPLE_FILES: u32 = 4000;
const TARGET_RATIO: f64 = 1.15;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// One load of the whole folder. Freeing the images is outside the time, on both sides.
struct Round {
    time: Duration,
    decoded_bytes: usize,
}

fn main() -> Outcome<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !env::args_os().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let given: Option<PathBuf> = env::args_os()
        .skip(1)
        .find(|argument| !argument.as_encoded_bytes().starts_with(b"--"))
        .or_else(|| env::var_os("EBBPOOL_BENCH_DIR"))
        .map(PathBuf::from);
    let sample_folder: TempDir;
    let dir: &Path = match &given {
        Some(dir) => dir,
        None => {
            sample_folder = sample_art::draw(SAMPLE_FILES)?;
            sample_folder.path()
        }
    };
    let files: Vec<PathBuf> = walk::find_images(dir).images;
    if files.is_empty() {
        return Err(format!("no images under {dir:?}").into());
    }

    // This warms the file cache, and shows that both sides do the same work.
    let decoded_bytes: usize = with_loader(dir, &files)?.decoded_bytes;
    assert_eq!(with_bare_rayon(dir, &files)?.decoded_bytes, decoded_bytes);

    let mut bare_times: Vec<Duration> = Vec::new();
    let mut loader_times: Vec<Duration> = Vec::new();
    for round in 0..ROUNDS {
        // The order alternates, so that neither side always inherits the other's heap.
        for bare in [round % 2 == 0, round % 2 != 0] {
            if bare {
                bare_times.push(with_bare_rayon(dir, &files)?.time);
            } else {
                loader_times.push(with_loader(dir, &files)?.time);
            }
        }
    }

    println!(
        "{} files, {} MiB decoded, {} threads, {ROUNDS} rounds",
        files.len(),
        decoded_bytes >> 20,
        rayon::current_num_threads(),
    );
    let bare: Duration = print_median("bare rayon", bare_times);
    let loader: Duration = print_median("loader", loader_times);
    let ratio: f64 = loader.div_duration_f64(bare);
    println!("ratio       {ratio:.3} (target: at most {TARGET_RATIO})");
    Ok(())
}

fn with_bare_rayon(dir: &Path, files: &[PathBuf]) -> Outcome<Round> {
    let started: Instant = Instant::now();
    let images: Vec<RgbaImage> = files
        .par_iter()
        .map(|file| -> Outcome<RgbaImage> {
            let bytes: Cursor<Vec<u8>> = Cursor::new(fs::read(dir.join(file))?);
            // TGA, which has no signature, is what is left if the guess fails.
            let reader: ImageReader<Cursor<Vec<u8>>> =
                ImageReader::with_format(bytes, ImageFormat::Tga).with_guessed_format()?;
            Ok(reader.decode()?.into_rgba8())
        })
        .collect::<Outcome<_>>()?;
    Ok(Round {
        time: started.elapsed(),
        decoded_bytes: images.iter().map(|image| image.len()).sum(),
    })
}

/// The time includes starting the workers, and the wait for the frame that sees the last image.
fn with_loader(dir: &Path, files: &[PathBuf]) -> Outcome<Round> {
    let started: Instant = Instant::now();
    let manager: PoolManager = PoolManager::new();
    let assets: Assets = Assets::builder(&manager).source(Folder::new(dir)).build()?;
    let handles: Vec<Handle<Image>> = files.iter().map(|file| assets.load(file)).collect();
    let mut decoded_bytes: usize = 0;
    frame_loop::run(
        &manager,
        &assets,
        &handles,
        FPS,
        |_, outcome| decoded_bytes += outcome.map_or(0, |image| image.pixels().len()),
        |_| {},
    );
    let time: Duration = started.elapsed();
    handles.iter().try_for_each(Handle::wait)?;
    Ok(Round { time, decoded_bytes })
}

fn print_median(name: &str, mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    let median: Duration = times[times.len() / 2];
    let (best, worst): (Duration, Duration) = (times[0], times[times.len() - 1]);
    println!("{name:<11} median {median:.1?}, from {best:.1?} to {worst:.1?}");
    median
}
