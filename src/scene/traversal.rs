//! Traversals. Each keeps its path on the heap instead of recursing, and holds no lock while it calls the user's code.

use std::collections::VecDeque;
use std::mem;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use super::children::Children;
use super::node::Node;
use crate::Ref;
use crate::plumbing::retained_by_caller;

/// Siblings that are yet to be visited, and what their parent passes down to them.
type Level<T, S> = (Children<T>, S);

/// Visits the next node of the deepest level, and adds its children as a new level. Returns `None` when no level is
/// left.
#[inline]
fn visit_next<T: Send + Sync, S, B>(
    levels: &mut VecDeque<Level<T, S>>,
    mut visit: impl FnMut(&Node<T>, &S) -> ControlFlow<B, Option<S>>,
) -> Option<ControlFlow<B>> {
    let (children, inherited): &mut Level<T, S> = levels.back_mut()?;
    let below: Option<Level<T, S>> =
        match children.next_node().map(|node| (visit(node, inherited), node)) {
            Some((ControlFlow::Break(found), _)) => return Some(ControlFlow::Break(found)),
            Some((ControlFlow::Continue(Some(state)), node)) if node.child_count() > 0 => {
                Some((node.children(), state))
            }
            _ => None,
        };
    if children.remaining() == 0 {
        levels.pop_back();
    }
    if let Some(below) = below {
        levels.push_back(below);
    }
    Some(ControlFlow::Continue(()))
}

/// Visits `first` and everything below it, and spawns parts of that work for other threads to take.
fn share_levels<'s, T: Send + Sync, S: Clone + Send + 's>(
    scope: &rayon::Scope<'s>,
    first: Level<T, S>,
    has_unclaimed_task: &'s AtomicBool,
    visit: &'s (impl Fn(&Node<T>, &S) -> Option<S> + Sync),
) {
    let mut levels = VecDeque::from([first]);
    loop {
        // Spawn work for another thread only when the last such task has been picked up. Take the work from the level
        // nearest the root. The flag is only a hint, so it is Relaxed.
        if !has_unclaimed_task.load(Ordering::Relaxed) {
            let depth = levels.len();
            let shared_level: Option<Level<T, S>> = match levels.front_mut() {
                Some((children, state)) if children.remaining() > 1 => {
                    Some((children.split(), state.clone()))
                }
                _ if depth > 1 => levels.pop_front(),
                _ => None,
            };
            if let Some(shared_level) = shared_level {
                has_unclaimed_task.store(true, Ordering::Relaxed);
                scope.spawn(move |scope| {
                    has_unclaimed_task.store(false, Ordering::Relaxed);
                    share_levels(scope, shared_level, has_unclaimed_task, visit);
                });
            }
        }
        if visit_next(&mut levels, |node, state| ControlFlow::<(), _>::Continue(visit(node, state)))
            .is_none()
        {
            return;
        }
    }
}

impl<T: Send + Sync> Node<T> {
    /// Calls `draw` for this node and each descendant, in drawing order: the children with a
    /// negative z-order, then their parent, then the other children.
    ///
    /// The tree may change during a traversal. The traversal takes a node's children as they are when it reaches that
    /// node, and skips any that are removed before their turn. A node that is moved meanwhile may be missed, or visited
    /// twice. The same holds for the other traversals, except that they read a node's children only after calling your
    /// closure on that node, and so see any children that the closure added. `visit` may read them before it calls
    /// `draw` on the node.
    pub fn visit(&self, mut draw: impl FnMut(&Self)) {
        self.visit_with((), |_, ()| Some(()), |node, ()| draw(node));
    }

    /// Visits nodes in drawing order, as [`visit`](Self::visit) does. Like [`walk`](Self::walk), it also passes state
    /// down the tree, such as a transform, and can skip subtrees.
    ///
    /// `enter` is called for parents before their children. It is given a node and its parent's state, and returns the
    /// node's own state, or `None` to skip the node and its descendants. `draw` is called in drawing order, with each
    /// node and that node's state.
    ///
    /// ```
    /// use ebbpool::scene::Node;
    ///
    /// let ship = Node::new(100);
    /// ship.add_child_with_z(&Node::new(-5), -1)?; // its flame
    /// ship.add_child(&Node::new(900))?;           // off the screen
    /// let mut drawn = Vec::new();
    /// ship.visit_with(0, |node, x| Some(x + node.data()).filter(|x| *x < 640), |_, x| drawn.push(*x));
    /// assert_eq!(drawn, [95, 100]);
    /// # Ok::<(), ebbpool::scene::AddChildError>(())
    /// ```
    pub fn visit_with<S>(
        &self,
        state: S,
        mut enter: impl FnMut(&Self, &S) -> Option<S>,
        mut draw: impl FnMut(&Self, &S),
    ) {
        let Some(mut state) = enter(self, &state) else { return };
        // For each level above the current one: the remaining siblings, their parent's state, and whether that parent
        // is yet to be drawn. While a parent is yet to be drawn, the level that contains it stays on the path.
        let mut path: Vec<(Children<T>, S, bool)> = Vec::new();
        let mut children: Children<T> = self.children();
        let mut owes_parent = true;
        loop {
            if let Some(node) = children.next_below(if owes_parent { 0 } else { i64::MAX }) {
                let Some(own) = enter(node, &state) else { continue };
                if node.child_count() == 0 {
                    draw(node, &own);
                    continue;
                }
                if node.child_count() == 1
                    && !owes_parent
                    && let Some(node) = children.follow_chain()
                {
                    draw(&node, &own);
                    state = own;
                    continue;
                }
                let node: &Self = children.last_node().expect("it has just been returned");
                let below: Children<T> = node.children();
                let is_behind = below.starts_below(0);
                if !is_behind {
                    draw(node, &own);
                }
                let above: Children<T> = mem::replace(&mut children, below);
                let state_above: S = mem::replace(&mut state, own);
                if is_behind || owes_parent || above.remaining() > 0 {
                    path.push((above, state_above, owes_parent));
                }
                owes_parent = is_behind;
            } else if owes_parent {
                draw(path.last().and_then(|(above, ..)| above.last_node()).unwrap_or(self), &state);
                owes_parent = false;
            } else if let Some(above) = path.pop() {
                (children, state, owes_parent) = above;
            } else {
                return;
            }
        }
    }

    /// Calls `visit` for this node and each descendant, parents first, and passes state down.
    ///
    /// `visit` gets what it returned for the node's parent, or `state` for this node. If it returns
    /// `None`, the node's descendants are skipped.
    ///
    /// ```
    /// use ebbpool::scene::Node;
    ///
    /// let (ship, turret) = (Node::new(100.0), Node::new(2.5));
    /// ship.add_child(&turret)?;
    /// let mut world_x = Vec::new();
    /// ship.walk(0.0, |node, parent_x| {
    ///     world_x.push(parent_x + node.data());
    ///     Some(parent_x + node.data())
    /// });
    /// assert_eq!(world_x, [100.0, 102.5]);
    /// # Ok::<(), ebbpool::scene::AddChildError>(())
    /// ```
    pub fn walk<S>(&self, state: S, mut visit: impl FnMut(&Self, &S) -> Option<S>) {
        let mut levels: VecDeque<Level<T, S>> =
            visit(self, &state).map(|state| (self.children(), state)).into_iter().collect();
        while visit_next(&mut levels, |node, state| {
            ControlFlow::<(), _>::Continue(visit(node, state))
        })
        .is_some()
        {}
    }

    /// Like [`walk`](Self::walk), but in parallel on rayon's threads. A node is visited before its children, and the
    /// order is otherwise unspecified.
    pub fn par_walk<S: Clone + Send>(
        &self,
        state: S,
        visit: impl Fn(&Self, &S) -> Option<S> + Sync,
    ) {
        if let Some(state) = visit(self, &state) {
            let has_unclaimed_task = AtomicBool::new(false);
            rayon::scope(|scope| {
                share_levels(scope, (self.children(), state), &has_unclaimed_task, &visit)
            });
        }
    }

    /// Calls `visit` for this node and each descendant, in parallel on rayon's threads. A node is visited before its
    /// children.
    pub fn par_visit(&self, visit: impl Fn(&Self) + Sync) {
        self.par_walk((), |node, ()| {
            visit(node);
            Some(())
        });
    }

    /// The first descendant that `matches`, in the order of [`walk`](Self::walk).
    #[must_use]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn find(&self, mut matches: impl FnMut(&Self) -> bool) -> Option<Ref<Self>> {
        let mut levels = VecDeque::from([(self.children(), ())]);
        let mut test = |node: &Self, (): &()| -> ControlFlow<Ref<Self>, Option<()>> {
            if matches(node) {
                ControlFlow::Break(node.to_ref())
            } else {
                ControlFlow::Continue(Some(()))
            }
        };
        let mut visits = std::iter::from_fn(|| visit_next(&mut levels, &mut test));
        Some(retained_by_caller(visits.find_map(ControlFlow::break_value)?))
    }
}
