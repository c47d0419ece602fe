//! The `Loader` trait, and the registry that chooses a loader by asset type and by the ending of the file's name.

use std::any::TypeId;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::context::LoadContext;
use super::error::BoxError;
use super::home::{HomeStage, LoaderProduct};
use super::listing::{endings, longest_ending};
use crate::Ref;

/// Makes one type of asset from a file's bytes. A loader runs on the worker threads, several at a time, and may use
/// rayon there.
///
/// An error or a panic fails that load alone. For a closure, see
/// [`AssetsBuilder::loader_fn`](super::AssetsBuilder::loader_fn).
///
/// ```
/// use ebbpool::assets::{Assets, BoxError, LoadContext, Loader, Memory};
///
/// struct Sound(Vec<f32>);
/// struct RawSounds { gain: f32 }
///
/// impl Loader for RawSounds {
///     type Asset = Sound;
///
///     fn extensions(&self) -> Vec<&str> {
///         vec!["raw"]
///     }
///
///     fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Sound, BoxError> {
///         context.reserve(4 * bytes.len() as u64)?;
///         context.set_size(4 * bytes.len() as u64);
///         Ok(Sound(bytes.iter().map(|&sample| f32::from(sample) * self.gain).collect()))
///     }
/// }
///
/// let files = Memory::new();
/// files.insert("BEEP.RAW", [2, 4]);
/// let builder = Assets::builder(&ebbpool::PoolManager::new()).source(files);
/// let assets = builder.loader(RawSounds { gain: 0.5 }).build()?;
/// assert_eq!(assets.load::<Sound>("BEEP.RAW").wait()?.0, [1.0, 2.0]);
/// # Ok::<(), BoxError>(())
/// ```
pub trait Loader: Send + Sync + 'static {
    /// The type of asset that this loader makes.
    type Asset: Send + Sync + 'static;

    /// Returns the file name endings that this loader accepts, such as `png` or `atlas.json`. Case is ignored. The
    /// default is an empty list, which accepts every file that no other loader of the same asset type names.
    fn extensions(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Returns the file name endings that this loader accepts as part of a [folder](super::Assets::load_folder).
    /// The default is `extensions`. A loader that recognizes files by their content can name the usual endings
    /// here.
    fn folder_extensions(&self) -> Vec<&str> {
        self.extensions()
    }

    /// Checks the first 64 KiB of a file that is larger than that, before the rest is read.
    ///
    /// # Errors
    /// Return an error to reject the file early. The default accepts every file.
    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        let _ = head;
        Ok(())
    }

    /// Makes the asset from the whole file.
    ///
    /// Get other assets from `context`. Waiting for a [`Handle`](super::Handle) whose load has not finished fails
    /// immediately, because that load may be queued behind this one.
    ///
    /// # Errors
    /// An error fails the load, and is reported through the asset's handles.
    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Self::Asset, BoxError>;
}

pub(super) struct FnLoader<F> {
    pub(super) extensions: Vec<String>,
    pub(super) load: F,
}

impl<T, F> Loader for FnLoader<F>
where
    T: Send + Sync + 'static,
    F: Fn(Vec<u8>, &LoadContext<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
{
    type Asset = T;

    fn extensions(&self) -> Vec<&str> {
        self.extensions.iter().map(String::as_str).collect()
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<T, BoxError> {
        (self.load)(bytes, context)
    }
}

/// A [`Loader`] of any type.
pub(super) trait AnyLoader: Send + Sync {
    fn inspect(&self, head: &[u8]) -> Result<(), BoxError>;
    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<LoaderProduct, BoxError>;
}

/// A loader, and the function that wraps its result as a finished asset or as work for a home stage.
struct WrappedLoader<L, F> {
    loader: L,
    wrap: F,
}

impl<L: Loader, F> AnyLoader for WrappedLoader<L, F>
where
    F: Fn(L::Asset) -> LoaderProduct + Send + Sync,
{
    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        self.loader.inspect(head)
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<LoaderProduct, BoxError> {
        let asset: L::Asset = self.loader.load(bytes, context)?;
        Ok((self.wrap)(asset))
    }
}

#[derive(Default)]
struct LoadersOfType {
    /// Each loader, with the endings that it accepts.
    loaders: Vec<(Vec<String>, Box<dyn AnyLoader>)>,
    folder_endings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Loaders {
    by_type: HashMap<TypeId, LoadersOfType>,
    /// The type and the endings of each loader that the program added, in order.
    added: Vec<(TypeId, Vec<String>)>,
}

impl Loaders {
    pub(super) fn insert<L: Loader>(&mut self, loader: L) {
        self.insert_as::<L::Asset, L>(loader, |asset| {
            LoaderProduct::Asset(Box::new(Ref::new(asset)))
        });
    }

    pub(super) fn insert_staged<L: Loader, T: Send + Sync + 'static>(
        &mut self,
        loader: L,
        stage: Arc<HomeStage<L::Asset, T>>,
    ) {
        self.insert_as::<T, L>(loader, move |decoded| stage.send_home(decoded));
    }

    /// Marks the loaders so far as the built-in ones, which add no sub-assets.
    pub(super) fn end_built_in(&mut self) {
        self.added.clear();
    }

    /// Returns the asset types of the program's loaders that have the longest ending matching `path`. The most
    /// recently added loader comes first.
    pub(super) fn types_for(&self, path: &Path) -> Vec<TypeId> {
        let fit = |(asset_type, endings): &(TypeId, Vec<String>)| {
            Some((longest_ending(endings, path)?, *asset_type))
        };
        let fits: Vec<(usize, TypeId)> = self.added.iter().rev().filter_map(fit).collect();
        let longest: Option<usize> = fits.iter().map(|&(length, _)| length).max();
        fits.into_iter()
            .filter(|&(length, _)| Some(length) == longest)
            .map(|(_, asset_type)| asset_type)
            .collect()
    }

    fn insert_as<T: 'static, L: Loader>(
        &mut self,
        loader: L,
        wrap: impl Fn(L::Asset) -> LoaderProduct + Send + Sync + 'static,
    ) {
        self.added.push((TypeId::of::<T>(), endings(&loader.extensions())));
        let known: &mut LoadersOfType = self.by_type.entry(TypeId::of::<T>()).or_default();
        known.folder_endings.extend(endings(&loader.folder_extensions()));
        known
            .loaders
            .push((endings(&loader.extensions()), Box::new(WrappedLoader { loader, wrap })));
    }

    /// Returns the loader with the longest ending that matches `path`. In a tie, the most recently added wins.
    pub(super) fn find(&self, asset_type: TypeId, path: &Path) -> Option<&dyn AnyLoader> {
        let loaders = self.by_type.get(&asset_type)?.loaders.iter();
        let fits =
            loaders.filter_map(|(endings, it)| Some((longest_ending(endings, path)?, &**it)));
        fits.max_by_key(|(length, _)| *length).map(|(_, loader)| loader)
    }

    /// Returns the endings that select a folder's files of this type, or `None` if no loader makes the type.
    pub(super) fn folder_endings(&self, asset_type: TypeId) -> Option<&[String]> {
        Some(&self.by_type.get(&asset_type)?.folder_endings)
    }
}
