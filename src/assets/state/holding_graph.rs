//! A snapshot of which assets keep which others in use, for searches that must see through sub-assets.
//!
//! The service cannot see which of a file's assets the loader gave a handle to. So each of them counts as holding all
//! the handles that the loader took to other files. An edge for each such pair would make the graph quadratic in size.
//! Instead, the call of the loader is a node of its own, between the file's assets and the handles.

use std::collections::BTreeMap;

use super::record::{Decoding, Id, Record};
use super::table::State;

/// What one record holds directly. Some of the records may have been removed.
pub(super) struct Held<'a> {
    pub(super) records: Vec<Id>,
    pub(super) decoding: Option<&'a Decoding>,
}

/// Maps each node to the nodes that it holds. A node is the id of a live record, or of a [`Decoding`].
pub(super) type HoldingGraph = BTreeMap<Id, Vec<Id>>;

impl State {
    /// Returns the graph of `roots` and of everything that they hold, directly or indirectly.
    pub(super) fn holding_graph(
        &self,
        roots: impl Iterator<Item = Id>,
        held_by: impl Fn(&Record) -> Held<'_>,
    ) -> HoldingGraph {
        let live = |ids: &[Id]| -> Vec<Id> {
            ids.iter().copied().filter(|id| self.records.contains_key(id)).collect()
        };

        let mut graph = HoldingGraph::new();
        let mut unvisited: Vec<Id> = roots.collect();
        while let Some(id) = unvisited.pop() {
            if graph.contains_key(&id) {
                continue;
            }
            let Held { records, decoding } = held_by(&self.records[&id]);
            let mut held: Vec<Id> = live(&records);
            unvisited.extend(&held);

            if let Some(decoding) = decoding {
                held.push(decoding.id);
                graph.entry(decoding.id).or_insert_with(|| {
                    let handles: Vec<Id> = live(&decoding.other_handles);
                    unvisited.extend(&handles);
                    handles
                });
            }
            graph.insert(id, held);
        }
        graph
    }
}
