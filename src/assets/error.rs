//! The errors that a load can fail with.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// The error type that loaders return. The `?` operator converts other errors into it.
///
/// ```
/// use ebbpool::assets::{BoxError, decode_text};
///
/// fn score(bytes: &[u8]) -> Result<u32, BoxError> {
///     Ok(decode_text(bytes)?.parse()?)
/// }
/// assert!(score(b"12").is_ok() && score(b"twelve").is_err());
/// ```
pub type BoxError = Box<dyn Error + Send + Sync>;

/// The error from a failed load. It holds the requested path, the chain of dependencies that led to the failure,
/// and the cause. Its message includes all three.
///
/// ```
/// use ebbpool::assets::{Assets, LoadErrorKind, Memory};
///
/// let assets = Assets::builder(&ebbpool::PoolManager::new()).source(Memory::new()).build()?;
/// let error = assets.load::<String>("missing.txt").wait().unwrap_err();
/// assert_eq!(error.path(), std::path::Path::new("missing.txt"));
/// assert!(matches!(error.kind(), LoadErrorKind::Read(_)));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LoadError {
    chain: Vec<PathBuf>,
    kind: Arc<LoadErrorKind>,
    looked_in: Vec<PathBuf>,
}

/// The cause of a [`LoadError`].
///
/// ```
/// use ebbpool::assets::{Assets, LoadErrorKind, Memory, TextError};
///
/// # let files = Memory::new();
/// # files.insert("old.txt", b"caf\xE9");
/// # let manager = ebbpool::PoolManager::new();
/// let assets = Assets::builder(&manager).source(files).build()?;
/// let error = assets.load::<String>("old.txt").wait().unwrap_err();
/// assert!(matches!(error.kind(), LoadErrorKind::Loader(cause) if cause.is::<TextError>()));
/// # Ok::<(), ebbpool::assets::BoxError>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// The path has a root, or climbs out of the source with `..`.
    OutsideSource,
    /// No loader makes this type from a file with this extension.
    #[non_exhaustive]
    NoLoader {
        /// The type that was asked for.
        type_name: &'static str,
    },
    /// The source could not find or read the file.
    Read(io::Error),
    /// The file is over the [limit](super::AssetsBuilder::max_file_size).
    #[non_exhaustive]
    TooLarge {
        /// The limit, in bytes.
        limit: u64,
    },
    /// The chain of dependencies is over the [limit](super::AssetsBuilder::max_dependency_depth).
    #[non_exhaustive]
    TooDeep {
        /// The limit.
        limit: usize,
    },
    /// An asset depends on itself. The chain ends where it first repeats.
    Cycle,
    /// The loader or its home stage returned this error. Downcast it to the error type that they use.
    Loader(BoxError),
    /// The source, the loader or a home stage panicked, with this message.
    Panicked(String),
    /// The [`Assets`](super::Assets) was dropped before the load finished. A loader also gets this error once its
    /// result is no longer wanted.
    Cancelled,
    /// The load has [settings](super::Assets::load_with_settings) of a type that its loader never
    /// asked for.
    #[non_exhaustive]
    UnusedSettings {
        /// The type of the settings.
        type_name: &'static str,
    },
    /// The thread of the asset's [`HomeStage`](super::HomeStage) has exited.
    HomeThreadGone,
    /// The source could not list the folder.
    List(io::Error),
    /// The file loaded, but its loader added no [sub-asset](super::LoadContext::add_sub_asset) with this label and
    /// type.
    #[non_exhaustive]
    NoSuchSubAsset {
        /// The type that was asked for.
        type_name: &'static str,
    },
    /// A loader added two sub-assets of the same type with the same label.
    DuplicateLabel,
    /// A loader gave a sub-asset a label in which a `..` removes the start of the label, such as `hull/..`.
    InvalidLabel,
    /// A loader added a sub-asset whose path, `file#label`, is the name of another file or of one of that file's
    /// sub-assets.
    LabelTakenByFile,
    /// A loader added a staged sub-asset, but the service has no [stage](super::AssetsBuilder::stage) for it.
    #[non_exhaustive]
    NoStage {
        /// The type of the stage that is missing.
        type_name: &'static str,
    },
    /// A loader or a home stage waited for a [`Handle`](super::Handle) whose load had not finished. That load may
    /// need the thread that would be blocked, so the wait fails immediately. The load itself continues.
    WaitInsideLoad,
}

impl LoadError {
    pub(super) fn new(path: &Path, kind: LoadErrorKind) -> Self {
        Self::with_chain(vec![path.to_owned()], kind)
    }

    pub(super) fn with_chain(chain: Vec<PathBuf>, kind: LoadErrorKind) -> Self {
        Self { chain, kind: Arc::new(kind), looked_in: Vec::new() }
    }

    pub(super) fn after_looking_in(self, places: Vec<PathBuf>) -> Self {
        let absolute = |place: PathBuf| std::path::absolute(&place).unwrap_or(place);
        Self { looked_in: places.into_iter().map(absolute).collect(), ..self }
    }

    /// Wraps the error that `path`'s loader returned. A dependency's `LoadError` keeps its cause, and gains `path`
    /// at the front of its chain.
    pub(super) fn from_loader(path: &Path, error: BoxError) -> Self {
        let mut error: Self = match error.downcast::<Self>() {
            Ok(dependency) => *dependency,
            Err(own) => return Self::new(path, LoadErrorKind::Loader(own)),
        };
        if matches!(*error.kind, LoadErrorKind::Cycle)
            && let Some(repeat) = error.chain.iter().position(|link| link == path)
        {
            error.chain.truncate(repeat + 1);
        }
        error.chain.insert(0, path.to_owned());
        error
    }

    /// Returns the path that was requested.
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.chain[0]
    }

    /// Returns the requested path, followed by each dependency down to the one that failed.
    #[must_use]
    pub fn chain(&self) -> &[PathBuf] {
        &self.chain
    }

    /// Returns why the last asset in the chain failed.
    #[must_use]
    pub fn kind(&self) -> &LoadErrorKind {
        &self.kind
    }

    /// If the last file in the chain is missing, returns the folders and archives on disk that were searched.
    #[must_use]
    pub fn looked_in(&self) -> &[PathBuf] {
        &self.looked_in
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` escapes the control characters that a file name may hold.
        write!(formatter, "cannot load {:?}", self.path())?;
        for link in &self.chain[1..] {
            write!(formatter, ", which needs {link:?}")?;
        }
        write!(formatter, ": {}", self.kind)?;
        for (index, place) in self.looked_in.iter().enumerate() {
            let lead: &str = if index == 0 { "; looked in" } else { " and" };
            write!(formatter, "{lead} {place:?}")?;
        }
        Ok(())
    }
}

/// The message already includes the cause's message, so `source` skips the cause and returns the cause's source.
impl Error for LoadError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self.kind() {
            LoadErrorKind::Read(cause) | LoadErrorKind::List(cause) => cause.source(),
            LoadErrorKind::Loader(cause) => cause.source(),
            _ => None,
        }
    }
}

impl fmt::Display for LoadErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutsideSource => formatter
                .write_str("the path leaves its source; give one relative to the source's root"),
            Self::NoLoader { type_name } => write!(
                formatter,
                "no loader makes `{type_name}` from this extension; add one with `AssetsBuilder::loader`"
            ),
            Self::Read(error) => write!(formatter, "cannot read the file: {error}"),
            Self::TooLarge { limit } => {
                write!(formatter, "the file is too large: the limit is {limit} bytes")
            }
            Self::TooDeep { limit } => {
                write!(formatter, "dependencies are nested too deeply: the limit is {limit}")
            }
            Self::Cycle => formatter.write_str("the dependencies form a cycle"),
            Self::Loader(error) => error.fmt(formatter),
            Self::Panicked(message) => write!(formatter, "the load panicked: {message}"),
            Self::Cancelled => formatter.write_str("the load was cancelled"),
            Self::UnusedSettings { type_name } => {
                write!(formatter, "its loader takes no settings of the type `{type_name}`")
            }
            Self::HomeThreadGone => {
                formatter.write_str("the thread that was to finish it has exited")
            }
            Self::NoSuchSubAsset { type_name } => {
                write!(formatter, "the file has no sub-asset of the type `{type_name}` with this label")
            }
            Self::DuplicateLabel => formatter.write_str(
                "the loader added two sub-assets of one type with this label; labels are compared as paths are",
            ),
            Self::InvalidLabel => formatter
                .write_str("a label is read as a path, and `..` must not remove its first part"),
            Self::LabelTakenByFile => formatter.write_str(
                "the loader added a sub-asset here, but a file with `#` in its name has this path; rename that file",
            ),
            Self::NoStage { type_name } => {
                write!(formatter, "there is no `{type_name}`; add one with `AssetsBuilder::stage`")
            }
            Self::WaitInsideLoad => formatter.write_str(
                "a loader or a home stage cannot wait for a `Handle`; have the loader ask for the asset with \
                 `LoadContext::load`, and wait for that",
            ),
            Self::List(error) => write!(formatter, "cannot list the folder: {error}"),
        }
    }
}
