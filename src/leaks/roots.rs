//! Finds the roots of a leak report: objects that are held from outside the graph of which objects hold which, and
//! cycles that nothing else holds.
//!
//! The graph is split into strongly connected components, and each component gives at most one root. A search from
//! each root then counts the objects that the root keeps alive.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use petgraph::Direction;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::NodeIndex;
use petgraph::visit::Dfs;

use super::graph::{Graph, GraphNode};
use crate::raw::LiveObject;

/// A reason that objects are still alive: either an object that is held from outside, or a cycle that nothing outside
/// the cycle holds. An object is *held from outside* if one of its counts belongs to no object that the report knows
/// of. That count may be in a local, a static or a pool, or in an object whose type is not registered.
///
/// ```
/// use ebbpool::{leaks::LeakCheckpoint, scene::Node};
///
/// let checkpoint = LeakCheckpoint::new();
/// let level = Node::new("level");
/// level.add_child(&Node::new("hero"))?;
/// let report = checkpoint.report();
/// let root = &report.roots()[0];
/// assert_eq!((root.object.outside, root.kept_count, root.cycle.len()), (1, 2, 0));
/// # Ok::<(), ebbpool::scene::AddChildError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeakRoot {
    /// The root object. It need not be one of the report's own objects: for example, it may be a cache that was made
    /// before the checkpoint.
    pub object: LiveObject,
    /// A shortest cycle through the root, starting with the root, or empty if the root is in no cycle. Each object
    /// holds the next, and the last holds the first.
    pub cycle: Vec<LiveObject>,
    /// How many of the report's objects this root keeps alive, including the root if it is one of them. An object that
    /// several roots keep alive is counted for only one of them. It is counted for a cycle only if no root that is held
    /// from outside keeps it alive.
    pub kept_count: usize,
}

fn is_held_from_outside(GraphNode { object, held_slots, .. }: &GraphNode) -> bool {
    object.outside + object.pool_entries > 0 || object.in_slots > *held_slots
}

/// Returns a shortest cycle through `start`, or an empty list if there is none. `component_of` gives each node's
/// strongly connected component.
fn shortest_cycle(graph: &Graph, component_of: &[usize], start: NodeIndex) -> Vec<NodeIndex> {
    // A breadth-first search, within the component of `start`.
    let mut came_from: HashMap<NodeIndex, NodeIndex> = HashMap::new();
    let mut unvisited = VecDeque::from([start]);
    let is_in_component =
        |node: &NodeIndex| component_of[node.index()] == component_of[start.index()];

    while let Some(holder) = unvisited.pop_front() {
        for held in graph.neighbors(holder).filter(is_in_component) {
            if held == start {
                let back = std::iter::successors(Some(holder), |node| came_from.get(node).copied());
                let mut cycle: Vec<NodeIndex> = back.collect();
                cycle.reverse();
                return cycle;
            }
            if let Entry::Vacant(entry) = came_from.entry(held) {
                entry.insert(holder);
                unvisited.push_back(held);
            }
        }
    }
    Vec::new()
}

/// Returns the graph's roots. The root that keeps the most objects alive is first.
pub(super) fn find(graph: &Graph) -> Vec<LeakRoot> {
    // Kosaraju's algorithm is used because, unlike petgraph's Tarjan, it does not recurse. A component comes before
    // the components that hold it.
    let components: Vec<Vec<NodeIndex>> = kosaraju_scc(graph);
    let mut component_of: Vec<usize> = vec![0; graph.node_count()];
    for (number, component) in components.iter().enumerate() {
        for node in component {
            component_of[node.index()] = number;
        }
    }

    // Choose a root for each component that is held from outside, or that no other component holds.
    let mut held_roots: Vec<NodeIndex> = Vec::new();
    let mut unheld_roots: Vec<NodeIndex> = Vec::new();
    let source_order =
        |node: &NodeIndex| (graph[*node].object.location, graph[*node].object.address);
    for (number, component) in components.iter().enumerate().rev() {
        let held = component.iter().copied().filter(|&node| is_held_from_outside(&graph[node]));
        if let Some(root) = held.min_by_key(source_order) {
            held_roots.push(root);
            continue;
        }

        let mut holders =
            component.iter().flat_map(|&node| graph.neighbors_directed(node, Direction::Incoming));
        if holders.all(|holder| component_of[holder.index()] == number)
            && let Some(root) = component.iter().copied().min_by_key(source_order)
        {
            unheld_roots.push(root);
        }
    }

    // Each object is counted for the first root whose search reaches it. Roots that are held from outside go first, and
    // each of those goes before any root that holds it. So an object that is held both from outside and by another root
    // is credited with the objects beneath it.
    let mut search = Dfs::empty(graph);
    let describe = |index: NodeIndex| {
        search.move_to(index);
        let kept = std::iter::from_fn(|| search.next(graph)).filter(|it| graph[*it].is_covered);
        LeakRoot {
            kept_count: kept.count(),
            object: graph[index].object.clone(),
            cycle: shortest_cycle(graph, &component_of, index)
                .into_iter()
                .map(|it| graph[it].object.clone())
                .collect(),
        }
    };
    let mut roots: Vec<LeakRoot> =
        held_roots.into_iter().rev().chain(unheld_roots).map(describe).collect();
    roots.sort_by_key(|root| Reverse(root.kept_count));
    roots
}
