//! Draws art to load when no folder is given: ripples, in every supported format.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use image::{DynamicImage, Rgba, RgbaImage};
use rayon::prelude::*;
use tempfile::TempDir;

/// Mostly PNG, as a game's art is.
const EXTENSIONS: [&str; 10] =
    ["png", "jpg", "png", "gif", "png", "bmp", "png", "tga", "png", "webp"];
/// Each kind of picture has a folder, a width and a height.
const KINDS: [(&str, u32, u32); 3] =
    [("icons", 48, 48), ("sprites", 128, 160), ("tiles", 256, 256)];
/// Few enough colours for a GIF's palette, which spares its encoder a slow search.
const SHADES: f32 = 64.0;

/// Draws `count` files, the same on every run, in a folder that is removed when it is dropped.
pub fn draw(count: u32) -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("ebbpool-sample-")?;
    for (kind, ..) in KINDS {
        fs::create_dir(folder.path().join(kind))?;
    }
    (0..count).into_par_iter().try_for_each(|number| draw_file(folder.path(), number))?;
    Ok(folder)
}

fn draw_file(folder: &Path, number: u32) -> io::Result<()> {
    let (kind, width, height): (&str, u32, u32) = KINDS[number as usize % KINDS.len()];
    let extension: &str = EXTENSIONS[number as usize % EXTENSIONS.len()];
    let path: PathBuf = folder.join(kind).join(format!("ripple-{number:03}.{extension}"));
    let picture: DynamicImage = ripples(width, height, number).into();
    match extension {
        "jpg" => picture.into_rgb8().save(path),
        _ => picture.save(path),
    }
    .map_err(io::Error::other)
}

/// The waves of two stones dropped in a pool. `number` picks the colour and the wavelength.
fn ripples(width: u32, height: u32, number: u32) -> RgbaImage {
    let hue = number as f32 * 0.7;
    let tint: [f32; 3] = [0.0, 2.1, 4.2].map(|phase: f32| 160.0 + 95.0 * (hue + phase).cos());
    let frequency = 20.0 + (number % 17) as f32 * 3.0;
    RgbaImage::from_fn(width, height, |x, y| {
        let (x, y): (f32, f32) = (x as f32 / width as f32, y as f32 / height as f32);
        let wave = |stone_x: f32, stone_y: f32| -> f32 {
            ((x - stone_x).hypot(y - stone_y) * frequency).sin()
        };
        let level: f32 = (wave(0.3, 0.35) + wave(0.7, 0.6) + 2.0) / 4.0;
        let shade: f32 = (level * SHADES).round() / SHADES;
        let [red, green, blue]: [u8; 3] = tint.map(|channel| (channel * shade) as u8);
        Rgba([red, green, blue, u8::MAX])
    })
}
