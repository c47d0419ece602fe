//! The transparent grey of a PNG that has fewer than 8 bits per pixel.

use image::RgbaImage;

use super::ends::{array_at, png_chunks};

// Offsets in the file, of fields of the `IHDR` chunk.
const BIT_DEPTH: usize = 24;
const COLOUR_TYPE: usize = 25;
const GREY: u8 = 0;

/// Clears the alpha of the pixels that have the grey level named in the `tRNS` chunk.
///
/// Only the low bits of that level count, as many as a pixel has. Pillow sets the others too, and the
/// `png` crate compares the whole byte, so it finds no pixel that matches.
pub(super) fn apply_transparent_grey(bytes: &[u8], image: &mut RgbaImage) {
    let (Some(&depth @ (1 | 2 | 4)), Some(&GREY)) = (bytes.get(BIT_DEPTH), bytes.get(COLOUR_TYPE))
    else {
        return;
    };
    let mut before_pixels = png_chunks(bytes).take_while(|(kind, _)| kind != b"IDAT");
    let chunk = before_pixels.find(|(kind, _)| kind == b"tRNS");
    let Some([_, level]) = chunk.and_then(|(_, data)| array_at(data, 0)) else { return };

    let white: u8 = (1 << depth) - 1;
    let transparent = (level & white) * (u8::MAX / white);
    for pixel in image.pixels_mut().filter(|pixel| pixel[0] == transparent) {
        pixel[3] = 0;
    }
}
