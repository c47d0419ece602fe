//! Textures, and the window's pixels that they are painted on.

use std::rc::Rc;

use ebbpool::assets::{BoxError, Image};
use softbuffer::{Buffer, Context, Surface};
use winit::window::Window;

/// What a GPU would keep: rows of pixels in the window's own format.
pub struct Texture(Vec<Vec<u32>>);

impl Texture {
    pub fn upload(image: Image) -> Result<Self, BoxError> {
        let texel = |rgba: &[u8]| u32::from_be_bytes([rgba[3], rgba[0], rgba[1], rgba[2]]);
        let rows = image.pixels().chunks(image.width() as usize * 4);
        Ok(Self(rows.map(|row| row.chunks(4).map(texel).collect()).collect()))
    }
}

/// The window's surface, and the pixels to show on it. A canvas is not `Send`, but a scene can hold one, because scenes
/// need not be `Send`.
pub struct Canvas(Surface<Rc<Window>, Rc<Window>>, Vec<u32>);

impl Canvas {
    pub const SIZE: [usize; 2] = [900, 380];

    pub fn new(window: Rc<Window>) -> Result<Self, softbuffer::SoftBufferError> {
        let mut surface = Surface::new(&Context::new(window.clone())?, window)?;
        let [width, height] = Self::SIZE.map(|side| (side as u32).try_into().expect("it is not 0"));
        surface.resize(width, height)?;
        Ok(Self(surface, vec![0; Self::SIZE[0] * Self::SIZE[1]]))
    }

    /// Covers each pixel with the ARGB colour that `colour` gives for its column and row.
    pub fn wash(&mut self, colour: impl Fn(usize, usize) -> u32) {
        for (at, pixel) in self.1.iter_mut().enumerate() {
            blend(pixel, colour(at % Self::SIZE[0], at / Self::SIZE[0]));
        }
    }

    /// `centre` is in fractions of the window.
    pub fn paint(&mut self, Texture(rows): &Texture, centre: [f32; 2]) {
        let [x, y]: [isize; 2] =
            [0, 1].map(|axis| (centre[axis] * Self::SIZE[axis] as f32) as isize);
        let places = |from: isize, len: usize| (from - len as isize / 2..).map(|at| at as usize);
        for (y, row) in places(y, rows.len()).zip(rows).filter(|it| it.0 < Self::SIZE[1]) {
            let inside = places(x, row.len()).zip(row).filter(|it| it.0 < Self::SIZE[0]);
            inside.for_each(|(x, texel)| blend(&mut self.1[y * Self::SIZE[0] + x], *texel));
        }
    }

    pub fn present(&mut self) -> Result<(), softbuffer::SoftBufferError> {
        let mut buffer: Buffer<'_, _, _> = self.0.buffer_mut()?;
        buffer.copy_from_slice(&self.1);
        buffer.present()
    }
}

fn blend(pixel: &mut u32, argb: u32) {
    let mix =
        |shift: u32| (argb >> shift & 255) * (argb >> 24) + (*pixel >> shift & 255) * (!argb >> 24);
    *pixel = [16, 8, 0].map(|shift| (mix(shift) / 255) << shift).iter().sum();
}
