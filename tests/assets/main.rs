//! The asset service.

mod dependencies;
mod handles;
#[cfg(feature = "image")]
mod images;
mod memory;
mod reloads;
mod rig;
mod scheduling;
mod sources;
mod stress;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "watch")]
mod watch;
