//! Decodes an image file to RGBA8.
//!
//! `decode` detects the format and calls the `image` crate, after `ends` has checked that the file is complete.
//! `jpeg`, `png` and `tga` correct that crate's handling of their formats. `pixels` has the public `Image`, and
//! `loader` makes it an asset.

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
