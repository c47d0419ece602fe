//! The loader of images, and its settings.

use super::decode::{DEFAULT_LIMIT, OpenedImage, check_head};
use super::pixels::Image;
use crate::assets::context::LoadContext;
use crate::assets::error::BoxError;
use crate::assets::loader::Loader;

/// The [settings](crate::assets::Assets::load_with_settings) that an [`ImageLoader`] takes.
///
/// ```
/// use ebbpool::assets::{Assets, Image, ImageSettings};
///
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).build()?;
/// let photo = assets.load_with_settings::<Image>("photo.jpg", ImageSettings::new().upright(true));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct ImageSettings {
    is_upright: bool,
}

impl ImageSettings {
    /// Creates the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to turn the image as its EXIF orientation says, as a phone's photos need. The default
    /// is `false`: the pixels as they are stored.
    pub fn upright(mut self, enabled: bool) -> Self {
        self.is_upright = enabled;
        self
    }
}

/// The built-in loader of [`Image`]. Register your own instance to change its limit or settings.
///
/// It accepts any extension, since the content decides the format. When a folder is loaded, it picks
/// the files that have an image's extension.
///
/// ```
/// use ebbpool::assets::{Assets, ImageLoader};
///
/// let builder = Assets::builder(ebbpool::PoolManager::global());
/// let assets = builder.loader(ImageLoader::new().max_decoded_size(64 << 20)).build()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ImageLoader {
    limit: u64,
    settings: ImageSettings,
}

impl Default for ImageLoader {
    fn default() -> Self {
        Self::new()
    }
}

impl ImageLoader {
    /// A loader with the default limit.
    pub fn new() -> Self {
        Self { limit: DEFAULT_LIMIT, settings: ImageSettings::new() }
    }

    /// Sets the limit on an image's size as RGBA8. A larger image is refused from its header, before
    /// memory is allocated for it.
    /// The default is 1 GiB, or 16,384 pixels square.
    pub fn max_decoded_size(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    /// Sets the settings for loads that do not give their own.
    pub fn default_settings(mut self, settings: ImageSettings) -> Self {
        self.settings = settings;
        self
    }
}

impl Loader for ImageLoader {
    type Asset = Image;

    fn folder_extensions(&self) -> Vec<&str> {
        vec!["png", "apng", "jpg", "jpeg", "jpe", "jfif", "gif", "bmp", "tga", "webp"]
    }

    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        Ok(check_head(head, self.limit)?)
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Image, BoxError> {
        let settings: &ImageSettings = context.settings().unwrap_or(&self.settings);
        let opened = OpenedImage::new(&bytes, self.limit)?;
        let turned: u64 = if settings.is_upright { opened.size() } else { 0 };
        context.reserve(opened.size().saturating_add(opened.working_size().max(turned)))?;
        context.set_size(opened.size());
        Ok(Image::from_rgba(opened.read(settings.is_upright)?))
    }
}
