//! Loads files on worker threads, into slots that frames read.
//!
//! [`Assets::load`] returns a [`Handle`] at once. A worker opens the file in the [`Source`] and runs
//! the loader for the type that was asked for, under an [`AutoreleasePool`](crate::AutoreleasePool)
//! of its own. From then on [`Handle::get`] lends the asset to any frame, and writes nothing.
//!
//! With the `image` feature, the loader for `Image` is built in. [`AssetsBuilder::loader`] adds
//! any other type.
//!
//! ```
//! use std::io;
//!
//! use ebbpool::assets::{Assets, Folder, Handle, LoadState};
//! use ebbpool::{Frame, PoolManager};
//!
//! # let folder = tempfile::tempdir()?;
//! # std::fs::write(folder.path().join("credits.txt"), "Thanks for playing")?;
//! let manager: PoolManager = PoolManager::new();
//! let assets: Assets = Assets::builder(&manager)
//!     .source(Folder::new(folder.path()))
//!     .loader(|file, _context| io::read_to_string(file))
//!     .build()?;
//!
//! let credits: Handle<String> = assets.load("credits.txt");
//! loop {
//!     let frame: Frame = manager.enter();
//!     if let Some(text) = credits.get(&frame) {
//!         assert_eq!(*text, "Thanks for playing");
//!         break;
//!     }
//!     if let LoadState::Failed(error) = credits.state() {
//!         panic!("{error}");
//!     }
//!     frame.end();
//! }
//! # Ok::<(), io::Error>(())
//! ```

#![forbid(unsafe_code)]

mod error;
mod handle;
#[cfg(feature = "image")]
mod image;
mod loader;
mod service;
mod source;
mod workers;

#[cfg(feature = "image")]
pub use self::image::{Image, ImageError};
pub use error::{LoadError, LoadErrorKind};
pub use handle::{Handle, LoadState};
pub use loader::LoadContext;
pub use service::{Assets, AssetsBuilder};
pub use source::{Folder, Source};
