//! A scene in which nodes come and go. The timing and the memory programs both run it.
//!
//! The scene has 50,000 leaves in 1,000 groups. Each frame adds 1,000 leaves to random groups, and removes as many,
//! each chosen at random from all the leaves. Both trees keep the remaining children in order.

use std::sync::{Arc, RwLock, Weak};

use ebbpool::scene::Node;
use ebbpool::{PoolManager, Ref};

const GROUPS: usize = 1000;
pub const LEAVES: usize = 50_000;
pub const PER_FRAME: usize = 1000;
/// After this many frames, fewer than one leaf in 20,000 is one of the first, so the ages are fully mixed.
pub const WARM_UP_FRAMES: usize = 500;

/// Builds the scene from `Node`s, and returns a function that runs one frame, barrier included.
pub fn with_nodes() -> impl FnMut() {
    let (manager, mut random) = (PoolManager::new(), fastrand::Rng::with_seed(1));
    let root = Node::new(0_u64);
    let groups: Vec<Ref<Node<u64>>> = (0..GROUPS).map(|_| Node::new(0)).collect();
    groups.iter().for_each(|group| root.add_child(group).expect("it is new"));
    let mut leaves: Vec<Ref<Node<u64>>> = Vec::with_capacity(LEAVES + PER_FRAME);

    move || {
        let frame = manager.enter();
        for _ in 0..PER_FRAME {
            let leaf = Node::create(frame.pool(), random.u64(..));
            groups[random.usize(..GROUPS)].add_child(&leaf).expect("it is new");
            leaves.push(leaf.retain());
        }
        while leaves.len() > LEAVES {
            assert!(leaves.swap_remove(random.usize(..leaves.len())).remove_from_parent());
        }
        frame.end();
        assert_eq!(root.child_count(), GROUPS);
    }
}

type Shared = Arc<RwLock<Locked>>;

struct Locked {
    _data: u64,
    parent: Weak<RwLock<Locked>>,
    children: Vec<Shared>,
}

fn add_new(parent: &Shared, data: u64) -> Shared {
    let child = Locked { _data: data, parent: Arc::downgrade(parent), children: Vec::new() };
    let child = Arc::new(RwLock::new(child));
    parent.write().unwrap().children.push(child.clone());
    child
}

fn remove_from_parent(child: &Shared) {
    let parent: Shared = std::mem::take(&mut child.write().unwrap().parent).upgrade().unwrap();
    let siblings: &mut Vec<Shared> = &mut parent.write().unwrap().children;
    siblings.remove(siblings.iter().position(|other| Arc::ptr_eq(other, child)).unwrap());
}

/// The same scene and the same random choices, with `Arc<RwLock>`.
pub fn with_arcs() -> impl FnMut() {
    let mut random = fastrand::Rng::with_seed(1);
    let root = Arc::new(RwLock::new(Locked { _data: 0, parent: Weak::new(), children: vec![] }));
    let groups: Vec<Shared> = (0..GROUPS).map(|_| add_new(&root, 0)).collect();
    let mut leaves: Vec<Shared> = Vec::with_capacity(LEAVES + PER_FRAME);

    move || {
        for _ in 0..PER_FRAME {
            let data = random.u64(..);
            leaves.push(add_new(&groups[random.usize(..GROUPS)], data));
        }
        while leaves.len() > LEAVES {
            remove_from_parent(&leaves.swap_remove(random.usize(..leaves.len())));
        }
        assert_eq!(root.read().unwrap().children.len(), GROUPS);
    }
}
