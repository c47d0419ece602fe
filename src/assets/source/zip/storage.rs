//! Readers that share one archive's bytes, each with its own position.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

/// An archive's bytes, which any number of threads can read at once.
pub(super) enum Storage {
    File(File),
    Memory(Box<dyn AsRef<[u8]> + Send + Sync>),
    /// The bytes of one window, followed by other bytes.
    Joined(Window, Vec<u8>),
}

impl Storage {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (bytes, offset): (&[u8], u64) = match self {
            #[cfg(unix)]
            Self::File(file) => return std::os::unix::fs::FileExt::read_at(file, buffer, offset),
            #[cfg(windows)]
            Self::File(file) => {
                return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
            }
            #[cfg(not(any(unix, windows)))]
            Self::File(_) => return Err(io::ErrorKind::Unsupported.into()),
            Self::Memory(bytes) => ((**bytes).as_ref(), offset),
            Self::Joined(head, _) if offset < head.len => return head.read_at(buffer, offset),
            Self::Joined(head, tail) => (tail, offset - head.len),
        };
        bytes.get(usize::try_from(offset).unwrap_or(usize::MAX)..).unwrap_or_default().read(buffer)
    }
}

/// A reader of a range of the storage.
#[derive(Clone)]
pub(super) struct Window {
    storage: Arc<Storage>,
    start: u64,
    len: u64,
    /// Relative to `start`.
    position: u64,
}

impl Window {
    pub(super) fn new(storage: Storage, len: u64) -> Self {
        Self { storage: Arc::new(storage), start: 0, len, position: 0 }
    }

    /// A window on `len` bytes of this one, or on as many of them as there are.
    pub(super) fn part(&self, start: u64, len: u64) -> Self {
        let start = start.min(self.len);
        let len = len.min(self.len - start);
        Self { storage: self.storage.clone(), start: self.start + start, len, position: 0 }
    }

    /// A window on the first `kept` bytes of this one, followed by `ending`.
    pub(super) fn with_ending(&self, kept: u64, ending: Vec<u8>) -> Self {
        let head = self.part(0, kept);
        let len = head.len + ending.len() as u64;
        Self::new(Storage::Joined(head, ending), len)
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let count = self.len.saturating_sub(position).min(buffer.len() as u64) as usize;
        if count == 0 {
            return Ok(0);
        }
        self.storage.read_at(&mut buffer[..count], self.start + position)
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Window {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A buffered window that can be cloned, as `ZipArchive` requires. A clone has its own buffer.
pub(super) struct BufferedWindow(BufReader<Window>);

impl BufferedWindow {
    pub(super) fn new(bytes: Window) -> Self {
        Self(BufReader::new(bytes))
    }
}

impl Clone for BufferedWindow {
    fn clone(&self) -> Self {
        Self::new(self.0.get_ref().clone())
    }
}

impl Read for BufferedWindow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for BufferedWindow {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        // `BufReader::seek` discards the buffer, so short moves use `seek_relative`, which keeps it.
        let here = self.0.stream_position()?;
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
