//! The asset service.

#[cfg(feature = "zip")]
mod archives;
mod by_handle;
mod cycles;
mod dependencies;
mod editing;
mod failed_reloads;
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
mod render_thread;
mod rig;
mod scaling;
mod scheduling;
mod sources;
mod streams;
mod stress;
mod sub_assets;
mod subfolders;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "watch")]
mod watch;
