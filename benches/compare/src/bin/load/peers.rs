//! Loading a folder and keeping its images, and reading handles afterwards.

use std::borrow::Cow;
use std::hint::black_box;
use std::io::{BufReader, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use assets_manager::source::{DirEntry, FileContent, FileSystem, Source};
use assets_manager::{AssetCache, BoxedError, FileAsset};
use ebbpool::assets::{Assets, Folder, Handle, Image, LoadState, Zip};
use ebbpool::{Frame, PoolManager};
use image::{ImageFormat, ImageReader, RgbaImage};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::harness::{Contender, race, race_in};

const INTERVAL: Duration = Duration::from_micros(16_667);

struct Decoded(RgbaImage);

impl FileAsset for Decoded {
    const EXTENSION: &'static str = "";

    fn from_bytes(bytes: Cow<'_, [u8]>) -> Result<Self, BoxedError> {
        // TGA, which has no signature, is what is left if the guess fails.
        let reader = ImageReader::with_format(Cursor::new(bytes), ImageFormat::Tga);
        Ok(Self(reader.with_guessed_format()?.decode()?.into_rgba8()))
    }
}

/// assets_manager's own ids cannot name a file with a dot in its stem, so these are indices.
struct Numbered(FileSystem, Vec<PathBuf>);

impl Source for Numbered {
    fn read(&self, id: &str, _: &str) -> io::Result<FileContent<'_>> {
        Ok(fs::read(self.0.root().join(&self.1[id.parse::<usize>().unwrap()]))?.into())
    }

    fn read_dir(&self, _: &str, _: &mut dyn FnMut(DirEntry<'_>)) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn exists(&self, _: DirEntry<'_>) -> bool {
        true
    }

    fn configure_hot_reloading(
        &self,
        events: assets_manager::hot_reloading::EventSender,
    ) -> Result<(), BoxedError> {
        self.0.configure_hot_reloading(events)
    }
}

fn numbered(art: &Path, files: &[PathBuf]) -> Numbered {
    Numbered(FileSystem::new(art).unwrap(), files.to_vec())
}

fn theirs(cache: &AssetCache, count: usize) -> Vec<&assets_manager::Handle<Decoded>> {
    (0..count).into_par_iter().map(|index| cache.load(&index.to_string()).unwrap()).collect()
}

/// It runs a frame loop at 60 a second, and returns as soon as all are there.
fn ours(manager: &PoolManager, assets: &Assets, files: &[PathBuf]) -> Vec<Handle<Image>> {
    let handles: Vec<Handle<Image>> = files.iter().map(|file| assets.load(file)).collect();
    while let Some(last) =
        handles.iter().rfind(|handle| matches!(handle.state(), LoadState::Loading))
    {
        _ = last.wait_timeout(INTERVAL);
        let frame: Frame = manager.enter();
        assets.update(&frame);
        frame.end();
    }
    handles
}

/// From a file's bytes to its pixels.
type Decoder = fn(Vec<u8>) -> Vec<u8>;

const IMAGE_CRATE: Decoder = |bytes| Decoded::from_bytes(bytes.into()).unwrap().0.into_raw();
/// A bare loop over this shows what the service adds to its own decoder.
const OUR_DECODER: Decoder = |bytes| Image::decode(&bytes).unwrap().into_pixels();

/// Each side's time includes starting its threads, and leaves out freeing the images.
pub fn whole_folder(art: &Path, files: &[PathBuf]) {
    let two_threads = || -> ThreadPool { ThreadPoolBuilder::new().num_threads(2).build().unwrap() };
    let read = |file: &PathBuf| fs::read(art.join(file)).unwrap();
    let expected: usize = files.iter().map(|file| IMAGE_CRATE(read(file)).len()).sum();
    let checked = |time: Duration, bytes: usize| -> Duration {
        assert_eq!(bytes, expected);
        time
    };
    let service = |threads: usize| -> Duration {
        let (start, manager): (Instant, PoolManager) = (Instant::now(), PoolManager::new());
        let builder = Assets::builder(&manager).source(Folder::new(art)).threads(threads);
        let assets: Assets = builder.build().unwrap();
        let images: Vec<Handle<Image>> = ours(&manager, &assets, files);
        checked(start.elapsed(), images.iter().map(|it| it.wait().unwrap().pixels().len()).sum())
    };
    let bare = |decode: Decoder| -> Duration {
        let start = Instant::now();
        let images: Vec<Vec<u8>> =
            two_threads().install(|| files.par_iter().map(read).map(decode).collect());
        checked(start.elapsed(), images.iter().map(Vec::len).sum())
    };
    let cached = || -> Duration {
        let (source, start): (Numbered, Instant) = (numbered(art, files), Instant::now());
        let cache = AssetCache::without_hot_reloading(source);
        let images = two_threads().install(|| theirs(&cache, files.len()));
        checked(start.elapsed(), images.iter().map(|image| image.read().0.len()).sum())
    };
    race_in(
        "Load a folder, per file",
        ("µs", 1e6 / files.len() as f64),
        [
            Contender::self_timed("ebbpool", || service(2)),
            Contender::self_timed("bare rayon", || bare(IMAGE_CRATE)),
            Contender::self_timed("bare rayon, with Image::decode", || bare(OUR_DECODER)),
            Contender::self_timed("assets_manager", cached),
            Contender::self_timed("ebbpool on one thread", || service(1)),
        ],
    );
}

/// The bare loop opens the archive once on each thread, with a buffer, and reads by index.
pub fn whole_archive(art: &Path, files: &[PathBuf]) {
    let packed = tempfile::NamedTempFile::new().unwrap();
    let mut writer: ZipWriter<&fs::File> = ZipWriter::new(packed.as_file());
    for file in files {
        writer.start_file(file.to_str().unwrap(), SimpleFileOptions::default()).unwrap();
        writer.write_all(&fs::read(art.join(file)).unwrap()).unwrap();
    }
    writer.finish().unwrap();
    let service = || -> Duration {
        let (start, manager): (Instant, PoolManager) = (Instant::now(), PoolManager::new());
        let builder = Assets::builder(&manager).source(Zip::from_file(&packed).unwrap());
        let assets: Assets = builder.threads(2).build().unwrap();
        let (images, time): (Vec<Handle<Image>>, Duration) =
            (ours(&manager, &assets, files), start.elapsed());
        assert!(images.iter().all(|image| image.to_ref().is_some()));
        time
    };
    let bare = |decode: Decoder| -> Duration {
        let start = Instant::now();
        let pool: ThreadPool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let archives: Vec<std::sync::Mutex<ZipArchive<BufReader<fs::File>>>> =
            pool.broadcast(|_| {
                ZipArchive::new(BufReader::new(packed.reopen().unwrap())).unwrap().into()
            });
        let read = |index: usize| -> Vec<u8> {
            let mut archive = archives[rayon::current_thread_index().unwrap()].lock().unwrap();
            let mut file = archive.by_index(index).unwrap();
            let mut bytes: Vec<u8> = Vec::with_capacity(file.size() as usize);
            file.read_to_end(&mut bytes).unwrap();
            bytes
        };
        let _images: Vec<Vec<u8>> =
            pool.install(|| (0..files.len()).into_par_iter().map(read).map(decode).collect());
        start.elapsed()
    };
    race_in(
        "Load a zip, per file",
        ("µs", 1e6 / files.len() as f64),
        [
            Contender::self_timed("ebbpool", service),
            Contender::self_timed("bare rayon", || bare(IMAGE_CRATE)),
            Contender::self_timed("bare rayon, with Image::decode", || bare(OUR_DECODER)),
        ],
    );
}

/// Two threads read the same 16 handles.
pub fn read_handles(art: &Path, files: &[PathBuf]) {
    const PASSES: usize = 20_000;
    fn on_two_threads<H: Sync>(handles: &[H], width: impl Fn(&H) -> u32 + Sync) -> (u64, u64) {
        let pass = |_| black_box(handles).iter().map(|it| u64::from(width(it))).sum::<u64>();
        rayon::join(|| (0..PASSES).map(pass).sum(), || (0..PASSES).map(pass).sum())
    }

    let (files, manager): (&[PathBuf], PoolManager) =
        (&files[..files.len().min(16)], PoolManager::new());
    let assets = Assets::builder(&manager).source(Folder::new(art)).build().unwrap();
    let handles: Vec<Handle<Image>> = ours(&manager, &assets, files);
    let in_frame = || {
        let frame: Frame = manager.enter();
        on_two_threads(&handles, |handle| handle.get(&frame).unwrap().width())
    };
    let caches: [AssetCache; 2] = [AssetCache::with_source, AssetCache::without_hot_reloading]
        .map(|make: fn(Numbered) -> AssetCache| make(numbered(art, files)));
    assert!(caches[0].is_hot_reloaded());
    let [reloading, fixed] = caches.each_ref().map(|cache| {
        let handles = theirs(cache, files.len());
        move || on_two_threads(&handles, |handle| handle.read().0.width())
    });
    race(
        "Read a loaded handle",
        (PASSES * files.len()) as u64,
        [
            Contender::new("ebbpool", in_frame),
            Contender::new("assets_manager", reloading),
            Contender::new("assets_manager, with no reloads", fixed),
        ],
    );
}
