//! `Node`: its fields, its constructors and its accessors.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::child_list::{ChildList, HasLinks, NodeLinks};
use super::presence::Presence;
use super::ties::Ties;
use crate::plumbing::retained_by_caller;
use crate::plumbing::sync::{Mutex, MutexGuard, Ordering};
use crate::{Borrowed, Pool, Ref, Weak};

pub(super) const MOVED_OUT: &str = "this Node was moved out of its Ref, and cannot be shared again";

/// Fields that most nodes never use. They are boxed to keep a node small.
pub(super) struct Extras<T: Send + Sync + 'static> {
    pub(super) name: Option<Box<str>>,
    tag: Option<i64>,
    pub(super) ties: Ties,
    /// The parent that the node was removed from. It is kept until the node's `Exit` event has been handled.
    pub(super) former_parent: Weak<Node<T>>,
}

/// The fields that a node's lock guards. Changing a link takes the locks of both the parent and the child.
#[repr(C)] // See `Node`.
pub(super) struct NodeState<T: Send + Sync + 'static> {
    pub(super) children: ChildList<Node<T>>,
    pub(super) parent: Weak<Node<T>>,
    pub(super) presence: Presence<Node<T>>,
    pub(super) extras: Option<Box<Extras<T>>>,
}

impl<T: Send + Sync> NodeState<T> {
    pub(super) fn extras_mut(&mut self) -> &mut Extras<T> {
        self.extras.get_or_insert_with(|| {
            Box::new(Extras {
                name: None,
                tag: None,
                ties: Ties::default(),
                former_parent: Weak::new(),
            })
        })
    }

    #[inline]
    pub(super) fn forget_former_parent(&mut self) {
        if let Some(extras) = &mut self.extras {
            extras.former_parent = Weak::new();
        }
    }
}

/// A node of a scene graph, with data of your own.
///
/// A node lives in a [`Ref`], and every method takes `&self`. To change the data, put a lock or atomics in it. For
/// nodes of several kinds, make the data an enum or a `Box<dyn Trait>`.
///
/// ```
/// use ebbpool::scene::Node;
/// use std::sync::atomic::{AtomicU32, Ordering};
///
/// let (squad, orc) = (Node::new(AtomicU32::new(0)), Node::new(AtomicU32::new(30)));
/// orc.set_name(Some("orc"));
/// squad.add_child(&orc)?;
/// squad.par_visit(|node| _ = node.data().fetch_add(5, Ordering::Relaxed));
/// assert_eq!(squad.child_by_name("orc").unwrap().data().load(Ordering::Relaxed), 35);
/// # Ok::<(), ebbpool::scene::AddChildError>(())
/// ```
#[repr(C)] // What a traversal reads stays together, and so takes fewer cache lines.
pub struct Node<T: Send + Sync + 'static> {
    data: T,
    pub(super) links: NodeLinks,
    pub(super) state: Mutex<NodeState<T>>,
    pub(super) me: Weak<Self>,
}

impl<T: Send + Sync> HasLinks for Node<T> {
    #[inline]
    fn links(&self) -> &NodeLinks {
        &self.links
    }
}

// No user code runs while a node's links are half changed.
impl<T: Send + Sync + RefUnwindSafe> UnwindSafe for Node<T> {}
impl<T: Send + Sync + RefUnwindSafe> RefUnwindSafe for Node<T> {}

impl<T: Send + Sync> Node<T> {
    /// Makes a node with a count of 1, which the caller owns.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new(data: T) -> Ref<Self> {
        if const { Self::IS_BULKY } {
            let node = Self::boxed(data, NodeLinks::default(), Self::first_state(), Weak::new());
            return Ref::new_cyclic(|me| node.unbox(me));
        }
        Ref::new_cyclic(|me| Self::unlinked(data, me))
    }

    /// Makes a node with a count of 1, which the pool owns. Unless the node is added to a parent or retained, it is
    /// destroyed when the pool drains.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create(pool: &Pool, data: T) -> Borrowed<'_, Self> {
        if const { Self::IS_BULKY } {
            let node = Self::boxed(data, NodeLinks::default(), Self::first_state(), Weak::new());
            return pool.autorelease(Ref::new_cyclic_in(|me| node.unbox(me), pool));
        }
        pool.autorelease(Ref::new_cyclic_in(|me| Self::unlinked(data, me), pool))
    }

    /// Whether the constructors build the node in a box first. A debug build copies a value on the stack at each call
    /// that passes it on, so large data could otherwise overflow the stack.
    const IS_BULKY: bool = cfg!(debug_assertions) && size_of::<T>() > 4096;

    #[inline]
    fn unlinked(data: T, me: &Weak<Self>) -> Self {
        Self { data, links: NodeLinks::default(), state: Self::first_state(), me: me.clone() }
    }

    /// Builds a node in a box. The caller passes every field ready-made, because calling a function here to make one
    /// would put one more copy of the data on the stack.
    fn boxed(data: T, links: NodeLinks, state: Mutex<NodeState<T>>, me: Weak<Self>) -> Box<Self> {
        Box::new(Self { data, links, state, me })
    }

    #[expect(clippy::boxed_local, reason = "the box keeps the node off the caller's stack")]
    fn unbox(mut self: Box<Self>, me: &Weak<Self>) -> Self {
        self.me = me.clone();
        *self
    }

    #[inline]
    fn first_state() -> Mutex<NodeState<T>> {
        #[cfg(feature = "leak-detection")]
        Self::tell_leak_reports();
        Mutex::new(NodeState {
            children: ChildList::Empty,
            parent: Weak::new(),
            presence: Presence::new(),
            extras: None,
        })
    }

    /// The data that the node was made with.
    #[inline]
    #[must_use]
    pub fn data(&self) -> &T {
        &self.data
    }

    /// Retains the node and returns a `Ref` to it. A callback can use this to keep a node that it was given by
    /// reference.
    ///
    /// # Panics
    /// If the node was moved out of its `Ref`, by [`Ref::into_inner`] or the like.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn to_ref(&self) -> Ref<Self> {
        self.me.upgrade().expect(MOVED_OUT)
    }

    /// Makes a weak pointer to the node, without touching its strong count.
    #[must_use]
    pub fn to_weak(&self) -> Weak<Self> {
        self.me.clone()
    }

    /// This node's parent, or `None` if it has none or the parent has been destroyed. A node that is being removed
    /// still returns its old parent until its [`Exit`](super::Lifecycle::Exit) event has been handled.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn parent(&self) -> Option<Ref<Self>> {
        let state = self.state.lock();
        let former = state.extras.as_ref().and_then(|extras| extras.former_parent.upgrade());
        Some(retained_by_caller(former.or_else(|| state.parent.upgrade())?))
    }

    pub(super) fn linked_parent(&self) -> Option<Ref<Self>> {
        self.state.lock().parent.upgrade()
    }

    /// The number of children that this node has.
    #[inline]
    #[must_use]
    pub fn child_count(&self) -> usize {
        self.links.child_count.load(Ordering::Relaxed) as usize
    }

    /// This node's z-order, which is 0 at first. Siblings with a lower z-order are drawn first, and a node with a
    /// negative z-order is drawn before its parent.
    #[must_use]
    pub fn z_order(&self) -> i32 {
        self.links.z_order.load(Ordering::Relaxed)
    }

    /// This node's name, if it has one.
    #[must_use]
    pub fn name(&self) -> Option<String> {
        self.extras(|extras| extras.name.as_deref().map(String::from))
    }

    /// Sets or removes this node's name, which need not be unique.
    pub fn set_name(&self, name: Option<&str>) {
        self.state.lock().extras_mut().name = name.map(Box::from);
    }

    /// This node's tag, if it has one. A tag is a number of your choice, for [`child_by_tag`](Self::child_by_tag).
    #[must_use]
    pub fn tag(&self) -> Option<i64> {
        self.extras(|extras| extras.tag)
    }

    /// Sets or removes this node's tag, which need not be unique.
    pub fn set_tag(&self, tag: Option<i64>) {
        self.state.lock().extras_mut().tag = tag;
    }

    pub(super) fn extras<R: Default>(&self, read: impl FnOnce(&Extras<T>) -> R) -> R {
        self.state.lock().extras.as_deref().map(read).unwrap_or_default()
    }

    /// A faster [`Self::lock_all`] for two nodes.
    #[inline]
    pub(super) fn lock_both<'a>(a: &'a Self, b: &'a Self) -> [MutexGuard<'a, NodeState<T>>; 2] {
        if a.state.rank() < b.state.rank() {
            [a.state.lock(), b.state.lock()]
        } else {
            let second = b.state.lock();
            [a.state.lock(), second]
        }
    }

    /// Locks distinct nodes in one fixed order, so that no two callers can deadlock.
    pub(super) fn lock_all<const N: usize>(nodes: [&Self; N]) -> [MutexGuard<'_, NodeState<T>>; N] {
        let mut order: [usize; N] = std::array::from_fn(|index| index);
        order.sort_unstable_by_key(|&index| nodes[index].state.rank());
        let mut locks: [Option<MutexGuard<'_, NodeState<T>>>; N] = [const { None }; N];
        for index in order {
            locks[index] = Some(nodes[index].state.lock());
        }
        locks.map(|lock| lock.expect("each index was locked"))
    }
}

impl<T: Send + Sync + fmt::Debug> fmt::Debug for Node<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Node")
            .field("data", &self.data)
            .field("name", &self.name())
            .field("tag", &self.tag())
            .field("z_order", &self.z_order())
            .field("child_count", &self.child_count())
            .finish()
    }
}
