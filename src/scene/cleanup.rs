//! Removing a node for good.

use super::lifecycle::Notifier;
use super::node::Node;
use super::presence::{Lifecycle, Stage};
use super::ties::Ties;
use crate::Ref;

impl<T: Send + Sync> Node<T> {
    /// Ends this node and its descendants for good. It leaves its parent, or exits if it is a running
    /// root. Then each one's [jobs](super::Scheduler::add_for) end, and if it was running its observer is
    /// sent [`Lifecycle::Cleanup`]. They keep their children.
    ///
    /// A plain removal or exit only pauses jobs, since the node may come back.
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
        self.cleanup_with(|node| {
            stage.iter().for_each(|it| (it.observer)(node, Lifecycle::Cleanup))
        });
    }

    /// [`cleanup`](Self::cleanup), which tells `finish` of each node instead. It is for a tree that has
    /// exited already, and so has no observer, such as a covered scene's.
    ///
    /// If a callback panics, the rest are still made, and then the first panic resumes.
    pub fn cleanup_with(&self, mut finish: impl FnMut(&Self)) {
        Notifier::run(|notifier| {
            notifier.catching(|| _ = self.remove_from_parent() || self.exit());
            // Listed first, so that one which `finish` removes is not missed.
            let mut below: Vec<Ref<Self>> = Vec::new();
            _ = self.find(|node| (below.push(node.to_ref()), false).1);
            for node in [self].into_iter().chain(below.iter().map(|node| &**node)) {
                node.state
                    .lock()
                    .extras
                    .iter_mut()
                    .for_each(|extras| extras.ties = Ties::default());
                notifier.catching(|| finish(node));
            }
            notifier.catching(|| drop(below));
        });
    }
}
