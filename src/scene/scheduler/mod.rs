//! Calls closures every frame, at intervals or once.

mod agenda;
mod jobs;
mod run;
mod schedule;

pub use self::jobs::{JobHandle, Scheduler, Turn};
pub use self::schedule::Schedule;
