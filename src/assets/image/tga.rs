//! Gives a TGA the alpha that its file declares. `image` looks only at the depth: it always treats a
//! pixel's fourth byte as alpha, and never the top bit of a 16-bit pixel.

use std::io::{Cursor, Read};

use image::codecs::tga::TgaDecoder;
use image::{DynamicImage, ImageDecoder, ImageResult, RgbaImage};

use super::ends::array_at;

const HEADER_BYTES: usize = 18;
// Offsets in the header.
const ID_LENGTH: usize = 0;
const KIND: usize = 2;
const PALETTE_LENGTH: usize = 5;
const PALETTE_DEPTH: usize = 7;
const DEPTH: usize = 16;
const DESCRIPTOR: usize = 17;

const ALPHA_BITS: u8 = 0x0F;
// Values of the two low bits of the image kind. The bit of value 8 marks run-length encoding.
const PALETTED: u8 = 1;
const GREY: u8 = 3;

/// The header, or zeros if the file is too short to have one. The decoder reports that case.
fn header_of(bytes: &[u8]) -> [u8; HEADER_BYTES] {
    array_at(bytes, 0).unwrap_or_default()
}

fn kind_of(header: &[u8]) -> u8 {
    header[KIND] & 3
}

fn colour_depth(header: &[u8]) -> u8 {
    header[if kind_of(header) == PALETTED { PALETTE_DEPTH } else { DEPTH }]
}

/// Creates a decoder, with the header's count of alpha bits changed to the one that `image` expects
/// at the file's depth.
pub(super) fn decoder(bytes: &[u8]) -> ImageResult<impl ImageDecoder> {
    let mut header: [u8; HEADER_BYTES] = header_of(bytes);
    let alpha_bits: u8 = match (kind_of(&header), colour_depth(&header)) {
        (GREY, 16) | (_, 32) => 8,
        _ => 0,
    };
    header[DESCRIPTOR] = header[DESCRIPTOR] & !ALPHA_BITS | alpha_bits;
    let start = Cursor::new(header).take(if bytes.len() < HEADER_BYTES { 0 } else { u64::MAX });
    TgaDecoder::new(start.chain(bytes.get(HEADER_BYTES..).unwrap_or_default()))
}

/// Whether the extension area declares alpha. `None` if the file has no extension area, as in TGA version 1.
fn extension_declares_alpha(bytes: &[u8]) -> Option<bool> {
    const ATTRIBUTE_TYPE: usize = 494;

    let before_signature: &[u8] = bytes.strip_suffix(b"TRUEVISION-XFILE.\0")?;
    let start = u32::from_le_bytes(array_at(bytes, before_signature.len().checked_sub(8)?)?);
    let area: &[u8] = bytes.get(start as usize..).filter(|_| start > 0)?;
    // 0 is no alpha, 1 and 2 are undefined data, and 3 and 4 are alpha.
    Some(*area.get(ATTRIBUTE_TYPE)? >= 3)
}

pub(super) fn apply_declared_alpha(bytes: &[u8], image: &mut RgbaImage) -> ImageResult<()> {
    let header: [u8; HEADER_BYTES] = header_of(bytes);
    let (kind, depth): (u8, u8) = (kind_of(&header), colour_depth(&header));
    // A palette with 32-bit entries counts as declaring alpha.
    let is_declared = header[DESCRIPTOR] & ALPHA_BITS > 0 || (kind, depth) == (PALETTED, 32);
    if !extension_declares_alpha(bytes).unwrap_or(is_declared) {
        image.pixels_mut().for_each(|pixel| pixel[3] = u8::MAX);
    } else if depth == 16 && kind != GREY {
        let (top_bits, channel): (RgbaImage, usize) = top_bits(bytes.to_vec())?;
        for (pixel, top) in image.pixels_mut().zip(top_bits.pixels()) {
            pixel[3] = if top[channel] >= 0x80 { u8::MAX } else { 0 };
        }
    }
    Ok(())
}

/// Recovers the alpha bits of a 16-bit file, by altering the file and decoding it again. Returns an
/// image, and the index of the channel whose top bit is each pixel's alpha bit.
fn top_bits(mut file: Vec<u8>) -> ImageResult<(RgbaImage, usize)> {
    let channel: usize = if kind_of(&file) == PALETTED {
        let entries = u16::from_le_bytes([file[PALETTE_LENGTH], file[PALETTE_LENGTH + 1]]);
        let start = HEADER_BYTES + usize::from(file[ID_LENGTH]);
        let palette = file[start..].chunks_exact_mut(2).take(entries.into());
        palette.for_each(|entry| entry.fill(if entry[1] >= 0x80 { u8::MAX } else { 0 }));
        0
    } else {
        // Decoded as grey with alpha, each pixel's high byte becomes the alpha channel.
        file[KIND] |= GREY;
        3
    };
    Ok((DynamicImage::from_decoder(decoder(&file)?)?.into_rgba8(), channel))
}
