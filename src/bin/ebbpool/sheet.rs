//! The contact sheet: a square grid of thumbnails, in the order of the report.

use std::io::{self, Cursor};
use std::path::Path;

use ebbpool::assets::Image;
use image::{ImageBuffer, ImageFormat, Rgba, RgbaImage, imageops};

const LARGEST_SHEET: u32 = 2560;
const LARGEST_CELL: u32 = 128;
/// The cells alternate between these two colours, so that each picture's extent and transparency show.
const BACKGROUNDS: [Rgba<u8>; 2] = [Rgba([58, 60, 66, 255]), Rgba([74, 77, 84, 255])];

fn columns(count: usize) -> u32 {
    ((count as f64).sqrt().ceil() as u32).max(1)
}

pub fn cell_side(count: usize) -> u32 {
    (LARGEST_SHEET / columns(count)).clamp(1, LARGEST_CELL)
}

/// A copy of the image, shrunk if necessary to fit a square of `side` pixels.
pub fn thumbnail(image: &Image, side: u32) -> RgbaImage {
    let (width, height): (u32, u32) = (image.width(), image.height());
    let scale = (f64::from(side) / f64::from(width.max(height))).min(1.0);
    let [new_width, new_height] = [width, height].map(|old| (f64::from(old) * scale).ceil() as u32);
    let view: ImageBuffer<Rgba<u8>, &[u8]> =
        ImageBuffer::from_raw(width, height, image.pixels()).expect("an image has all its pixels");
    imageops::thumbnail(&view, new_width.min(side), new_height.min(side))
}

pub fn write(path: &Path, thumbnails: &[&RgbaImage], side: u32) -> io::Result<()> {
    let columns: u32 = columns(thumbnails.len());
    let rows = (thumbnails.len() as u32).div_ceil(columns).max(1);
    let mut sheet = RgbaImage::from_fn(columns * side, rows * side, |x, y| {
        BACKGROUNDS[(x / side + y / side) as usize % 2]
    });
    for (thumbnail, place) in thumbnails.iter().zip(0..) {
        let x: u32 = place % columns * side + (side - thumbnail.width()) / 2;
        let y: u32 = place / columns * side + (side - thumbnail.height()) / 2;
        imageops::overlay(&mut sheet, *thumbnail, x.into(), y.into());
    }
    let mut file: Cursor<Vec<u8>> = Cursor::default();
    sheet.write_to(&mut file, ImageFormat::Png).map_err(io::Error::other)?;
    std::fs::write(path, file.into_inner())
}
