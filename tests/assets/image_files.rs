//! Images as other programs really write them.

use ebbpool::assets::{Image, ImageError, ImageSettings};
use image::ImageFormat::{Gif, Jpeg, Png};
use image::{Rgb, RgbImage};

use crate::images::{encode, gradient};
use crate::rig::Rig;

#[test]
fn a_jpeg_with_its_middle_cut_out_is_refused_and_stray_header_bytes_are_not() {
    let mut random = fastrand::Rng::with_seed(1);
    let file = encode(&RgbImage::from_fn(96, 96, |_, _| Rgb([random.u8(..); 3])).into(), Jpeg);

    let cut = [&file[..file.len() / 3], &file[file.len() * 2 / 3..]].concat();
    assert!(matches!(Image::decode(&cut), Err(ImageError::Invalid(_))));

    // The stray bytes follow the start marker and the JFIF segment, which take 20 bytes.
    let padded = [&file[..20], &[7; 9], &file[20..]].concat();
    assert_eq!(Image::decode(&padded).unwrap(), Image::decode(&file).unwrap());
}

#[test]
fn a_gif_that_lacks_only_its_last_byte_loads() {
    let file = encode(&gradient(), Gif);
    assert_eq!(Image::decode(&file[..file.len() - 1]).unwrap(), Image::decode(&file).unwrap());
}

#[test]
fn apples_variant_of_png_is_named() {
    let mut file = encode(&gradient(), Png);
    // Apple's variant has a `CgBI` chunk straight after the signature.
    file.splice(8..8, *b"\0\0\0\x04CgBI\x50\0\x20\x06\x2c\xb8\x77\x66");

    assert!(Image::decode(&file).unwrap_err().to_string().contains("Apple's variant"));
}

// The image types of a TGA header.
const PALETTE: u8 = 1;
const COLOUR: u8 = 2;
const GREY: u8 = 3;
const RUN_LENGTH_COLOUR: u8 = 10;

/// A TGA file of two pixels in a row. Unless `palette_depth` is 0, `data` starts with a palette of two entries.
fn tga(kind: u8, palette_depth: u8, depth: u8, alpha_bits: u8, data: &[u8]) -> Vec<u8> {
    let has_palette = u8::from(palette_depth > 0);
    let header =
        [0, has_palette, kind, 0, 0, 2 * has_palette, 0, palette_depth, 0, 0, 0, 0, 2, 0, 1, 0];
    [&header[..], &[depth, alpha_bits], data].concat()
}

#[test]
fn a_tga_has_the_alpha_that_it_declares_at_every_depth() {
    // Two red pixels of 32 bits, whose alphas are 0 and 9.
    const WIDE: [u8; 8] = [0, 0, 255, 0, 0, 0, 255, 9];
    // Two red pixels of 16 bits, whose alpha bits are 0 and 1.
    const NARROW: [u8; 4] = [0, 0x7C, 0, 0xFC];

    // In the extension area, attribute type 2 says that the alpha is undefined, and 3 that it is real.
    let with_extension = |mut file: Vec<u8>, attribute_type: u8| {
        let start = file.len() as u32;
        file.extend([&[0; 494][..], &[attribute_type], &start.to_le_bytes(), &[0; 4]].concat());
        [&file[..], b"TRUEVISION-XFILE.\0"].concat()
    };

    // Each case is a file, and the alphas that its two pixels must get.
    let cases = [
        (tga(COLOUR, 0, 32, 8, &WIDE), [0, 9]),
        (tga(COLOUR, 0, 32, 0, &WIDE), [255, 255]),
        (with_extension(tga(COLOUR, 0, 32, 8, &WIDE), 2), [255, 255]),
        (with_extension(tga(COLOUR, 0, 32, 0, &WIDE), 3), [0, 9]),
        (tga(COLOUR, 0, 24, 8, &[0, 0, 255, 0, 0, 255]), [255, 255]),
        (tga(COLOUR, 0, 16, 1, &NARROW), [0, 255]),
        (tga(RUN_LENGTH_COLOUR, 0, 16, 1, &[0x80, 0, 0x7C, 0x80, 0, 0xFC]), [0, 255]),
        (tga(COLOUR, 0, 16, 0, &NARROW), [255, 255]),
        (tga(COLOUR, 0, 15, 1, &NARROW), [255, 255]),
        (tga(PALETTE, 16, 8, 1, &[&NARROW[..], &[1, 0]].concat()), [255, 0]),
        (tga(PALETTE, 32, 8, 0, &[&WIDE[..], &[1, 0]].concat()), [9, 0]),
        (tga(GREY, 0, 16, 8, &[255, 0, 255, 9]), [0, 9]),
        (tga(GREY, 0, 16, 0, &[255, 0, 255, 9]), [255, 255]),
    ];

    for (index, (file, alphas)) in cases.into_iter().enumerate() {
        let pixels = Image::decode(&file).unwrap().into_pixels();
        let reds = [pixels[0], pixels[4]];
        assert_eq!(reds, [255; 2], "case {index}");
        assert_eq!([pixels[3], pixels[7]], alphas, "case {index}");
    }
}

#[test]
fn a_setting_turns_a_photo_upright() {
    let mut file = encode(&gradient(), Jpeg);
    // An Exif segment with orientation 6, which asks for a quarter turn clockwise.
    let exif =
        b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    file.splice(2..2, *exif);
    let rig = Rig::new(1, &[]);
    rig.files.insert("a.jpg", file);

    let stored = rig.assets.load::<Image>("a.jpg").wait().unwrap();
    let upright =
        rig.assets.load_with_settings::<Image>("a.jpg", ImageSettings::new().upright(true));
    let upright = upright.wait().unwrap();

    assert_eq!(stored.width(), 13);
    assert_eq!(upright.width(), 9);
    // The top left pixel has moved to the top right.
    assert_eq!(upright.pixels()[8 * 4..9 * 4], stored.pixels()[..4]);
}

/// A grey PNG of two pixels, black and white, whose `tRNS` chunk has this level.
fn black_and_white_png(depth: u8, transparent: u8) -> Vec<u8> {
    let chunk = |kind: &[u8], data: &[u8]| {
        let body = [kind, data].concat();
        let step = |crc: u32, _| (crc >> 1) ^ (0xEDB8_8320 * (crc & 1));
        let crc = !body.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step));
        [&(data.len() as u32).to_be_bytes()[..], &body, &crc.to_be_bytes()].concat()
    };

    let row = u8::MAX >> depth;
    // One uncompressed zlib block of a filter byte and the row, and then their Adler-32.
    let adler = [2 + u16::from(row), 1 + u16::from(row)].map(u16::to_be_bytes).concat();
    let pixels = [&[0x78, 1, 1, 2, 0, 0xFD, 0xFF, 0, row][..], &adler].concat();
    [
        b"\x89PNG\r\n\x1A\n".to_vec(),
        chunk(b"IHDR", &[0, 0, 0, 2, 0, 0, 0, 1, depth, 0, 0, 0, 0]),
        chunk(b"tRNS", &[0, transparent]),
        chunk(b"IDAT", &pixels),
        chunk(b"IEND", &[]),
    ]
    .concat()
}

#[test]
fn only_the_low_bits_of_a_pngs_transparent_grey_count() {
    // Each case is a bit depth, a transparent level, and the alphas that black and white must get.
    let cases = [
        (1, 255, [255, 0]),
        (1, 1, [255, 0]),
        (1, 0, [0, 255]),
        (2, 255, [255, 0]),
        (4, 0xF0, [0, 255]),
        (4, 7, [255, 255]),
    ];

    for (depth, level, [black, white]) in cases {
        let pixels = Image::decode(&black_and_white_png(depth, level)).unwrap().into_pixels();
        assert_eq!(pixels, [0, 0, 0, black, 255, 255, 255, white], "{depth} bits, level {level}");
    }
}
