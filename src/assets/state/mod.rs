//! The state of the asset service, which is kept behind one lock. No code here blocks or runs user code.
//!
//! Each combination of a path, a type and settings has one [`Record`](record::Record). A **run** is one attempt to give
//! a record a value, normally by calling its loader. A record's **dependencies** are the records that its loader asked
//! for, and it is their **dependent**. A reload is **open** from when it starts until its results are published.
//!
//! A record counts its **uses**, which are the reasons to keep it loaded. Each of these is one use:
//!
//! - a handle, together with its clones
//! - a dependent that is itself in use
//! - membership of the open reload
//! - a value that the program inserted
//! - a `Ref` to the value, once the service has noticed it
//! - a follower, which is another asset of the same file that waits for a value from this record's run (see
//!   `sub_assets`)
//!
//! A record that is in use and needs loading is in the queue. An unused record is in the cache if it has a value.
//! Otherwise it is removed, once it has no run and no dependents.
//!
//! A loader can take a dependency in two ways. It **consumes** the dependency if it waits for the value. That keeps
//! an **edge** between the two records, along which reloads spread. It **holds** the dependency if it takes a
//! handle. A run is **stale** if its result can no longer be trusted, and will be thrown away.
//!
//! Every change goes through `Shared::change`, which then calls [`State::advance`] to carry out its consequences.
//!
//! # From a request to a value
//!
//! 1. [`requests`] finds or makes the record, and [`uses`] puts it in the queue.
//! 2. A worker claims it in [`runs`], which begins a run, and calls the loader.
//! 3. [`waits`] gives the loader its dependencies, and [`sub_assets`] receives any sub-assets that the loader adds.
//! 4. [`runs`] concludes the run, and [`publish`] gives the result to the handles.
//! 5. Once the record is unused, [`eviction`] decides when its value goes.
//!
//! # From a saved file to a new value
//!
//! [`reload`] describes the steps in order. It uses [`path_watches`] to find the assets that read the file or
//! failed because of it, and [`rings`] to refuse cycles.

mod budget;
mod cache;
mod eviction;
mod holding_graph;
mod in_flight;
mod path_watches;
mod publish;
mod record;
mod reload;
mod reload_data;
mod requests;
mod rings;
mod runs;
mod sub_assets;
mod table;
mod uses;
mod waits;

pub(super) use self::in_flight::WaitToken;
pub(super) use self::record::{Id, SizedValue};
pub(super) use self::reload_data::{FileList, LoadedListing};
pub(super) use self::requests::Wanted;
pub(super) use self::runs::Job;
pub(super) use self::sub_assets::WhoDecodes;
pub(super) use self::table::{AfterUnlock, Relock, State};
pub(super) use self::waits::WaitStep;
