//! Decodes an image file to RGBA8.

mod decode;
mod ends;
mod error;
mod jpeg;
mod loader;
mod pixels;
mod png;
mod tga;

pub use self::error::ImageError;
pub use self::loader::{ImageLoader, ImageSettings};
pub use self::pixels::Image;
