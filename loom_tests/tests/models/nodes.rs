//! Links between nodes.

use ebbpool_loom::Ref;
use ebbpool_loom::scene::Node;
use loom::thread;

use crate::witness::{Deaths, Witness, model};

type Nodes = [Ref<Node<Witness>>];

/// Joins four nodes by `links`, each of which is a parent's index and a child's. Then runs two changes at once, of
/// which exactly one must succeed. A cycle would leak its nodes.
fn race(links: &'static [(usize, usize)], here: fn(&Nodes) -> bool, there: fn(&Nodes) -> bool) {
    model(move || {
        let deaths = Deaths::default();
        let nodes: Vec<Ref<Node<Witness>>> =
            (0..4).map(|id| Node::new(deaths.witness(id))).collect();
        for &(parent, child) in links {
            nodes[parent].add_child(&nodes[child]).unwrap();
        }

        let copy = nodes.clone();
        let thread = thread::spawn(move || (there(&copy), copy));
        assert_ne!(here(&nodes), thread.join().unwrap().0);
        drop(nodes);
        assert_eq!(deaths.count(), 4);
    });
}

#[test]
fn two_threads_add_each_others_nodes() {
    race(&[], |n| n[0].add_child(&n[1]).is_ok(), |n| n[1].add_child(&n[0]).is_ok());
}

#[test]
fn two_threads_add_each_others_trees() {
    race(&[(0, 1), (2, 3)], |n| n[1].add_child(&n[2]).is_ok(), |n| n[3].add_child(&n[0]).is_ok());
}

#[test]
fn a_leaf_is_added_beneath_a_tree_that_is_being_added_to_it() {
    race(&[(0, 1)], |n| n[2].add_child(&n[0]).is_ok(), |n| n[1].add_child(&n[2]).is_ok());
}

#[test]
fn two_parents_add_one_child() {
    race(&[], |n| n[0].add_child(&n[2]).is_ok(), |n| n[1].add_child(&n[2]).is_ok());
}

#[test]
fn two_threads_move_siblings_beneath_each_other() {
    race(&[(0, 1), (0, 2)], |n| n[1].reparent(&n[2]).is_ok(), |n| n[2].reparent(&n[1]).is_ok());
}

#[test]
fn a_child_leaves_its_parent_as_the_parent_removes_it() {
    race(&[(0, 1)], |n| n[1].remove_from_parent(), |n| n[0].remove_child(&n[1]));
}

#[test]
fn a_node_that_joins_a_tree_as_it_exits_is_not_left_running() {
    model(|| {
        let [root, child] = [(); 2].map(Node::new);
        root.enter(|_, _| ());
        let other = root.clone();
        let thread = thread::spawn(move || other.exit());
        root.add_child(&child).unwrap();

        assert!(thread.join().unwrap());
        assert!(!child.is_running());
    });
}

#[test]
fn a_node_that_joins_a_tree_as_it_enters_is_running() {
    model(|| {
        let [root, child] = [(); 2].map(Node::new);
        let other = root.clone();
        let thread = thread::spawn(move || other.enter(|_, _| ()));

        root.add_child(&child).unwrap();
        assert!(thread.join().unwrap());
        assert!(child.is_running());
    });
}

#[test]
fn a_traversal_against_a_removal() {
    model(|| {
        let deaths = Deaths::default();
        let root = Node::new(deaths.witness(1));

        root.add_child(&Node::new(deaths.witness(1))).unwrap();
        let other = root.clone();
        let thread = thread::spawn(move || other.remove_all_children());
        root.visit(|node| assert_eq!(node.data().read(), 1));
        thread.join().unwrap();

        assert_eq!(deaths.count(), 1);
    });
}
