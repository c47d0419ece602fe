//! `Node`: its data, its labels, and what it can be asked.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::children::{ChildList, Children};
use super::lifecycle::Presence;
use crate::raw::sync::{AtomicU32, Mutex, MutexGuard, Ordering};
use crate::{Borrowed, Pool, Ref, Weak};

pub(super) const MOVED_OUT: &str = "this Node was moved out of its Ref, and cannot be shared again";

#[derive(Default)]
struct Labels {
    name: Option<Box<str>>,
    tag: Option<i64>,
}

/// What a node's lock guards. A change to a link takes the locks at both of its ends.
#[repr(C)] // See `Node`.
pub(super) struct State<T: Send + Sync + 'static> {
    pub(super) children: ChildList<T>,
    pub(super) z_order: i32,
    pub(super) parent: Weak<Node<T>>,
    pub(super) presence: Presence<T>,
    labels: Option<Box<Labels>>,
}

/// A node of a scene graph, with data of your own.
///
/// It lives in a [`Ref`], and every method takes `&self`. To change the data, give it a lock or
/// atomics; for nodes of several kinds, make it an enum or a `Box<dyn Trait>`.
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
    // These three are hints or are guarded by a lock, so each access is Relaxed.
    /// Goes up whenever the node gains or loses a parent.
    pub(super) link_version: AtomicU32,
    /// Its index in its parent's list. The parent's lock guards it.
    pub(super) place: AtomicU32,
    /// Lets a traversal pass a leaf without locking it.
    pub(super) child_count: AtomicU32,
    pub(super) state: Mutex<State<T>>,
    pub(super) me: Weak<Self>,
}

// No user code runs while a node's links are half changed.
impl<T: Send + Sync + RefUnwindSafe> UnwindSafe for Node<T> {}
impl<T: Send + Sync + RefUnwindSafe> RefUnwindSafe for Node<T> {}

impl<T: Send + Sync> Node<T> {
    /// Makes a node with a count of 1, which the caller owns.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn new(data: T) -> Ref<Self> {
        Ref::new_cyclic(|me| Self {
            data,
            link_version: AtomicU32::new(0),
            place: AtomicU32::new(0),
            child_count: AtomicU32::new(0),
            state: Mutex::new(State {
                parent: Weak::new(),
                children: ChildList::new(),
                z_order: 0,
                presence: Presence::new(),
                labels: None,
            }),
            me: me.clone(),
        })
    }

    /// Makes a node with a count of 1, which the pool owns. Unless it is added to a parent or
    /// retained, it dies when the pool drains. Its block comes from the allocator.
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create(pool: &Pool, data: T) -> Borrowed<'_, Self> {
        pool.autorelease(Self::new(data))
    }

    /// Your data.
    #[inline]
    #[must_use]
    pub fn data(&self) -> &T {
        &self.data
    }

    /// Retains the node, so that a callback can keep the one that it was lent.
    ///
    /// # Panics
    /// If the node was moved out of its `Ref`, by [`Ref::into_inner`] or the like.
    #[must_use]
    pub fn to_ref(&self) -> Ref<Self> {
        self.me.upgrade().expect(MOVED_OUT)
    }

    /// Makes a pointer that does not keep the node alive, with no retain on the way.
    #[must_use]
    pub fn to_weak(&self) -> Weak<Self> {
        self.me.clone()
    }

    /// Its parent, unless it has none or that has died.
    #[must_use]
    pub fn parent(&self) -> Option<Ref<Self>> {
        self.state.lock().parent.upgrade()
    }

    /// How many children it has.
    #[inline]
    #[must_use]
    pub fn child_count(&self) -> usize {
        self.child_count.load(Ordering::Relaxed) as usize
    }

    /// Its children, by z-order and then by arrival. It skips those that are removed before their
    /// turn, and does not see those that are added meanwhile.
    ///
    /// The first read after a change that upset their order sorts them.
    #[inline]
    pub fn children(&self) -> Children<T> {
        if self.child_count() == 0 {
            Children::none()
        } else {
            self.state.lock().children.snapshot()
        }
    }

    /// The first of its [`children`](Self::children).
    #[must_use]
    pub fn first_child(&self) -> Option<Ref<Self>> {
        self.children().next()
    }

    /// Its place among its siblings. It is 0 at first.
    #[must_use]
    pub fn z_order(&self) -> i32 {
        self.state.lock().z_order
    }

    /// Its name, if it has one.
    #[must_use]
    pub fn name(&self) -> Option<String> {
        self.labels(|labels| labels.name.as_deref().map(String::from))
    }

    /// Sets or removes its name, which need not be unique.
    pub fn set_name(&self, name: Option<&str>) {
        self.state.lock().labels.get_or_insert_default().name = name.map(Box::from);
    }

    /// Its tag, if it has one.
    #[must_use]
    pub fn tag(&self) -> Option<i64> {
        self.labels(|labels| labels.tag)
    }

    /// Sets or removes its tag, which need not be unique.
    pub fn set_tag(&self, tag: Option<i64>) {
        self.state.lock().labels.get_or_insert_default().tag = tag;
    }

    fn labels<R: Default>(&self, read: impl FnOnce(&Labels) -> R) -> R {
        self.state.lock().labels.as_deref().map(read).unwrap_or_default()
    }

    /// The first child with this name. It looks at each in turn; [`find`](Self::find) looks deeper.
    #[must_use]
    pub fn child_by_name(&self, name: &str) -> Option<Ref<Self>> {
        self.children().find(|child| child.labels(|labels| labels.name.as_deref() == Some(name)))
    }

    /// The first child with this tag. It looks at each in turn.
    #[must_use]
    pub fn child_by_tag(&self, tag: i64) -> Option<Ref<Self>> {
        self.children().find(|child| child.tag() == Some(tag))
    }

    /// [`Self::lock_all`] for the usual case, without its sorting.
    #[inline]
    pub(super) fn lock_both<'a>(a: &'a Self, b: &'a Self) -> [MutexGuard<'a, State<T>>; 2] {
        if a.state.rank() < b.state.rank() {
            [a.state.lock(), b.state.lock()]
        } else {
            let second: MutexGuard<'_, State<T>> = b.state.lock();
            [a.state.lock(), second]
        }
    }

    /// Locks distinct nodes in one fixed order, so that no two callers can deadlock.
    pub(super) fn lock_all<const N: usize>(nodes: [&Self; N]) -> [MutexGuard<'_, State<T>>; N] {
        let mut order: [usize; N] = std::array::from_fn(|index| index);
        order.sort_unstable_by_key(|&index| nodes[index].state.rank());
        let mut locks: [Option<MutexGuard<'_, State<T>>>; N] = [const { None }; N];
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
