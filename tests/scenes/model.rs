//! Random operations, against a plain model of the tree.

use ebbpool::Ref;
use ebbpool::scene::{AddChildError, Node};

const NODES: usize = 24;

/// The model of one node.
#[derive(Clone, Default)]
struct Plain {
    parent: Option<usize>,
    children: Vec<usize>,
    z_order: i32,
}

/// The models of all the nodes, indexed by id.
struct Model(Vec<Plain>);

impl Model {
    /// The node and then its ancestors, up to its root.
    fn ancestry(&self, id: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(id), |&id| self.0[id].parent)
    }

    fn remove(&mut self, id: usize) -> bool {
        let Some(parent) = self.0[id].parent.take() else { return false };
        self.0[parent].children.retain(|&child| child != id);
        true
    }

    /// Moves the node to `parent`, after each child whose z-order is not greater.
    fn put(&mut self, parent: usize, id: usize, z_order: i32) {
        self.remove(id);
        let behind = |child: &&usize| self.0[**child].z_order <= z_order;
        let place = self.0[parent].children.iter().filter(behind).count();
        self.0[parent].children.insert(place, id);
        self.0[id].parent = Some(parent);
        self.0[id].z_order = z_order;
    }

    /// The result that adding the node to `parent` must have. `may_move` is true for `reparent`.
    fn refusal(&self, parent: usize, id: usize, may_move: bool) -> Result<(), AddChildError> {
        match self.ancestry(parent).position(|above| above == id) {
            Some(0) => Err(AddChildError::IsItself),
            _ if !may_move && self.0[id].parent.is_some() => Err(AddChildError::HasParent),
            Some(_) => Err(AddChildError::IsAncestor),
            None => Ok(()),
        }
    }

    /// The node's subtree in the order of `walk` if `parents_first` is true, and otherwise in the order of `visit`.
    fn order(&self, id: usize, parents_first: bool) -> Vec<usize> {
        let is_behind = |child: &&usize| !parents_first && self.0[**child].z_order < 0;
        let (behind, ahead): (Vec<&usize>, Vec<&usize>) =
            self.0[id].children.iter().partition(is_behind);
        let below = |children: Vec<&usize>| -> Vec<usize> {
            children.into_iter().flat_map(|&child| self.order(child, parents_first)).collect()
        };
        [below(behind), vec![id], below(ahead)].concat()
    }
}

/// Applies one random operation to both the nodes and the model, and compares the results.
fn step(random: &mut fastrand::Rng, model: &mut Model, nodes: &[Ref<Node<usize>>]) {
    let id = random.usize(1..NODES);
    let z_order = random.i32(-2..3);
    let parent = if random.bool() { random.usize(..3) } else { random.usize(..NODES) };

    match random.u8(..20) {
        0..8 => {
            let outcome = model.refusal(parent, id, false);
            assert_eq!(nodes[parent].add_child_with_z(&nodes[id], z_order), outcome);
            if outcome.is_ok() {
                model.put(parent, id, z_order);
            }
        }
        8..12 => {
            let outcome = model.refusal(parent, id, true);
            assert_eq!(nodes[id].reparent(&nodes[parent]), outcome);
            if outcome.is_ok() && model.0[id].parent != Some(parent) {
                model.put(parent, id, model.0[id].z_order);
            }
        }
        12..15 => {
            nodes[id].set_z_order(z_order);
            match model.0[id].parent.filter(|_| model.0[id].z_order != z_order) {
                Some(parent) => model.put(parent, id, z_order),
                None => model.0[id].z_order = z_order,
            }
        }
        15..17 => assert_eq!(nodes[id].remove_from_parent(), model.remove(id)),
        17..19 => {
            let is_child = model.0[id].parent == Some(parent);
            assert_eq!(nodes[parent].remove_child(&nodes[id]), is_child && model.remove(id));
        }
        _ => {
            nodes[parent].remove_all_children();
            for child in model.0[parent].children.clone() {
                model.remove(child);
            }
        }
    }
}

/// Checks that each node agrees with its model. Node 0 is the only root that has entered.
fn compare(model: &Model, nodes: &[Ref<Node<usize>>]) {
    for (id, (plain, node)) in model.0.iter().zip(nodes).enumerate() {
        assert_eq!(node.parent().map(|parent| *parent.data()), plain.parent);
        assert_eq!(node.child_count(), plain.children.len());
        assert_eq!(node.z_order(), plain.z_order);
        assert_eq!(node.is_running(), model.ancestry(id).last() == Some(0));
        assert_eq!(Ref::strong_count(node), 1 + usize::from(plain.parent.is_some()));

        let mut drawn = Vec::new();
        let mut walked = Vec::new();
        node.visit(|node| drawn.push(*node.data()));
        node.walk((), |node, ()| {
            walked.push(*node.data());
            Some(())
        });
        assert_eq!(drawn, model.order(id, false));
        assert_eq!(walked, model.order(id, true));
    }
}

#[test]
fn random_operations_match_a_plain_tree() {
    for seed in 0..100 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes: Vec<Ref<Node<usize>>> = (0..NODES).map(Node::new).collect();
        let mut model = Model(vec![Plain::default(); NODES]);
        nodes[0].enter(|_, _| ());

        for _ in 0..30 {
            // Reading a list sorts it, so several changes go between reads. A snapshot shares it.
            let snapshot =
                if random.bool() { Some(nodes[random.usize(..3)].children()) } else { None };
            for _ in 0..random.u8(1..20) {
                step(&mut random, &mut model, &nodes);
            }
            drop(snapshot);
            compare(&model, &nodes);
        }
    }
}

#[test]
fn a_long_list_stays_in_order_through_insertions_removals_and_reads() {
    for seed in 0..crate::support::size(8, 1) {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let parent = Node::new(0);
        let mut expected: Vec<Ref<Node<usize>>> = Vec::new();
        let ids = |nodes: &[Ref<Node<usize>>]| Vec::from_iter(nodes.iter().map(|it| *it.data()));

        for id in 0..crate::support::size(3000, 200) {
            // The seed picks a pattern of z-orders: a few values, any value, falling, or rising in runs.
            let patterns = [random.i32(-2..3), random.i32(..), -(id as i32), id as i32 % 500];
            let z_order = patterns[seed as usize % 4];
            // Now and then, take a snapshot, which the insertion must not change.
            let earlier = (id % 97 == 0).then(|| (parent.children(), ids(&expected)));

            let node = Node::new(id);
            parent.add_child_with_z(&node, z_order).unwrap();
            expected.insert(expected.partition_point(|it| it.z_order() <= z_order), node);

            if random.bool() {
                assert_eq!(parent.first_child().unwrap().data(), expected[0].data());
            }
            if let Some((snapshot, then)) = earlier {
                assert_eq!(ids(&Vec::from_iter(snapshot)), then);
            }

            // Removing many neighbours leaves a long run of gaps.
            let start = random.usize(..expected.len());
            let count = if id % 400 == 0 { expected.len() / 3 } else { random.usize(..5) / 4 };
            let removed = expected.drain(start..expected.len().min(start + count));
            for node in removed {
                assert!(node.remove_from_parent());
            }
        }

        assert_eq!(ids(&Vec::from_iter(parent.children())), ids(&expected));
    }
}
