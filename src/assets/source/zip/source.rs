//! The public source, which follows an archive that is replaced on disk.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use encoding_rs::Encoding;

use super::contents::{ArchiveContents, ArchivedFile};
use super::storage::{Storage, Window};
use crate::assets::guarded::lock;
use crate::assets::source::interface::Source;
use crate::assets::source::stamp::Stamp;
use crate::assets::source::stream::FileStream;

/// The files in a zip archive, stored or deflated. Workers read them in parallel, and clones share
/// the open archive.
///
/// A file has the same path whichever system wrote the archive: a backslash is a separator, and
/// accents match in either Unicode normal form. A path in the wrong case finds its file too, if only
/// one entry matches. Symbolic links and macOS's `__MACOSX` folder are left out.
///
/// Reading a file fails if its checksum is wrong, or if it inflates past its stated size.
///
/// If the archive is replaced on disk, later reads use the new one. The watcher does not follow
/// archives, so call [`Assets::reload`](crate::assets::Assets::reload) to update what has loaded.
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
    /// The archive's absolute path, unless it is in memory.
    location: Option<PathBuf>,
    code_page: Option<&'static Encoding>,
    latest: Arc<Mutex<ArchiveVersion>>,
    refused: Arc<[String]>,
}

/// The archive as it was last seen.
#[derive(Clone)]
struct ArchiveVersion {
    stamp: Option<Stamp>,
    /// The contents of the last version that could be opened.
    contents: Arc<ArchiveContents>,
    /// Why the file with this stamp could not be opened. The old contents then still decide which
    /// paths the archive has, so that a half-copied mod does not fail the loads from other layers.
    failure: Option<Arc<io::Error>>,
}

impl Zip {
    /// Opens the archive, whatever its extension, and reads its table of contents. The file stays
    /// open until the last clone is dropped.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a zip archive. The message names the file.
    pub fn from_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let open = || -> io::Result<Self> {
            let stamp = Stamp::of(path);
            Ok(Self::new(open_file(path, None)?, stamp, Some(std::path::absolute(path)?), None))
        };
        open().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open the archive {path:?}: {error}"))
        })
    }

    /// Opens an archive that is in memory, such as one from `include_bytes!` or a download.
    ///
    /// # Errors
    /// If the bytes are not a zip archive.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> io::Result<Self> {
        let len = bytes.as_ref().len() as u64;
        let contents =
            ArchiveContents::new(Window::new(Storage::Memory(Box::new(bytes)), len), None)?;
        Ok(Self::new(contents, None, None, None))
    }

    /// Names the code page of the entries whose names are not UTF-8.
    ///
    /// Windows tools often write names in the system's code page, and the archive does not say which
    /// one that was. The default is code page 437, as the zip format specifies. `label` is a label from
    /// the WHATWG Encoding Standard, such as `shift_jis`, `gbk`, `big5`, `euc-kr` or `ibm866`.
    ///
    /// ```
    /// use ebbpool::assets::Zip;
    ///
    /// # let bytes = zip::ZipWriter::new(std::io::Cursor::new(Vec::new())).finish()?.into_inner();
    /// let from_japan = Zip::from_bytes(bytes)?.with_name_encoding("shift_jis")?;
    /// # Ok::<(), ebbpool::assets::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`io::ErrorKind::InvalidInput`] if the label is unknown, or names an encoding that is not compatible with ASCII,
    /// such as UTF-16. Any other error if the table of contents cannot be read again.
    pub fn with_name_encoding(self, label: &str) -> io::Result<Self> {
        let code_page = Encoding::for_label(label.as_bytes()).filter(|it| it.is_ascii_compatible());
        if code_page.is_none() {
            let message =
                format!("{label:?} is not a known code page; give one such as \"shift_jis\"");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let version = self.current();
        self.check_opened(&version)?;
        let contents = ArchiveContents::new(version.contents.bytes.clone(), code_page)?;
        Ok(Self::new(contents, version.stamp, self.location, code_page))
    }

    fn new(
        contents: ArchiveContents,
        stamp: Option<Stamp>,
        location: Option<PathBuf>,
        code_page: Option<&'static Encoding>,
    ) -> Self {
        let refused = contents.refused.as_slice().into();
        let version = ArchiveVersion { stamp, contents: Arc::new(contents), failure: None };
        Self { location, code_page, latest: Arc::new(Mutex::new(version)), refused }
    }

    /// The names that are absolute, or leave the archive through `..`. No load can reach those entries.
    /// The list is made when the `Zip` is created, and does not follow a replaced archive.
    #[must_use]
    pub fn refused_names(&self) -> &[String] {
        &self.refused
    }

    /// Returns the archive, after opening it again if the file has changed. If the file has only been
    /// removed, the open one stays in use.
    fn current(&self) -> ArchiveVersion {
        let stamp = self.location.as_deref().and_then(Stamp::of);
        let mut latest = lock(&self.latest);
        if let Some(path) = &self.location
            && stamp.is_some()
            && stamp != latest.stamp
        {
            latest.stamp = stamp;
            match open_file(path, self.code_page) {
                Ok(contents) => {
                    latest.contents = Arc::new(contents);
                    latest.failure = None;
                }
                Err(error) => latest.failure = Some(Arc::new(error)),
            }
        }
        latest.clone()
    }

    fn check_opened(&self, version: &ArchiveVersion) -> io::Result<()> {
        match &version.failure {
            Some(cause) => Err(self.changed("and cannot be opened again", cause)),
            None => Ok(()),
        }
    }

    fn changed(&self, detail: &str, cause: &io::Error) -> io::Error {
        let path = self.location.as_deref().unwrap_or(Path::new(""));
        io::Error::other(format!("the archive {path:?} changed on disk {detail}: {cause}"))
    }

    /// Finds the file at `path` in the current archive, and calls `read` on it.
    fn read_member<R>(
        &self,
        path: &Path,
        read: impl FnOnce(&ArchiveContents, ArchivedFile) -> io::Result<R>,
    ) -> io::Result<R> {
        let version = self.current();
        let member = version.contents.find(path)?;
        self.check_opened(&version)?;
        read(&version.contents, member).map_err(|error| {
            let has_changed = self.current().stamp != version.stamp;
            if has_changed { self.changed("while it was being read", &error) } else { error }
        })
    }
}

fn open_file(path: &Path, code_page: Option<&'static Encoding>) -> io::Result<ArchiveContents> {
    // Opening a FIFO would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    ArchiveContents::new(Window::new(Storage::File(file), len), code_page)
}

impl Source for Zip {
    fn size(&self, path: &Path) -> io::Result<u64> {
        self.read_member(path, |_, member| Ok(member.size))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.open_stream(path)?))
    }

    /// A stored file can seek. A compressed one cannot, and is inflated as it is read.
    fn open_stream(&self, path: &Path) -> io::Result<FileStream> {
        self.read_member(path, ArchiveContents::open_stream)
    }

    fn read_into(&self, path: &Path, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.read_member(path, |contents, member| contents.read_into(member, limit, bytes))
    }

    fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        self.current().contents.list(folder, recursive)
    }

    fn search_paths(&self) -> Vec<PathBuf> {
        self.location.iter().cloned().collect()
    }
}

impl fmt::Debug for Zip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = lock(&self.latest).contents.members.len();
        formatter
            .debug_struct("Zip")
            .field("location", &self.location)
            .field("files", &files)
            .finish_non_exhaustive()
    }
}
