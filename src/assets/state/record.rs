//! `Record`, which holds everything that the service knows about one asset, and the types of its fields.

use std::any::TypeId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::assets::entry::{AnyEntry, Value};
use crate::assets::error::LoadError;
use crate::assets::events::Event;
use crate::assets::priority::Priority;
use crate::assets::progress::ProgressToken;
use crate::assets::settings::Settings;

/// Identifies a record. Ids are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::assets) struct Id(pub(super) u64);

/// A value that a loader made or the program inserted, with its size.
pub(in crate::assets) struct SizedValue {
    pub(in crate::assets) value: Value,
    pub(in crate::assets) bytes: u64,
}

/// A position in the queue. The smallest key goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueueKey {
    pub(super) priority: Reverse<Priority>,
    /// Among equal priorities, dependencies and reloads go first, since other work waits for them.
    pub(super) is_requested_by_loader: Reverse<bool>,
    pub(super) arrival: u64,
}

/// Whether a record is in the queue or the cache, and its key there.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Nowhere,
    Queue(QueueKey),
    Cache { since: u64, bytes: u64 },
}

/// One attempt to give a record a value. It lasts until its result is published, held back for a reload, or thrown
/// away. A run normally calls a loader, but a follower's run and the run of an inserted value do not.
#[derive(Default)]
pub(super) struct Run {
    /// The record that this run is waiting for.
    pub(super) waiting_on: Option<Id>,
    /// Whether this run's result will be thrown away. The loader then runs again if the record is still in use.
    pub(super) is_stale: bool,
    /// The bytes that this run has reserved in the memory budget.
    pub(super) reserved: u64,
    /// This run's depth in the chain of dependencies. It is 0 for an asset that the program requested.
    pub(super) depth: usize,
    /// Whether the depth limit has denied this run a dependency.
    pub(super) has_met_limit: bool,
    /// How many home stages must still run before the results are complete.
    pub(super) stages_left: usize,
    /// The result for the run's own record, once the loader or its home stage has supplied one.
    pub(super) result: Option<Result<SizedValue, LoadError>>,
    pub(super) parked: Option<Parked>,
    /// The paths of the dependencies that the loader asked for. If the run fails, a change to any of them retries
    /// it.
    pub(super) asked_for: Vec<Arc<Path>>,
    /// The paths that the result depends on, although no edge leads to them.
    pub(super) watched: Vec<Arc<Path>>,
    /// The error from a dependency whose reload failed. If this is set, this asset keeps its last good value too.
    pub(super) broken_dependency: Option<LoadError>,
    pub(super) role: Role,
}

/// A run's part in decoding a file that has sub-assets. See [`super::sub_assets`].
#[derive(Default)]
pub(super) enum Role {
    #[default]
    Alone,
    Leader(Box<Family>),
    /// The run has no worker, and gets its result from the run that `waiting_on` names.
    Follower,
}

impl Role {
    /// Whether a record that needs `file` to be decoded as `file_type` may still follow this run. A loader that has
    /// returned can give no more results.
    pub(super) fn may_take_followers(&self, file: &Path, file_type: TypeId) -> bool {
        match self {
            Self::Alone => true,
            Self::Leader(family) => family.decodes(file, file_type) && family.checksum.is_none(),
            Self::Follower => false,
        }
    }
}

/// The other assets that a leader's run gives values to.
pub(super) struct Family {
    pub(super) file: Arc<Path>,
    /// The type of the file's own asset.
    pub(super) file_type: TypeId,
    /// Each follower, with the result that the loader has given for it so far.
    pub(super) followers: BTreeMap<Id, Option<Result<SizedValue, LoadError>>>,
    /// The sub-assets that the loader has added, in order.
    pub(super) added: Vec<Id>,
    /// The sub-assets that already had values when the loader added them. Their new values were dropped.
    pub(super) skipped: BTreeSet<(Arc<Path>, TypeId)>,
    /// How many uses the followers have added to the leader, to keep its run from being cancelled.
    pub(super) lent_uses: usize,
    /// The checksum of the bytes that the loader read, once it has succeeded.
    pub(super) checksum: Option<u32>,
}

impl Family {
    pub(super) fn decodes(&self, file: &Path, file_type: TypeId) -> bool {
        *self.file == *file && self.file_type == file_type
    }

    /// Whether `record` last ran as a sub-asset of this family's file, with the same loader.
    pub(super) fn has_decoded(&self, record: &Record) -> bool {
        record.part_of.as_ref().is_some_and(|(file, file_type)| self.decodes(file, *file_type))
    }
}

/// Describes one successful call of a loader for a file with sub-assets. The records that took part in the call share
/// it.
pub(super) struct Decoding {
    /// Identifies this call in a [holding graph](super::holding_graph).
    pub(super) id: Id,
    pub(super) file: Arc<Path>,
    /// The type of the file's own asset, which chooses the loader.
    pub(super) file_type: TypeId,
    pub(super) checksum: u32,
    /// The handles that the loader took to its dependencies. Any sub-asset may hold them.
    pub(super) taken_handles: Vec<Id>,
    /// Each sub-asset, with the one that the loader added just before it. A sub-asset may hold any earlier one.
    pub(super) added_before: BTreeMap<Id, Option<Id>>,
}

/// A run whose loader has returned. It waits, with no worker, for the first loads of the handles that it took.
pub(super) struct Parked {
    pub(super) awaited: Vec<Id>,
    /// A worker whose loader is waiting for this run may run the awaited records itself. These are the ones that no
    /// such worker has tried yet.
    pub(super) untried: Vec<Id>,
}

/// Whether a record still needs a run, has one under way, or has a result that is published or held back.
pub(super) enum Phase {
    Pending,
    Running(Box<Run>),
    Done,
}

/// A link to a dependency. If neither flag is set, the current run has asked for the dependency but not consumed
/// it.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    /// Whether the published value was made from this dependency.
    pub(super) is_published: bool,
    /// Whether the current run, or the reload result, has used this dependency.
    pub(super) is_consumed: bool,
}

/// How a record is connected to others.
#[derive(Default)]
pub(super) struct RecordLinks {
    pub(super) dependencies: BTreeMap<Id, Edge>,
    pub(super) dependents: BTreeSet<Id>,
    /// The records that the last run took handles to. `published_held` is the same list for the published value. A
    /// record in either list may have been removed since.
    pub(super) held: Vec<Id>,
    pub(super) published_held: Vec<Id>,
    /// After a failed reload, every record whose value or handle is inside the value that was kept, at any depth.
    /// The edges no longer show this, because the dependencies move on to new values.
    pub(super) inside_kept_value: BTreeSet<Id>,
    /// The parked runs that wait for this record.
    pub(super) awaited_by: Vec<Id>,
}

/// What decides whether an unused record stays in the cache.
#[derive(Default)]
pub(super) struct Caching {
    /// How many of the record's uses are handles that loaders took.
    pub(super) lent_handles: usize,
    /// Whether one of the record's uses stands for a `Ref` to its value.
    pub(super) is_held_by_ref: bool,
    /// The [round](super::State::destruction_round) in which the record last lost a dependent. During that round the
    /// dependent's value may still be alive, and hold a `Ref` to this one.
    pub(super) lost_dependent_in_round: Option<u64>,
    /// Whether the asset holds handles, directly or through a dependency. Caching it would keep other assets in
    /// use.
    pub(super) is_uncacheable: bool,
    /// Whether `remove_unused` has marked the record for eviction as soon as it is unused.
    pub(super) must_go: bool,
    /// Whether the last reload failed, leaving a value that is older than the file. Such a value is not cached, so
    /// that a later request does not get it.
    pub(super) is_outdated: bool,
    /// Set when another asset of the same file was decoded from different bytes, and the service therefore reloaded
    /// this record. It is the checksum of those bytes. If that reload fails, the same bytes do not cause another.
    pub(super) reloaded_for_checksum: Option<u32>,
}

/// A record's depth in the chains of dependencies, and its **refusal**, which is a failure caused by the depth limit.
pub(super) struct Depth {
    /// The smallest depth at which the record has been requested.
    pub(super) least: usize,
    /// The depth and error of a run that hit the limit. The error applies only to requests at that depth or deeper.
    pub(super) refusal: Option<(usize, LoadError)>,
}

/// Everything that the service knows about one combination of a path, a type and settings.
pub(super) struct Record {
    pub(super) entry: Arc<dyn AnyEntry>,
    pub(super) asset_type: TypeId,
    pub(super) settings: Settings,
    /// The source line that first requested the asset, for leak reports.
    #[cfg(feature = "leak-detection")]
    pub(super) line: &'static std::panic::Location<'static>,
    /// The value that the program has inserted in place of the file.
    pub(super) inserted: Option<SizedValue>,
    /// If the record has run as a sub-asset: the file that was decoded, and the type that chose its loader. The source
    /// may have changed since then.
    pub(super) part_of: Option<(Arc<Path>, TypeId)>,
    /// In a file with sub-assets, the last successful call of the loader that this record took part in.
    pub(super) decoding: Option<Arc<Decoding>>,
    /// The call that made the published value. It differs from `decoding` until a reload is published, and after a
    /// reload has failed although the loader succeeded, such as because the new value would have formed a cycle.
    pub(super) published_decoding: Option<Arc<Decoding>>,

    /// The number of reasons to keep the asset loaded. The [parent module](super) lists them.
    pub(super) uses: usize,
    pub(super) phase: Phase,
    pub(super) place: Place,
    pub(super) priority: Priority,
    /// Whether a loader has asked for this record, which puts it ahead of others with the same priority.
    pub(super) is_requested_by_loader: bool,
    pub(super) depth: Depth,
    pub(super) links: RecordLinks,
    pub(super) caching: Caching,
    /// The groups that wait for this record's first load, keyed by the address of each group's progress.
    pub(super) progress_tokens: BTreeMap<usize, ProgressToken>,

    /// The size of the published value, if there is one.
    pub(super) bytes: Option<u64>,
    /// A frame that sees an older [generation](super::publish) than this may have seen another value for the asset.
    pub(super) generation: u64,
    /// The record's result in the open reload. Only loaders see it until the reload closes.
    pub(super) reload_result: Option<Result<SizedValue, LoadError>>,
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
            part_of: None,
            decoding: None,
            published_decoding: None,
            uses: 0,
            phase: Phase::Pending,
            place: Place::Nowhere,
            priority: Priority(i32::MIN),
            is_requested_by_loader: false,
            depth: Depth { least: usize::MAX, refusal: None },
            links: RecordLinks::default(),
            caching: Caching::default(),
            progress_tokens: BTreeMap::new(),
            bytes: None,
            generation: 0,
            reload_result: None,
        }
    }

    pub(super) fn has_value(&self) -> bool {
        self.bytes.is_some()
    }

    pub(super) fn path(&self) -> &Path {
        self.entry.path()
    }

    /// The record's **parts**: its dependencies, and the records that its last run took handles to. The latter may
    /// have been removed.
    pub(super) fn parts(&self) -> impl Iterator<Item = Id> {
        self.links.dependencies.keys().chain(&self.links.held).copied()
    }

    pub(super) fn reloaded_event(&self) -> Event {
        Event::Reloaded { path: self.path().into(), type_name: self.entry.type_name() }
    }

    pub(super) fn run(&self) -> Option<&Run> {
        if let Phase::Running(run) = &self.phase { Some(run) } else { None }
    }

    pub(super) fn run_mut(&mut self) -> &mut Run {
        let Phase::Running(run) = &mut self.phase else { unreachable!("only its own job asks") };
        run
    }

    /// The family that this record's run leads, if any.
    pub(super) fn family(&self) -> Option<&Family> {
        if let Role::Leader(family) = &self.run()?.role { Some(family) } else { None }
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

    /// Whether the record can be removed.
    pub(super) fn is_removable(&self) -> bool {
        self.uses == 0
            && self.bytes.is_none()
            && self.run().is_none()
            && self.links.dependents.is_empty()
    }
}
