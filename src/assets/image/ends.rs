//! Finds where an image file should end.

use image::ImageFormat;

/// Returns whether the file is truncated. The decoders do not always notice, because each stops
/// reading after the last pixel of the first frame.
pub(super) fn is_cut_off(bytes: &[u8], format: ImageFormat) -> bool {
    let end: Option<usize> = match format {
        ImageFormat::Png => return !png_chunks(bytes).any(|(kind, _)| kind == *b"IEND"),
        ImageFormat::Jpeg => jpeg_end(bytes),
        ImageFormat::Gif => gif_end(bytes),
        ImageFormat::WebP => webp_end(bytes),
        // BMP and TGA mark no end that can be trusted. Their decoders report missing pixels.
        _ => return false,
    };
    end.is_none_or(|end| end > bytes.len())
}

const PNG_SIGNATURE_BYTES: usize = 8;
/// A chunk's length, type and checksum.
const PNG_CHUNK_OVERHEAD: usize = 12;

/// The type and data of each chunk of a PNG, up to the first chunk that is incomplete.
pub(super) fn png_chunks(bytes: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    let mut rest = bytes.get(PNG_SIGNATURE_BYTES..).unwrap_or_default();
    std::iter::from_fn(move || {
        let length = u32::from_be_bytes(array_at(rest, 0)?) as usize;
        let (chunk, after) = rest.split_at_checked(length.checked_add(PNG_CHUNK_OVERHEAD)?)?;
        rest = after;
        Some((array_at(chunk, 4)?, &chunk[8..][..length]))
    })
}

/// Steps over whole segments, since a thumbnail inside one has an end marker of its own.
fn jpeg_end(bytes: &[u8]) -> Option<usize> {
    const MARKER: u8 = 0xFF;
    const END_OF_IMAGE: u8 = 0xD9;

    let mut at: usize = 0;
    loop {
        at += bytes.get(at..)?.iter().position(|&byte| byte == MARKER)? + 1;
        match *bytes.get(at)? {
            END_OF_IMAGE => return Some(at + 1),
            // An escaped 0xFF, padding, or a marker with no segment, such as a restart.
            0x00 | MARKER | 0x01 | 0xD0..=0xD8 => {}
            _ => at += 1 + usize::from(u16::from_be_bytes(array_at(bytes, at + 1)?)),
        }
    }
}

fn gif_end(bytes: &[u8]) -> Option<usize> {
    const EXTENSION: u8 = 0x21;
    const FRAME: u8 = 0x2C;
    /// The graphic control extension, which a frame must follow.
    const CONTROL: u8 = 0xF9;

    let palette_bytes = |flags: u8| -> usize {
        match flags & 0x80 {
            0 => 0,
            _ => 3 << ((flags & 0x07) + 1),
        }
    };
    let mut at: usize = 13 + palette_bytes(*bytes.get(10)?);
    let mut has_frame = false;
    loop {
        // Other programs accept a file that lacks only its trailer.
        if at == bytes.len() && has_frame {
            return Some(at);
        }
        has_frame =
            bytes.get(at) == Some(&FRAME) || (has_frame && bytes.get(at + 1) != Some(&CONTROL));
        at += match *bytes.get(at)? {
            EXTENSION => 2,
            // The descriptor, its palette, and the LZW code size.
            FRAME => 10 + palette_bytes(*bytes.get(at + 9)?) + 1,
            // The trailer, or damage that is for the decoder to judge.
            _ => return Some(at + 1),
        };
        while let length @ 1.. = *bytes.get(at)? {
            at += 1 + usize::from(length);
        }
        at += 1;
    }
}

fn webp_end(bytes: &[u8]) -> Option<usize> {
    const RIFF_HEADER_BYTES: usize = 8;

    (u32::from_le_bytes(array_at(bytes, 4)?) as usize).checked_add(RIFF_HEADER_BYTES)
}

pub(super) fn array_at<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
