//! Why a load failed.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// A load that failed: which path, and why. Its message names both.
#[derive(Clone, Debug)]
pub struct LoadError {
    path: PathBuf,
    kind: Arc<LoadErrorKind>,
}

/// The cause of a [`LoadError`].
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// The path has a root, or climbs out of the source with `..`.
    OutsideSource,
    /// No loader makes the type of this name.
    NoLoader(&'static str),
    /// The source could not open the file.
    Open(io::Error),
    /// The loader returned this error. Downcast it to the loader's own error type.
    Loader(Box<dyn Error + Send + Sync>),
    /// The source or the loader panicked, with this message.
    Panicked(String),
    /// The [`Assets`](super::Assets) was dropped before the load began.
    Cancelled,
}

impl LoadError {
    pub(super) fn new(path: &Path, kind: LoadErrorKind) -> Self {
        Self { path: path.to_owned(), kind: Arc::new(kind) }
    }

    /// The path, as it was given to [`Assets::load`](super::Assets::load).
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The cause.
    #[must_use]
    pub fn kind(&self) -> &LoadErrorKind {
        &self.kind
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` escapes the control characters that a file name may hold.
        write!(f, "cannot load {:?}: {}", self.path, self.kind)
    }
}

impl Error for LoadError {}

impl fmt::Display for LoadErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutsideSource => {
                f.write_str("the path leaves its source; give one relative to the source's root")
            }
            Self::NoLoader(type_name) => {
                write!(f, "no loader makes `{type_name}`; add one with `AssetsBuilder::loader`")
            }
            Self::Open(error) => write!(f, "cannot open the file: {error}"),
            Self::Loader(error) => error.fmt(f),
            Self::Panicked(message) => write!(f, "the load panicked: {message}"),
            Self::Cancelled => f.write_str("its `Assets` was dropped before the load began"),
        }
    }
}
