//! Refuses a reload that would make assets keep each other in use for ever. Such a cycle is a **ring**.
//!
//! A first load finds a cycle when its wait would never end. But a loader does not wait for an asset that is
//! already ready, so a reload must search for rings before it closes. In this module, a **member** is a record in
//! the open reload.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::holding_graph::{Held, HoldingGraph, Node};
use super::record::{Edge, Id, Phase, Record, RecordLinks};
use super::table::State;
use crate::assets::error::{LoadError, LoadErrorKind};

struct Ring {
    /// The members on the ring that have new values. They must be refused.
    members: Vec<Id>,
    /// The paths at which a change may break the ring.
    paths: BTreeSet<Arc<Path>>,
}

/// Returns what a record will keep in use once the open reload is published.
fn will_hold(record: &Record) -> Held<'_> {
    let links: &RecordLinks = &record.links;
    let is_new: bool = matches!(record.reload_result, Some(Ok(_)));
    let is_kept = |edge: &Edge| if is_new { edge.is_consumed } else { edge.is_published };
    let values = links.dependencies.iter().filter(|(_, edge)| is_kept(edge)).map(|(id, _)| id);

    if is_new {
        let records: Vec<Id> = values.chain(&links.held).copied().collect();
        Held { records, decoding: record.decoding.as_deref() }
    } else {
        let handles = links.published_held.iter().chain(&links.inside_kept_value);
        let records: Vec<Id> = values.chain(handles).copied().collect();
        Held { records, decoding: record.published_decoding.as_deref() }
    }
}

/// Returns the graph with every edge reversed, which maps each node to its holders.
fn reversed(graph: &HoldingGraph) -> HoldingGraph {
    let mut holders: HoldingGraph = graph.keys().map(|&node| (node, Vec::new())).collect();
    for (&node, held) in graph {
        for &other in held {
            holders.entry(other).or_default().push(node);
        }
    }
    holders
}

/// Returns the nodes that lead to a cycle. It repeatedly removes the nodes that hold nothing, as a topological sort
/// does, and returns those that remain. `holders` is `graph` reversed.
fn leading_to_rings(graph: &HoldingGraph, holders: &HoldingGraph) -> BTreeSet<Node> {
    // For each node that remains, the number of remaining nodes that it holds.
    let mut left: BTreeMap<Node, usize> =
        graph.iter().map(|(&node, held)| (node, held.len())).collect();
    let mut ends: Vec<Node> = graph.keys().copied().filter(|node| left[node] == 0).collect();
    while let Some(end) = ends.pop() {
        left.remove(&end);
        for &holder in &holders[&end] {
            left.entry(holder).and_modify(|count| *count -= 1);
            if left[&holder] == 0 {
                ends.push(holder);
            }
        }
    }
    left.into_keys().collect()
}

impl State {
    /// Fills in `inside_kept_value` for each member that has failed, while the edges still describe its value.
    fn note_kept_values(&mut self) {
        let is_newly_kept = |id: &Id| -> bool {
            let record: &Record = &self.records[id];
            let has_failed: bool = matches!(record.reload_result, Some(Err(_)));
            has_failed && record.has_value() && !record.caching.is_outdated
        };
        for id in Vec::from_iter(self.reloads.members.iter().copied().filter(is_newly_kept)) {
            let values_in = |id: Id| {
                let edges = self.records[&id].links.dependencies.iter();
                edges.filter(|(_, edge)| edge.is_published).map(|(id, _)| *id)
            };
            let mut inside: BTreeSet<Id> = Self::reachable(values_in(id), values_in);
            let mut seen_decodings: BTreeSet<Id> = BTreeSet::new();
            for part in inside.clone() {
                let Record { links, published_decoding, .. } = &*self.records[&part];
                inside.extend(links.published_held.iter().chain(&links.inside_kept_value));
                if let Some(decoding) = published_decoding
                    && seen_decodings.insert(decoding.id)
                {
                    inside
                        .extend(decoding.taken_handles.iter().chain(decoding.added_before.keys()));
                }
            }
            self.record(id).links.inside_kept_value = inside;
        }
    }

    /// Whether a first load has used, directly or indirectly, an asset that was made from this record's earlier
    /// value.
    pub(super) fn is_made_from_itself(&self, id: Id) -> bool {
        let record: &Record = &self.records[&id];
        let has_published_dependent = record
            .links
            .dependents
            .iter()
            .any(|other| self.records[other].links.dependencies[&id].is_published);
        let parts = record.parts().filter(|part| self.records.contains_key(part));
        has_published_dependent
            && self.holding_graph(parts, will_hold).contains_key(&Node::Record(id))
    }

    /// Fails each member whose new value would hold itself.
    pub(super) fn refuse_rings(&mut self) {
        while self.reloads.is_complete() {
            self.note_kept_values();
            let rings: Vec<Ring> = self.find_rings();
            if rings.is_empty() {
                return;
            }

            for Ring { members, paths } in &rings {
                for &id in members {
                    self.watches.add(id, paths.iter().cloned());
                    let record: &mut Record = self.record(id);
                    let chain: Vec<PathBuf> = vec![record.path().into(); 2];
                    let failure = Err(LoadError::with_chain(chain, LoadErrorKind::Cycle));
                    let made =
                        record.reload_result.replace(failure).expect("it had a reload result");
                    self.discard(id, made);
                }
            }
            self.rerun_consumers(rings.into_iter().flat_map(|ring| ring.members));
        }
    }

    /// Returns the rings that the open reload's new values would form. Rings that share a node count as one.
    fn find_rings(&self) -> Vec<Ring> {
        let graph: HoldingGraph =
            self.holding_graph(self.reloads.members.iter().copied(), will_hold);
        let holders: HoldingGraph = reversed(&graph);
        let before_rings: BTreeSet<Node> = leading_to_rings(&graph, &holders);
        let after_rings: BTreeSet<Node> = leading_to_rings(&holders, &graph);
        let is_new = |id: &Id| matches!(self.records[id].reload_result, Some(Ok(_)));
        let suspects = before_rings.intersection(&after_rings).filter_map(|node| node.record());
        let mut suspects: BTreeSet<Id> = suspects.filter(is_new).collect();

        let mut rings: Vec<Ring> = Vec::new();
        while let Some(id) = suspects.pop_first() {
            let start = Node::Record(id);
            let next =
                |node: Node| graph[&node].iter().copied().filter(|it| before_rings.contains(it));
            let held: BTreeSet<Node> = Self::reachable(next(start), next);
            if !held.contains(&start) {
                continue;
            }

            // The ring is all that `start` holds and that also holds `start`.
            let previous =
                |node: Node| holders[&node].iter().copied().filter(|it| held.contains(it));
            let ring: BTreeSet<Node> = Self::reachable(previous(start), previous);
            let members = Vec::from_iter(ring.into_iter().filter_map(Node::record).filter(is_new));
            for member in &members {
                suspects.remove(member);
            }
            rings.push(Ring { members, paths: self.files_behind(held) });
        }
        rings
    }

    /// Like `paths_behind`, but gives each sub-asset's file instead of its own path. Otherwise each of a file's
    /// sub-assets would watch all of the others.
    fn files_behind(&self, nodes: BTreeSet<Node>) -> BTreeSet<Arc<Path>> {
        let mut files: BTreeSet<Arc<Path>> = BTreeSet::new();
        for id in self.with_all_parts(nodes.into_iter().filter_map(Node::record)) {
            let record: &Record = &self.records[&id];
            files.insert(
                record.decoding.as_ref().map_or(record.entry.path(), |it| &it.file).clone(),
            );
            files.extend(self.watches.of(id).cloned());
        }
        files
    }

    /// Reruns each member whose new value was made from a result that has now been refused.
    fn rerun_consumers(&mut self, refused: impl Iterator<Item = Id>) {
        let records = &self.records;
        let consumers = |id: Id| {
            records[&id].links.dependents.iter().copied().filter(move |other| {
                let other: &Record = &records[other];
                other.links.dependencies[&id].is_consumed
                    && matches!(other.reload_result, Some(Ok(_)))
            })
        };
        for id in Self::reachable(refused.flat_map(consumers), consumers) {
            self.record(id).phase = Phase::Pending;
            self.discard_reload_result(id);
            self.update_place(id);
        }
    }
}
