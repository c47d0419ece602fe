//! Type-erased load settings, and the registry that lets equal settings of a file share one allocation.

use std::any::{self, Any};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::paths::possible_files;

pub(super) trait AnySettings: Any + Send + Sync {
    /// Runs the user's `PartialEq`, so the caller must hold no lock.
    fn equals(&self, other: &dyn AnySettings) -> bool;
    fn type_name(&self) -> &'static str;
}

impl<S: PartialEq + Send + Sync + 'static> AnySettings for S {
    fn equals(&self, other: &dyn AnySettings) -> bool {
        (other as &dyn Any).downcast_ref::<S>() == Some(self)
    }

    fn type_name(&self) -> &'static str {
        any::type_name::<S>()
    }
}

/// A load's settings, if it has any. Equal settings for one file share an allocation, so code that holds a lock can
/// compare them by address.
#[derive(Clone, Default)]
pub(super) struct Settings(Option<Arc<dyn AnySettings>>);

impl Settings {
    pub(super) fn new(settings: impl AnySettings) -> Self {
        Self(Some(Arc::new(settings)))
    }

    pub(super) fn get<S: 'static>(&self) -> Option<&S> {
        (self.0.as_deref()? as &dyn Any).downcast_ref()
    }

    /// Returns the name of the settings' type, or `None` if there are no settings.
    pub(super) fn type_name(&self) -> Option<&'static str> {
        self.0.as_deref().map(AnySettings::type_name)
    }

    pub(super) fn address(&self) -> usize {
        self.0.as_ref().map_or(0, |settings| Arc::as_ptr(settings).addr())
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        let both = self.0.as_deref().zip(other.0.as_deref());
        self.address() == other.address() || both.is_some_and(|(own, other)| own.equals(other))
    }
}

/// For each file, the distinct settings of its assets and sub-assets. Each is keyed by its address, and has a count
/// of the records that use it.
#[derive(Default)]
pub(super) struct SettingsInUse(BTreeMap<PathBuf, BTreeMap<usize, (Settings, usize)>>);

fn file_of(path: &Path) -> &Path {
    possible_files(path).last().unwrap_or(path)
}

impl SettingsInUse {
    pub(super) fn of(&self, path: &Path) -> impl Iterator<Item = &Settings> {
        self.0
            .get(file_of(path))
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(|(settings, _)| settings)
    }

    pub(super) fn add(&mut self, path: &Path, settings: &Settings) {
        if settings.0.is_some() {
            let of_file = self.0.entry(file_of(path).into()).or_default();
            let (_, records) =
                of_file.entry(settings.address()).or_insert_with(|| (settings.clone(), 0));
            *records += 1;
        }
    }

    /// Counts one record fewer for `settings`. The caller still has a clone of them, so no user destructor runs.
    pub(super) fn remove(&mut self, path: &Path, settings: &Settings) {
        if let Some(of_file) = self.0.get_mut(file_of(path))
            && let Some((_, records)) = of_file.get_mut(&settings.address())
        {
            *records -= 1;
            if *records == 0 {
                of_file.remove(&settings.address());
            }
            if of_file.is_empty() {
                self.0.remove(file_of(path));
            }
        }
    }
}
