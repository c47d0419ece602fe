//! The registry of live objects, and its reports. It knows addresses only, and never follows one.

mod origin;
mod registry;
mod report;

pub(crate) use origin::{Origin, next_epoch, note_frame, note_manager};
pub(crate) use registry::{Record, add_pool_entries, for_each, insert, look_up, mark_dead};
pub use report::{LeakReport, LeakSite, LiveObject};
