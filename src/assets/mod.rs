//! Loads files on threads of its own, into slots that frames read.
//!
//! [`Assets::load`] returns a [`Handle`] at once. A worker reads the file from the [`Source`] and
//! runs the [`Loader`] for the type that was asked for. From then on [`Handle::get`] lends the asset
//! to any frame, and writes nothing. `Vec<u8>` and `String` have loaders built in, and so does
//! `Image`, with the `image` feature. The [manual](crate::manual::assets) has the rules and limits.
//!
//! ```
//! use ebbpool::PoolManager;
//! use ebbpool::assets::{Assets, Embedded, LoadState};
//!
//! let manager = PoolManager::new();
//! let files = Embedded::new([("credits.txt", b"Thanks for playing".as_slice())]);
//! let assets = Assets::builder(&manager).source(files).build()?;
//!
//! let credits = assets.load::<String>("credits.txt");
//! loop {
//!     let frame = manager.enter();
//!     assets.update(&frame);
//!     if let Some(text) = credits.get(&frame) {
//!         assert_eq!(*text, "Thanks for playing");
//!         break;
//!     }
//!     if let LoadState::Failed(error) = credits.state() {
//!         panic!("{error}");
//!     }
//!     frame.end();
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod builder;
mod callbacks;
mod context;
mod entry;
mod error;
mod group;
mod handle;
#[cfg(feature = "image")]
mod image;
mod job;
mod loader;
mod reports;
mod service;
mod shared;
mod source;
mod state;
mod text;
mod waiting;
#[cfg(feature = "watch")]
mod watch;
mod workers;

#[cfg(feature = "image")]
pub use self::image::{Image, ImageError, ImageLoader};
pub use builder::AssetsBuilder;
pub use context::{Dependency, LoadContext};
pub use error::{BoxError, LoadError, LoadErrorKind};
pub use group::{Group, Progress};
pub use handle::{Handle, LoadState, Priority};
pub use loader::Loader;
pub use reports::{AssetInfo, Event, MemoryUse};
pub use service::Assets;
pub use source::{Embedded, Folder, Layers, Memory, Source};
pub use text::{TextError, decode_text};
pub use waiting::LoadFuture;
