//! What is known of one asset.

use std::any::TypeId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::assets::entry::{AnyEntry, Value};
use crate::assets::error::LoadError;
use crate::assets::events::Event;
use crate::assets::priority::Priority;
use crate::assets::progress::Tally;
use crate::assets::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::assets) struct Id(pub(super) u64);

/// What a loader made.
pub(in crate::assets) struct Made {
    pub(in crate::assets) value: Value,
    pub(in crate::assets) bytes: u64,
}

/// A place in the queue. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub(super) priority: Reverse<Priority>,
    /// Dependencies and reloads go first, since other work waits for them.
    pub(super) is_awaited: Reverse<bool>,
    pub(super) arrival: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Nowhere,
    Queue(Ticket),
    Cache { since: u64, bytes: u64 },
}

#[derive(Default)]
pub(super) struct Run {
    pub(super) waiting_on: Option<Id>,
    /// Its result will be thrown away, and it will run again if it is still in use.
    pub(super) is_stale: bool,
    pub(super) reserved: u64,
    /// How many loads stand between a handle and this one.
    pub(super) depth: usize,
    /// The limit on depth has refused it a dependency.
    pub(super) has_met_limit: bool,
    pub(super) is_at_home: bool,
    pub(super) parked: Option<Parked>,
}

/// A result that waits for the first loads of the handles in it, and needs no worker meanwhile.
pub(super) struct Parked {
    pub(super) made: Made,
    pub(super) awaited: Vec<Id>,
    /// Those that a blocked worker has not yet tried to run.
    pub(super) untried: Vec<Id>,
}

pub(super) enum Phase {
    Pending,
    Running(Run),
    Done,
}

/// A link to a dependency. With neither flag, the current run has only asked for it.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    /// What the handles see was made from it.
    pub(super) is_published: bool,
    /// The current run, or the staged result, was made from it.
    pub(super) is_consumed: bool,
}

pub(super) struct Record {
    pub(super) entry: Arc<dyn AnyEntry>,
    pub(super) asset_type: TypeId,
    pub(super) phase: Phase,
    pub(super) place: Place,
    pub(super) priority: Priority,
    pub(super) settings: Settings,
    /// The line that first asked for it.
    #[cfg(feature = "leak-detection")]
    pub(super) line: &'static std::panic::Location<'static>,
    /// The least depth that it has been asked for at.
    pub(super) least_depth: usize,
    /// A loader has asked for it.
    pub(super) is_awaited: bool,
    /// A run at this depth met the limit. The error is only for those who ask as deep.
    pub(super) too_deep: Option<(usize, LoadError)>,
    pub(super) uses: usize,
    /// How many of those are handles that loaders took.
    pub(super) lent_handles: usize,
    pub(super) is_held_by_ref: bool,
    /// What its last run took handles of, and what its published value did. They may have gone since.
    pub(super) held: Vec<Id>,
    pub(super) published_held: Vec<Id>,
    /// The `mail_rounds` in which it last lost a dependent, whose value may not have died yet.
    pub(super) orphaned_in: Option<u64>,
    /// The parked runs that wait for it.
    pub(super) awaited_by: Vec<Id>,
    /// It holds handles, however indirectly, so in the cache it would keep other assets in use.
    pub(super) is_uncacheable: bool,
    /// It is evicted as soon as it is unused, even if the cache has room.
    pub(super) must_go: bool,
    /// A failed reload has left it with an old value.
    pub(super) is_outdated: bool,
    /// What the program has put in place of the file.
    pub(super) inserted: Option<Made>,
    /// The groups that wait for its first load, by their addresses.
    pub(super) tallies: BTreeMap<usize, Tally>,
    pub(super) dependencies: BTreeMap<Id, Edge>,
    pub(super) dependents: BTreeSet<Id>,
    /// The size of its published value, if it has one.
    pub(super) bytes: Option<u64>,
    /// Frames that see an older generation may know it by another value.
    pub(super) generation: u64,
    /// Its result in the open reload, which only loaders see.
    pub(super) staged: Option<Result<Made, LoadError>>,
}

impl Record {
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub(super) fn new(entry: Arc<dyn AnyEntry>, asset_type: TypeId, settings: Settings) -> Self {
        Self {
            entry,
            asset_type,
            phase: Phase::Pending,
            place: Place::Nowhere,
            priority: Priority(i32::MIN),
            settings,
            #[cfg(feature = "leak-detection")]
            line: std::panic::Location::caller(),
            least_depth: usize::MAX,
            is_awaited: false,
            too_deep: None,
            uses: 0,
            lent_handles: 0,
            is_held_by_ref: false,
            held: Vec::new(),
            published_held: Vec::new(),
            orphaned_in: None,
            awaited_by: Vec::new(),
            is_uncacheable: false,
            must_go: false,
            is_outdated: false,
            inserted: None,
            tallies: BTreeMap::new(),
            dependencies: BTreeMap::new(),
            dependents: BTreeSet::new(),
            bytes: None,
            generation: 0,
            staged: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.entry.path()
    }

    /// Its dependencies, and what its last run took handles of. The latter may have gone.
    pub(super) fn parts(&self) -> impl Iterator<Item = Id> {
        self.dependencies.keys().chain(&self.held).copied()
    }

    pub(super) fn reloaded(&self) -> Event {
        Event::Reloaded { path: self.path().into(), type_name: self.entry.type_name() }
    }

    pub(super) fn run(&self) -> Option<&Run> {
        if let Phase::Running(run) = &self.phase { Some(run) } else { None }
    }

    pub(super) fn run_mut(&mut self) -> &mut Run {
        let Phase::Running(run) = &mut self.phase else { unreachable!("only its own job asks") };
        run
    }

    pub(super) fn is_queued(&self) -> bool {
        matches!(self.place, Place::Queue(_))
    }

    pub(super) fn is_cached(&self) -> bool {
        self.cached_since().is_some()
    }

    pub(super) fn cached_since(&self) -> Option<u64> {
        if let Place::Cache { since, .. } = self.place { Some(since) } else { None }
    }

    pub(super) fn has_outcome(&self) -> bool {
        self.entry.status().outcome.is_some()
    }

    /// The error that a run at this depth would end in, if that is known.
    pub(super) fn refusal_at(&self, depth: usize) -> Option<&LoadError> {
        self.too_deep.as_ref().filter(|(tried, _)| *tried <= depth).map(|(_, error)| error)
    }

    pub(super) fn is_pointless(&self) -> bool {
        self.uses == 0 && self.bytes.is_none() && self.run().is_none() && self.dependents.is_empty()
    }
}
