//! Whether a node is running, and what its observer has been told. The `lifecycle` module explains the terms.

use std::sync::Arc;

use crate::Weak;

/// An event in a node's life, which is sent to the observer that was given to [`Node::enter`](super::Node::enter).
///
/// A node's next event is not sent while the observer is still handling its previous one. If the node or an ancestor is
/// moved during that time, by the observer or by another thread, the new event is delayed. It may then arrive out of
/// the order described here, and on the thread that handled the previous event.
///
/// ```
/// use ebbpool::scene::{Lifecycle, Node};
///
/// let level = Node::new("level");
/// level.enter(|node, event| match event {
///     Lifecycle::Enter => println!("start the sounds of {}", node.data()),
///     Lifecycle::Exit => println!("stop the sounds of {}", node.data()),
///     _ => {}
/// });
/// level.exit();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lifecycle {
    /// The node has become part of a running tree. Its parent's `Enter` came first.
    Enter,
    /// The node has left a running tree. Its children's `Exit` events came first, and [`parent`](super::Node::parent)
    /// still returns the parent that it is leaving.
    Exit,
    /// The node has been removed for good, rather than taken out of the tree for a while or moved. Only
    /// [`Node::cleanup`](super::Node::cleanup) sends this. It comes after all the `Exit` events, and for parents before
    /// their children.
    Cleanup,
}

/// The record of one call to `Node::enter`. A stage is *live* until its root is destroyed.
pub(super) struct StageData<N: 'static> {
    pub(super) root: Weak<N>,
    pub(super) observer: Observer<N>,
}

type Observer<N> = Box<dyn Fn(&N, Lifecycle) + Send + Sync>;

/// The observer is boxed inside the `Arc` to keep this pointer thin, since each node stores two.
pub(super) type Stage<N> = Arc<StageData<N>>;

#[inline]
fn if_live<N>(stage: &Option<Stage<N>>) -> Option<&Stage<N>> {
    stage.as_ref().filter(|stage| stage.root.strong_count() > 0)
}

#[inline]
fn is_same<N>(a: Option<&Stage<N>>, b: Option<&Stage<N>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}

pub(super) struct Presence<N: 'static> {
    pub(super) wanted: Option<Stage<N>>,
    told: Option<Stage<N>>,
    pub(super) is_notifying: bool,
}

impl<N> Presence<N> {
    pub(super) const fn new() -> Self {
        Self { wanted: None, told: None, is_notifying: false }
    }

    #[inline]
    pub(super) fn live_stage(&self) -> Option<&Stage<N>> {
        if_live(&self.wanted)
    }

    pub(super) fn is_running(&self) -> bool {
        if_live(&self.told).is_some()
    }

    pub(super) fn has_entered(&self) -> bool {
        self.told.is_some()
    }

    /// Copies the parent's stage, and returns whether that changed anything. The previous stage is put in `old`, so
    /// that the caller can drop it after unlocking.
    pub(super) fn follow(&mut self, parent: &Self, old: &mut Option<Stage<N>>) -> bool {
        let is_change = self.differs_from(parent);
        if is_change {
            *old = std::mem::replace(&mut self.wanted, parent.live_stage().cloned());
        }
        is_change
    }

    #[inline]
    pub(super) fn differs_from(&self, parent: &Self) -> bool {
        !is_same(self.wanted.as_ref(), parent.live_stage())
    }

    /// Moves `told` one step towards `wanted`, and returns the event to send for that step, with its stage.
    pub(super) fn next_notice(&mut self) -> Option<(Stage<N>, Lifecycle)> {
        if is_same(self.told.as_ref(), self.wanted.as_ref()) {
            return None;
        }
        if let Some(old) = self.told.take() {
            return Some((old, Lifecycle::Exit));
        }
        self.told.clone_from(&self.wanted);
        self.told.clone().map(|new| (new, Lifecycle::Enter))
    }
}
