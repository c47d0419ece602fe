//! The asset service.

#[cfg(feature = "zip")]
mod archives;
mod by_handle;
mod dependencies;
mod editing;
mod folders;
mod handles;
mod home_stage;
mod identity;
#[cfg(feature = "image")]
mod image_files;
#[cfg(feature = "image")]
mod images;
mod memory;
mod mounts;
mod progress;
mod reloads;
mod rig;
mod scheduling;
mod sources;
mod streams;
mod stress;
mod subfolders;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "watch")]
mod watch;
