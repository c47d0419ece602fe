//! Random operations, against a plain model of the tree.

use ebbpool::Ref;
use ebbpool::scene::{AddChildError, Node};

const NODES: usize = 24;

#[derive(Clone, Default)]
struct Plain {
    parent: Option<usize>,
    children: Vec<usize>,
    z_order: i32,
}

struct Model(Vec<Plain>);

impl Model {
    fn line(&self, id: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(id), |&id| self.0[id].parent)
    }

    fn remove(&mut self, id: usize) -> bool {
        let parent: Option<usize> = self.0[id].parent.take();
        parent.map(|parent| self.0[parent].children.retain(|&child| child != id)).is_some()
    }

    fn put(&mut self, parent: usize, id: usize, z_order: i32) {
        self.remove(id);
        let behind = |child: &&usize| self.0[**child].z_order <= z_order;
        let place: usize = self.0[parent].children.iter().filter(behind).count();
        self.0[parent].children.insert(place, id);
        (self.0[id].parent, self.0[id].z_order) = (Some(parent), z_order);
    }

    fn refusal(&self, parent: usize, id: usize, may_move: bool) -> Result<(), AddChildError> {
        match self.line(parent).position(|above| above == id) {
            Some(0) => Err(AddChildError::IsItself),
            _ if !may_move && self.0[id].parent.is_some() => Err(AddChildError::HasParent),
            Some(_) => Err(AddChildError::IsAncestor),
            None => Ok(()),
        }
    }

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

fn step(random: &mut fastrand::Rng, model: &mut Model, nodes: &[Ref<Node<usize>>]) {
    let (id, z_order): (usize, i32) = (random.usize(1..NODES), random.i32(-2..3));
    let parent: usize = if random.bool() { random.usize(..3) } else { random.usize(..NODES) };
    match random.u8(..20) {
        0..8 => {
            let outcome: Result<(), AddChildError> = model.refusal(parent, id, false);
            assert_eq!(nodes[parent].add_child_with_z(&nodes[id], z_order), outcome);
            if outcome.is_ok() {
                model.put(parent, id, z_order);
            }
        }
        8..12 => {
            let outcome: Result<(), AddChildError> = model.refusal(parent, id, true);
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
            let is_child: bool = model.0[id].parent == Some(parent);
            assert_eq!(nodes[parent].remove_child(&nodes[id]), is_child && model.remove(id));
        }
        _ => {
            nodes[parent].remove_all_children();
            model.0[parent].children.clone().into_iter().for_each(|child| _ = model.remove(child));
        }
    }
}

fn compare(model: &Model, nodes: &[Ref<Node<usize>>]) {
    for (id, (plain, node)) in model.0.iter().zip(nodes).enumerate() {
        assert_eq!(node.parent().map(|parent| *parent.data()), plain.parent);
        assert_eq!((node.child_count(), node.z_order()), (plain.children.len(), plain.z_order));
        assert_eq!(node.is_running(), model.line(id).last() == Some(0));
        assert_eq!(Ref::strong_count(node), 1 + usize::from(plain.parent.is_some()));
        let (mut drawn, mut walked): (Vec<usize>, Vec<usize>) = Default::default();
        node.visit(|node| drawn.push(*node.data()));
        node.walk((), |node, ()| {
            walked.push(*node.data());
            Some(())
        });
        assert_eq!((drawn, walked), (model.order(id, false), model.order(id, true)));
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
            let snapshot = random.bool().then(|| nodes[random.usize(..3)].children());
            (0..random.u8(1..20)).for_each(|_| step(&mut random, &mut model, &nodes));
            drop(snapshot);
            compare(&model, &nodes);
        }
    }
}

#[test]
fn a_long_list_stays_in_order_through_insertions_removals_and_reads() {
    for seed in 0..crate::support::size(8, 1) {
        println!("seed {seed}");
        let (mut random, parent) = (fastrand::Rng::with_seed(seed), Node::new(0));
        let mut expected: Vec<Ref<Node<usize>>> = Vec::new();
        let ids = |nodes: &[Ref<Node<usize>>]| Vec::from_iter(nodes.iter().map(|it| *it.data()));
        for id in 0..crate::support::size(3000, 200) {
            let z_order = [random.i32(-2..3), random.i32(..), -(id as i32), id as i32 % 500];
            let z_order: i32 = z_order[seed as usize % 4];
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
            removed.for_each(|node| assert!(node.remove_from_parent()));
        }
        assert_eq!(ids(&Vec::from_iter(parent.children())), ids(&expected));
    }
}
