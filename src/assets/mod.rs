//! Loads assets from files on background threads, and publishes them in slots that frames read.
//!
//! [`Assets::load`] returns a [`Handle`] immediately. A worker thread reads the file from the [`Source`] and runs the
//! [`Loader`] for the requested type. Once the asset has loaded, [`Handle::get`] lends it to any frame without writing
//! to memory. There are built-in loaders for `Vec<u8>`, for `String` and, with the `image` feature, for `Image`. The
//! [manual](crate::manual::assets) describes the rules and limits.
//!
//! The items in this module use these terms:
//!
//! - A *dependency* is an asset that another asset's loader asked for. That other asset is its *dependent*.
//! - A *sub-asset* is a labelled part of a file, such as `ship.glb#hull`, that the file's loader adds as a separate
//!   asset. The value that the loader returns is the *file's own asset*.
//! - A *home stage*, or *stage*, is a last step of a load that must run on one particular thread, such as an upload to
//!   the GPU. That thread is the stage's *home thread*.
//! - The *cache* keeps loaded assets that are no longer in use. To *evict* an asset is to remove it from the cache.
//! - The *barrier* is the call that ends a frame. It then *drains* the pools, which releases the objects in them.
//! - To *retire* a value is to give it to the manager, which releases it at a barrier once the frames that could be
//!   reading it have ended.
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

// The list below orders the modules: each imports only from the modules that are listed before it.
//
// For a request, `service` asks `state` to queue the load, and returns a `handle`. One of the `workers` claims the load
// as a `job`, which reads the `source` and calls the `loader` with a `context`. `state` then publishes the result in
// the `entry` that all its handles share.
//
//   error  guarded  paths  priority  text
//   reports  progress  settings  source
//   entry  listing  path_index
//   due  events  home
//   state
//   shared
//   handle  reading
//   waiting  group  loaded_folder  dependency
//   context  holdings
//   loader  image
//   job
//   workers  changes
//   watch
//   service
//   builder  files
mod builder;
mod changes;
mod context;
mod dependency;
mod due;
mod entry;
mod error;
mod events;
mod files;
mod group;
mod guarded;
mod handle;
#[cfg(feature = "leak-detection")]
mod holdings;
mod home;
#[cfg(feature = "image")]
mod image;
mod job;
mod listing;
mod loaded_folder;
mod loader;
mod path_index;
mod paths;
mod priority;
mod progress;
mod reading;
mod reports;
mod service;
mod settings;
mod shared;
mod source;
mod state;
mod text;
mod waiting;
#[cfg(feature = "watch")]
mod watch;
mod workers;

#[cfg(feature = "image")]
pub use self::image::{Image, ImageError, ImageLoader, ImageSettings};
pub use builder::AssetsBuilder;
pub use context::LoadContext;
pub use dependency::Dependency;
pub use error::{BoxError, LoadError, LoadErrorKind};
pub use events::{Event, EventReader};
pub use group::Group;
pub use handle::Handle;
pub use home::{HomeStage, StageContext};
pub use listing::LoadFolderOptions;
pub use loaded_folder::LoadedFolder;
pub use loader::Loader;
pub use priority::Priority;
pub use progress::Progress;
pub use reports::{AssetInfo, LoadState, MemoryUse};
pub use service::Assets;
#[cfg(feature = "zip")]
pub use source::Zip;
pub use source::{
    Embedded, FileStream, Folder, Layers, Memory, MountId, Prefixed, Source, Subfolder, WatchRoot,
};
pub use text::{TextError, decode_text};
pub use waiting::LoadFuture;
