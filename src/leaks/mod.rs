//! Finds leaked objects, and what keeps them alive. The [manual](crate::manual::leaks) shows how to use this module.
//!
//! A [`LeakReport`] lists live objects. If their types [report what they hold](Holds), it also names the
//! [roots](LeakRoot) that keep the other objects alive.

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
