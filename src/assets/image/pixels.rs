//! A decoded image.

use std::fmt;

use image::RgbaImage;

use super::decode::{BYTES_PER_PIXEL, DEFAULT_LIMIT, OpenedImage};
use super::error::ImageError;

/// A decoded image: 8-bit RGBA, with straight alpha.
///
/// ```
/// use ebbpool::assets::{Image, ImageError};
///
/// let tga = [0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 24, 0, 30, 20, 10];
/// assert_eq!(Image::decode(&tga)?.into_pixels(), [10, 20, 30, 255]);
/// # Ok::<(), ImageError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    width: u32,
    height: u32,
    pixels: Vec<u8>,
}

impl Image {
    /// Decodes a PNG, JPEG, GIF, BMP, TGA or WebP file. The content decides which it is.
    ///
    /// An animation gives its first frame, and 16-bit channels are rounded. Colour profiles, gamma
    /// and EXIF orientation are ignored; a load can apply the orientation with
    /// [`ImageSettings`](super::ImageSettings).
    ///
    /// # Errors
    /// If the file is empty, in an unsupported format, cut off or damaged, or if its header gives a size over 1 GiB as
    /// RGBA8.
    pub fn decode(bytes: &[u8]) -> Result<Self, ImageError> {
        OpenedImage::new(bytes, DEFAULT_LIMIT)?.read(false).map(Self::from_rgba)
    }

    /// Creates an image from [pixels](Self::pixels), for a loader of another format. Returns `None`
    /// unless there are exactly `width * height * 4` bytes.
    ///
    /// ```
    /// use ebbpool::assets::Image;
    ///
    /// assert_eq!(Image::from_pixels(2, 1, vec![255; 8]).unwrap().width(), 2);
    /// assert!(Image::from_pixels(2, 1, vec![255; 6]).is_none());
    /// ```
    #[must_use]
    pub fn from_pixels(width: u32, height: u32, pixels: Vec<u8>) -> Option<Self> {
        let size = (u64::from(width) * u64::from(height)).checked_mul(BYTES_PER_PIXEL)?;
        (size == pixels.len() as u64).then_some(Self { width, height, pixels })
    }

    pub(super) fn from_rgba(rgba: RgbaImage) -> Self {
        Self { width: rgba.width(), height: rgba.height(), pixels: rgba.into_raw() }
    }

    /// The width in pixels.
    #[must_use]
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The height in pixels.
    #[must_use]
    pub fn height(&self) -> u32 {
        self.height
    }

    /// Four bytes a pixel, row by row from the top left, with no padding.
    #[must_use]
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// Returns the pixels without copying them.
    #[must_use]
    pub fn into_pixels(self) -> Vec<u8> {
        self.pixels
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image")
            .field("width", &self.width)
            .field("height", &self.height)
            .finish_non_exhaustive()
    }
}
