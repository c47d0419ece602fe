//! Calls closures every frame, at intervals or once.

mod agenda;
mod interruptions;
mod jobs;
mod run;
mod schedule;

pub(crate) use self::interruptions::Interruptions;
pub use self::jobs::{JobHandle, Scheduler, Turn};
pub(crate) use self::run::Step;
pub use self::schedule::Schedule;
