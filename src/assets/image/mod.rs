//! Decodes an image file to RGBA8.

mod ends;

use std::error::Error;
use std::fmt;
use std::io::{self, Cursor};

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbaImage};

use self::ends::{array_at, is_cut_off};
use super::{BoxError, LoadContext, Loader};

const BYTES_PER_PIXEL: u64 = 4;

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

/// Why a file did not become an [`Image`].
///
/// ```
/// use ebbpool::assets::{Image, ImageError};
///
/// assert!(matches!(Image::decode(b"GIF89a"), Err(ImageError::CutOff)));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum ImageError {
    /// The file has no bytes.
    Empty,
    /// The content is in none of the supported formats.
    UnknownFormat,
    /// The file ends before its format says that it should.
    CutOff,
    /// The header gives a size that is over the limit.
    #[non_exhaustive]
    TooLarge {
        /// The width in the header, in pixels.
        width: u32,
        /// The height in the header, in pixels.
        height: u32,
        /// The limit, in bytes of RGBA8.
        limit: u64,
    },
    /// The content is damaged, or uses a part of its format that the decoder lacks.
    Invalid(BoxError),
}

/// The built-in loader of [`Image`]. Add one of your own to change its limit.
///
/// It takes any extension, since the content decides the format.
///
/// ```
/// use ebbpool::assets::{Assets, ImageLoader};
///
/// let builder = Assets::builder(ebbpool::PoolManager::global());
/// let assets = builder.loader(ImageLoader::new().max_decoded_size(64 << 20)).build()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ImageLoader {
    limit: u64,
}

impl Default for ImageLoader {
    fn default() -> Self {
        Self::new()
    }
}

impl ImageLoader {
    /// A loader with the default limit.
    pub fn new() -> Self {
        Self { limit: 1 << 30 }
    }

    /// An image that is larger as RGBA8 is refused from its header, and no memory is set aside for it.
    /// The default is 1 GiB, or 16,384 pixels square.
    pub fn max_decoded_size(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    /// A decoder that has read no pixels yet.
    fn open(&self, bytes: &[u8]) -> Result<impl ImageDecoder, ImageError> {
        let format: ImageFormat = format_of(bytes)?;
        match read_header(bytes, format, self.limit) {
            Err(error @ ImageError::TooLarge { .. }) => Err(error),
            _ if is_cut_off(bytes, format) => Err(ImageError::CutOff),
            header => header,
        }
    }
}

impl Loader for ImageLoader {
    type Asset = Image;

    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        match read_header(head, format_of(head)?, self.limit) {
            Err(error @ ImageError::TooLarge { .. }) => Err(error.into()),
            // Any other error may only mean that the header goes on past the head.
            _ => Ok(()),
        }
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Image, BoxError> {
        let decoder = self.open(&bytes)?;
        let (width, height): (u32, u32) = decoder.dimensions();
        let size: u64 = u64::from(width) * u64::from(height) * BYTES_PER_PIXEL;
        let is_converted: bool = decoder.color_type() != ColorType::Rgba8;
        context.reserve(size.saturating_add(if is_converted {
            decoder.total_bytes()
        } else {
            0
        }))?;
        context.set_size(size);
        Ok(Image::read(decoder)?)
    }
}

impl Image {
    /// Decodes a PNG, JPEG, GIF, BMP, TGA or WebP file. The content decides which it is.
    ///
    /// An animation gives its first frame, and 16-bit channels are rounded. Colour profiles, gamma
    /// and EXIF orientation are ignored.
    ///
    /// # Errors
    /// If the file is empty, cut off or damaged, or if its header gives a size over 1 GiB as RGBA8.
    pub fn decode(bytes: &[u8]) -> Result<Self, ImageError> {
        Self::read(ImageLoader::new().open(bytes)?)
    }

    /// An image of these [pixels](Self::pixels), for a loader of another format. `None` if they are
    /// not four bytes for each of `width` by `height`.
    ///
    /// ```
    /// use ebbpool::assets::Image;
    ///
    /// assert_eq!(Image::from_pixels(2, 1, vec![255; 8]).unwrap().width(), 2);
    /// assert!(Image::from_pixels(2, 1, vec![255; 6]).is_none());
    /// ```
    #[must_use]
    pub fn from_pixels(width: u32, height: u32, pixels: Vec<u8>) -> Option<Self> {
        let size: u64 = (u64::from(width) * u64::from(height)).checked_mul(BYTES_PER_PIXEL)?;
        (size == pixels.len() as u64).then_some(Self { width, height, pixels })
    }

    fn read(decoder: impl ImageDecoder) -> Result<Self, ImageError> {
        let rgba: RgbaImage =
            DynamicImage::from_decoder(decoder).map_err(decoder_error)?.into_rgba8();
        Ok(Self { width: rgba.width(), height: rgba.height(), pixels: rgba.into_raw() })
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

    /// The same pixels, without a copy.
    #[must_use]
    pub fn into_pixels(self) -> Vec<u8> {
        self.pixels
    }
}

fn format_of(head: &[u8]) -> Result<ImageFormat, ImageError> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tga, WebP};

    match (image::guess_format(head), head) {
        (_, []) => Err(ImageError::Empty),
        (Ok(format @ (Png | Jpeg | Gif | Bmp | WebP)), _) => Ok(format),
        // TGA has no signature, but its palette flag and image type take few values.
        (_, [_, 1, 1 | 9, ..] | [_, 0 | 1, 2 | 3 | 10 | 11, ..]) => Ok(Tga),
        _ => Err(ImageError::UnknownFormat),
    }
}

/// Returns a decoder that has read no pixels yet, if the image is within the size limit.
fn read_header(
    bytes: &[u8],
    format: ImageFormat,
    limit: u64,
) -> Result<impl ImageDecoder, ImageError> {
    // The PNG decoder tells no size until it has found the pixels and reserved a row of them.
    if format == ImageFormat::Png
        && bytes.get(12..16) == Some(b"IHDR")
        && let (Some(width), Some(height)) = (array_at(bytes, 16), array_at(bytes, 20))
    {
        check_size(u32::from_be_bytes(width), u32::from_be_bytes(height), limit)?;
    }

    // This bounds the decoders' working memory. The default, 512 MiB, would refuse images that
    // are within our limit; one with 16-bit channels is twice its RGBA8 size on the way.
    let mut limits: Limits = Limits::no_limits();
    limits.max_alloc = Some(limit.saturating_mul(2).max(512 << 20));
    let mut reader: ImageReader<Cursor<&[u8]>> =
        ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);

    let decoder = reader.into_decoder().map_err(decoder_error)?;
    let (width, height): (u32, u32) = decoder.dimensions();
    check_size(width, height, limit)?;
    if width == 0 || height == 0 {
        return Err(ImageError::Invalid("it has no pixels".into()));
    }
    Ok(decoder)
}

fn check_size(width: u32, height: u32, limit: u64) -> Result<(), ImageError> {
    if u64::from(width) * u64::from(height) > limit / BYTES_PER_PIXEL {
        return Err(ImageError::TooLarge { width, height, limit });
    }
    Ok(())
}

fn decoder_error(error: image::ImageError) -> ImageError {
    match error {
        image::ImageError::IoError(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            ImageError::CutOff
        }
        other => ImageError::Invalid(Box::new(other)),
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

impl fmt::Display for ImageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("the file is empty"),
            Self::UnknownFormat => f.write_str("not a PNG, JPEG, GIF, BMP, TGA or WebP image"),
            Self::CutOff => f.write_str("the file is cut off: it ends before the image does"),
            Self::TooLarge { width, height, limit } => write!(
                f,
                "the image is too large: {width} x {height} pixels is over the limit of {limit} bytes decoded"
            ),
            Self::Invalid(error) => write!(f, "cannot decode the image: {error}"),
        }
    }
}

/// The message already holds the decoder's own, so the source is whatever lies behind that.
impl Error for ImageError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        if let Self::Invalid(cause) = self { cause.source() } else { None }
    }
}
