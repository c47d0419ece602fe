//! The rules of objects, pools and frames, through the public API.

mod barrier;
mod budget;
mod destruction;
mod guards;
mod keys;
#[cfg(feature = "leak-detection")]
mod leaks;
mod objects;
mod parallel;
mod slots;
#[path = "../support/mod.rs"]
mod support;
mod thread_bound;
mod unsized_values;
