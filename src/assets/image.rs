//! Decodes an image file to RGBA8. It uses nothing else in this crate.

use std::error::Error;
use std::fmt;
use std::io::{self, Cursor, Read};

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbaImage};

const MAX_DECODED_BYTES: u64 = 1 << 30;
const BYTES_PER_PIXEL: u64 = 4;
/// How much of a file is read before deciding whether the rest is worth reading.
const HEAD_BYTES: usize = 64 * 1024;

/// A decoded image: 8-bit RGBA, with straight alpha.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    width: u32,
    height: u32,
    pixels: Vec<u8>,
}

/// Why a file did not become an [`Image`].
#[derive(Debug)]
#[non_exhaustive]
pub enum ImageError {
    /// Reading the file failed.
    Read(io::Error),
    /// The file has no bytes.
    Empty,
    /// The content is in none of the supported formats.
    UnknownFormat,
    /// The file ends before its format says that it should.
    CutOff,
    /// The header gives a size that is over 1 GiB as RGBA8.
    #[non_exhaustive]
    TooLarge {
        /// The width in the header, in pixels.
        width: u32,
        /// The height in the header, in pixels.
        height: u32,
    },
    /// The content is damaged, or uses a part of its format that the decoder lacks.
    Invalid(Box<dyn Error + Send + Sync>),
}

impl Image {
    /// Decodes a PNG, JPEG, GIF, BMP, TGA or WebP file. The content decides which it is.
    ///
    /// An animation gives its first frame, and 16-bit channels are rounded. Colour profiles, gamma
    /// and EXIF orientation are ignored.
    ///
    /// ```
    /// use ebbpool::assets::{Image, ImageError};
    ///
    /// let file: &[u8] = b"GIF89a";
    /// assert!(matches!(Image::decode(file), Err(ImageError::CutOff)));
    /// ```
    ///
    /// # Errors
    ///
    /// If the file is unreadable, empty, cut off or damaged, or if its header gives a size over
    /// 1 GiB as RGBA8 (16,384 pixels square). No memory is set aside for such an image.
    pub fn decode(mut file: impl Read) -> Result<Self, ImageError> {
        Self::decode_dyn(&mut file)
    }

    fn decode_dyn(file: &mut dyn Read) -> Result<Self, ImageError> {
        let mut bytes: Vec<u8> = Vec::with_capacity(HEAD_BYTES);
        file.take(HEAD_BYTES as u64).read_to_end(&mut bytes).map_err(ImageError::Read)?;
        let format: ImageFormat = format_of(&bytes)?;
        if bytes.len() == HEAD_BYTES {
            // Any other error may only mean that the header goes on past the head.
            if let Err(error @ ImageError::TooLarge { .. }) = read_header(&bytes, format) {
                return Err(error);
            }
            file.read_to_end(&mut bytes).map_err(ImageError::Read)?;
        }

        let decoder = match read_header(&bytes, format) {
            Err(error @ ImageError::TooLarge { .. }) => return Err(error),
            _ if is_cut_off(&bytes, format) => return Err(ImageError::CutOff),
            header => header?,
        };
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
fn read_header(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder, ImageError> {
    // The PNG decoder tells no size until it has found the pixels and reserved a row of them.
    if format == ImageFormat::Png
        && bytes.get(12..16) == Some(b"IHDR")
        && let (Some(width), Some(height)) = (array_at(bytes, 16), array_at(bytes, 20))
    {
        check_size(u32::from_be_bytes(width), u32::from_be_bytes(height))?;
    }

    // This bounds the decoders' working memory. The default, 512 MiB, would refuse images that
    // are within our limit; one with 16-bit channels is twice its RGBA8 size on the way.
    let mut limits: Limits = Limits::no_limits();
    limits.max_alloc = Some(2 * MAX_DECODED_BYTES);
    let mut reader: ImageReader<Cursor<&[u8]>> =
        ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);

    let decoder = reader.into_decoder().map_err(decoder_error)?;
    let (width, height): (u32, u32) = decoder.dimensions();
    check_size(width, height)?;
    Ok(decoder)
}

fn check_size(width: u32, height: u32) -> Result<(), ImageError> {
    if u64::from(width) * u64::from(height) > MAX_DECODED_BYTES / BYTES_PER_PIXEL {
        return Err(ImageError::TooLarge { width, height });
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

/// The decoders cannot be left to notice: JPEG's makes up the pixels that are missing, and the
/// others stop reading after the first frame.
fn is_cut_off(bytes: &[u8], format: ImageFormat) -> bool {
    let end: Option<usize> = match format {
        ImageFormat::Png => png_end(bytes),
        ImageFormat::Jpeg => jpeg_end(bytes),
        ImageFormat::Gif => gif_end(bytes),
        ImageFormat::WebP => webp_end(bytes),
        // BMP and TGA mark no end that can be trusted. Their decoders report missing pixels.
        _ => return false,
    };
    end.is_none_or(|end| end > bytes.len())
}

fn png_end(bytes: &[u8]) -> Option<usize> {
    const SIGNATURE_BYTES: usize = 8;
    const LENGTH_TYPE_AND_CRC_BYTES: usize = 12;

    let mut at: usize = SIGNATURE_BYTES;
    loop {
        let length: usize = u32::from_be_bytes(array_at(bytes, at)?) as usize;
        let chunk_type: [u8; 4] = array_at(bytes, at + 4)?;
        at = (at + LENGTH_TYPE_AND_CRC_BYTES).checked_add(length)?;
        if chunk_type == *b"IEND" {
            return Some(at);
        }
    }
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

    let palette_bytes = |flags: u8| -> usize {
        match flags & 0x80 {
            0 => 0,
            _ => 3 << ((flags & 0x07) + 1),
        }
    };
    let mut at: usize = 13 + palette_bytes(*bytes.get(10)?);
    loop {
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

fn array_at<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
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
            Self::Read(error) => write!(f, "cannot read the file: {error}"),
            Self::Empty => f.write_str("the file is empty"),
            Self::UnknownFormat => f.write_str("not a PNG, JPEG, GIF, BMP, TGA or WebP image"),
            Self::CutOff => f.write_str("the file is cut off: it ends before the image does"),
            Self::TooLarge { width, height } => write!(
                f,
                "the image is too large: {width} x {height} pixels is over the limit of 1 GiB decoded"
            ),
            Self::Invalid(error) => write!(f, "cannot decode the image: {error}"),
        }
    }
}

impl Error for ImageError {}
