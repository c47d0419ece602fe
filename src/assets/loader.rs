//! What turns a file's bytes into an asset, and how one is chosen.

use std::any::TypeId;
use std::collections::HashMap;
use std::path::Path;

use super::entry::Value;
use super::{BoxError, LoadContext};
use crate::Ref;

/// Makes one type of asset. It runs on the workers, several at a time, and may use rayon there.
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
    /// What it makes.
    type Asset: Send + Sync + 'static;

    /// The endings of the files that it takes, such as `png` or `atlas.json`. They match in any
    /// case. With none, which is the default, it takes all that no other loader of its type names.
    fn extensions(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Is shown the first 64 KiB of a larger file, before the rest is read.
    ///
    /// # Errors
    /// To refuse the file quickly. The default refuses none.
    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        let _ = head;
        Ok(())
    }

    /// Makes the asset from the whole file.
    ///
    /// It gets other assets from `context`. It must not wait for a [`Handle`](super::Handle), whose
    /// load may be queued behind it.
    ///
    /// # Errors
    /// Whatever the handles should be told.
    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Self::Asset, BoxError>;
}

pub(super) struct Closure<F>(pub(super) F);

impl<T, F> Loader for Closure<F>
where
    T: Send + Sync + 'static,
    F: Fn(Vec<u8>, &LoadContext<'_>) -> Result<T, BoxError> + Send + Sync + 'static,
{
    type Asset = T;

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<T, BoxError> {
        self.0(bytes, context)
    }
}

/// A [`Loader`] of any type.
pub(super) trait AnyLoader: Send + Sync {
    fn inspect(&self, head: &[u8]) -> Result<(), BoxError>;
    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Value, BoxError>;
}

impl<L: Loader> AnyLoader for L {
    fn inspect(&self, head: &[u8]) -> Result<(), BoxError> {
        Loader::inspect(self, head)
    }

    fn load(&self, bytes: Vec<u8>, context: &LoadContext<'_>) -> Result<Value, BoxError> {
        Ok(Box::new(Ref::new(Loader::load(self, bytes, context)?)))
    }
}

struct Registered {
    /// Each in lower case, with its dot. The empty one ends every name.
    endings: Vec<String>,
    loader: Box<dyn AnyLoader>,
}

#[derive(Default)]
pub(super) struct Loaders(HashMap<TypeId, Vec<Registered>>);

pub(super) fn endings(extensions: &[&str]) -> Vec<String> {
    let ending =
        |extension: &&str| format!(".{}", extension.trim_start_matches('.').to_lowercase());
    if extensions.is_empty() {
        vec![String::new()]
    } else {
        extensions.iter().map(ending).collect()
    }
}

impl Loaders {
    pub(super) fn insert<L: Loader>(&mut self, endings: Vec<String>, loader: L) {
        let registered: Registered = Registered { endings, loader: Box::new(loader) };
        self.0.entry(TypeId::of::<L::Asset>()).or_default().push(registered);
    }

    /// The one with the longest ending that fits, and of equals the last to be added.
    pub(super) fn find(&self, asset_type: TypeId, path: &Path) -> Option<&dyn AnyLoader> {
        let name: String = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let fits = self.0.get(&asset_type)?.iter().filter_map(|registered| {
            let endings = registered.endings.iter().filter(|ending| name.ends_with(*ending));
            Some((endings.map(String::len).max()?, &*registered.loader))
        });
        fits.max_by_key(|(length, _)| *length).map(|(_, loader)| loader)
    }
}
