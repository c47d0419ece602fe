//! A snapshot of which assets keep which others in use, including through the handles inside sub-assets. It is used to
//! find cycles, and to find the failed dependencies of a group.
//!
//! The service cannot see which handles a loader has put in a sub-asset. So each sub-asset counts as holding every
//! handle that it could have been given: those that the loader took to other assets, and those of the sub-assets that
//! were added before it. An edge for each such pair would make the graph quadratic in size. Instead, those sets of
//! handles are nodes too, and each links to the next smaller set. If a loader takes `h`, and adds `x` and then `y`:
//!
//! ```text
//! y ──▶ handles before y ──▶ x ──▶ handles before x ──▶ h
//!              └──────────────────────────▲
//! ```

use std::collections::BTreeMap;

use super::record::{Decoding, Id, Record};
use super::table::State;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Node {
    Record(Id),
    /// The handles that one call of a loader could have put in one of its sub-assets.
    HandlesBefore {
        sub_asset: Id,
        decoding: Id,
    },
}

impl Node {
    pub(super) fn record(self) -> Option<Id> {
        if let Self::Record(id) = self { Some(id) } else { None }
    }
}

/// What one record holds directly. Some of the records may have been removed.
pub(super) struct Held<'a> {
    pub(super) records: Vec<Id>,
    /// The call of a loader that made the record's value, if the file has sub-assets.
    pub(super) decoding: Option<&'a Decoding>,
}

/// Maps each node to the nodes that it holds. Every record in it is live.
pub(super) type HoldingGraph = BTreeMap<Node, Vec<Node>>;

impl State {
    /// Returns the graph of `roots` and of everything that they hold, directly or indirectly.
    pub(super) fn holding_graph(
        &self,
        roots: impl Iterator<Item = Id>,
        held_by: impl Fn(&Record) -> Held<'_>,
    ) -> HoldingGraph {
        let mut graph = HoldingGraph::new();
        let mut unvisited: Vec<Id> = roots.collect();
        while let Some(id) = unvisited.pop() {
            if graph.contains_key(&Node::Record(id)) {
                continue;
            }
            let Held { records, decoding } = held_by(&self.records[&id]);
            let mut held: Vec<Node> = self.visit_later(&records, &mut unvisited);

            if let Some(decoding) = decoding
                && decoding.added_before.contains_key(&id)
            {
                held.push(Node::HandlesBefore { sub_asset: id, decoding: decoding.id });
                self.add_handles_before(id, decoding, &mut graph, &mut unvisited);
            }
            graph.insert(Node::Record(id), held);
        }
        graph
    }

    /// Adds the `HandlesBefore` node of `sub_asset` to the graph, and those of the sub-assets that were added earlier.
    fn add_handles_before(
        &self,
        mut sub_asset: Id,
        decoding: &Decoding,
        graph: &mut HoldingGraph,
        unvisited: &mut Vec<Id>,
    ) {
        let node_of = |sub_asset: Id| Node::HandlesBefore { sub_asset, decoding: decoding.id };
        while !graph.contains_key(&node_of(sub_asset)) {
            let Some(previous) = decoding.added_before[&sub_asset] else {
                let held: Vec<Node> = self.visit_later(&decoding.taken_handles, unvisited);
                graph.insert(node_of(sub_asset), held);
                return;
            };
            let mut held: Vec<Node> = self.visit_later(&[previous], unvisited);
            held.push(node_of(previous));
            graph.insert(node_of(sub_asset), held);
            sub_asset = previous;
        }
    }

    /// Adds the live records among `ids` to `unvisited`, and returns their nodes.
    fn visit_later(&self, ids: &[Id], unvisited: &mut Vec<Id>) -> Vec<Node> {
        let live = ids.iter().copied().filter(|id| self.records.contains_key(id));
        unvisited.extend(live.clone());
        live.map(Node::Record).collect()
    }
}
