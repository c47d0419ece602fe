//! Detects the format, checks the size, and calls the decoder.

use std::io::Cursor;

use image::buffer::ConvertBuffer;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbaImage};

use super::ends::{array_at, is_cut_off};
use super::error::{ImageError, decoder_error};
use super::{jpeg, png, tga};

pub(super) const BYTES_PER_PIXEL: u64 = 4;
pub(super) const DEFAULT_LIMIT: u64 = 1 << 30;

/// An image file that is complete and within the size limit. Its pixels have not been decoded yet.
pub(super) struct OpenedImage<'a> {
    bytes: &'a [u8],
    format: ImageFormat,
    decoder: Box<dyn ImageDecoder + 'a>,
}

impl<'a> OpenedImage<'a> {
    pub(super) fn new(bytes: &'a [u8], limit: u64) -> Result<Self, ImageError> {
        let format: ImageFormat = format_of(bytes)?;
        match read_header(bytes, format, limit) {
            Err(error @ ImageError::TooLarge { .. }) => Err(error),
            _ if is_cut_off(bytes, format) => Err(ImageError::CutOff),
            header => Ok(Self { bytes, format, decoder: header? }),
        }
    }

    /// The image's size in bytes as RGBA8.
    pub(super) fn size(&self) -> u64 {
        let (width, height): (u32, u32) = self.decoder.dimensions();
        u64::from(width) * u64::from(height) * BYTES_PER_PIXEL
    }

    /// The size in bytes of the temporary buffer that is needed if the file is not already RGBA8.
    pub(super) fn working_size(&self) -> u64 {
        if self.decoder.color_type() == ColorType::Rgba8 { 0 } else { self.decoder.total_bytes() }
    }

    pub(super) fn read(mut self, is_upright: bool) -> Result<RgbaImage, ImageError> {
        // Damaged metadata is no reason to lose the pixels.
        let orientation: Option<Orientation> =
            if is_upright { self.decoder.orientation().ok() } else { None };
        let mut image: DynamicImage = match self.format {
            ImageFormat::Jpeg => jpeg::decode(self.bytes)?,
            _ => DynamicImage::from_decoder(self.decoder).map_err(decoder_error)?,
        };
        if let Some(orientation) = orientation {
            image.apply_orientation(orientation);
        }

        let mut rgba: RgbaImage = into_rgba(image);
        if self.format == ImageFormat::Tga {
            tga::apply_declared_alpha(self.bytes, &mut rgba).map_err(decoder_error)?;
        }
        if self.format == ImageFormat::Png {
            png::apply_transparent_grey(self.bytes, &mut rgba);
        }
        Ok(rgba)
    }
}

/// `into_rgba8` converts grey through floating point, which takes longer than decoding the file.
fn into_rgba(image: DynamicImage) -> RgbaImage {
    match image {
        DynamicImage::ImageLuma8(grey) => grey.convert(),
        DynamicImage::ImageLumaA8(grey) => grey.convert(),
        DynamicImage::ImageLuma16(grey) => grey.convert(),
        DynamicImage::ImageLumaA16(grey) => grey.convert(),
        colour => colour.into_rgba8(),
    }
}

/// Refuses a file early, if its first bytes show an unknown format or a size over the limit.
pub(super) fn check_head(head: &[u8], limit: u64) -> Result<(), ImageError> {
    match read_header(head, format_of(head)?, limit) {
        Err(error @ ImageError::TooLarge { .. }) => Err(error),
        // Any other error may only mean that the header goes on past the head.
        _ => Ok(()),
    }
}

fn format_of(head: &[u8]) -> Result<ImageFormat, ImageError> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tga, WebP};

    match (image::guess_format(head), head) {
        (_, []) => Err(ImageError::Empty),
        (Ok(Png), _) if head.get(12..16) == Some(b"CgBI") => Err(ImageError::ApplePng),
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
) -> Result<Box<dyn ImageDecoder + '_>, ImageError> {
    // The PNG decoder reports no size until it has found the pixels and reserved a row of them.
    if format == ImageFormat::Png
        && bytes.get(12..16) == Some(b"IHDR")
        && let (Some(width), Some(height)) = (array_at(bytes, 16), array_at(bytes, 20))
    {
        check_size(u32::from_be_bytes(width), u32::from_be_bytes(height), limit)?;
    }

    // This bounds the decoders' working memory. The default, 512 MiB, would refuse images that
    // are within our limit; one with 16-bit channels is twice its RGBA8 size before conversion.
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(limit.saturating_mul(2).max(512 << 20));
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);

    let decoder: Box<dyn ImageDecoder> = match format {
        ImageFormat::Tga => Box::new(tga::decoder(bytes).map_err(decoder_error)?),
        _ => Box::new(reader.into_decoder().map_err(decoder_error)?),
    };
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

#[cfg(test)]
mod tests {
    use image::{ImageBuffer, LumaA};

    use super::*;

    #[test]
    fn every_level_of_grey_and_alpha_converts_as_in_the_image_crate() {
        let levels = ImageBuffer::from_fn(1 << 16, 1, |x, _| LumaA([x as u16, !(x as u16)]));
        let wide = DynamicImage::ImageLumaA16(levels);
        for grey in
            [wide.to_luma8().into(), wide.to_luma_alpha8().into(), wide.to_luma16().into(), wide]
        {
            assert!(grey.to_rgba8() == into_rgba(grey));
        }
    }
}
