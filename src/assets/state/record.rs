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
use crate::assets::progress::ProgressShare;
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
pub(super) struct QueueKey {
    pub(super) priority: Reverse<Priority>,
    /// Dependencies and reloads go first, since other work waits for them.
    pub(super) is_awaited: Reverse<bool>,
    pub(super) arrival: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Nowhere,
    Queue(QueueKey),
    Cache { since: u64, bytes: u64 },
}

/// One call of a loader, from the claim until its result is published, staged or thrown away.
#[derive(Default)]
pub(super) struct Run {
    /// The record that it cannot go on without.
    pub(super) waiting_on: Option<Id>,
    /// Its result will be thrown away, and it will run again if it is still in use.
    pub(super) is_stale: bool,
    /// The bytes that it has reserved in the memory budget.
    pub(super) reserved: u64,
    /// How many loads stand between a handle and this one.
    pub(super) depth: usize,
    /// The limit on depth has refused it a dependency.
    pub(super) has_met_limit: bool,
    /// How many home stages must still run before it has its results.
    pub(super) stages_left: usize,
    pub(super) result: Option<Result<Made, LoadError>>,
    pub(super) parked: Option<Parked>,
    /// The paths of the dependencies that it asked for. If it fails, a change to one of them runs it again.
    pub(super) asked_for: Vec<Arc<Path>>,
    /// The paths that its result depends on, though no edge leads to them.
    pub(super) watched: Vec<Arc<Path>>,
    /// The failure of a dependency's reload. This asset then keeps its last good value too.
    pub(super) broken_dependency: Option<LoadError>,
    pub(super) role: Role,
}

/// A run's part in decoding a file that has sub-assets. See [`super::sub_assets`].
#[derive(Default)]
pub(super) enum Role {
    #[default]
    Alone,
    Leader(Box<Family>),
    /// It has no worker, and gets its result from the run that it is `waiting_on`.
    Follower,
}

impl Role {
    /// A run whose loader has returned can give no more results.
    pub(super) fn may_take_followers(&self) -> bool {
        match self {
            Self::Alone => true,
            Self::Leader(family) => family.checksum.is_none(),
            Self::Follower => false,
        }
    }
}

/// The other assets that a leader's run gives values to.
pub(super) struct Family {
    pub(super) file: Arc<Path>,
    /// The type of the file's own asset.
    pub(super) file_type: TypeId,
    /// Each with the result that the loader has given for it so far.
    pub(super) followers: BTreeMap<Id, Option<Result<Made, LoadError>>>,
    /// The sub-assets that the loader added while they had values already. Their new values were dropped.
    pub(super) skipped: BTreeSet<(Arc<Path>, TypeId)>,
    /// How many uses of the leader the followers have added, so that it is not cancelled.
    pub(super) lent_uses: usize,
    /// The checksum of the bytes that the loader read, once it has succeeded.
    pub(super) checksum: Option<u32>,
}

/// What the members of a family remember of the call of the loader that made them.
pub(super) struct Decoding {
    pub(super) file: Arc<Path>,
    /// The type of the file's own asset, which chooses the loader.
    pub(super) file_type: TypeId,
    pub(super) checksum: u32,
    /// The handles that the loader took of other files' assets. Any sub-asset may hold them.
    pub(super) other_handles: Vec<Id>,
}

/// A run whose loader has returned. It waits, with no worker, for the first loads of the handles that it took.
pub(super) struct Parked {
    pub(super) awaited: Vec<Id>,
    /// Those of them that a blocked worker has not yet tried to run.
    pub(super) untried: Vec<Id>,
}

pub(super) enum Phase {
    Pending,
    Running(Box<Run>),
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

/// How a record is connected to others.
#[derive(Default)]
pub(super) struct Links {
    pub(super) dependencies: BTreeMap<Id, Edge>,
    pub(super) dependents: BTreeSet<Id>,
    /// The records that its last run took handles of, and those that its published value did. Any of them may
    /// have been removed since.
    pub(super) held: Vec<Id>,
    pub(super) published_held: Vec<Id>,
    /// If a reload has failed, every record whose value or handle is inside the value that was kept, however deep.
    /// The edges no longer say that, since the dependencies go on to new values.
    pub(super) inside_kept_value: BTreeSet<Id>,
    /// The parked runs that wait for it.
    pub(super) awaited_by: Vec<Id>,
}

/// What decides whether an unused record stays in the cache.
#[derive(Default)]
pub(super) struct Caching {
    /// How many of its uses are handles that loaders took.
    pub(super) lent_handles: usize,
    /// Whether one of its uses stands for a `Ref` of its value.
    pub(super) is_held_by_ref: bool,
    /// The [round](super::State::death_rounds) in which it last lost a dependent, whose value may still be alive.
    pub(super) orphaned_in: Option<u64>,
    /// It holds handles, however indirectly, so in the cache it would keep other assets in use.
    pub(super) is_uncacheable: bool,
    /// `remove_unused` has asked that it be evicted as soon as it is unused.
    pub(super) must_go: bool,
    /// Its last reload failed, so its value is older than its file. A later request must not get that value.
    pub(super) is_outdated: bool,
}

/// Where a record stands with the limit on the depth of dependencies.
pub(super) struct Depth {
    /// The least depth that it has been asked for at.
    pub(super) least: usize,
    /// A run at this depth met the limit. The error is only for those that ask at least as deep.
    pub(super) refusal: Option<(usize, LoadError)>,
}

pub(super) struct Record {
    pub(super) entry: Arc<dyn AnyEntry>,
    pub(super) asset_type: TypeId,
    pub(super) settings: Settings,
    /// The line that first asked for it.
    #[cfg(feature = "leak-detection")]
    pub(super) line: &'static std::panic::Location<'static>,
    /// What the program has put in place of the file.
    pub(super) inserted: Option<Made>,
    /// Whether its path is known to name a part of a file.
    pub(super) is_sub_asset: bool,
    /// In a file with sub-assets, the last successful call of the loader that this record took part in.
    pub(super) decoding: Option<Arc<Decoding>>,

    pub(super) uses: usize,
    pub(super) phase: Phase,
    pub(super) place: Place,
    pub(super) priority: Priority,
    /// A loader has asked for it, so it goes ahead of others of its priority.
    pub(super) is_awaited: bool,
    pub(super) depth: Depth,
    pub(super) links: Links,
    pub(super) caching: Caching,
    /// The groups that wait for its first load, by their addresses.
    pub(super) shares: BTreeMap<usize, ProgressShare>,

    /// The size of its published value, if it has one.
    pub(super) bytes: Option<u64>,
    /// A frame that sees an older [generation](super::publish) may know it by another value.
    pub(super) generation: u64,
    /// Its result in the open reload, which only loaders see until the reload closes.
    pub(super) staged: Option<Result<Made, LoadError>>,
}

impl Record {
    pub(super) fn new(entry: Arc<dyn AnyEntry>, asset_type: TypeId, settings: Settings) -> Self {
        Self {
            entry,
            asset_type,
            settings,
            #[cfg(feature = "leak-detection")]
            line: std::panic::Location::caller(),
            inserted: None,
            is_sub_asset: false,
            decoding: None,
            uses: 0,
            phase: Phase::Pending,
            place: Place::Nowhere,
            priority: Priority(i32::MIN),
            is_awaited: false,
            depth: Depth { least: usize::MAX, refusal: None },
            links: Links::default(),
            caching: Caching::default(),
            shares: BTreeMap::new(),
            bytes: None,
            generation: 0,
            staged: None,
        }
    }

    pub(super) fn has_value(&self) -> bool {
        self.bytes.is_some()
    }

    pub(super) fn path(&self) -> &Path {
        self.entry.path()
    }

    /// Its dependencies, and what its last run took handles of. The latter may have gone.
    pub(super) fn parts(&self) -> impl Iterator<Item = Id> {
        self.links.dependencies.keys().chain(&self.links.held).copied()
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

    /// Whether this record, whose id is `own`, leads a run that will conclude the sub-asset `other`.
    pub(super) fn will_give_result_to(&self, own: Id, other: Id) -> bool {
        let Some(Run { role: Role::Leader(family), .. }) = self.run() else { return false };
        (other == own && self.is_sub_asset) || family.followers.contains_key(&other)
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
        self.depth.refusal.as_ref().filter(|(tried, _)| *tried <= depth).map(|(_, error)| error)
    }

    pub(super) fn is_pointless(&self) -> bool {
        self.uses == 0
            && self.bytes.is_none()
            && self.run().is_none()
            && self.links.dependents.is_empty()
    }
}
