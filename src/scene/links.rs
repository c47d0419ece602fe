//! Adding, moving and removing nodes, without ever making a cycle.
//!
//! Adding a node that has no children cannot make a cycle, so it takes only that node's lock and the new parent's.
//! Adding any other node also takes the global [`GRAFTING`] lock, and checks that the node is not an ancestor of the
//! new parent.
//!
//! That check stays valid while `GRAFTING` is held. Each ancestor of the new parent has a child, so adding that
//! ancestor to another node would need `GRAFTING` too. Meanwhile an ancestor can only lose its parent, which makes no
//! cycle. But the new parent itself may have no children, and so may be moved without the lock. To detect that, each
//! node has a *version*, which goes up whenever the node gains or loses a parent. The new parent's version is checked
//! again before the link is made.

use std::{error, fmt, mem, ptr};

use super::child_list::ChildList;
use super::children::Children;
use super::lifecycle::Notifier;
use super::node::{MOVED_OUT, Node, NodeState};
use super::presence::Stage;
use crate::plumbing::sync::{MODELLED, Mutex, MutexGuard, Ordering, global_cell};
use crate::{Ref, Weak};

global_cell!(GRAFTING: Mutex<()>);

/// Why a node was not added. The tree is unchanged.
///
/// ```
/// use ebbpool::scene::{AddChildError, Node};
///
/// let node = Node::new(());
/// assert_eq!(node.add_child(&node), Err(AddChildError::IsItself));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddChildError {
    /// The child already has a parent.
    HasParent,
    /// The child is an ancestor of the parent.
    IsAncestor,
    /// The child is the parent.
    IsItself,
}

impl fmt::Display for AddChildError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::HasParent => "the node already has a parent: remove it first, or use `reparent`",
            Self::IsAncestor => "a node cannot be added beneath one of its own descendants",
            Self::IsItself => "a node cannot be added to itself",
        })
    }
}

impl error::Error for AddChildError {}

/// The slow path of adding a child: one that needs a cycle check, a move or notifications.
struct Graft<'a, T: Send + Sync + 'static> {
    parent: &'a Node<T>,
    child: &'a Node<T>,
    z_order: Option<i32>,
    may_move: bool,
    /// Counts that must outlive the locks, since releasing one could run a destructor.
    kept_nodes: Vec<Ref<Node<T>>>,
    kept_lists: Vec<Children<T>>,
    kept_stage: Option<Stage<Node<T>>>,
}

enum Attempt {
    Linked {
        changed_stage: bool,
    },
    Refused(AddChildError),
    /// The child has children, and the parent's current ancestors have not been checked for a cycle.
    NeedsSearch,
}

impl<T: Send + Sync> Graft<'_, T> {
    #[inline(never)]
    fn run(mut self, count: Ref<Node<T>>) -> Result<(), AddChildError> {
        let mut count: Option<Ref<Node<T>>> = Some(count);
        let mut grafting: Option<MutexGuard<'_, ()>> = None;
        let mut searched: Option<u32> = None;
        let changed_stage: bool = loop {
            match self.attempt(&mut count, searched) {
                Attempt::Linked { changed_stage } => break changed_stage,
                Attempt::Refused(error) => return Err(error),
                Attempt::NeedsSearch => {
                    if grafting.is_none() {
                        grafting = Some(GRAFTING.get_or_init(|| Mutex::new(())).lock());
                    }
                    searched = Some(self.search_for_cycle()?);
                }
            }
        };
        drop(grafting);

        if changed_stage {
            // A *stage* stands for one running tree: see the `lifecycle` module. Every node of the subtree exits its
            // old stage before any enters the new one.
            Notifier::run(|notifier| {
                if self.kept_stage.is_some() {
                    notifier.spread(self.child);
                }
                if notifier.pass_down(self.parent, self.child) {
                    notifier.spread(self.child);
                }
            });
        }
        Ok(())
    }

    /// Checks that the child is no ancestor of the parent, and returns the parent's version.
    ///
    /// If the child were an ancestor `n` steps above the parent, it would have at least `n` descendants. So each step
    /// up is paired with a step through the child's subtree, and the search stops when either runs out.
    fn search_for_cycle(&mut self) -> Result<u32, AddChildError> {
        let state = self.parent.state.lock();
        let version: u32 = self.parent.links.version.load(Ordering::Relaxed);
        let mut next: Option<Ref<Node<T>>> = state.parent.upgrade();
        drop(state);

        let mut list = self.kept_lists.len();
        if next.is_some() {
            self.kept_lists.push(self.child.children());
        }
        while let Some(ancestor) = next {
            let is_child = ptr::eq(&*ancestor, self.child);
            next = ancestor.linked_parent();
            self.kept_nodes.push(ancestor);
            if is_child || !self.step_down(&mut list) {
                self.kept_nodes.extend(next);
                return if is_child { Err(AddChildError::IsAncestor) } else { Ok(version) };
            }
        }
        Ok(version)
    }

    /// Steps past one more of the child's descendants, breadth first. Returns `false` if none is left.
    fn step_down(&mut self, list: &mut usize) -> bool {
        while let Some(children) = self.kept_lists.get_mut(*list) {
            if let Some(grandchildren) = children.next_node().map(Node::children) {
                self.kept_lists.push(grandchildren);
                return true;
            }
            *list += 1;
        }
        false
    }

    /// Tries to link the child to the parent. `searched` is the parent's version at the last search for a cycle, if
    /// there has been one.
    fn attempt(&mut self, count: &mut Option<Ref<Node<T>>>, searched: Option<u32>) -> Attempt {
        let (parent, child) = (self.parent, self.child);
        let is_free_of_cycle = |child_state: &NodeState<T>| -> bool {
            child_state.children.len() == 0
                || searched == Some(parent.links.version.load(Ordering::Relaxed))
        };
        loop {
            let [mut parent_state, mut child_state] = Node::lock_both(parent, child);
            let Some(old) = child_state.parent.upgrade() else {
                return if is_free_of_cycle(&child_state) {
                    self.link(&mut parent_state, &mut child_state, count)
                } else {
                    Attempt::NeedsSearch
                };
            };
            drop((parent_state, child_state));
            self.kept_nodes.push(old.clone());
            if !self.may_move {
                return Attempt::Refused(AddChildError::HasParent);
            }
            if ptr::eq(&*old, parent) {
                return Attempt::Linked { changed_stage: false };
            }
            let [mut parent_state, mut child_state, mut old_parent_state] =
                Node::lock_all([parent, child, &old]);
            if !is_free_of_cycle(&child_state) {
                return Attempt::NeedsSearch;
            }
            if child_state.parent.ptr_eq(&old.me) {
                self.kept_nodes.push(old.unlink(&mut old_parent_state, child, &mut child_state));
                let attempt: Attempt = self.link(&mut parent_state, &mut child_state, count);
                if self.kept_stage.is_some() {
                    old.note_as_former_parent(&mut child_state);
                }
                return attempt;
            }
        }
    }

    fn link(
        &mut self,
        parent_state: &mut NodeState<T>,
        child_state: &mut NodeState<T>,
        count: &mut Option<Ref<Node<T>>>,
    ) -> Attempt {
        self.parent.link(
            parent_state,
            (count.take().expect("a graft links once"), child_state),
            self.z_order,
        );
        let changed_stage: bool = child_state.presence.differs_from(&parent_state.presence);
        if changed_stage {
            self.kept_stage = child_state.presence.wanted.take();
        }
        Attempt::Linked { changed_stage }
    }
}

impl<T: Send + Sync> Node<T> {
    /// Retains `child`, and puts it last among the children that have its z-order.
    ///
    /// If this node [is running](Self::is_running), the child and its descendants start running too, and the observer
    /// that was given to `enter` is sent `Lifecycle::Enter` for each.
    ///
    /// # Errors
    /// If `child` has a parent, is an ancestor of this node, or is this node.
    ///
    /// # Panics
    /// If either node was moved out of its `Ref`, by [`Ref::into_inner`] or the like.
    pub fn add_child(&self, child: &Self) -> Result<(), AddChildError> {
        self.graft(child, None, false)
    }

    /// Like [`add_child`](Self::add_child), and also sets the child's z-order.
    ///
    /// # Errors
    /// As for `add_child`. The z-order is then unchanged too.
    pub fn add_child_with_z(&self, child: &Self, z_order: i32) -> Result<(), AddChildError> {
        self.graft(child, Some(z_order), false)
    }

    /// Moves this node under `parent` in one step, so that no thread sees it without a parent. If `parent` is already
    /// its parent, nothing changes.
    ///
    /// A move within one running tree sends no `Lifecycle` event.
    ///
    /// # Errors
    /// If `parent` is this node or one of its descendants.
    pub fn reparent(&self, parent: &Self) -> Result<(), AddChildError> {
        parent.graft(self, None, true)
    }

    #[inline]
    fn graft(
        &self,
        child: &Self,
        z_order: Option<i32>,
        may_move: bool,
    ) -> Result<(), AddChildError> {
        if ptr::eq(self, child) {
            return Err(AddChildError::IsItself);
        }
        // A child could not reach a parent that was moved out of its `Ref`, and so could be given a second parent.
        assert!(self.me.strong_count() > 0, "{MOVED_OUT}");
        let count: Ref<Self> = child.me.upgrade().expect(MOVED_OUT);
        let [mut parent_state, mut child_state] = Self::lock_both(self, child);
        // The usual case needs no cycle check and no notification.
        if child_state.children.len() == 0
            && child_state.parent.strong_count() == 0
            && !child_state.presence.differs_from(&parent_state.presence)
        {
            self.link(&mut parent_state, (count, &mut child_state), z_order);
            return Ok(());
        }
        drop((parent_state, child_state));
        let graft = Graft {
            parent: self,
            child,
            z_order,
            may_move,
            kept_nodes: Vec::new(),
            kept_lists: Vec::new(),
            kept_stage: None,
        };
        graft.run(count)
    }

    #[inline(always)]
    fn link(
        &self,
        state: &mut NodeState<T>,
        (child, child_state): (Ref<Self>, &mut NodeState<T>),
        z_order: Option<i32>,
    ) {
        child.set_parent(child_state, self.me.clone());
        child_state.forget_former_parent();
        if let Some(z_order) = z_order {
            child.links.z_order.store(z_order, Ordering::Relaxed);
        }
        state.children.push(child);
        self.links.child_count.store(state.children.len(), Ordering::Relaxed);
    }

    /// Records this node as the child's former parent, so that `parent` still returns it during the child's `Exit`
    /// event.
    fn note_as_former_parent(&self, child_state: &mut NodeState<T>) {
        if child_state.presence.has_entered() {
            child_state.extras_mut().former_parent = self.me.clone();
        }
    }

    #[inline]
    fn set_parent(&self, state: &mut NodeState<T>, parent: Weak<Self>) {
        state.parent = parent;
        let version: u32 = self.links.version.load(Ordering::Relaxed);
        self.links.version.store(version.wrapping_add(1), Ordering::Relaxed);
    }

    fn unlink(
        &self,
        state: &mut NodeState<T>,
        child: &Self,
        child_state: &mut NodeState<T>,
    ) -> Ref<Self> {
        child.set_parent(child_state, Weak::new());
        let count: Ref<Self> = state.children.remove(child);
        self.links.child_count.store(state.children.len(), Ordering::Relaxed);
        count
    }

    /// Removes `child` and releases it. If the child was running, it and its descendants first stop running, with a
    /// `Lifecycle::Exit` event for each. This takes constant time, amortised.
    ///
    /// A traversal that is in the middle of this node's children keeps `child` alive until it has finished with them.
    ///
    /// Returns `false`, and does nothing, if `child` is not a child of this node.
    pub fn remove_child(&self, child: &Self) -> bool {
        Notifier::run(|notifier| self.remove_with(child, notifier))
    }

    fn remove_with(&self, child: &Self, notifier: &mut Notifier) -> bool {
        if ptr::eq(self, child) {
            return false;
        }
        let [state, child_state] = Self::lock_both(self, child);
        let is_child = child_state.parent.ptr_eq(&self.me);
        if is_child {
            self.remove_locked(child, [state, child_state], notifier);
        }
        is_child
    }

    /// Removes `child`, given the locks of this node and of `child`. Both are released before any user code runs.
    #[inline]
    fn remove_locked(
        &self,
        child: &Self,
        [mut state, mut child_state]: [MutexGuard<'_, NodeState<T>>; 2],
        notifier: &mut Notifier,
    ) {
        let _count: Ref<Self> = self.unlink(&mut state, child, &mut child_state);
        let left: Option<Stage<Node<T>>> = child_state.presence.wanted.take();
        if left.is_some() {
            self.note_as_former_parent(&mut child_state);
        }
        drop((state, child_state));
        if left.is_some() {
            notifier.spread(child);
        }
    }

    /// Removes this node from its parent. Returns `false` if it has none.
    pub fn remove_from_parent(&self) -> bool {
        loop {
            let child_state = self.state.lock();
            let Some(parent) = child_state.parent.upgrade() else { return false };
            // This may be the wrong order to take the two locks in, but a lock that is only tried cannot deadlock. The
            // model checker loom can block a thread in `try_lock`, and would report a deadlock, so under loom
            // (`MODELLED`) this shortcut is skipped.
            if !MODELLED && let Some(parent_state) = parent.state.try_lock() {
                Notifier::run(|notifier| {
                    parent.remove_locked(self, [parent_state, child_state], notifier)
                });
                return true;
            }
            drop(child_state);
            if parent.remove_child(self) {
                return true;
            }
        }
    }

    /// Removes each of this node's current children, in order. If a destructor panics, the rest are still removed, and
    /// then the first panic resumes.
    pub fn remove_all_children(&self) {
        // If this node was moved out of its `Ref`, its children may have other parents by now.
        if self.me.strong_count() == 0 {
            Notifier::run(|notifier| {
                for child in self.children() {
                    self.remove_with(&child, notifier);
                }
            });
            return;
        }

        // Unlink the children under this one lock, up to the first child that needs an `Exit` event or whose own lock
        // is taken.
        let mut state = self.state.lock();
        let (places, range) = state.children.snapshot();
        let children = range.filter_map(|place| Some(&places.get(place as usize)?.node));
        let unlinked = children.clone().take_while(|child| child.leave_quietly()).count();
        if unlinked == state.children.len() as usize {
            // The snapshot has the counts now, and releases them in order.
            drop(mem::replace(&mut state.children, ChildList::Empty));
            self.links.child_count.store(0, Ordering::Relaxed);
            drop(state);
            return;
        }

        // Remove the remaining children one at a time, and release all the children in order.
        let children: Vec<Ref<Self>> = children.cloned().collect();
        drop(places);
        for child in &children[..unlinked] {
            drop(state.children.remove(child));
        }
        self.links.child_count.store(state.children.len(), Ordering::Relaxed);
        drop(state);
        Notifier::run(|notifier| {
            for (index, child) in children.into_iter().enumerate() {
                if index >= unlinked {
                    self.remove_with(&child, notifier);
                }
                notifier.catching(|| drop(child));
            }
        });
    }

    /// Clears this node's link to its parent, whose lock the caller holds. Returns `false`, and does nothing, if that
    /// would need a notification or a wait for this node's lock.
    #[inline]
    fn leave_quietly(&self) -> bool {
        let Some(mut state) = self.state.try_lock() else { return false };
        if state.presence.wanted.is_some() {
            return false;
        }
        self.set_parent(&mut state, Weak::new());
        true
    }

    /// Sets this node's z-order. If the value changes, the node goes last among the siblings that have the new z-order.
    pub fn set_z_order(&self, z_order: i32) {
        loop {
            let state = self.state.lock();
            let Some(parent) = state.parent.upgrade() else {
                self.links.z_order.store(z_order, Ordering::Relaxed);
                return;
            };
            drop(state);
            let [mut parent_state, state] = Self::lock_both(&parent, self);
            if state.parent.ptr_eq(&parent.me) {
                if self.links.z_order.swap(z_order, Ordering::Relaxed) != z_order {
                    let count: Ref<Self> = parent_state.children.remove(self);
                    parent_state.children.push(count);
                }
                return;
            }
        }
    }
}
