//! All that the service knows, behind one lock. None of it runs a user's code or blocks.
//!
//! Each path, type and settings has one `Record`. It is *in use* while it has a handle, a dependent
//! that is in use, a part in a reload, a value that the program inserted, or a `Ref` that has been
//! noticed. One that is in use and needs loading is in the queue. One that is unused is in the cache
//! if it has a value, and otherwise goes.
//!
//! `record`, `budget`, `cache` and `reloads` are plain data, and `table` puts them together as
//! [`State`]. Each other file adds the methods of one job. In a load's order they are `requests`,
//! `uses`, `runs`, `waits`, `parking`, `publish` and `eviction`; a change goes through `reload`,
//! `rings` and, if it fails, `withhold`.

mod budget;
mod cache;
mod eviction;
mod in_flight;
mod parking;
mod publish;
mod record;
mod reload;
mod reloads;
mod requests;
mod retries;
mod rings;
mod runs;
mod table;
mod uses;
mod waits;
mod withhold;

pub(super) use self::in_flight::Waiting;
pub(super) use self::record::{Id, Made};
pub(super) use self::reload::LoadedListing;
pub(super) use self::runs::Job;
pub(super) use self::table::{Afterwards, Relock, State};
pub(super) use self::waits::Step;
