//! Files in a zip archive.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use unicode_normalization::UnicodeNormalization;
use zip::ZipArchive;

use super::interface::{Source, list_keys, not_found};
use crate::assets::paths::path_within_source;

/// Where macOS keeps each file's attributes, as a second file.
const APPLE_ATTRIBUTES: &str = "__MACOSX";

/// An archive's bytes, which any number of threads read at once.
enum Storage {
    File(File),
    Memory(Box<dyn AsRef<[u8]> + Send + Sync>),
}

#[derive(Clone)]
struct Place {
    storage: Arc<Storage>,
    len: u64,
    at: u64,
}

impl Read for Place {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count: usize = match &*self.storage {
            #[cfg(unix)]
            Storage::File(file) => std::os::unix::fs::FileExt::read_at(file, buffer, self.at)?,
            #[cfg(windows)]
            Storage::File(file) => std::os::windows::fs::FileExt::seek_read(file, buffer, self.at)?,
            #[cfg(not(any(unix, windows)))]
            Storage::File(_) => return Err(io::ErrorKind::Unsupported.into()),
            Storage::Memory(bytes) => {
                let start: usize = usize::try_from(self.at).unwrap_or(usize::MAX);
                (**bytes).as_ref().get(start..).unwrap_or_default().read(buffer)?
            }
        };
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Place {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let at: Option<u64> = match target {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// Each clone of the archive has a place and a buffer of its own.
struct Reader(BufReader<Place>);

impl Clone for Reader {
    fn clone(&self) -> Self {
        Self(BufReader::new(self.0.get_ref().clone()))
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for Reader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        // A short hop keeps the buffer.
        let here: u64 = self.0.stream_position()?;
        match target {
            SeekFrom::Start(at) if at.abs_diff(here) < self.0.capacity() as u64 => {
                self.0.seek_relative(at.wrapping_sub(here) as i64).map(|()| at)
            }
            SeekFrom::Current(offset) => {
                self.0.seek_relative(offset).and_then(|()| self.0.stream_position())
            }
            _ => self.0.seek(target),
        }
    }
}

#[derive(Clone, Copy)]
struct Member {
    index: usize,
    size: u64,
}

/// The files in a zip archive, stored or deflated. Workers read them in parallel, and a clone shares
/// the archive.
///
/// Names are the same whichever system wrote them: a backslash is a separator, accents are composed,
/// and macOS's `__MACOSX` is left out. So are links. A file that inflates past the size that the
/// archive gives for it, or whose checksum is wrong, fails. The watcher does not follow an archive.
///
/// ```
/// use ebbpool::assets::{Assets, Zip};
///
/// # use std::io::Write;
/// # let folder = tempfile::tempdir()?;
/// # let pack = folder.path().join("pack.zip");
/// # let mut writer = zip::ZipWriter::new(std::fs::File::create(&pack)?);
/// # writer.start_file("text/motd.txt", zip::write::SimpleFileOptions::default())?;
/// # writer.write_all(b"Hello")?;
/// # writer.finish()?;
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(Zip::from_file(pack)?).build()?;
/// assert_eq!(*assets.load::<String>("text/motd.txt").wait()?, "Hello");
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Zip {
    archive: ZipArchive<Reader>,
    members: Arc<HashMap<PathBuf, Member>>,
    /// Their names in order, which only a listing needs. Paths are slow to compare.
    sorted: Arc<OnceLock<BTreeMap<PathBuf, ()>>>,
    /// Those that have an entry, which an empty one needs.
    folders: Arc<BTreeSet<PathBuf>>,
    refused: Arc<[String]>,
    location: Option<PathBuf>,
}

impl Zip {
    /// Opens the archive, whatever its extension, and reads its table of contents. It stays open.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a zip archive. The message names it.
    pub fn from_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let path: &Path = path.as_ref();
        let open = || -> io::Result<Self> {
            // Opening a FIFO would block.
            let metadata: std::fs::Metadata = path.metadata()?;
            if !metadata.is_file() {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
            }
            Self::new(Storage::File(File::open(path)?), metadata.len(), Some(path.into()))
        };
        open().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open the archive {path:?}: {error}"))
        })
    }

    /// An archive that is in memory, as from `include_bytes!` or a download.
    ///
    /// # Errors
    /// If it is not a zip archive.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> io::Result<Self> {
        let len: u64 = bytes.as_ref().len() as u64;
        Self::new(Storage::Memory(Box::new(bytes)), len, None)
    }

    fn new(storage: Storage, len: u64, location: Option<PathBuf>) -> io::Result<Self> {
        let place: Place = Place { storage: Arc::new(storage), len, at: 0 };
        let archive: ZipArchive<Reader> = ZipArchive::new(Reader(BufReader::new(place)))?;
        let (mut members, mut refused): (HashMap<PathBuf, Member>, Vec<String>) =
            (HashMap::with_capacity(archive.len()), Vec::new());
        let mut folders: BTreeSet<PathBuf> = BTreeSet::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index)?;
            // macOS and `zip` write UTF-8, and do not always say so.
            let name: Cow<'_, str> =
                str::from_utf8(entry.name_raw()).map(Cow::from).or_else(|_| entry.name())?;
            let path: String = name.replace('\\', "/");
            let has_drive: bool =
                matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..]);
            match path_within_source(&composed(Path::new(&path))) {
                Ok(path) if entry.is_dir() => _ = folders.insert(path),
                Ok(_) if entry.is_symlink() => {}
                Ok(path) if path.starts_with(APPLE_ATTRIBUTES) => {}
                Ok(path) if !has_drive => {
                    members.insert(path, Member { index, size: entry.size() });
                }
                _ => refused.push(name.into_owned()),
            }
        }
        Ok(Self {
            archive,
            members: Arc::new(members),
            sorted: Arc::default(),
            folders: Arc::new(folders),
            refused: refused.into(),
            location,
        })
    }

    /// The names that have a root or climb out with `..`. No load can reach those entries.
    #[must_use]
    pub fn refused_names(&self) -> &[String] {
        &self.refused
    }

    fn find(&self, path: &Path) -> io::Result<Member> {
        self.members.get(&*composed(path)).copied().ok_or_else(not_found)
    }
}

/// macOS keeps an accent apart from its letter, and other systems do not.
fn composed(path: &Path) -> Cow<'_, Path> {
    match path.to_str() {
        Some(text) if !text.is_ascii() => Cow::Owned(String::from_iter(text.nfc()).into()),
        _ => Cow::Borrowed(path),
    }
}

impl Source for Zip {
    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(self.find(path)?.size)
    }

    /// It inflates the whole file first. Workers use `read_into`, which does not.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let mut bytes: Vec<u8> = Vec::new();
        self.read_into(path, u64::MAX, &mut bytes)?;
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        let Member { index, size } = self.find(path)?;
        let mut archive: ZipArchive<Reader> = self.archive.clone();
        let mut file = archive.by_index(index)?;
        file.by_ref().take(limit.min(size)).read_to_end(bytes)?;
        // The read that finds the end is the one that checks the sum.
        if limit >= size && file.read(&mut [0])? > 0 {
            let message: String = format!("it inflates past its stated size of {size} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok(())
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let key: Cow<'_, Path> = composed(folder);
        let as_asked = |path: PathBuf| Some(folder.join(path.strip_prefix(&key).ok()?));
        let sort = || self.members.keys().map(|path| (path.clone(), ())).collect();
        match list_keys(self.sorted.get_or_init(sort), &key, recursive) {
            Err(_) if self.folders.contains(&*key) => Ok(Vec::new()),
            files => Ok(files?.into_iter().filter_map(as_asked).collect()),
        }
    }

    fn search_paths(&self) -> Vec<PathBuf> {
        self.location.iter().cloned().collect()
    }
}

impl fmt::Debug for Zip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Zip")
            .field("location", &self.location)
            .field("files", &self.members.len())
            .finish_non_exhaustive()
    }
}
