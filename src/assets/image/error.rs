//! Why an image did not decode.

use std::error::Error;
use std::{fmt, io};

use crate::assets::error::BoxError;

/// Why a file did not become an [`Image`](super::Image).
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
    /// It is a PNG in Apple's own variant (CgBI), as Xcode writes into an iOS bundle.
    ApplePng,
}

pub(super) fn decoder_error(error: image::ImageError) -> ImageError {
    match error {
        image::ImageError::IoError(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            ImageError::CutOff
        }
        other => ImageError::Invalid(Box::new(other)),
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
            Self::ApplePng => f.write_str(
                "it is Apple's variant of PNG (CgBI), from an iOS bundle; use the original file, or \
                 turn off Xcode's \"Compress PNG Files\"",
            ),
        }
    }
}

/// The message includes the decoder's error, so `source` skips that error and returns its source.
impl Error for ImageError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        if let Self::Invalid(cause) = self { cause.source() } else { None }
    }
}
