//! Operations on a thread's stack of pools: pushing managers and drains, giving a count to the top link, and
//! inspecting the stack.

use std::cell::Ref;
use std::sync::Arc;

use super::link::{self, Link, LinkTarget, PushedLink};
use crate::raw::epoch::{Afterwards, Epochs};
use crate::raw::panic::OnExit;
use crate::raw::pool::{Entry, Pool};
use crate::raw::thread;

/// A snapshot of a guard, an attached manager or a running drain, as returned by
/// [`stack::entries`](crate::stack::entries).
///
/// ```
/// let pool = ebbpool::AutoreleasePool::named("physics");
/// pool.create(1);
/// let top = ebbpool::stack::entries().pop().unwrap();
/// assert_eq!((top.name.as_deref(), top.len, top.is_clearing), (Some("physics"), 1, false));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackEntry {
    /// The guard's name, if it has one.
    pub name: Option<String>,
    /// Whether the entry is a manager rather than a guard.
    pub is_manager: bool,
    /// The number of counts that the entry's next drain will release. For a manager, this is the number that
    /// [`Ref::autorelease`] gave to its open frame.
    ///
    /// [`Ref::autorelease`]: crate::Ref::autorelease
    pub len: usize,
    /// Whether the entry is being drained. Only a destructor can observe this, and only through this field, because
    /// no `&Pool` to a pool exists while it drains.
    #[doc(alias = "isClearing")]
    pub is_clearing: bool,
}

impl Link {
    /// Calls `in_pool` if this link's target is a pool, or `in_manager` if it is a manager.
    #[inline]
    fn with_target<A, R>(
        &self,
        argument: A,
        in_pool: impl FnOnce(&Pool, A) -> R,
        in_manager: impl FnOnce(&Arc<Epochs>, A) -> R,
    ) -> R {
        let target: Ref<'_, LinkTarget> = self.target.borrow();
        match &*target {
            LinkTarget::OwnPool => in_pool(&self.pool, argument),
            LinkTarget::Buried(guard) => in_pool(guard.pool(), argument),
            LinkTarget::Manager(epochs) => in_manager(epochs, argument),
        }
    }

    /// Runs a drain, during which this link is listed as clearing.
    #[inline]
    pub(super) fn clearing<R>(&self, drain: impl FnOnce() -> R) -> R {
        self.is_clearing.set(true);
        let _done = OnExit(|| self.is_clearing.set(false));
        as_drain(drain)
    }
}

/// Runs `drain` with this thread marked as draining. A barrier that is called on this thread meanwhile returns
/// immediately.
#[inline]
pub(in crate::raw) fn as_drain<R>(drain: impl FnOnce() -> R) -> R {
    thread::with(|thread| thread.drains.set(thread.drains.get() + 1));
    let _done =
        OnExit(|| thread::with(|thread| thread.drains.set(thread.drains.get().saturating_sub(1))));
    drain()
}

/// Pushes a manager on this thread's stack, until the result is dropped.
pub(crate) fn attach(epochs: &Arc<Epochs>) -> PushedLink {
    PushedLink::new(Some(LinkTarget::Manager(epochs.clone())))
}

/// Runs a manager's drain, with that manager on top of the stack.
pub(crate) fn draining<R>(epochs: &Arc<Epochs>, drain: impl FnOnce() -> R) -> R {
    attach(epochs).link().clearing(drain)
}

/// Whether this thread is inside `as_drain`, for the drain of a guard, a manager or a `SharedPool`.
#[inline]
pub(crate) fn is_draining() -> bool {
    thread::with(|thread| thread.drains.get() > 0)
}

/// Where [`offer`] put a count.
pub(crate) enum Offered {
    /// A guard took the count. The field is the number of counts that the guard now holds.
    ToGuard(usize),
    ToManager,
    /// The stack is empty, so the count is returned to the caller.
    Refused(Entry),
}

/// Gives the count to the top of the stack.
#[inline]
pub(crate) fn offer(entry: Entry) -> Offered {
    // SAFETY: a link in the stack is valid, and no user code that could pop it runs while it is in use. A guard's
    // pool never calls the logger, and a manager defers all such work to the `Afterwards` that it returns.
    let Some(top) = (unsafe { link::top().as_ref() }) else { return Offered::Refused(entry) };
    let mut offered = Offered::ToManager;
    let in_pool = |pool: &Pool, entry: Entry| -> Afterwards {
        pool.add(entry);
        offered = Offered::ToGuard(pool.len());
        Afterwards::default()
    };
    drop(top.with_target(entry, in_pool, Epochs::autorelease_deferring_callbacks));
    offered
}

/// The total number of counts that this thread's guards hold.
pub(crate) fn len_of_guards() -> usize {
    let mut len: usize = 0;
    let add = |link: &Link| -> Option<()> {
        len += link.pool.len();
        None
    };
    // SAFETY: the closure runs no user code.
    unsafe { link::search(add) };
    len
}

/// Whether any link's pool, or its manager's open frame, has a count of the object at `address`.
pub(crate) fn contains(address: usize) -> bool {
    let has_it = |link: &Link| -> Option<()> {
        let in_manager = |epochs: &Arc<Epochs>, address: usize| epochs.lock().contains(address);
        link.with_target(address, Pool::contains_address, in_manager).then_some(())
    };
    // SAFETY: the closure runs no user code.
    unsafe { link::search(has_it) }.is_some()
}

/// Returns the number of guards, attachments and running drains on this thread's stack.
///
/// A drain is counted if it is a manager's, or if it is that of a guard that was not on top. The global manager, which
/// receives autoreleases when the stack is empty, is not counted.
#[must_use]
pub fn depth() -> usize {
    let mut depth: usize = 0;
    let count = |_: &Link| -> Option<()> {
        depth += 1;
        None
    };
    // SAFETY: the closure runs no user code.
    unsafe { link::search(count) };
    depth
}

/// Returns a snapshot of this thread's stack, from the bottom to the top.
///
/// A guard that is drained while others are above it is listed a second time, on top.
#[must_use]
pub fn entries() -> Vec<StackEntry> {
    let mut entries: Vec<StackEntry> = Vec::new();
    let describe = |link: &Link| -> Option<()> {
        let (name, is_manager, len) = link.with_target(
            (),
            |pool, ()| (pool.name().map(String::from), false, pool.len()),
            |epochs, ()| (None, true, epochs.lock().autoreleased_len()),
        );
        entries.push(StackEntry { name, is_manager, len, is_clearing: link.is_clearing.get() });
        None
    };
    // SAFETY: the closure runs no user code.
    unsafe { link::search(describe) };
    entries.reverse();
    entries
}
