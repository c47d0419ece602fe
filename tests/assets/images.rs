//! The image decoder.

use std::fs;
use std::io::{self, Cursor, Read};
use std::path::Path;

use ebbpool::PoolManager;
use ebbpool::assets::{
    Assets, Folder, Handle, Image, ImageError, ImageLoader, LoadErrorKind, Memory, Source,
};
use image::ImageFormat::{self, Bmp, Gif, Jpeg, Png, Tga, WebP};
use image::codecs::gif::GifEncoder;
use image::{DynamicImage, Rgb, RgbImage};
use tempfile::TempDir;

const FORMATS: [ImageFormat; 6] = [Png, Jpeg, Gif, Bmp, Tga, WebP];

/// Its odd width gives BMP rows some padding.
pub fn gradient() -> DynamicImage {
    RgbImage::from_fn(13, 9, |x, y| Rgb([x as u8 * 9, y as u8 * 9, 200])).into()
}

pub fn encode(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut file: Cursor<Vec<u8>> = Cursor::default();
    picture.write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn decode(file: &[u8]) -> Result<Image, ImageError> {
    Image::decode(file)
}

fn assert_only_the_whole_file_decodes(file: &[u8], name: &str) {
    const LONGEST_SIGNATURE: usize = 12;

    // Whether a GIF's block ends here, and its trailer (`;`) or an extension (`!`) comes next.
    let is_between_gif_blocks = |length: usize| {
        file.starts_with(b"GIF") && file[length - 1] == 0 && b";!".contains(&file[length])
    };

    decode(file).unwrap();
    for length in 1..file.len() {
        match decode(&file[..length]) {
            // A GIF may lack its trailer, and then nothing tells of the frames that were to come.
            Ok(_) if is_between_gif_blocks(length) => {}
            Err(ImageError::CutOff) => {}
            Err(ImageError::UnknownFormat) if length < LONGEST_SIGNATURE => {}
            other => panic!("{name}, {length} of {} bytes: {other:?}", file.len()),
        }
    }
}

/// A small file whose header is changed to claim another size.
fn claiming(format: ImageFormat, width: u16, height: u16) -> Vec<u8> {
    let mut file = encode(&gradient(), format);
    let wide = [width, height].map(u32::from);
    // The offset of the bytes to overwrite, and their new value.
    let (at, size): (usize, Vec<u8>) = match format {
        Png => (16, wide.map(u32::to_be_bytes).concat()),
        Bmp => (18, wide.map(u32::to_le_bytes).concat()),
        Gif => (6, [width, height].map(u16::to_le_bytes).concat()),
        Tga => (12, [width, height].map(u16::to_le_bytes).concat()),
        Jpeg => (
            // The size is five bytes into the start-of-frame segment.
            file.windows(2).position(|m| m == [0xFF, 0xC0]).unwrap() + 5,
            [height, width].map(u16::to_be_bytes).concat(),
        ),
        _ => {
            // Only the extended header has room for a WebP this large.
            let mut header = b"VP8X\x0a\0\0\0\0\0\0\0".to_vec();
            header
                .extend(wide.iter().flat_map(|side| (side - 1).to_le_bytes().into_iter().take(3)));
            file.splice(12..12, header);
            (4, (file.len() as u32 - 8).to_le_bytes().to_vec())
        }
    };
    file[at..at + size.len()].copy_from_slice(&size);
    file
}

/// A source whose file claims to be 1 GiB. It has these bytes and 128 KiB of zeros, and then reading fails.
struct BadSector(Vec<u8>);

impl Read for &BadSector {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("bad sector"))
    }
}

impl Source for BadSector {
    fn size(&self, _: &Path) -> io::Result<u64> {
        Ok(1 << 30)
    }

    fn open(&self, _: &Path) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.0.chain(io::repeat(0).take(1 << 17)).chain(self)))
    }
}

/// Loads `a.png`, which must fail, and returns the `Debug` text of its `ImageError`.
fn refusal(source: impl Source, loader: ImageLoader) -> String {
    let builder = Assets::builder(&PoolManager::new()).source(source).loader(loader);
    let error = builder.build().unwrap().load::<Image>("a.png").wait().unwrap_err();
    let LoadErrorKind::Loader(cause) = error.kind() else { panic!("{error}") };
    format!("{:?}", cause.downcast_ref::<ImageError>().unwrap())
}

#[test]
fn the_limit_on_the_decoded_size_can_be_set() {
    let files = Memory::new();
    files.insert("a.png", encode(&gradient(), Png));

    // One byte less than the picture needs.
    let loader = ImageLoader::new().max_decoded_size(13 * 9 * 4 - 1);

    assert_eq!(refusal(files, loader), "TooLarge { width: 13, height: 9, limit: 467 }");
}

#[test]
fn every_format_loads_by_its_content_under_any_name() {
    let folder = TempDir::new().unwrap();
    let manager = PoolManager::new();
    let source = Folder::new(folder.path());
    let assets = Assets::builder(&manager).source(source).build().unwrap();
    let expected = gradient().into_rgba8().into_raw();

    for format in FORMATS {
        let name = format!("{format:?}.png");
        fs::write(folder.path().join(&name), encode(&gradient(), format)).unwrap();
        let handle: Handle<Image> = assets.load(&name);
        handle.wait().unwrap();

        let frame = manager.enter();
        let image = handle.get(&frame).unwrap();
        assert_eq!((image.width(), image.height()), (13, 9), "{name}");
        assert_eq!(image.pixels().len(), expected.len(), "{name}");
        let tolerance: u8 = if format == Jpeg { 12 } else { 0 };
        for (got, wanted) in image.pixels().iter().zip(&expected) {
            assert!(got.abs_diff(*wanted) <= tolerance, "{name}");
        }
    }
}

#[test]
fn a_file_of_any_format_cut_off_at_any_byte_fails() {
    for format in FORMATS {
        assert_only_the_whole_file_decodes(&encode(&gradient(), format), format.to_mime_type());
    }
}

#[test]
fn a_thumbnails_end_marker_does_not_hide_a_cut_off_jpeg() {
    let mut file = encode(&gradient(), Jpeg);
    let length = (file.len() as u16 + 2).to_be_bytes();
    let thumbnail_segment = [&[0xFF, 0xE1], &length, &file[..]].concat();
    file.splice(2..2, thumbnail_segment);

    assert_only_the_whole_file_decodes(&file, "JPEG with a thumbnail");
}

#[test]
fn an_animation_gives_its_first_frame_unless_a_later_one_is_cut_off() {
    let mut file: Vec<u8> = Vec::new();
    let frames =
        [gradient(), gradient().fliph()].map(|picture| image::Frame::new(picture.into_rgba8()));
    GifEncoder::new(&mut file).encode_frames(frames).unwrap();

    assert_eq!(decode(&file).unwrap().pixels(), &*gradient().into_rgba8());
    assert_only_the_whole_file_decodes(&file, "animated GIF");
}

#[test]
fn bytes_after_the_end_of_an_image_are_ignored() {
    for format in FORMATS {
        let file = encode(&gradient(), format);
        let padded = [&file[..], &[0xFF; 100]].concat();
        assert_eq!(decode(&padded).unwrap(), decode(&file).unwrap());
    }
}

#[test]
fn a_header_may_be_longer_than_the_first_read() {
    let plain = encode(&gradient(), Jpeg);
    // A comment segment of the greatest length, which is 64 KiB.
    let comment = [&[0xFF, 0xFE, 0xFF, 0xFF], &[b' '; 0xFFFD][..]].concat();
    let commented = [&plain[..2], &comment, &comment, &plain[2..]].concat();
    let files = Memory::new();
    files.insert("a.jpg", commented);
    let assets = Assets::builder(&PoolManager::new()).source(files).build().unwrap();

    assert_eq!(*assets.load::<Image>("a.jpg").wait().unwrap(), decode(&plain).unwrap());
}

#[test]
fn an_image_over_a_gibibyte_is_refused_without_reading_the_rest() {
    for format in FORMATS {
        // At four bytes per pixel, 16,384 by 16,384 is exactly 1 GiB.
        let file = claiming(format, 16_385, 16_384);
        let expected = "TooLarge { width: 16385, height: 16384, limit: 1073741824 }";
        assert_eq!(format!("{:?}", decode(&file).unwrap_err()), expected, "{format:?}");
        assert_eq!(refusal(BadSector(file), ImageLoader::new()), expected, "{format:?}");
    }
}

#[test]
fn an_image_of_exactly_a_gibibyte_gets_as_far_as_its_pixels() {
    let outcome = decode(&claiming(Tga, 16_384, 16_384));
    assert!(matches!(outcome, Err(ImageError::CutOff)), "{outcome:?}");
}

#[test]
fn a_decoder_may_use_more_working_memory_than_its_default_allows() {
    // A GIF frame that is not the size of its canvas is decoded in a buffer of its own.
    // This canvas is 1 by 1, and its frame is 12,000 by 12,000.
    let mut file = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xFF\xFF\xFF\x2C\0\0\0\0".to_vec();
    file.extend([12_000_u16; 2].map(u16::to_le_bytes).concat());
    file.extend(b"\0\x02\x02\x44\x01\0\x3B");

    if let Err(ImageError::Invalid(cause)) = decode(&file) {
        let cause: &image::ImageError = cause.downcast_ref().unwrap();
        assert!(!matches!(cause, image::ImageError::Limits(_)), "{cause}");
    }
}

#[test]
fn each_kind_of_bad_file_has_its_own_error() {
    assert!(matches!(decode(b""), Err(ImageError::Empty)));
    assert!(matches!(decode(b"Only words, and no picture."), Err(ImageError::UnknownFormat)));
    assert!(matches!(decode(&[0; 100]), Err(ImageError::UnknownFormat)));

    let mut damaged = encode(&gradient(), Png);
    let middle = damaged.len() / 2;
    damaged[middle] ^= 0xFF;
    assert!(matches!(decode(&damaged), Err(ImageError::Invalid(_))));
}

#[test]
fn an_image_with_no_pixels_is_refused() {
    for format in [Png, Gif, Bmp, Tga] {
        let outcome = decode(&claiming(format, 0, 9));
        assert!(matches!(outcome, Err(ImageError::Invalid(_))), "{format:?}: {outcome:?}");
    }
}
