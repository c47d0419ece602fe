//! Where files come from.

mod folder;
mod interface;
mod layers;
mod memory;
mod mounts;
#[cfg(feature = "zip")]
mod zip;

pub use self::folder::Folder;
pub use self::interface::Source;
pub(super) use self::interface::{has_file, is_absent, resolve};
pub use self::layers::Layers;
pub use self::memory::{Embedded, Memory};
pub use self::mounts::MountId;
pub(super) use self::mounts::Mounts;
#[cfg(feature = "zip")]
pub use self::zip::Zip;
