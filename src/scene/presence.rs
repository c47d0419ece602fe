//! The stage that a node should be on, and the one that it was last told of.

use std::sync::Arc;

use crate::Weak;

/// What has happened to a node, as told to the observer that [`Node::enter`](super::Node::enter) was given.
///
/// A node's notice waits while its last one is still being handled. So if an observer or another
/// thread moves it or an ancestor just then, that notice comes out of the order given here, and on
/// the thread that handled the last.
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
    /// It has become part of a running tree. Its parent was told first.
    Enter,
    /// It is no longer part of one. Its children were told first, and its
    /// [`parent`](super::Node::parent) is still the one that it is leaving.
    Exit,
    /// It has gone for good, and was not just covered or moved. Only
    /// [`Node::cleanup`](super::Node::cleanup) sends this, after the exits and parents first.
    Cleanup,
}

/// One call to `Node::enter`. It is over once its root has died.
pub(super) struct Run<N: 'static> {
    pub(super) root: Weak<N>,
    pub(super) observer: Observer<N>,
}

type Observer<N> = Box<dyn Fn(&N, Lifecycle) + Send + Sync>;

/// A thin pointer, since each node has two.
pub(super) type Stage<N> = Arc<Run<N>>;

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

    /// Takes the parent's stage, and returns whether that is a change. The old one goes in `old`, to
    /// be dropped outside the lock.
    pub(super) fn follow(&mut self, parent: &Self, old: &mut Option<Stage<N>>) -> bool {
        let is_change: bool = self.differs_from(parent);
        if is_change {
            *old = std::mem::replace(&mut self.wanted, parent.live_stage().cloned());
        }
        is_change
    }

    #[inline]
    pub(super) fn differs_from(&self, parent: &Self) -> bool {
        !is_same(self.wanted.as_ref(), parent.live_stage())
    }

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
