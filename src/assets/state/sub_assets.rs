//! Sub-assets: the labelled parts of a file, such as `ship.glb#hull`.
//!
//! A sub-asset has its own record, so it is used, cached and evicted like any asset. Only the way that it gets its
//! value differs. The file's own asset and its sub-assets form a **family**, and one call of the file's loader
//! makes values for all of them. The first member to need a value makes that call, and is the **leader**. Any other
//! member that needs a value meanwhile is a **follower**: it gives up its worker, and gets its result from the
//! leader's run.
//!
//! An evicted member is decoded again while the other members, its **siblings**, keep their values. The file may
//! have changed in between, and no frame may see parts of two versions. So each member stores a checksum of the
//! bytes that it was made from. If a run's checksum differs from a sibling's, the whole family is reloaded. A
//! sibling that then fails keeps its old value, as any asset does, and the others go ahead without it.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::{iter, mem};

use super::record::{Decoding, Edge, Family, Id, Phase, Record, Role, Run, SizedValue};
use super::requests::Wanted;
use super::table::State;
use crate::assets::entry::Entry;
use crate::assets::error::{LoadError, LoadErrorKind};
use crate::assets::paths::match_key;
use crate::assets::settings::Settings;

/// Which run decodes a file.
pub(in crate::assets) enum WhoDecodes {
    /// The job that asked decodes the file, with the loader for this type.
    ThisJob(TypeId),
    /// Another run decodes the file, and the job that asked has nothing more to do.
    Another,
}

impl State {
    /// Decides which run decodes `file` for the record `id`, which is the file's own asset or one of its
    /// sub-assets. The file is decoded as the type that the record was last decoded with. Failing that, the type is
    /// the first of `types` that already has a record, or else `types[0]`.
    pub(in crate::assets) fn lead_or_follow(
        &mut self,
        id: Id,
        file: &Arc<Path>,
        types: &[TypeId],
    ) -> Result<WhoDecodes, LoadError> {
        let settings: Settings = self.records[&id].settings.clone();
        let types: &[TypeId] = match &self.records[&id].decoding {
            Some(decoding) if types.contains(&decoding.file_type) => &[decoding.file_type],
            _ => types,
        };
        let with_record =
            |&file_type: &TypeId| Some((file_type, self.lookup(file, file_type, &settings)?));
        let (file_type, file_record) = match types.iter().find_map(with_record) {
            Some((file_type, file_record)) => (file_type, Some(file_record)),
            None => (types[0], None),
        };
        let is_sub_asset: bool = file_record != Some(id);
        self.record(id).part_of = is_sub_asset.then(|| (file.clone(), file_type));

        // Others may have begun to follow this run since it was claimed, taking its path for a file. If the job found
        // otherwise, that file has just appeared, and they must all start again.
        if let Some(family) = self.records[&id].family() {
            if family.decodes(file, file_type) {
                return Ok(WhoDecodes::ThisJob(file_type));
            }
            self.make_stale(id);
            return Err(LoadError::new(self.records[&id].path(), LoadErrorKind::Cancelled));
        }

        let key = (file.clone(), file_type, settings.address());
        let is_open = |run: &Run| !run.is_stale && run.role.may_take_followers(file, file_type);
        let can_lead = |other: &Id| *other != id && self.records[other].run().is_some_and(is_open);
        let candidates: [Option<Id>; 2] = [self.decoders.get(&key).copied(), file_record];
        let Some(leader) = candidates.into_iter().flatten().find(can_lead) else {
            if is_sub_asset {
                self.family_led_by(id, file, file_type);
                self.decoders.insert(key, id);
            }
            return Ok(WhoDecodes::ThisJob(file_type));
        };

        if let Some(cycle) = self.find_cycle(id, leader) {
            return Err(cycle);
        }
        self.family_led_by(leader, file, file_type).lent_uses += 1;
        self.add_use(leader);
        self.raise_priority(leader, self.records[&id].priority);
        self.follow(id, leader);
        Ok(WhoDecodes::Another)
    }

    /// Returns the family that a running record leads, creating the family if necessary.
    fn family_led_by(&mut self, leader: Id, file: &Arc<Path>, file_type: TypeId) -> &mut Family {
        let role: &mut Role = &mut self.record(leader).run_mut().role;
        if matches!(role, Role::Alone) {
            *role = Role::Leader(Box::new(Family {
                file: file.clone(),
                file_type,
                followers: BTreeMap::new(),
                added: Vec::new(),
                skipped: BTreeSet::new(),
                lent_uses: 0,
                checksum: None,
            }));
        }
        let Role::Leader(family) = role else { unreachable!("a follower runs no loader") };
        family
    }

    /// Makes `id` follow `leader`. The leader must have a family, and `id` must be pending or running with no
    /// worker.
    fn follow(&mut self, id: Id, leader: Id) {
        if matches!(self.records[&id].phase, Phase::Pending) {
            self.begin_run(id, 0);
        }
        let run: &mut Run = self.record(id).run_mut();
        run.role = Role::Follower;
        run.waiting_on = Some(leader);
        if let Role::Leader(family) = &mut self.record(leader).run_mut().role {
            family.followers.insert(id, None);
        }
        self.must_wake_blocked = true;
    }

    /// Makes a family member follow `leader`, which runs the loader for `file_type`, if the member is waiting for a
    /// value. Returns whether the leader must supply one.
    fn enlist(&mut self, id: Id, leader: Id, file_type: TypeId) -> bool {
        let record: &Record = &self.records[&id];
        // Two loaders of one file may add the same label. The sub-asset stays with the one that gave it its value.
        let is_of_other_loader: bool =
            record.published_decoding.as_ref().is_some_and(|made| made.file_type != file_type);
        if matches!(record.phase, Phase::Pending)
            && record.inserted.is_none()
            && !is_of_other_loader
        {
            self.follow(id, leader);
        }
        self.will_conclude(leader, id)
    }

    /// Whether `id` is `leader` or one of its followers.
    fn will_conclude(&self, leader: Id, id: Id) -> bool {
        let family: Option<&Family> = self.records[&leader].family();
        id == leader || family.is_some_and(|family| family.followers.contains_key(&id))
    }

    /// Whether `id` is a sub-asset, and gets its result from the run of `leader`.
    pub(super) fn will_conclude_sub_asset(&self, leader: Id, id: Id) -> bool {
        let family: Option<&Family> = self.records[&leader].family();
        family.is_some_and(|family| *family.file != *self.records[&id].path())
            && self.will_conclude(leader, id)
    }

    /// Finds or creates the record of a sub-asset that a loader adds, and adds a use for the loader's handle. The
    /// returned flag says whether the record needs the new value.
    pub(in crate::assets) fn add_sub_asset<T: Send + Sync + 'static>(
        &mut self,
        leader: Id,
        file: &Arc<Path>,
        wanted: Wanted<'_>,
    ) -> (Id, Arc<Entry<T>>, bool) {
        let (id, entry): (Id, Arc<Entry<T>>) = self.find_or_create(wanted);
        let family: &mut Family =
            self.family_led_by(leader, file, self.records[&leader].asset_type);
        family.added.push(id);
        let file_type: TypeId = family.file_type;

        let needs_value: bool = self.enlist(id, leader, file_type);
        if needs_value {
            self.record(id).part_of = Some((file.clone(), file_type));
        } else {
            let family: &mut Family = self.family_led_by(leader, file, file_type);
            family.skipped.insert((wanted.path.into(), TypeId::of::<T>()));
        }

        self.want_at_depth(id, self.records[&leader].depth.least);
        self.lend_handle(leader, id);
        (id, entry, needs_value)
    }

    /// Whether the leader's loader added this sub-asset, which gets its value from another run of the same loader.
    pub(super) fn has_skipped(&self, leader: Id, id: Id) -> bool {
        let Some(family) = self.records[&leader].family() else { return false };
        let record: &Record = &self.records[&id];
        family.has_decoded(record)
            && family.skipped.contains(&(record.entry.path().clone(), record.asset_type))
    }

    /// Notes that a loader has succeeded. Returns the record that needs the file's own asset from it, if any does.
    pub(in crate::assets) fn end_decoding(&mut self, leader: Id, checksum: u32) -> Option<Id> {
        if let Role::Leader(family) = &mut self.record(leader).run_mut().role {
            family.checksum = Some(checksum);
        }
        let record: &Record = &self.records[&leader];
        let Some(family) = record.family() else { return Some(leader) };
        let id: Id = self.lookup(&family.file, family.file_type, &record.settings)?;
        self.enlist(id, leader, family.file_type).then_some(id)
    }

    /// Concludes a leader's run and those of its followers.
    pub(super) fn conclude_family(&mut self, leader: Id, outcome: &Result<(), LoadError>) {
        let record: &mut Record = self.record(leader);
        let settings: Settings = record.settings.clone();
        let held: Vec<Id> = mem::take(&mut record.links.held);
        let run: &mut Run = record.run_mut();
        let Role::Leader(mut family) = mem::take(&mut run.role) else { unreachable!("it leads") };
        family.followers.insert(leader, run.result.take());

        let key = (family.file.clone(), family.file_type, settings.address());
        if self.decoders.get(&key) == Some(&leader) {
            self.decoders.remove(&key);
        }

        // The handles that the loader took belong to the file's own asset. That asset is concluded last, so that
        // its sub-assets are ready by the time it is.
        let file_record: Option<Id> = self.lookup(&family.file, family.file_type, &settings);
        let decoding: Option<Arc<Decoding>> = self.decoding_of(&family, &held);
        let mut results = Vec::from_iter(mem::take(&mut family.followers));
        results.sort_by_key(|&(id, _)| Some(id) == file_record);
        if let Some(&(id, _)) = results.last()
            && Some(id) == file_record
        {
            self.record(id).links.held = held;
        }

        let members: Vec<Id> = results.iter().map(|&(id, _)| id).collect();
        let has_file_changed: bool = self.align_with_siblings(leader, &members, &family);
        self.share_inputs(leader, &members);
        for (id, made) in results {
            let result: Result<SizedValue, LoadError> = self.result_for(id, made, outcome, &family);
            let record: &mut Record = self.record(id);
            if (decoding.is_some() || outcome.is_ok()) && !record.run_mut().is_stale {
                record.decoding.clone_from(&decoding);
            }
            self.conclude_with(id, result);
        }
        for _ in 0..family.lent_uses {
            self.remove_use(leader);
        }

        if has_file_changed {
            self.reloads.request(&family.file);
            self.open_reload();
        }
    }

    /// Returns what the family's members must remember of this run. Returns `None` if the loader failed, or if it
    /// ran for the file's own asset and added no sub-asset.
    fn decoding_of(&mut self, family: &Family, held: &[Id]) -> Option<Arc<Decoding>> {
        let checksum: u32 = family.checksum?;
        let previous = iter::once(None).chain(family.added.iter().copied().map(Some));
        let added_before: BTreeMap<Id, Option<Id>> =
            family.added.iter().copied().zip(previous).collect();
        Some(Arc::new(Decoding {
            id: Id(self.tick()),
            file: family.file.clone(),
            file_type: family.file_type,
            checksum,
            taken_handles: held
                .iter()
                .copied()
                .filter(|id| !added_before.contains_key(id))
                .collect(),
            added_before,
        }))
    }

    /// Makes sure that no frame sees a run's results beside older values of their siblings. Returns true if the file
    /// has changed since a sibling was made. The run is then stale, and the caller must reload the file.
    fn align_with_siblings(&mut self, leader: Id, members: &[Id], family: &Family) -> bool {
        let key: OsString = match_key(&family.file).into_owned();
        let settings: usize = self.records[&leader].settings.address();
        let own = self.by_path.get(&key).into_iter().flatten().copied();
        let mut siblings: Vec<Id> = own.chain(self.records_with_labels(key.as_ref())).collect();
        siblings.retain(|id| self.records[id].settings.address() == settings);

        let is_of_other_bytes = |old: &Decoding| -> bool {
            let is_same_loader: bool = old.file == family.file && old.file_type == family.file_type;
            is_same_loader && family.checksum.is_some_and(|new| new != old.checksum)
        };
        let can_be_reloaded = |record: &Record| -> bool {
            match &record.reload_result {
                Some(result) => result.is_ok(),
                // Asking again for a reload that has already failed with these bytes would never end.
                None if record.caching.is_outdated => {
                    record.caching.reloaded_for_checksum != family.checksum
                }
                None => record.has_value(),
            }
        };
        let differs = |id: &Id| -> bool {
            let record: &Record = &self.records[id];
            matches!(record.phase, Phase::Done)
                && record.inserted.is_none()
                && can_be_reloaded(record)
                && record.decoding.as_deref().is_some_and(is_of_other_bytes)
        };
        let differing: Vec<Id> = siblings.iter().copied().filter(differs).collect();
        let has_changed: bool = !differing.is_empty();
        for id in differing {
            self.record(id).caching.reloaded_for_checksum = family.checksum;
        }
        let is_reloading: bool = siblings.iter().any(|&id| self.reloads.includes(id));

        // A frame from before a sibling's last reload may have seen an older version of the file. So give the members
        // the latest generation of any sibling, present or removed, which hides them from such a frame.
        let removed = self.lately_removed.range(key.clone()..);
        let removed =
            removed.take_while(|(it, _)| it.as_encoded_bytes().starts_with(key.as_encoded_bytes()));
        let generations = siblings.iter().map(|id| self.records[id].generation);
        let generation: u64 = generations.chain(removed.map(|(_, it)| *it)).max().unwrap_or(0);
        for &id in members {
            self.record(id).generation = generation;
        }

        let run: &mut Run = self.record(leader).run_mut();
        run.is_stale |= has_changed;
        if is_reloading && !run.is_stale {
            self.join_reload(leader);
        }
        has_changed
    }

    /// Called when the leader's loader has returned. Makes every queued record that was last a sub-asset of the same
    /// file and loader follow the leader, and returns those records and their paths. The loader did not add these
    /// sub-assets, so they fail with this run, instead of each decoding the file again to find that out.
    pub(in crate::assets) fn enlist_missing(&mut self, leader: Id) -> Vec<(Id, Arc<Path>)> {
        let record: &Record = &self.records[&leader];
        let Some(family) = record.family() else { return Vec::new() };
        let is_missing = |id: &Id| -> bool {
            let other: &Record = &self.records[id];
            family.has_decoded(other)
                && other.is_queued()
                && other.settings.address() == record.settings.address()
        };
        let with_path = |id: Id| (id, self.records[&id].entry.path().clone());
        let labelled = self.records_with_labels(Path::new(&match_key(&family.file)));
        let missing = Vec::from_iter(labelled.filter(is_missing).map(with_path));

        for &(id, _) in &missing {
            self.follow(id, leader);
        }
        missing
    }

    /// Notes that a follower's path no longer names a sub-asset of its leader's file. The leader's result for it is
    /// thrown away, and it then runs by itself.
    pub(in crate::assets) fn leave_family(&mut self, follower: Id) {
        let record: &mut Record = self.record(follower);
        record.part_of = None;
        record.run_mut().is_stale = true;
    }

    /// Copies the leader's consumed edges and watched paths to its followers. If any member is in the open reload
    /// and the run is not stale, all the members join the reload.
    fn share_inputs(&mut self, leader: Id, members: &[Id]) {
        let record: &Record = &self.records[&leader];
        let run: &Run = record.run().expect("it is running");
        let watched: Vec<Arc<Path>> = run.watched.clone();
        let asked_for: Vec<Arc<Path>> = run.asked_for.clone();
        let must_run_again: bool = run.is_stale || (run.has_met_limit && run.depth > 0);
        let is_stale: bool = run.is_stale;
        let edges = record.links.dependencies.iter();
        let consumed: Vec<Id> =
            edges.filter(|(_, edge)| edge.is_consumed).map(|(id, _)| *id).collect();
        let is_reloading: bool = !is_stale && members.iter().any(|&id| self.reloads.includes(id));

        for &id in members {
            if is_reloading {
                self.join_reload(id);
            }
            if id == leader {
                continue;
            }
            let run: &mut Run = self.record(id).run_mut();
            run.is_stale |= must_run_again;
            run.watched.clone_from(&watched);
            run.asked_for.clone_from(&asked_for);
            // Do not give a member an edge to itself. The leader can have consumed a member if the member's path named
            // a real file with `#` in its name, and that file has since gone, so that the path now names a sub-asset.
            for &dependency in consumed.iter().filter(|&&dependency| dependency != id) {
                self.add_edge(id, dependency);
                let edge: &mut Edge =
                    self.record(id).links.dependencies.entry(dependency).or_default();
                edge.is_consumed = true;
            }
        }
    }

    /// Returns the result for the family member `id`, given the run's outcome and what the loader made for it.
    fn result_for(
        &mut self,
        id: Id,
        made: Option<Result<SizedValue, LoadError>>,
        outcome: &Result<(), LoadError>,
        family: &Family,
    ) -> Result<SizedValue, LoadError> {
        let record: &mut Record = self.record(id);
        let path: Arc<Path> = record.entry.path().clone();
        match (outcome, made) {
            (Ok(()), Some(result)) => result,
            (Ok(()), None) => {
                // If this record began to follow only after the loader had skipped it, it must run again.
                let was_skipped: bool = path == family.file
                    || family.skipped.contains(&(path.clone(), record.asset_type));
                record.run_mut().is_stale |= was_skipped;
                let kind = LoadErrorKind::NoSuchSubAsset { type_name: record.entry.type_name() };
                Err(LoadError::new(&path, kind))
            }
            (Err(error), made) => {
                self.drop_later(made);
                let is_own: bool = error.path() == &*path;
                Err(if is_own {
                    error.clone()
                } else {
                    LoadError::from_loader(&path, error.clone().into())
                })
            }
        }
    }
}
