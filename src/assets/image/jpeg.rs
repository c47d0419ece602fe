//! Decodes a JPEG strictly. `image` uses the same decoder in a mode that invents the pixels it cannot
//! read, which would hide damage.

use image::{DynamicImage, GrayImage, RgbImage, RgbaImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::error::ImageError;

pub(super) fn decode(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
    let invalid = |error: DecodeErrors| ImageError::Invalid(error.to_string().trim().into());
    // Stray bytes between the headers do no harm, and cameras write them.
    let lenient = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), lenient);
    decoder.decode_headers().map_err(invalid)?;
    let colours: ColorSpace = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        Some(ColorSpace::YCbCr) => ColorSpace::RGBA,
        _ => ColorSpace::RGB,
    };
    decoder.set_options(lenient.set_strict_mode(true).jpeg_set_out_colorspace(colours));
    let pixels: Vec<u8> = decoder.decode().map_err(invalid)?;
    let (width, height): (u32, u32) =
        decoder.info().map_or((0, 0), |info| (info.width.into(), info.height.into()));
    match colours {
        ColorSpace::Luma => GrayImage::from_raw(width, height, pixels).map(DynamicImage::from),
        ColorSpace::RGBA => RgbaImage::from_raw(width, height, pixels).map(DynamicImage::from),
        _ => RgbImage::from_raw(width, height, pixels).map(DynamicImage::from),
    }
    .ok_or_else(|| ImageError::Invalid("it has fewer pixels than its header says".into()))
}
