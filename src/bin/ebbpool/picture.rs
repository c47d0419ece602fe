//! The program's asset: an image, with what the report needs of it.

use std::sync::Arc;

use ebbpool::assets::{BoxError, Image, ImageLoader, LoadContext, Loader};
use image::RgbaImage;

use crate::sheet;

/// What is kept of an image after it is unloaded.
#[derive(Clone, Debug)]
pub struct Summary {
    pub width: u32,
    pub height: u32,
    pub crc32: u32,
    pub thumbnail: Option<Arc<RgbaImage>>,
}

pub struct Picture {
    _image: Image,
    pub summary: Summary,
}

/// Decodes an image and makes its summary. Both happen on a worker thread, so that a frame's time does not grow with
/// the size of the images.
pub struct PictureLoader {
    pub decoder: ImageLoader,
    pub thumbnail_side: Option<u32>,
}

impl Loader for PictureLoader {
    type Asset = Picture;

    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        self.decoder.inspect(head)
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Picture, BoxError> {
        let image: Image = self.decoder.load(bytes, context)?;
        let summary = Summary {
            width: image.width(),
            height: image.height(),
            crc32: crc32fast::hash(image.pixels()),
            thumbnail: self.thumbnail_side.map(|side| Arc::new(sheet::thumbnail(&image, side))),
        };
        Ok(Picture { _image: image, summary })
    }
}
