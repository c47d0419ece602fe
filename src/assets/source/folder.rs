//! `Folder`, the source for files on disk. A process-wide count of permits limits how many files loads keep open.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};

use walkdir::WalkDir;

use super::interface::Source;
use super::stream::FileStream;
use crate::assets::guarded::lock;
use crate::assets::paths::{is_hidden, path_within_source};

/// The limit on files open for loads. A process may have few descriptors, and more parallel reads
/// gain little.
const MOST_OPEN_FILES: usize = 32;
static OPEN_FILES: Mutex<usize> = Mutex::new(0);
static PERMIT_RETURNED: Condvar = Condvar::new();

/// The right to have one file open. All `Folder`s share `MOST_OPEN_FILES` permits.
struct Permit;

impl Permit {
    fn take() -> Self {
        let mut open = PERMIT_RETURNED
            .wait_while(lock(&OPEN_FILES), |open| *open == MOST_OPEN_FILES)
            .unwrap_or_else(PoisonError::into_inner);
        *open += 1;
        Self
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut open = lock(&OPEN_FILES);
        // A wake-up is a system call, and no thread waits unless every permit was taken.
        if *open == MOST_OPEN_FILES {
            PERMIT_RETURNED.notify_all();
        }
        *open -= 1;
    }
}

struct OpenFile {
    file: File,
    _permit: Permit,
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

/// The regular files under a folder on disk.
///
/// Symbolic links are followed, even out of the folder. Loads from all `Folder`s together keep at most
/// 32 files open. [Streams](FileStream) do not count towards that limit.
///
/// ```
/// use ebbpool::assets::{Assets, Folder};
///
/// # let art = tempfile::tempdir()?;
/// std::fs::write(art.path().join("motd.txt"), "Hello")?;
/// let builder = Assets::builder(&ebbpool::PoolManager::new());
/// let assets = builder.source(Folder::new(art.path())).build()?;
/// assert_eq!(*assets.load::<String>("motd.txt").wait()?, "Hello");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    /// The files under `root`. Nothing is read until a load asks for it.
    #[must_use]
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    fn find(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.root.join(path_within_source(path).map_err(io::Error::other)?))
    }
}

impl Source for Folder {
    /// Refuses anything but a regular file, because opening a FIFO blocks until it has a writer.
    fn size(&self, path: &Path) -> io::Result<u64> {
        let metadata: Metadata = fs::metadata(self.find(path)?)?;
        if !metadata.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        Ok(metadata.len())
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let permit = Permit::take();
        Ok(Box::new(OpenFile { file: File::open(self.find(path)?)?, _permit: permit }))
    }

    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        // A stream takes no permit. It may stay open for hours, and loads would wait for it.
        self.size(path)?;
        let file = File::open(self.find(path)?)?;
        let size = file.metadata()?.len();
        Ok(FileStream::seekable(file, size))
    }

    // Faster than the default: `std` reads a `File` into spare capacity without zeroing it first.
    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        let _permit = Permit::take();
        File::open(self.find(path)?)?.take(limit).read_to_end(bytes).map(drop)
    }

    fn folders(&self) -> Vec<PathBuf> {
        vec![self.root.clone()]
    }

    /// Skips loops of links. Also skips, with a warning, any entry below `folder` that cannot be read.
    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let start: PathBuf = self.find(folder)?;
        fs::read_dir(&start)?;
        let walk = WalkDir::new(&start).follow_links(true).min_depth(1);
        let steps = walk.max_depth(if recursive { usize::MAX } else { 1 }).into_iter();
        let mut files: Vec<PathBuf> = Vec::new();
        for step in steps.filter_entry(|entry| !is_hidden(entry.file_name())) {
            match step {
                Ok(entry) if entry.file_type().is_file() => {
                    files.extend(entry.path().strip_prefix(&start).map(|name| folder.join(name)));
                }
                Err(error) if error.loop_ancestor().is_none() => {
                    log::warn!("a folder of assets was listed without one of its entries: {error}");
                }
                _ => {}
            }
        }
        Ok(files)
    }
}
