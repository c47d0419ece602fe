//! Enter and exit notifications.
//!
//! A *stage* stands for one call to `Node::enter`: it holds the root, and the *observer*, which is the closure that
//! receives the tree's events. Each node records two stages. `wanted` is the stage of the running tree that the node is
//! in, if any, and is copied from the node's parent. `told` is the stage whose observer has been sent `Enter` for the
//! node, and has not yet been sent `Exit`.
//!
//! A thread that changes a node's `wanted` passes the change on to the children, and then sends notifications until
//! `told` matches `wanted`. Only one thread at a time sends them for a given node. So a node's `Enter` and `Exit`
//! events alternate, whatever the callbacks or other threads do meanwhile.

use std::sync::Arc;

use super::children::Children;
use super::node::Node;
use super::presence::{Lifecycle, Stage, StageData};
use crate::plumbing::panic::FirstPanic;

/// Sends notifications. If an observer or a destructor panics, the panic resumes after all have been sent.
pub(super) struct Notifier {
    first_panic: FirstPanic,
}

impl Notifier {
    pub(super) fn run<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        let mut notifier = Self { first_panic: FirstPanic::default() };
        let result: R = change(&mut notifier);
        notifier.first_panic.resume();
        result
    }

    /// Runs something that may call user code, such as the release of a node, and saves its panic for later.
    pub(super) fn catching(&mut self, work: impl FnOnce()) {
        self.first_panic.catching(work);
    }

    /// Gives `child` the stage of `parent`, if `parent` is still its parent. Returns whether the child's stage changed.
    pub(super) fn pass_down<T: Send + Sync>(&mut self, parent: &Node<T>, child: &Node<T>) -> bool {
        let mut old: Option<Stage<Node<T>>> = None;
        let [parent_state, mut child_state] = Node::lock_both(parent, child);
        let is_change = child_state.parent.ptr_eq(&parent.me)
            && child_state.presence.follow(&parent_state.presence, &mut old);
        drop((parent_state, child_state));
        self.catching(|| drop(old));
        is_change
    }

    /// Passes a change of `root`'s stage down its subtree.
    pub(super) fn spread<T: Send + Sync>(&mut self, root: &Node<T>) {
        self.notify(root, false);
        let mut path: Vec<Children<T>> = vec![root.children()];
        while let Some((children, above)) = path.split_last_mut() {
            let parent: &Node<T> = above.last().and_then(Children::last_node).unwrap_or(root);
            let Some(child) = children.next_node() else {
                self.notify(parent, true);
                // The snapshot may have the last count of a node that was removed meanwhile.
                self.catching(|| drop(path.pop()));
                continue;
            };
            if self.pass_down(parent, child) {
                self.notify(child, false);
                let grandchildren: Children<T> = child.children();
                path.push(grandchildren);
            }
        }
    }

    /// Sends notifications until the node is up to date. A node that is exiting sends none until `children_are_done`,
    /// since children exit first.
    fn notify<T: Send + Sync>(&mut self, node: &Node<T>, children_are_done: bool) {
        let mut state = node.state.lock();
        if state.presence.is_notifying || (state.presence.wanted.is_none() && !children_are_done) {
            return;
        }
        while let Some((stage, event)) = state.presence.next_notice() {
            state.presence.is_notifying = true;
            if let Some(extras) = &state.extras {
                extras.ties.post();
            }
            drop(state);
            self.catching(move || (stage.observer)(node, event));
            state = node.state.lock();
            state.presence.is_notifying = false;
            if event == Lifecycle::Exit {
                state.forget_former_parent();
            }
        }
        state.forget_former_parent();
    }
}

impl<T: Send + Sync> Node<T> {
    /// Makes this root and its descendants *running*, which lets their jobs run. A scene usually calls it from its own
    /// `enter`.
    ///
    /// `observer` is sent [`Lifecycle::Enter`] for each node that is in the tree now or joins it later, and
    /// [`Lifecycle::Exit`] for each that leaves. It is called on the thread that made the change. For each node, the
    /// two events alternate. If `observer` panics, the remaining events are still sent, and then the first panic
    /// resumes.
    ///
    /// Returns `false`, and does nothing, if this node has a parent or is already running.
    ///
    /// If a running root is added to a parent, it then runs only while that parent does. If a running root is dropped,
    /// no `Exit` is sent, and any descendants that outlive it stop running. The tree keeps `observer` until the root
    /// exits, so an observer that holds a `Ref` to the root makes a reference cycle.
    ///
    /// ```
    /// use ebbpool::scene::{Lifecycle, Node};
    ///
    /// let (log, events) = std::sync::mpsc::channel();
    /// let level = Node::new("level");
    /// level.enter(move |node, event| log.send((*node.data(), event)).unwrap());
    /// level.add_child(&Node::new("hero"))?;
    /// level.exit();
    /// assert_eq!(
    ///     Vec::from_iter(events),
    ///     [
    ///         ("level", Lifecycle::Enter),
    ///         ("hero", Lifecycle::Enter),
    ///         ("hero", Lifecycle::Exit),
    ///         ("level", Lifecycle::Exit),
    ///     ]
    /// );
    /// # Ok::<(), ebbpool::scene::AddChildError>(())
    /// ```
    pub fn enter(&self, observer: impl Fn(&Self, Lifecycle) + Send + Sync + 'static) -> bool {
        self.set_stage(Some(Arc::new(StageData {
            root: self.to_weak(),
            observer: Box::new(observer),
        })))
    }

    /// Undoes [`enter`](Self::enter). Each node of the tree exits, children before their parent.
    ///
    /// Returns `false`, and does nothing, if this node has a parent or is not running.
    pub fn exit(&self) -> bool {
        self.set_stage(None)
    }

    fn set_stage(&self, mut stage: Option<Stage<Self>>) -> bool {
        let mut state = self.state.lock();
        if state.parent.strong_count() > 0
            || state.presence.live_stage().is_some() == stage.is_some()
        {
            return false;
        }
        std::mem::swap(&mut state.presence.wanted, &mut stage);
        drop(state);
        Notifier::run(|notifier| notifier.spread(self));
        true
    }

    /// Whether this node is part of a running tree: its last event was [`Lifecycle::Enter`], and that tree's root is
    /// still alive.
    #[must_use]
    pub fn is_running(&self) -> bool {
        self.state.lock().presence.is_running()
    }
}
