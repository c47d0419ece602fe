//! Builds the graph of which objects hold which.
//!
//! It asks each live object of a registered type what it holds. It then keeps only the **covered** objects, which are
//! those that the report is about, and their direct and indirect holders.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

use super::holds::{Ask, Holdings, Known, Link, known_types};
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

type Edge = (usize, usize, Link);

/// Returns an edge for each holding: the holder's address, the held object's address, and how it is held.
fn ask_holders(types: &BTreeMap<TypeId, Known>) -> Vec<Edge> {
    let mut unasked: Vec<(usize, Ask)> = Vec::new();
    let mut changing: ByAddress<Ask> = ByAddress::default();
    tracking::for_each_live(|address, record| {
        match types.get(&record.made_as()).and_then(|known| known.as_object) {
            Some(ask) if record.is_lent_mutably() => _ = changing.insert(address, ask),
            ask => unasked.extend(ask.map(|ask| (address, ask))),
        }
    });

    let (mut holdings, mut edges): (Holdings, Vec<Edge>) =
        (Holdings { found: Vec::new(), types: types.clone() }, Vec::new());
    while let Some((holder, ask)) = unasked.pop() {
        _ = panic::catch(|| ask(holder, &mut holdings));
        for (held, link) in holdings.found.drain(..) {
            edges.push((holder, held, link));
            // An object that was lent mutably is skipped at first. But its holder has just given shared access to it,
            // so it may be read after all.
            unasked.extend(changing.remove_entry(&held));
        }
    }
    edges
}

/// Returns the graph of the covered objects, and of all the objects that hold them, directly or indirectly.
pub(super) fn survey(is_covered: impl Fn(&Birth) -> bool) -> Graph {
    let types: BTreeMap<TypeId, Known> = known_types();
    let edges: Vec<Edge> = ask_holders(&types);

    let mut places: ByAddress<Option<NodeIndex>> =
        edges.iter().map(|edge| (edge.0, None)).collect();
    let mut graph = Graph::new();
    tracking::for_each_live(|address, record| {
        let is_covered: bool = is_covered(&record.birth);
        if (is_covered || places.contains_key(&address))
            && !types.get(&record.made_as()).is_some_and(|known| known.is_hidden)
        {
            let member = GraphNode { object: record.describe(address), is_covered, held_slots: 0 };
            places.insert(address, Some(graph.add_node(member)));
        }
    });

    let mut slots: BTreeSet<Link> = BTreeSet::new();
    for (holder, held, link) in edges {
        let [Some(holder), Some(held)] =
            [holder, held].map(|it| places.get(&it).copied().flatten())
        else {
            continue;
        };
        graph.add_edge(holder, held, ());
        let GraphNode { object, held_slots, .. } = &mut graph[held];
        match link {
            Link::Count => {
                object.held_by_objects += 1;
                object.outside = object.outside.saturating_sub(1);
            }
            Link::Slot(_) => *held_slots += usize::from(slots.insert(link)),
        }
    }

    let mut search = Dfs::empty(&graph);
    search.stack.extend(graph.node_indices().filter(|&index| graph[index].is_covered));
    while search.next(Reversed(&graph)).is_some() {}
    let bears_on_it = |index: NodeIndex| search.discovered.contains(index.index());
    graph.filter_map_owned(|index, member| bears_on_it(index).then_some(member), |_, ()| Some(()))
}
