//! Links, order, look-up and traversal.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use ebbpool::scene::{AddChildError, Node};
use ebbpool::{Borrowed, PoolManager, Ref};

use crate::support::{Graveyard, OnDrop, budgeted, on_drop, on_small_stack, panic_message};

/// Node 0, with the children 1 to `children`.
fn layer(children: u32) -> (Ref<Node<u32>>, Vec<Ref<Node<u32>>>) {
    let root = Node::new(0);
    let nodes: Vec<_> = (1..=children).map(Node::new).collect();
    for node in &nodes {
        root.add_child(node).unwrap();
    }
    (root, nodes)
}

/// The ids in the order that `visit` reaches them.
fn drawn(root: &Node<u32>) -> Vec<u32> {
    let mut ids = Vec::new();
    root.visit(|node| ids.push(*node.data()));
    ids
}

#[test]
fn a_child_is_counted_by_its_pool_and_by_its_parent_and_dies_when_both_let_go() {
    let manager = PoolManager::default();
    let graveyard = Graveyard::default();
    let parent = Node::new(graveyard.probe(0));
    let frame = manager.enter();

    let child = Node::create(frame.pool(), graveyard.probe(1));
    assert_eq!(Borrowed::strong_count(child), 1);

    parent.add_child(&child).unwrap();
    assert_eq!(Borrowed::strong_count(child), 2);
    assert_eq!(Ref::strong_count(&parent), 1);

    let weak = Ref::downgrade(&child.retain());
    frame.end();
    assert_eq!(weak.strong_count(), 1);

    parent.remove_all_children();
    assert_eq!(graveyard.ids(), [1]);
}

#[test]
fn a_refused_add_changes_nothing() {
    let (root, nodes) = layer(2);
    let leaf = Node::new(3);
    nodes[0].add_child(&leaf).unwrap();

    assert_eq!(root.add_child_with_z(&root, 5), Err(AddChildError::IsItself));
    assert_eq!(leaf.add_child_with_z(&root, 5), Err(AddChildError::IsAncestor));
    assert_eq!(nodes[1].add_child_with_z(&leaf, 5), Err(AddChildError::HasParent));
    assert_eq!(nodes[0].reparent(&leaf), Err(AddChildError::IsAncestor));
    assert!(!root.remove_child(&leaf));
    assert!(!root.remove_child(&root));

    assert_eq!(drawn(&root), [0, 1, 3, 2]);
    assert_eq!(root.z_order(), 0);
    assert_eq!(leaf.z_order(), 0);
    assert_eq!(Ref::strong_count(&root), 1);
    assert_eq!(Ref::strong_count(&leaf), 2);
}

#[test]
fn of_two_threads_that_add_each_others_nodes_one_succeeds() {
    let pairs: Vec<[Ref<Node<u32>>; 2]> = (0..2000).map(|_| [0, 1].map(Node::new)).collect();
    let start = Barrier::new(2);
    let add = |side: usize| -> Vec<bool> {
        let attempt = |pair: &[Ref<Node<u32>>; 2]| {
            start.wait();
            pair[side].add_child(&pair[1 - side]).is_ok()
        };
        pairs.iter().map(attempt).collect()
    };

    let (there, here) = thread::scope(|scope| {
        let other = scope.spawn(|| add(0));
        let here = add(1);
        (other.join().unwrap(), here)
    });

    assert!(there.iter().zip(&here).all(|(there, here)| there != here));
}

#[test]
fn children_are_drawn_by_z_order_and_then_by_arrival() {
    let root: Ref<Node<u32>> = Node::new(0);
    for (id, z_order) in [(1, 5), (2, -1), (3, 5), (4, 0), (5, -1), (6, i32::MIN), (7, i32::MAX)] {
        root.add_child_with_z(&Node::new(id), z_order).unwrap();
    }
    assert_eq!(drawn(&root), [6, 2, 5, 0, 4, 1, 3, 7]);

    root.find(|node| *node.data() == 4).unwrap().set_z_order(5);
    assert_eq!(drawn(&root), [6, 2, 5, 0, 1, 3, 4, 7]);
}

#[test]
fn a_child_is_found_by_name_or_tag() {
    let (root, nodes) = layer(3);
    for node in &nodes[1..] {
        node.set_name(Some("héros"));
        node.set_tag(Some(-1));
    }

    assert_eq!(*root.child_by_name("héros").unwrap().data(), 2);

    nodes[1].set_tag(None);
    assert_eq!(*root.child_by_tag(-1).unwrap().data(), 3);

    assert!(root.child_by_name("").is_none());
    assert!(root.child_by_tag(0).is_none());
}

#[test]
fn a_callback_may_add_and_remove_during_a_traversal() {
    let (root, nodes) = layer(5);

    let mut seen = Vec::new();
    root.visit(|node| {
        seen.push(*node.data());
        if *node.data() == 2 {
            assert!(node.remove_from_parent());
            assert!(root.remove_child(&nodes[0]));
            assert!(root.remove_child(&nodes[3]));
            root.add_child_with_z(&Node::new(6), -1).unwrap();
            nodes[4].add_child(&Node::new(7)).unwrap();
        }
    });

    assert_eq!(seen, [0, 1, 2, 3, 5, 7]);
    assert_eq!(drawn(&root), [6, 0, 3, 5, 7]);
}

#[test]
fn a_destructor_may_use_the_tree_that_it_was_removed_from() {
    let root: Ref<Node<Option<OnDrop>>> = Node::new(None);
    let weak = Ref::downgrade(&root);
    let replace = move || weak.upgrade().unwrap().add_child(&Node::new(None)).unwrap();
    root.add_child(&Node::new(Some(on_drop(replace)))).unwrap();

    root.remove_all_children();

    // The only child is the one that the destructor added.
    assert_eq!(Vec::from_iter(root.children().map(|child| child.data().is_none())), [true]);
}

#[test]
fn a_panicking_destructor_leaves_no_child_behind() {
    let graveyard = Graveyard::default();
    let root: Ref<Node<Option<OnDrop>>> = Node::new(None);
    for id in 1..4 {
        root.add_child(&Node::new(Some(graveyard.bomb(id)))).unwrap();
    }

    assert_eq!(panic_message(|| root.remove_all_children()), "bomb 1");
    assert_eq!(root.child_count(), 0);
    assert_eq!(graveyard.ids(), [1, 2, 3]);
}

#[test]
fn a_node_that_was_moved_out_of_its_ref_takes_no_children() {
    let moved: Node<u32> = Ref::into_inner(Node::new(0)).unwrap();
    assert!(panic_message(|| moved.add_child(&Node::new(1))).contains("moved out"));
}

#[test]
fn a_node_that_was_moved_out_of_its_ref_cannot_upset_another_parent() {
    let (old, orphans) = layer(2);
    let (new, _) = layer(2);
    orphans[0].set_z_order(-1);
    let moved: Node<u32> = Ref::into_inner(old).unwrap();

    new.add_child(&orphans[1]).unwrap();
    assert_eq!(drawn(&moved), [1, 0]);

    assert!(orphans[1].remove_from_parent());
    assert_eq!(drawn(&new), [0, 1, 2]);
}

/// If a removal took linear time, each of these orders would take hours.
#[test]
fn a_large_layer_is_emptied_in_any_order() {
    type Order = fn(&mut [Ref<Node<u32>>]);
    let orders: [Order; 3] =
        [|_| (), <[_]>::reverse, |nodes| fastrand::Rng::with_seed(1).shuffle(nodes)];
    for order in orders {
        let (root, mut nodes) = layer(200_000);
        order(&mut nodes);
        let last = nodes.pop().unwrap();

        assert!(nodes.iter().all(|node| root.remove_child(node)));
        assert_eq!(drawn(&root), [0, *last.data()]);
    }
}

#[test]
fn a_large_layer_is_emptied_by_always_removing_the_first() {
    let (root, _nodes) = layer(200_000);
    for id in 1..=200_000 {
        let first = root.first_child().unwrap();
        assert_eq!(*first.data(), id);
        assert!(first.remove_from_parent());
    }
}

#[test]
fn no_operation_recurses_on_the_depth() {
    const DEPTH: u32 = 100_000;
    on_small_stack(|| {
        let root: Ref<Node<u32>> = Node::new(0);
        let mut leaf = root.clone();
        for id in 1..DEPTH {
            let next = Node::new(id);
            leaf.add_child_with_z(&next, -(id as i32 % 2)).unwrap();
            leaf = next;
        }

        assert_eq!(leaf.add_child(&root), Err(AddChildError::IsAncestor));

        // Each node is counted four times: as it enters, in each of the two visits, and as it exits.
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let count = |_: &Node<u32>| _ = CALLS.fetch_add(1, Ordering::Relaxed);
        root.enter(move |node, _| count(node));
        root.visit(count);
        root.par_visit(count);
        root.exit();
        assert_eq!(CALLS.load(Ordering::Relaxed), 4 * DEPTH);

        assert!(Ref::ptr_eq(&root.find(|node| node.child_count() == 0).unwrap(), &leaf));

        drop(root);
        assert!(leaf.parent().is_none());
    });
}

#[test]
fn a_parallel_walk_reaches_each_node_once_with_its_parents_state() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut nodes = vec![Node::new(0_usize)];
    let mut depths = vec![0_u32];
    for id in 1..20_000 {
        let parent = random.usize(..id);
        nodes.push(Node::new(id));
        nodes[parent].add_child(&nodes[id]).unwrap();
        depths.push(depths[parent] + 1);
    }

    // The state is the depth, and the walk goes no deeper than 8.
    let seen: Mutex<Vec<(usize, u32)>> = Mutex::default();
    nodes[0].par_walk(0, |node, &depth| {
        seen.lock().unwrap().push((*node.data(), depth));
        (depth < 8).then_some(depth + 1)
    });

    let mut seen = seen.into_inner().unwrap();
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(depths.into_iter().enumerate().filter(|pair| pair.1 <= 8)));
}

#[test]
fn a_wide_node_dies_under_the_budget() {
    let manager = budgeted(Duration::ZERO);
    let graveyard = Graveyard::default();
    let root = Node::new(graveyard.probe(0));
    for id in 1..5000 {
        root.add_child(&Node::new(graveyard.probe(id))).unwrap();
    }
    let weaks: Vec<_> = root.children().map(|child| Ref::downgrade(&child)).collect();

    // When the first child dies, most of the others are still alive.
    manager.retire(root);
    while weaks[0].strong_count() > 0 {
        manager.end_frame();
    }
    assert!(weaks.iter().filter(|weak| weak.strong_count() > 0).count() > 4000);

    manager.flush();
    assert_eq!(graveyard.sorted_ids(), Vec::from_iter(0..5000));
}

#[cfg(feature = "leak-detection")]
#[test]
fn the_leak_report_names_both_nodes_of_a_cycle_with_their_lines() {
    struct Target(Mutex<Option<Ref<Node<Target>>>>);

    let checkpoint = ebbpool::LeakCheckpoint::new();
    let (hunter, first_line) = (Node::new(Target(Mutex::default())), line!());
    let (prey, second_line) = (Node::new(Target(Mutex::new(Some(hunter.clone())))), line!());
    *hunter.data().0.lock().unwrap() = Some(prey);
    let weak = Ref::downgrade(&hunter);
    drop(hunter);

    let report = checkpoint.report().to_string();
    for line in [first_line, second_line] {
        assert!(report.contains(&format!("nodes.rs:{line}:")), "{report}");
    }

    // Break the cycle.
    let prey = weak.upgrade().unwrap().data().0.lock().unwrap().take();
    drop(prey);
    assert!(checkpoint.report().is_empty());
}

#[test]
fn children_run_backwards_past_gaps_and_removals_until_the_ends_meet() {
    let root: Ref<Node<u8>> = Node::new(9);
    let nodes = [0, 1, 2, 3, 4, 5].map(Node::new);
    for node in &nodes {
        root.add_child(node).unwrap();
    }

    // One child goes before the iterator is made, and one after.
    nodes[4].remove_from_parent();
    let mut children = root.children().map(|child| *child.data());
    nodes[2].remove_from_parent();

    assert_eq!(children.next(), Some(0));
    assert_eq!(Vec::from_iter(children.rev()), [5, 3, 1]);
}

#[test]
fn visit_with_draws_in_order_with_each_nodes_own_state_and_prunes() {
    /// A recursive model. A node's state is the sum of the ids from the root, and a multiple of 11 prunes the node.
    fn expected(node: &Node<u32>, above: u32, drawn: &mut Vec<(u32, u32)>) {
        let own = above + node.data();
        if !own.is_multiple_of(11) {
            for child in node.children().filter(|it| it.z_order() < 0) {
                expected(&child, own, drawn);
            }
            drawn.push((*node.data(), own));
            for child in node.children().filter(|it| it.z_order() >= 0) {
                expected(&child, own, drawn);
            }
        }
    }

    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut nodes = vec![Node::new(1)];
        for id in 2..200 {
            nodes.push(Node::new(id));
            let parent = &nodes[random.usize(..(nodes.len() - 1).min(1 + seed as usize))];
            parent.add_child_with_z(nodes.last().unwrap(), random.i32(-2..2)).unwrap();
        }

        let mut drawn = Vec::new();
        let mut wanted = Vec::new();
        let enter =
            |node: &Node<u32>, above: &u32| Some(above + node.data()).filter(|own| own % 11 != 0);
        nodes[0].visit_with(0, enter, |node, own| drawn.push((*node.data(), *own)));

        expected(&nodes[0], 0, &mut wanted);
        assert_eq!(drawn, wanted);
    }
}

#[test]
fn a_removal_under_a_snapshot_copies_only_a_small_part_of_the_list() {
    let layer = Node::new(0);
    for id in 0..10_000 {
        layer.add_child(&Node::new(id)).unwrap();
    }
    let last = layer.children().next_back().unwrap();

    for id in 0..4000 {
        let mut snapshot = layer.children();
        let first = snapshot.next().unwrap();
        assert_eq!(*first.data(), id);
        assert!(first.remove_from_parent());
        // A copy of the whole list would have retained the last child.
        assert_eq!(Ref::strong_count(&last), 2);
    }

    assert!(layer.children().map(|child| *child.data()).eq(4000..10_000));
}

#[test]
fn a_created_node_that_lives_on_keeps_no_page_and_a_weak_one_takes_no_count() {
    let manager = ebbpool::PoolManager::new();
    let frame = manager.enter();
    let kept = Node::create(frame.pool(), 7).retain();
    frame.end();

    let weak = kept.to_weak();
    assert_eq!(manager.totals().pages_pinned, 0);
    assert_eq!(weak.strong_count(), 1);

    drop(kept);
    assert!(weak.upgrade().is_none());
}

#[test]
fn a_child_that_leaves_as_its_parent_removes_it_is_removed_once() {
    let parent = Node::new(());
    let children = Vec::from_iter((0..crate::support::size(20_000, 50)).map(|_| Node::new(())));
    for child in &children {
        parent.add_child(child).unwrap();
    }
    let start = std::sync::Barrier::new(2);
    let remove_each = |remove: &dyn Fn(&Node<()>) -> bool| {
        start.wait();
        children.iter().filter(|child| remove(child)).count()
    };

    let removed = std::thread::scope(|scope| {
        let other = scope.spawn(|| remove_each(&Node::remove_from_parent));
        remove_each(&|child| parent.remove_child(child)) + other.join().unwrap()
    });

    assert_eq!(removed, children.len());
    assert_eq!(parent.child_count(), 0);
}
