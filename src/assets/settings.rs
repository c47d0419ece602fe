//! A load's own settings, whatever their type.

use std::any::{self, Any};
use std::sync::Arc;

pub(super) trait AnySettings: Any + Send + Sync {
    /// It runs the user's `PartialEq`, so no lock may be held.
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

/// Equal settings of one path are one allocation, so under a lock they are compared by address.
#[derive(Clone, Default)]
pub(super) struct Settings(Option<Arc<dyn AnySettings>>);

impl Settings {
    pub(super) fn new(settings: impl AnySettings) -> Self {
        Self(Some(Arc::new(settings)))
    }

    pub(super) fn get<S: 'static>(&self) -> Option<&S> {
        (self.0.as_deref()? as &dyn Any).downcast_ref()
    }

    /// `None` if there are no settings.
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
