//! The scene graph and the director.

mod lifecycle;
mod main_loop;
mod model;
mod nodes;
#[path = "../support/mod.rs"]
mod support;
mod switches;
