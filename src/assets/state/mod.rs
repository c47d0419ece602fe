//! All that the service knows, behind one lock. No code here blocks, or runs any of the user's code.
//!
//! Each combination of a path, a type and settings has one [`Record`](record::Record). A record counts its
//! **uses**: its handles, its dependents that are in use, its membership of a reload, a value that the program
//! inserted, and a `Ref` that the service has noticed. A record that is in use and needs loading is in the queue.
//! A record that is unused is in the cache if it has a value, and is otherwise removed.
//!
//! Every change goes through `Shared::change`, which then calls [`State::advance`] for whatever follows from it.
//!
//! # From a request to a value
//!
//! 1. [`requests`] finds or makes the record, and [`uses`] puts it in the queue.
//! 2. A worker claims it in [`runs`], and calls the loader. That call is a **run**.
//! 3. [`waits`] gives the loader its dependencies, and [`sub_assets`] takes any parts of the file.
//! 4. [`runs`] concludes the run, and [`publish`] gives the result to the handles.
//! 5. Once the record is unused, [`eviction`] decides when its value goes.
//!
//! # From a saved file to a new value
//!
//! [`reload`] has the whole route, in order. It uses [`watches`] to find the assets that read the file or that
//! failed for it, and [`rings`] to refuse cycles.

mod budget;
mod cache;
mod eviction;
mod in_flight;
mod publish;
mod record;
mod reload;
mod reloads;
mod requests;
mod rings;
mod runs;
mod sub_assets;
mod table;
mod uses;
mod waits;
mod watches;

pub(super) use self::in_flight::Waiting;
pub(super) use self::record::{Id, Made};
pub(super) use self::reloads::{FileList, LoadedListing};
pub(super) use self::requests::Wanted;
pub(super) use self::runs::Job;
pub(super) use self::sub_assets::Decoder;
pub(super) use self::table::{AfterUnlock, Relock, State};
pub(super) use self::waits::Step;
