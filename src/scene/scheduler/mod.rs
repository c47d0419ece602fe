//! Calls closures every frame, at intervals or once.
//!
//! `jobs` has the public types, and `schedule` says when a job is due. `agenda` keeps the jobs in the order that they
//! fall due, and `run` calls them. `interruptions` tells a run that a job has asked a director for a scene switch, a
//! pause or the end.

mod agenda;
mod interruptions;
mod jobs;
mod run;
mod schedule;

pub(crate) use self::interruptions::Interruptions;
pub use self::jobs::{JobHandle, Scheduler, Turn};
pub(crate) use self::run::RunArguments;
pub use self::schedule::Schedule;
