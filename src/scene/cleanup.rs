//! Removing a node for good.

use super::lifecycle::Notifier;
use super::node::Node;
use super::presence::{Lifecycle, Stage};
use super::ties::Ties;
use crate::Ref;

impl<T: Send + Sync> Node<T> {
    /// Ends this node and its descendants for good. It leaves its parent, or exits if it is a running
    /// root. Then each one's [jobs](super::Scheduler::add_for) end, and if it was running its observer is
    /// sent [`Lifecycle::Cleanup`]. They keep their children. That notice never waits, so from inside one
    /// of a node's own notices it comes before its exit.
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
        self.end_each(|node, was_running| {
            stage
                .iter()
                .filter(|_| was_running)
                .for_each(|it| (it.observer)(node, Lifecycle::Cleanup));
        });
    }

    /// [`cleanup`](Self::cleanup), which tells `finish` of each node instead. It is for a tree that has
    /// exited already, and so has no observer, such as a covered scene's.
    ///
    /// If a callback panics, the rest are still made, and then the first panic resumes.
    pub fn cleanup_with(&self, mut finish: impl FnMut(&Self)) {
        self.end_each(|node, _| finish(node));
    }

    /// `finish` is also told whether the node was running.
    fn end_each(&self, mut finish: impl FnMut(&Self, bool)) {
        // Listed first, so that one which a callback removes is not missed.
        let (was_running, mut below): (bool, Vec<(Ref<Self>, bool)>) =
            (self.is_running(), Vec::new());
        _ = self.find(|node| (below.push((node.to_ref(), node.is_running())), false).1);
        Notifier::run(|notifier| {
            notifier.catching(|| _ = self.remove_from_parent() || self.exit());
            // One that a callback has moved to a running tree has been rescued.
            let is_lost = |node: &Self| node.state.lock().presence.live_stage().is_none();
            let lost =
                below.iter().filter(|(node, _)| is_lost(node)).map(|(node, ran)| (&**node, *ran));
            for (node, was_running) in [(self, was_running)].into_iter().chain(lost) {
                node.state
                    .lock()
                    .extras
                    .iter_mut()
                    .for_each(|extras| extras.ties = Ties::default());
                notifier.catching(|| finish(node, was_running));
            }
            notifier.catching(|| drop(below));
        });
    }
}
