//! Finds, lists and reads the files of one version of an archive.
//!
//! A **member** is a file in the archive. A **folded** path is one spelling that stands for all the paths that differ
//! only in case, Unicode normal form or kind of separator.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use deflate64::Deflate64Decoder;
use encoding_rs::Encoding;
use flate2::read::DeflateDecoder;
use unicode_normalization::UnicodeNormalization;
use zip::{CompressionMethod, SUPPORTED_COMPRESSION_METHODS, ZipArchive};

use super::directory::open_archive;
use super::entry::{CheckedReader, inflates_past};
use super::names::decode_names;
use super::storage::{BufferedWindow, Window};
use crate::assets::paths::{fold_spelling, is_hidden, is_listed_in, join, path_within_source};
use crate::assets::source::interface::{NearMiss, no_such_folder, not_found};
use crate::assets::source::stream::FileStream;

/// The folder in which macOS stores each file's attributes, as a second file.
const APPLE_ATTRIBUTES: &str = "__MACOSX";

/// A file in the archive.
#[derive(Clone, Copy)]
pub(super) struct ArchivedFile {
    index: usize,
    pub(super) size: u64,
}

pub(super) struct ArchiveContents {
    pub(super) bytes: Window,
    archive: ZipArchive<BufferedWindow>,
    pub(super) members: HashMap<PathBuf, ArchivedFile>,
    /// The members' paths by their folded spelling. It is built for the first listing or miss.
    by_folded_path: OnceLock<FoldedPaths>,
    /// The folded paths of the folders that have an entry. Nothing else shows that an empty folder exists.
    folders: BTreeSet<PathBuf>,
    /// The folder at the archive's root, if there is exactly one.
    top_folder: Option<PathBuf>,
    has_warned_of_top_folder: AtomicBool,
    pub(super) refused: Vec<String>,
}

/// The keys are bytes, which compare much faster than paths.
type FoldedPaths = BTreeMap<String, Vec<PathBuf>>;

impl ArchiveContents {
    pub(super) fn new(bytes: Window, code_page: Option<&'static Encoding>) -> io::Result<Self> {
        let archive = open_archive(bytes.clone())?;
        let mut members = HashMap::with_capacity(archive.len());
        let mut folders: BTreeSet<PathBuf> = BTreeSet::new();
        let mut refused: Vec<String> = Vec::new();
        for (index, name) in decode_names(&archive, code_page)?.into_iter().enumerate() {
            let entry = archive.by_index_data(index)?;
            let text = name.replace('\\', "/");
            let has_drive = matches!(text.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..]);
            match path_within_source(&composed(Path::new(&text))) {
                Ok(path) if text.ends_with('/') => _ = folders.insert(folded(&path).into()),
                Ok(_) if entry.is_symlink() => {}
                Ok(path) if path.starts_with(APPLE_ATTRIBUTES) => {}
                Ok(path) if !has_drive => {
                    members.insert(path, ArchivedFile { index, size: entry.size() });
                }
                _ => refused.push(name),
            }
        }
        Ok(Self {
            top_folder: only_top_folder(members.keys()),
            has_warned_of_top_folder: AtomicBool::new(false),
            by_folded_path: OnceLock::new(),
            bytes,
            archive,
            members,
            folders,
            refused,
        })
    }

    fn by_folded_path(&self) -> &FoldedPaths {
        self.by_folded_path.get_or_init(|| {
            let mut paths = FoldedPaths::new();
            for path in self.members.keys() {
                paths.entry(folded(path)).or_default().push(path.clone());
            }
            paths
        })
    }

    /// The members whose paths differ from `path` at most in case.
    fn spellings_of(&self, path: &Path) -> &[PathBuf] {
        self.by_folded_path().get(&folded(path)).map_or(&[], Vec::as_slice)
    }

    /// Finds the member with this path, or else the only one that has it in another case.
    pub(super) fn find(&self, path: &Path) -> io::Result<ArchivedFile> {
        if let Some(member) = self.members.get(&*composed(path)) {
            return Ok(*member);
        }
        match self.spellings_of(path) {
            [only] if path.to_str().is_some() => Ok(self.members[only]),
            [first, second, ..] => Err(NearMiss::error(format!(
                "the archive has both {:?} and {:?}; ask for one in its exact case",
                first.min(second),
                first.max(second),
            ))),
            _ => {
                let exists = |path: &Path| !self.spellings_of(path).is_empty();
                Err(self.blame_top_folder(path, exists).unwrap_or_else(not_found))
            }
        }
    }

    /// Returns an error that names the top folder, if the missing `path` exists inside that folder.
    ///
    /// The folder is not stripped automatically, because it may be meant: an archive that holds only
    /// `french/menu.txt` must not replace `menu.txt`.
    fn blame_top_folder(&self, path: &Path, exists: impl Fn(&Path) -> bool) -> Option<io::Error> {
        let top = self.top_folder.as_ref().filter(|top| exists(&join(top, path)))?;
        let message = format!(
            "the archive has {path:?} only inside its folder {top:?}; to use that folder as the \
             root, wrap the archive in `Subfolder::new(archive, {top:?})`"
        );
        // If a lower layer has the file, the load succeeds and nobody sees the error.
        if !self.has_warned_of_top_folder.swap(true, Ordering::Relaxed) {
            log::warn!("{message}");
        }
        Some(NearMiss::error(message))
    }

    /// The members at any depth under `folder`, whatever the case of their paths.
    fn members_under(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        let mut start = folded(folder);
        if !start.is_empty() {
            start.push('/');
        }
        let later = self.by_folded_path().range(start.clone()..);
        later.take_while(move |(key, _)| key.starts_with(&start)).flat_map(|(_, paths)| paths)
    }

    pub(super) fn list(&self, folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
        let depth = folder.iter().count();
        let mut inside: Vec<&PathBuf> = self.members_under(folder).collect();
        if inside.is_empty() && depth > 0 && !self.folders.contains(Path::new(&folded(folder))) {
            let exists = |folder: &Path| self.members_under(folder).next().is_some();
            return Err(self.blame_top_folder(folder, exists).unwrap_or_else(no_such_folder));
        }

        // As for a file, the exact spelling wins over the others.
        let exact = composed(folder);
        if inside.iter().any(|path| path.starts_with(&exact)) {
            inside.retain(|path| path.starts_with(&exact));
        }
        let as_asked = |path: &PathBuf| folder.iter().chain(path.iter().skip(depth)).collect();
        let files = inside.into_iter().map(as_asked);
        Ok(files.filter(|path: &PathBuf| is_listed_in(path, folder, recursive)).collect())
    }

    pub(super) fn read_into(
        &self,
        member: ArchivedFile,
        limit: u64,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut archive = self.archive.clone();
        let mut file = archive.by_index(member.index)?;
        let method = file.compression();
        let explain = |error: io::Error| name_if_unsupported(method).unwrap_or(error);
        file.by_ref().take(limit.min(member.size)).read_to_end(bytes).map_err(explain)?;
        // The `zip` crate verifies the checksum in the read that finds the end.
        if limit >= member.size && file.read(&mut [0]).map_err(explain)? > 0 {
            return Err(inflates_past(member.size));
        }
        Ok(())
    }

    pub(super) fn open_stream(&self, member: ArchivedFile) -> io::Result<FileStream> {
        let mut archive = self.archive.clone();
        // This also refuses an entry that is encrypted.
        let file = archive.by_index(member.index)?;
        let start = file.data_start().ok_or(io::ErrorKind::InvalidData)?;
        let data = self.bytes.part(start, file.compressed_size());
        let (size, crc32) = (member.size, file.crc32());
        let inflated: Box<dyn Read + Send> = match file.compression() {
            CompressionMethod::STORE => {
                return Ok(FileStream::seekable(CheckedReader::new(data, size, crc32), size));
            }
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(data)),
            CompressionMethod::DEFLATE64 => Box::new(Deflate64Decoder::new(data)),
            // This fails, unless another crate in the build has enabled the method in `zip`.
            _ => {
                let mut bytes = Vec::new();
                self.read_into(member, u64::MAX, &mut bytes)?;
                Box::new(io::Cursor::new(bytes))
            }
        };
        Ok(FileStream::sequential(CheckedReader::new(inflated, size, crc32), Some(size)))
    }
}

/// The `zip` crate reports an unsupported compression method only by its number.
fn name_if_unsupported(method: CompressionMethod) -> Option<io::Error> {
    let message = format!(
        "it is compressed with {method}, which is not supported; zip it again with Deflate"
    );
    let is_supported = SUPPORTED_COMPRESSION_METHODS.contains(&method);
    (!is_supported).then(|| io::Error::new(io::ErrorKind::Unsupported, message))
}

/// Returns the folder at the archive's root, if there is exactly one. Files beside the folder, such as a readme, do
/// not count, and nor do hidden folders.
fn only_top_folder<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Option<PathBuf> {
    let tops = files.filter_map(|file| file.parent()?.iter().next());
    let mut tops = tops.filter(|name| !is_hidden(name));
    let first = tops.next()?;
    tops.all(|name| name == first).then(|| first.into())
}

/// The path in Unicode's composed form. macOS stores an accent apart from its letter.
fn composed(path: &Path) -> Cow<'_, Path> {
    match path.to_str() {
        Some(text) if !text.is_ascii() => Cow::Owned(String::from_iter(text.nfc()).into()),
        _ => Cow::Borrowed(path),
    }
}

/// One spelling for all the paths that differ only in case, normal form or kind of separator.
fn folded(path: &Path) -> String {
    let text = fold_spelling(&path.to_string_lossy());
    if cfg!(windows) { text.replace('\\', "/") } else { text }
}
