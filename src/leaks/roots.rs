//! Finds the roots of a leak report: objects that are held from outside the graph, and cycles that nothing else
//! holds.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use petgraph::Direction;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::NodeIndex;
use petgraph::visit::Dfs;

use super::graph::{Graph, GraphNode};
use crate::raw::LiveObject;

/// A reason that objects are still alive: either an object that is held by something other than an object, or a cycle
/// that nothing outside the cycle holds.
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
    /// The root object. The report itself may not cover it: for example, it may be a cache that was made before the
    /// checkpoint.
    pub object: LiveObject,
    /// A shortest cycle through the root, starting with the root, or empty if the root is in no cycle. Each object
    /// holds the next, and the last holds the first.
    pub cycle: Vec<LiveObject>,
    /// How many of the report's objects this root keeps alive, including itself. An object that several roots keep
    /// alive is counted for only one of them. It is counted for a cycle only if no root that is held from outside
    /// keeps it alive.
    pub kept_count: usize,
}

fn is_held_from_outside(GraphNode { object, held_slots, .. }: &GraphNode) -> bool {
    object.outside + object.pool_entries > 0 || object.in_slots > *held_slots
}

/// Returns a shortest cycle through `start`, or an empty list if there is none. `groups` gives each node's strongly
/// connected component.
fn way_round(graph: &Graph, groups: &[usize], start: NodeIndex) -> Vec<NodeIndex> {
    let (mut came_from, mut rest): (HashMap<NodeIndex, NodeIndex>, VecDeque<NodeIndex>) =
        (HashMap::new(), VecDeque::from([start]));
    while let Some(holder) = rest.pop_front() {
        for held in graph.neighbors(holder).filter(|it| groups[it.index()] == groups[start.index()])
        {
            if held == start {
                let back = std::iter::successors(Some(holder), |it| came_from.get(it).copied());
                return Vec::from_iter(back).into_iter().rev().collect();
            }
            came_from.entry(held).or_insert_with(|| (rest.push_back(held), holder).1);
        }
    }
    Vec::new()
}

/// Returns the graph's roots. The root that keeps the most objects alive is first.
pub(super) fn find(graph: &Graph) -> Vec<LeakRoot> {
    // Kosaraju's algorithm is used because, unlike petgraph's Tarjan, it does not recurse. A component comes before
    // the components that hold it.
    let sets: Vec<Vec<NodeIndex>> = kosaraju_scc(graph);
    let mut groups: Vec<usize> = vec![0; graph.node_count()];
    for (group, set) in sets.iter().enumerate() {
        set.iter().for_each(|index| groups[index.index()] = group);
    }

    let (mut anchored, mut adrift): (Vec<NodeIndex>, Vec<NodeIndex>) = Default::default();
    for (group, set) in sets.iter().enumerate().rev() {
        let earliest =
            |index: &NodeIndex| (graph[*index].object.location, graph[*index].object.address);
        let mut holders =
            set.iter().flat_map(|it| graph.neighbors_directed(*it, Direction::Incoming));
        match set
            .iter()
            .copied()
            .filter(|it| is_held_from_outside(&graph[*it]))
            .min_by_key(earliest)
        {
            Some(held) => anchored.push(held),
            None if holders.all(|it| groups[it.index()] == group) => {
                adrift.extend(set.iter().copied().min_by_key(earliest))
            }
            None => {}
        }
    }

    // Count from the held roots up to their holders. So an object that is held both from outside and by another root
    // is credited with the objects beneath it.
    let mut search = Dfs::empty(graph);
    let describe = |index: NodeIndex| {
        search.move_to(index);
        let kept = std::iter::from_fn(|| search.next(graph)).filter(|it| graph[*it].is_covered);
        LeakRoot {
            kept_count: kept.count(),
            object: graph[index].object.clone(),
            cycle: way_round(graph, &groups, index)
                .into_iter()
                .map(|it| graph[it].object.clone())
                .collect(),
        }
    };
    let mut roots: Vec<LeakRoot> = anchored.into_iter().rev().chain(adrift).map(describe).collect();
    roots.sort_by_key(|root| Reverse(root.kept_count));
    roots
}
