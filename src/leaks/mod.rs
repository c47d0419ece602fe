//! Reports of live objects.

mod checkpoint;
mod report;

pub use checkpoint::LeakCheckpoint;
pub use report::{LeakReport, LeakSite};
