//! Says who holds a leak. The [manual](crate::manual::leaks) shows how.
//!
//! A [`LeakReport`] lists live objects. If their types [say what they hold](Holds), it also names the
//! [roots](LeakRoot) that keep the rest alive.

mod checkpoint;
mod containers;
mod graph;
mod holds;
mod report;
mod roots;

pub use crate::raw::LiveObject;
pub use checkpoint::LeakCheckpoint;
pub use holds::{Holdings, Holds, hide, is_registered, register, register_slice, set_origin};
pub use report::{LeakReport, LeakSite};
pub use roots::LeakRoot;
