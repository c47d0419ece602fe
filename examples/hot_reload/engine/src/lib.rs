//! The one dynamic library that links ebbpool. The host and the game both use ebbpool through it, so the process
//! has one copy of ebbpool's statics.

pub use ebbpool;
use ebbpool::{Frame, Ref};

/// The game's lasting objects. Each outlives the frame that it was made in, and stays in use after the game's code is
/// reloaded.
pub type World = Vec<Ref<dyn std::fmt::Display + Send + Sync>>;

/// The type of the game's `update`.
pub type Update = fn(&Frame, &mut World);
