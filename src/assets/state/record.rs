//! What is known of one asset.

use std::any::TypeId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::assets::entry::{AnyEntry, Value};
use crate::assets::{Event, LoadError, Priority};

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
    /// How many loads stand between a handle and its next run.
    pub(super) depth: usize,
    pub(super) uses: usize,
    pub(super) dependencies: BTreeMap<Id, Edge>,
    pub(super) dependents: BTreeSet<Id>,
    /// The size of its published value, if it has one.
    pub(super) bytes: Option<u64>,
    /// Its value came by a publication, so older frames may see another.
    pub(super) is_by_publication: bool,
    /// Its result in the open reload, which only loaders see.
    pub(super) staged: Option<Result<Made, LoadError>>,
}

impl Record {
    pub(super) fn new(entry: Arc<dyn AnyEntry>, asset_type: TypeId) -> Self {
        Self {
            entry,
            asset_type,
            phase: Phase::Pending,
            place: Place::Nowhere,
            priority: Priority(i32::MIN),
            depth: 0,
            uses: 0,
            dependencies: BTreeMap::new(),
            dependents: BTreeSet::new(),
            bytes: None,
            is_by_publication: false,
            staged: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.entry.path()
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

    pub(super) fn is_pointless(&self) -> bool {
        self.uses == 0 && self.bytes.is_none() && self.run().is_none() && self.dependents.is_empty()
    }
}
