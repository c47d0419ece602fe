//! A file that the program reads a piece at a time.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

trait ReadSeek: Read + Seek + Send {}

impl<R: Read + Seek + Send> ReadSeek for R {}

enum StreamReader {
    Seekable(Box<dyn ReadSeek>),
    Sequential(Box<dyn Read + Send>),
}

/// An open file, from [`Assets::open_stream`](crate::assets::Assets::open_stream).
///
/// A stream borrows nothing, so it can move to another thread and outlive the service. It is not
/// buffered: wrap it in a [`BufReader`](io::BufReader) if you make many small reads.
///
/// If the stream is not [seekable](Self::is_seekable), every method of [`Seek`] fails with
/// [`io::ErrorKind::Unsupported`].
///
/// ```
/// use std::io::{Cursor, Read, Seek, SeekFrom};
///
/// use ebbpool::assets::FileStream;
///
/// let mut stream = FileStream::seekable(Cursor::new("intro, loop"), 11);
/// stream.seek(SeekFrom::End(-4))?;
/// assert_eq!(std::io::read_to_string(stream)?, "loop");
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct FileStream {
    /// The mutex is here only to make the stream `Sync`, which audio decoders require.
    reader: Mutex<StreamReader>,
    size: Option<u64>,
}

impl FileStream {
    /// Wraps a reader that can seek. `size` is the file's length in bytes.
    #[must_use]
    pub fn seekable(reader: impl Read + Seek + Send + 'static, size: u64) -> Self {
        Self { reader: Mutex::new(StreamReader::Seekable(Box::new(reader))), size: Some(size) }
    }

    /// Wraps a reader that can only go from start to end. `size` is the file's length in bytes, if it is known.
    #[must_use]
    pub fn sequential(reader: impl Read + Send + 'static, size: Option<u64>) -> Self {
        Self { reader: Mutex::new(StreamReader::Sequential(Box::new(reader))), size }
    }

    /// Returns whether the stream can seek. Of the built-in sources' files, only a compressed entry
    /// of a zip archive cannot.
    #[must_use]
    pub fn is_seekable(&self) -> bool {
        matches!(
            *self.reader.lock().unwrap_or_else(PoisonError::into_inner),
            StreamReader::Seekable(_)
        )
    }

    /// Returns the length in bytes that the file had when it was opened, if its source knows that. All of the built-in
    /// sources do.
    #[must_use]
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    fn reader(&mut self) -> &mut StreamReader {
        self.reader.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for FileStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.reader() {
            StreamReader::Seekable(reader) => reader.read(buffer),
            StreamReader::Sequential(reader) => reader.read(buffer),
        }
    }
}

impl Seek for FileStream {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        match self.reader() {
            StreamReader::Seekable(reader) => reader.seek(target),
            StreamReader::Sequential(_) => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "this stream cannot seek; if the file is in a zip archive, store it without compression",
            )),
        }
    }
}

impl fmt::Debug for FileStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("FileStream")
            .field("size", &self.size)
            .field("is_seekable", &self.is_seekable())
            .finish_non_exhaustive()
    }
}
