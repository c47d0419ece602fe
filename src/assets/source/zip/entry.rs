//! Streams one entry. The `zip` crate's own readers borrow the archive, so a stream cannot own one.

use std::io::{self, Read, Seek, SeekFrom};

use flate2::Crc;

/// Checks the bytes of an entry against the size and checksum that the archive states for it.
pub(super) struct CheckedReader<R> {
    reader: R,
    size: u64,
    crc32: u32,
    position: u64,
    /// The checksum of the bytes before `position`. `None` after a seek to anywhere but the start.
    running: Option<Crc>,
}

impl<R> CheckedReader<R> {
    pub(super) fn new(reader: R, size: u64, crc32: u32) -> Self {
        Self { reader, size, crc32, position: 0, running: Some(Crc::new()) }
    }
}

impl<R: Read> Read for CheckedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let count = self.reader.read(buffer)?;
        self.position += count as u64;
        if let Some(running) = &mut self.running {
            running.update(&buffer[..count]);
        }

        if count > 0 && self.position > self.size {
            return Err(inflates_past(self.size));
        }
        let is_short = count == 0 && self.position < self.size;
        let has_wrong_sum = self.position == self.size
            && self.running.as_ref().is_some_and(|running| running.sum() != self.crc32);
        if is_short || has_wrong_sum {
            let message = "the file does not match its size or checksum: the archive is damaged, \
                           or has changed on disk since the file was opened";
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok(count)
    }
}

impl<R: Seek> Seek for CheckedReader<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = self.reader.seek(target)?;
        if position != self.position {
            self.position = position;
            self.running = (position == 0).then(Crc::new);
        }
        Ok(position)
    }
}

pub(super) fn inflates_past(size: u64) -> io::Error {
    let message = format!("it inflates past its stated size of {size} bytes");
    io::Error::new(io::ErrorKind::InvalidData, message)
}
