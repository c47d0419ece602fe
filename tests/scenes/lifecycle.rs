//! Enter and exit notifications.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use ebbpool::Ref;
use ebbpool::scene::{Lifecycle, Node};

use crate::support::{Graveyard, OnDrop, on_drop, panic_message};

/// Enters `root`, and logs each enter as its node's number and each other notice as the negative of that number.
/// `then` gets each notice after it is logged.
fn logged(
    root: &Node<i32>,
    then: impl Fn(&Node<i32>, Lifecycle) + Send + Sync + 'static,
) -> Receiver<i32> {
    let (log, events) = mpsc::channel::<i32>();
    assert!(root.enter(move |node, event| {
        log.send(if event == Lifecycle::Enter { *node.data() } else { -node.data() }).unwrap();
        then(node, event);
    }));
    events
}

/// 1 has the children 2 and 4, and 2 has the child 3.
fn family() -> [Ref<Node<i32>>; 4] {
    let nodes = [1, 2, 3, 4].map(Node::new);
    for (parent, child) in [(0, 1), (1, 2), (0, 3)] {
        nodes[parent].add_child(&nodes[child]).unwrap();
    }
    nodes
}

#[test]
fn parents_enter_first_and_exit_last() {
    let [root, branch, leaf, _] = family();
    let events = logged(&root, |_, _| ());

    assert!(leaf.is_running());
    assert!(!root.enter(|_, _| ()));
    assert!(!branch.exit());

    branch.remove_from_parent();
    assert!(root.exit());
    assert!(!leaf.is_running());
    assert_eq!(Vec::from_iter(events), [1, 2, 3, 4, -3, -2, -4, -1]);
}

#[test]
fn a_move_notifies_only_between_trees() {
    let [root, branch, _, sibling] = family();
    let other = Node::new(9);
    let here = logged(&root, |_, _| ());
    let there = logged(&other, |_, _| ());

    branch.reparent(&sibling).unwrap();
    assert_eq!(Vec::from_iter(here.try_iter()), [1, 2, 3, 4]);

    branch.reparent(&other).unwrap();
    assert_eq!(Vec::from_iter(here.try_iter()), [-3, -2]);
    assert_eq!(Vec::from_iter(there.try_iter()), [9, 2, 3]);
}

#[test]
fn an_observer_may_change_the_tree() {
    let [root, ..] = family();
    let events = logged(&root, |node, event| match (node.data(), event) {
        (2, Lifecycle::Enter) => assert!(node.remove_from_parent()),
        (4, Lifecycle::Enter) => node.add_child(&Node::new(5)).unwrap(),
        _ => {}
    });

    assert_eq!(Vec::from_iter(events.try_iter()), [1, 2, -2, 4, 5]);
}

#[test]
fn a_panicking_observer_costs_no_other_node_its_notice() {
    let [root, ..] = family();
    let events =
        logged(&root, |node, event| assert!(event == Lifecycle::Enter, "exit {}", node.data()));

    assert_eq!(panic_message(|| root.remove_all_children()), "exit 3");

    assert_eq!(root.child_count(), 0);
    // The first four events are the enters.
    assert_eq!(Vec::from_iter(events.try_iter().skip(4)), [-3, -2, -4]);
}

#[test]
fn a_panicking_destructor_costs_no_other_node_its_notice() {
    let [root, branch, sibling]: [Ref<Node<Option<OnDrop>>>; 3] = [None, None, None].map(Node::new);
    branch.add_child(&Node::new(Some(Graveyard::default().bomb(1)))).unwrap();
    for node in [&branch, &sibling] {
        root.add_child(node).unwrap();
    }
    let remove_bombs = |node: &Node<Option<OnDrop>>, _: Lifecycle| {
        if node.data().is_some() {
            node.remove_from_parent();
        }
    };

    assert_eq!(panic_message(|| root.enter(remove_bombs)), "bomb 1");
    assert!(sibling.is_running());
}

#[test]
fn an_observer_may_panic_while_its_thread_unwinds() {
    let [root, _, leaf, _] = family();
    root.enter(|_, event| assert_eq!(event, Lifecycle::Enter));

    let message = panic_message(|| {
        let _exits = on_drop(move || _ = root.exit());
        panic!("first");
    });

    assert_eq!(message, "first");
    assert!(!leaf.is_running());
}

#[test]
fn enters_and_exits_alternate_while_threads_move_nodes() {
    static IN_ORDER: AtomicBool = AtomicBool::new(true);
    // A node's data says whether its last notice was an enter.
    let nodes: Vec<Ref<Node<AtomicBool>>> = (0..12).map(|_| Node::new(false.into())).collect();
    nodes[0].enter(|node, event| {
        let enters = event == Lifecycle::Enter;
        let had_entered = node.data().swap(enters, Ordering::Relaxed);
        IN_ORDER.fetch_and(had_entered != enters, Ordering::Relaxed);
    });

    thread::scope(|scope| {
        for seed in 0..4 {
            let nodes = &nodes;
            let mut random = fastrand::Rng::with_seed(seed);
            scope.spawn(move || {
                for _ in 0..10_000 {
                    let node = &nodes[random.usize(1..12)];
                    match random.u8(..4) {
                        0 => _ = node.remove_from_parent(),
                        _ => _ = node.reparent(&nodes[random.usize(..12)]),
                    }
                }
            });
        }
    });

    assert!(IN_ORDER.load(Ordering::Relaxed));
    for node in &nodes {
        // With 12 nodes, a line of 13 can only be a cycle.
        let top = std::iter::successors(Some(node.clone()), |node| node.parent()).take(13).last();
        let top = top.unwrap();
        assert!(top.parent().is_none(), "a cycle");
        assert_eq!(node.data().load(Ordering::Relaxed), Ref::ptr_eq(&top, &nodes[0]));
    }
}

/// Nodes whose observers make random changes.
///
/// Each observer has a number, called its stage. A node's data is the stage that it has entered, or 0 if it has none.
struct Playground {
    nodes: Vec<Ref<Node<AtomicU32>>>,
    stages: AtomicU32,
    changes_left: AtomicI32,
}

impl Playground {
    fn change(self: &Arc<Self>) {
        if self.changes_left.fetch_sub(1, Ordering::Relaxed) <= 0 {
            return;
        }

        let random_node = || &*self.nodes[fastrand::usize(..self.nodes.len())];
        let node = random_node();
        let other = random_node();
        match fastrand::u8(..10) {
            0 => _ = node.remove_from_parent(),
            1 => node.remove_all_children(),
            2 => _ = node.exit(),
            3..5 => _ = node.enter(self.observer()),
            _ => _ = node.reparent(other),
        }
    }

    fn observer(self: &Arc<Self>) -> impl Fn(&Node<AtomicU32>, Lifecycle) + use<> {
        let this = Arc::downgrade(self);
        let stage = self.stages.fetch_add(1, Ordering::Relaxed);
        move |node, event| {
            let (old, new) = if event == Lifecycle::Enter { (0, stage) } else { (stage, 0) };
            assert_eq!(node.data().swap(new, Ordering::Relaxed), old);
            if fastrand::bool() {
                this.upgrade().unwrap().change();
            }
        }
    }
}

#[test]
fn every_node_ends_on_its_parents_stage_whatever_observers_and_threads_do() {
    for seed in 0..600 {
        let playground = Arc::new(Playground {
            nodes: (0..7).map(|_| Node::new(0.into())).collect(),
            stages: 1.into(),
            changes_left: 200.into(),
        });

        thread::scope(|scope| {
            for thread in 0..=seed % 3 {
                let playground = &playground;
                scope.spawn(move || {
                    fastrand::seed(seed * 3 + thread);
                    for _ in 0..200 {
                        playground.change();
                    }
                });
            }
        });

        let stage = |node: &Node<AtomicU32>| -> u32 { node.data().load(Ordering::Relaxed) };
        for node in &playground.nodes {
            assert_eq!(node.is_running(), stage(node) != 0, "seed {seed}");
            assert!(
                node.parent().is_none_or(|parent| stage(&parent) == stage(node)),
                "seed {seed}"
            );
        }

        for node in &playground.nodes {
            node.exit();
        }
        assert!(playground.nodes.iter().all(|node| stage(node) == 0), "seed {seed}");
    }
}

#[test]
fn a_node_finds_the_parent_that_it_is_leaving_in_its_exit_notice_and_not_after() {
    let [root, branch, _, sibling] = family();
    let other = Node::new(9);
    let (log, parents) = mpsc::channel();
    let _events = logged(&root, move |node, event| {
        if event == Lifecycle::Exit {
            log.send(node.parent().map(|parent| *parent.data())).unwrap();
        }
    });

    branch.remove_from_parent();
    sibling.reparent(&other).unwrap();

    // The parents that nodes 3, 2 and 4 found.
    assert_eq!(Vec::from_iter(parents.try_iter()), [Some(2), Some(1), Some(1)]);
    assert!(branch.parent().is_none());
    assert_eq!(*sibling.parent().unwrap().data(), 9);
}

#[test]
fn a_child_that_outlives_its_running_root_is_no_longer_running() {
    let [root, branch, leaf, _] = family();
    let old = logged(&root, |_, _| ());

    drop(root);
    branch.add_child(&Node::new(5)).unwrap();
    assert!(!branch.is_running());
    assert!(!leaf.is_running());
    assert_eq!(old.try_iter().count(), 4);

    assert_eq!(Vec::from_iter(logged(&branch, |_, _| ()).try_iter()), [2, 3, 5]);
    assert!(leaf.is_running());
}

#[test]
fn only_a_cleanup_tells_nodes_that_they_have_gone_for_good() {
    let [root, branch, _, sibling] = family();
    let (log, cleaned) = mpsc::channel();
    let events = logged(&root, move |node, event| {
        if event == Lifecycle::Cleanup {
            log.send(*node.data()).unwrap();
        }
    });

    sibling.remove_from_parent();
    branch.cleanup();
    assert_eq!(Vec::from_iter(cleaned.try_iter()), [2, 3]);
    assert_eq!(Vec::from_iter(events.try_iter().skip(4).take(3)), [-4, -3, -2]);

    let mut covered = Vec::new();
    branch.cleanup_with(|node| covered.push(*node.data()));
    assert_eq!(covered, [2, 3]);
    assert_eq!(root.child_count(), 0);
}
