//! Enter and exit notifications.
//!
//! Each node has the stage that it should be on, which it copies from its parent, and the stage that
//! it was last told of. Whoever changes the first passes it on to the children, and then notifies
//! until the two agree. One thread at a time notifies for a node, so its enters and exits alternate,
//! whatever the callbacks or other threads do meanwhile.

use std::sync::Arc;

use super::children::Children;
use super::node::{Node, State};
use super::presence::{Lifecycle, Run, Stage};
use crate::plumbing::panic::FirstPanic;
use crate::plumbing::sync::MutexGuard;

/// Sends notifications. A panic in an observer or a destructor waits until they have all been sent.
pub(super) struct Notifier {
    first_panic: FirstPanic,
}

impl Notifier {
    pub(super) fn run<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        let mut notifier: Self = Self { first_panic: FirstPanic::default() };
        let result: R = change(&mut notifier);
        notifier.first_panic.resume();
        result
    }

    /// Runs code that may be the user's, such as the release of a node, and keeps its panic.
    pub(super) fn catching(&mut self, work: impl FnOnce()) {
        self.first_panic.catching(work);
    }

    /// Gives `child` its parent's stage, if it is still its child. Returns whether that is a change.
    pub(super) fn pass_down<T: Send + Sync>(&mut self, parent: &Node<T>, child: &Node<T>) -> bool {
        let mut old: Option<Stage<Node<T>>> = None;
        let [above, mut below] = Node::lock_both(parent, child);
        let is_change: bool =
            below.parent.ptr_eq(&parent.me) && below.presence.follow(&above.presence, &mut old);
        drop((above, below));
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

    /// Notifies until the node is up to date. One that is leaving waits for `children_are_done`.
    fn notify<T: Send + Sync>(&mut self, node: &Node<T>, children_are_done: bool) {
        let mut state: MutexGuard<'_, State<T>> = node.state.lock();
        if state.presence.is_notifying || (state.presence.wanted.is_none() && !children_are_done) {
            return;
        }
        while let Some((stage, event)) = state.presence.next_notice() {
            state.presence.is_notifying = true;
            state.extras.iter().for_each(|extras| extras.ties.post());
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
    /// Makes this root's tree a running one, as a scene does when it enters.
    ///
    /// `observer` is told of each node that is in the tree now or joins it later, and of each that
    /// leaves, on the thread that made the change. For each node, enters and exits alternate. If it
    /// panics, the rest are still told, and then the first panic resumes.
    ///
    /// Returns `false`, and does nothing, if this node has a parent or is already running. A root that
    /// is added to a parent follows that parent from then on. One that is dropped sends no exits, and
    /// what outlives it is no longer running. The tree keeps `observer` until it exits, so one that holds a
    /// count of the root is a cycle.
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
        self.set_stage(Some(Arc::new(Run { root: self.to_weak(), observer: Box::new(observer) })))
    }

    /// Ends what [`enter`](Self::enter) began: each node exits, children before their parent.
    ///
    /// Returns `false`, and does nothing, if this node has a parent or is not running.
    pub fn exit(&self) -> bool {
        self.set_stage(None)
    }

    fn set_stage(&self, mut stage: Option<Stage<Self>>) -> bool {
        let mut state: MutexGuard<'_, State<T>> = self.state.lock();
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

    /// Whether its last notification was [`Lifecycle::Enter`], and the root of that tree still lives.
    #[must_use]
    pub fn is_running(&self) -> bool {
        self.state.lock().presence.is_running()
    }
}
