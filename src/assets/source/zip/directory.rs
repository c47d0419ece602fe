//! Parses the central directory, which is an archive's table of contents.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};

use super::storage::{BufferedWindow, Window};

/// Opens the archive with all its entries.
///
/// Without the zip64 extension, an archive states its number of entries in 16 bits. Some macOS tools
/// let that number wrap around, and the `zip` crate would stop after that many. Such an archive is
/// parsed again, with end records that give the true number.
pub(super) fn open_archive(bytes: Window) -> io::Result<ZipArchive<BufferedWindow>> {
    let archive = ZipArchive::new(BufferedWindow::new(bytes.clone()))?;
    let mut offset: u64 = archive.offset();
    let mut start: u64 = archive.central_directory_start();
    if archive.is_empty() {
        // The count may have wrapped to exactly zero. The `zip` crate then places the directory at
        // the end record, without subtracting the directory's size.
        let size = stated_directory_size(&bytes, start).unwrap_or(0);
        offset = offset.saturating_sub(size);
        start = start.saturating_sub(size);
    }
    let (count, end) = count_entries(bytes.clone(), start)?;
    if count <= u64::from(u16::MAX) || count == archive.len() as u64 {
        return Ok(archive);
    }

    let records = zip64_end_records(count, start.saturating_sub(offset), end - start);
    let config = Config { archive_offset: ArchiveOffset::Known(offset) };
    Ok(ZipArchive::with_config(config, BufferedWindow::new(bytes.with_ending(end, records)))?)
}

/// Reads the directory's size from the classic end record, if one begins at `record`.
fn stated_directory_size(bytes: &Window, record: u64) -> Option<u64> {
    let mut fields = [0; 16];
    bytes.part(record, fields.len() as u64).read_exact(&mut fields).ok()?;
    Some(u32::from_le_bytes(*fields.strip_prefix(b"PK\x05\x06")?.last_chunk()?).into())
}

/// Returns the number of entries in the directory that begins at `start`, and where they end.
fn count_entries(mut bytes: Window, start: u64) -> io::Result<(u64, u64)> {
    const HEADER_BYTES: usize = 46;
    /// The offsets of the lengths of the name, extra fields and comment, which follow the header.
    const LENGTHS: [usize; 3] = [28, 30, 32];

    bytes.seek(SeekFrom::Start(start))?;
    let mut reader = BufReader::new(bytes);
    let mut count: u64 = 0;
    let mut end: u64 = start;
    let mut header = [0; HEADER_BYTES];
    loop {
        match reader.read_exact(&mut header) {
            Ok(()) if header.starts_with(b"PK\x01\x02") => {}
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            _ => return Ok((count, end)),
        }
        let length_at = |at: usize| u32::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let rest: u32 = LENGTHS.into_iter().map(length_at).sum();
        reader.seek_relative(rest.into())?;
        count += 1;
        end += HEADER_BYTES as u64 + u64::from(rest);
    }
}

/// The three records that end a zip64 archive whose directory has this many entries, start and size.
fn zip64_end_records(count: u64, start: u64, size: u64) -> Vec<u8> {
    let fields: [&[u8]; 15] = [
        // The zip64 end record: its remaining length, two versions, two disk numbers, the directory.
        b"PK\x06\x06",
        &44_u64.to_le_bytes(),
        &[45, 0, 45, 0],
        &[0; 8],
        &count.to_le_bytes(),
        &count.to_le_bytes(),
        &size.to_le_bytes(),
        &start.to_le_bytes(),
        // The locator: the disk and offset of the record above, and the number of disks.
        b"PK\x06\x07\0\0\0\0",
        &(start + size).to_le_bytes(),
        &1_u32.to_le_bytes(),
        // The classic end record. Fields of all ones refer to the zip64 record. It has no comment.
        b"PK\x05\x06",
        &[0; 4],
        &[0xFF; 12],
        &[0; 2],
    ];
    fields.concat()
}
