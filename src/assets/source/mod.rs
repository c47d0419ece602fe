//! The sources that files are read from.
//!
//! `interface` defines the `Source` trait. `folder`, `memory` and `zip` implement it for places that hold files.
//! `layers`, `prefixed` and `subfolder` wrap other sources. `mounts` holds the layers of a running service.

mod folder;
mod interface;
mod layers;
mod memory;
mod mounts;
mod prefixed;
#[cfg(any(feature = "watch", feature = "zip"))]
mod stamp;
mod stream;
mod subfolder;
#[cfg(feature = "zip")]
mod zip;

pub use self::folder::Folder;
pub use self::interface::{Source, WatchRoot};
pub(super) use self::interface::{is_absent, names_file, resolve};
pub use self::layers::Layers;
pub use self::memory::{Embedded, Memory};
pub use self::mounts::MountId;
pub(super) use self::mounts::Mounts;
pub use self::prefixed::Prefixed;
#[cfg(feature = "watch")]
pub(super) use self::stamp::Stamp;
pub use self::stream::FileStream;
pub use self::subfolder::Subfolder;
#[cfg(feature = "zip")]
pub use self::zip::Zip;
