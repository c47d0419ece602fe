//! Builds the graph of which objects hold which.
//!
//! It asks each live object of a registered type what it holds. It then keeps only the **covered** objects, which are
//! those that the report is about, and their direct and indirect holders.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

use super::holds::{HeldBy, Holdings, RegisteredType, VisitObject, registered_types};
use crate::raw::tracking::{self, Birth, ByAddress};
use crate::raw::{LiveObject, panic};

#[derive(Clone, Debug)]
pub(super) struct GraphNode {
    pub(super) object: LiveObject,
    /// Whether the report is about this object. If not, the object is here only because it holds a covered object.
    pub(super) is_covered: bool,
    /// How many of the slots that contain this object are themselves inside objects.
    pub(super) held_slots: usize,
}

/// An edge runs from a holder to what it holds.
pub(super) type Graph = DiGraph<GraphNode, ()>;

/// The holder's address, the held object's address, and how it is held.
type Edge = (usize, usize, HeldBy);

/// Asks each live object of a registered type what it holds, and returns an edge for each holding.
fn ask_holders(types: &BTreeMap<TypeId, RegisteredType>) -> Vec<Edge> {
    let mut unvisited: Vec<(usize, VisitObject)> = Vec::new();
    let mut lent_mutably: ByAddress<VisitObject> = ByAddress::default();
    tracking::for_each_live(|address, record| {
        let Some(visit) = types.get(&record.made_as()).and_then(|registered| registered.as_object)
        else {
            return;
        };
        if record.is_lent_mutably() {
            lent_mutably.insert(address, visit);
        } else {
            unvisited.push((address, visit));
        }
    });

    let mut holdings = Holdings { found: Vec::new(), types: types.clone() };
    let mut edges: Vec<Edge> = Vec::new();
    while let Some((holder, visit)) = unvisited.pop() {
        _ = panic::catch(|| visit(holder, &mut holdings));
        for (held, held_by) in holdings.found.drain(..) {
            edges.push((holder, held, held_by));
            // An object that was lent mutably, as by `Ref::get_mut`, is skipped at first, because the `&mut` may still
            // exist. But its holder has just shown a shared reference to it, so the `&mut` is gone and the object may
            // be read after all.
            if let Some(skipped) = lent_mutably.remove_entry(&held) {
                unvisited.push(skipped);
            }
        }
    }
    edges
}

/// Returns the graph of the covered objects, and of all the objects that hold them, directly or indirectly.
pub(super) fn survey(is_covered: impl Fn(&Birth) -> bool) -> Graph {
    let types: BTreeMap<TypeId, RegisteredType> = registered_types();
    let edges: Vec<Edge> = ask_holders(&types);

    // Add a node for each covered object and each holder. A holder's entry is `None` until it has a node.
    let mut nodes: ByAddress<Option<NodeIndex>> =
        edges.iter().map(|&(holder, ..)| (holder, None)).collect();
    let mut graph = Graph::new();
    tracking::for_each_live(|address, record| {
        let is_covered: bool = is_covered(&record.birth);
        if (is_covered || nodes.contains_key(&address))
            && !types.get(&record.made_as()).is_some_and(|registered| registered.is_hidden)
        {
            let node = GraphNode { object: record.describe(address), is_covered, held_slots: 0 };
            nodes.insert(address, Some(graph.add_node(node)));
        }
    });

    // Add the edges between those nodes. A slot that several holders share is counted once.
    let node_at = |address: usize| -> Option<NodeIndex> { nodes.get(&address).copied().flatten() };
    let mut slots: BTreeSet<HeldBy> = BTreeSet::new();
    for (holder, held, held_by) in edges {
        let (Some(holder), Some(held)) = (node_at(holder), node_at(held)) else {
            continue;
        };
        graph.add_edge(holder, held, ());
        let GraphNode { object, held_slots, .. } = &mut graph[held];
        match held_by {
            HeldBy::Count => {
                object.held_by_objects += 1;
                object.outside = object.outside.saturating_sub(1);
            }
            HeldBy::Slot(_) => {
                if slots.insert(held_by) {
                    *held_slots += 1;
                }
            }
        }
    }

    // Keep only the nodes from which a covered object can be reached.
    let mut search = Dfs::empty(&graph);
    search.stack.extend(graph.node_indices().filter(|&index| graph[index].is_covered));
    while search.next(Reversed(&graph)).is_some() {}
    let reaches_covered = |index: NodeIndex| search.discovered.contains(index.index());
    graph.filter_map_owned(|index, node| reaches_covered(index).then_some(node), |_, ()| Some(()))
}
