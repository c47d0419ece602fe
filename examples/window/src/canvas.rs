//! Paints a draw list into the window, a band of rows for each rayon job.

use std::num::NonZeroU32;
use std::rc::Rc;

use ebbpool::Borrowed;
use ebbpool::assets::Image;
use rayon::prelude::*;
use softbuffer::{Context, SoftBufferError, Surface};
use winit::dpi::PhysicalSize;
use winit::window::Window;

const BAND_ROWS: usize = 16;
const SHALLOW: [u8; 3] = [0x3a, 0xb5, 0xcf];
const DEEP: [u8; 3] = [0x08, 0x33, 0x5c];

/// An image, and the pixel of its centre.
pub struct Quad<'frame> {
    pub image: Borrowed<'frame, Image>,
    pub centre: [f32; 2],
}

/// It is not `Send`, and a scene may hold it all the same.
pub struct Canvas(Surface<Rc<Window>, Rc<Window>>);

impl Canvas {
    pub fn new(window: Rc<Window>) -> Result<Self, SoftBufferError> {
        Surface::new(&Context::new(window.clone())?, window).map(Self)
    }

    pub fn size(&self) -> PhysicalSize<u32> {
        self.0.window().inner_size()
    }

    pub fn present(&mut self, quads: &[Quad<'_>]) -> Result<(), SoftBufferError> {
        let size: PhysicalSize<u32> = self.size();
        let (Some(width), Some(height)) =
            (NonZeroU32::new(size.width), NonZeroU32::new(size.height))
        else {
            return Ok(());
        };
        self.0.resize(width, height)?;
        let (mut buffer, width) = (self.0.buffer_mut()?, size.width as usize);
        buffer.par_chunks_mut(width).with_min_len(BAND_ROWS).enumerate().for_each(|(y, row)| {
            let water: u32 = u32::from_be_bytes([0, SHALLOW[0], SHALLOW[1], SHALLOW[2]]);
            row.fill(blend(water, DEEP, y as u32 * 255 / size.height));
            quads.iter().for_each(|quad| paint_row(row, y as i64, quad));
        });
        buffer.present()
    }
}

fn paint_row(row: &mut [u32], y: i64, Quad { image, centre }: &Quad<'_>) {
    let (width, height): (i64, i64) = (image.width().into(), image.height().into());
    let (left, line): (i64, i64) =
        (centre[0] as i64 - width / 2, y - (centre[1] as i64 - height / 2));
    if !(0..height).contains(&line) {
        return;
    }
    let texels: &[u8] = &image.pixels()[(line * width * 4) as usize..][..width as usize * 4];
    for (x, texel) in (left..).zip(texels.chunks_exact(4)) {
        if let Some(pixel) = usize::try_from(x).ok().and_then(|x| row.get_mut(x)) {
            *pixel = blend(*pixel, [texel[0], texel[1], texel[2]], texel[3].into());
        }
    }
}

fn blend(below: u32, above: [u8; 3], alpha: u32) -> u32 {
    let channel = |index: usize| -> u32 {
        let below: u32 = below.to_be_bytes()[index + 1].into();
        (u32::from(above[index]) * alpha + below * (255 - alpha)) / 255
    };
    channel(0) << 16 | channel(1) << 8 | channel(2)
}
