//! The scene graph and the director.

mod layers;
mod lifecycle;
mod main_loop;
mod model;
mod nodes;
mod scene_jobs;
mod scheduler;
#[path = "../support/mod.rs"]
mod support;
mod switches;
