//! Removes a node for good. Unlike a plain removal, this also ends the jobs of the node and its descendants.

use super::lifecycle::Notifier;
use super::node::Node;
use super::presence::{Lifecycle, Stage};
use super::ties::Ties;
use crate::Ref;

impl<T: Send + Sync> Node<T> {
    /// Removes this node for good, and ends the [jobs](super::Scheduler::add_for) of the node and its descendants.
    ///
    /// First the node is removed from its parent, or [exits](Self::exit) if it is a running root. Then, for the node
    /// and each descendant, the jobs end. If that node was running, the observer that was given to `enter` is also sent
    /// [`Lifecycle::Cleanup`] for it. The nodes keep their children.
    ///
    /// `Cleanup` is always sent at once. So if you call this while the observer is handling an event for the same node,
    /// `Cleanup` arrives before that node's `Exit`.
    ///
    /// A plain removal or exit only pauses a node's jobs, since the node may come back.
    ///
    /// ```
    /// use ebbpool::scene::{Lifecycle, Node};
    ///
    /// let (level, coin, (log, events)) = (Node::new("level"), Node::new("coin"), std::sync::mpsc::channel());
    /// level.enter(move |_, event| log.send(event).unwrap());
    /// level.add_child(&coin)?;
    /// coin.cleanup();
    /// assert_eq!(Vec::from_iter(events.try_iter().skip(2)), [Lifecycle::Exit, Lifecycle::Cleanup]);
    /// # Ok::<(), ebbpool::scene::AddChildError>(())
    /// ```
    pub fn cleanup(&self) {
        let stage: Option<Stage<Self>> = self.state.lock().presence.live_stage().cloned();
        self.end_each(|node, was_running| {
            if was_running && let Some(stage) = &stage {
                (stage.observer)(node, Lifecycle::Cleanup);
            }
        });
    }

    /// Like [`cleanup`](Self::cleanup), but calls `finish` for each node instead of notifying the observer. Use it for
    /// a tree that has already exited and so has no observer, such as a tree that its scene exited when another scene
    /// was pushed on top.
    ///
    /// If `finish` panics, it is still called for the other nodes, and then the first panic resumes.
    pub fn cleanup_with(&self, mut finish: impl FnMut(&Self)) {
        self.end_each(|node, _| finish(node));
    }

    /// Removes this node. Then, for it and each descendant, ends the jobs and calls `finish` with the node and
    /// whether it was running.
    fn end_each(&self, mut finish: impl FnMut(&Self, bool)) {
        // The descendants are listed first, so that none is missed if a callback removes it.
        let was_running: bool = self.is_running();
        let mut descendants: Vec<(Ref<Self>, bool)> = Vec::new();
        _ = self.find(|node| {
            descendants.push((node.to_ref(), node.is_running()));
            false
        });

        Notifier::run(|notifier| {
            notifier.catching(|| {
                if !self.remove_from_parent() {
                    self.exit();
                }
            });

            let mut end = |node: &Self, was_running: bool| {
                if let Some(extras) = &mut node.state.lock().extras {
                    extras.ties = Ties::default();
                }
                notifier.catching(|| finish(node, was_running));
            };
            end(self, was_running);
            for (node, was_running) in &descendants {
                // A descendant that a callback has moved to a running tree is not cleaned up.
                let is_in_running_tree = node.state.lock().presence.live_stage().is_some();
                if !is_in_running_tree {
                    end(node, *was_running);
                }
            }
            notifier.catching(|| drop(descendants));
        });
    }
}
