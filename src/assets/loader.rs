//! The functions that turn a file into an asset, one for each type.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::error::Error;
use std::io::Read;
use std::path::Path;

use crate::Pool;

/// What a loader is given beside its file.
#[derive(Debug)]
pub struct LoadContext<'a> {
    pub(super) path: &'a Path,
    pub(super) pool: &'a Pool,
}

impl<'a> LoadContext<'a> {
    /// The file's path within its source.
    #[must_use]
    pub fn path(&self) -> &'a Path {
        self.path
    }

    /// This load's own pool, for scratch objects. It is drained before the asset appears.
    #[must_use]
    pub fn pool(&self) -> &'a Pool {
        self.pool
    }
}

type LoaderError = Box<dyn Error + Send + Sync>;

pub(super) type Loader<T> =
    Box<dyn Fn(&mut dyn Read, &LoadContext<'_>) -> Result<T, LoaderError> + Send + Sync>;

/// Holds a `Loader<T>` under the `TypeId` of each `T`.
#[derive(Default)]
pub(super) struct Loaders(HashMap<TypeId, Box<dyn Any + Send + Sync>>);

impl Loaders {
    pub(super) fn insert<T: 'static>(&mut self, loader: Loader<T>) {
        self.0.insert(TypeId::of::<T>(), Box::new(loader));
    }

    pub(super) fn get<T: 'static>(&self) -> Option<&Loader<T>> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }
}
