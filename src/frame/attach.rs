//! `Ref::autorelease`, which gives a count to the top of the calling thread's stack of pools, and `Attachment`, which
//! puts a manager on that stack.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::builder::GLOBAL;
use super::manager::PoolManager;
use super::{open_guards, strays};
use crate::raw::stack::{self, Offered, PushedLink};
use crate::raw::{Borrowed, Entry, Ref};

impl<T: ?Sized> Ref<T> {
    /// Gives this reference to the top of this thread's stack of pools, to be released when that pool is drained.
    ///
    /// The stack has an entry for each open `AutoreleasePool`, each attached manager (see `PoolManager::attach`) and
    /// each manager that is draining on the thread. An `AutoreleasePool` counts as the top while it drains. A `Frame`
    /// is never on the stack, and nor is a `SharedPool`, even while it drains.
    ///
    /// If the stack is empty, the count goes to the [global manager](PoolManager::global). If the program has never
    /// asked for the global manager, the count goes instead to the next frame that any manager closes.
    ///
    /// A count that goes to a manager belongs to that manager's open frame, even if this thread then sleeps or exits.
    ///
    /// Code that shares its thread with other work, such as an async task or a rayon job, cannot know what is on top,
    /// and a rayon worker does not inherit the manager that its caller attached. Such code should choose a pool itself,
    /// and call [`Pool::autorelease`](crate::Pool::autorelease), which also returns a borrow of the object.
    ///
    /// ```
    /// use ebbpool::{AutoreleasePool, Ref};
    ///
    /// let pool = AutoreleasePool::new();
    /// Ref::autorelease(Ref::new("spark"));
    /// assert_eq!(pool.len(), 1);
    /// ```
    pub fn autorelease(this: Self) {
        match stack::offer(Entry::new(this)) {
            Offered::ToGuard(len) => open_guards::note_autorelease(len),
            Offered::ToManager => {}
            Offered::Refused(entry) => match GLOBAL.get() {
                Some(global) => global.epochs().autorelease(entry),
                None => strays::add(entry),
            },
        }
    }
}

/// Keeps a manager on this thread's stack of pools. While the manager is on top, [`Ref::autorelease`] gives objects to
/// its open frame.
///
/// An attachment holds no frame, so it never delays a barrier.
///
/// ```
/// use ebbpool::{PoolManager, Ref};
///
/// let world = PoolManager::new();
/// let _attached = world.attach();
/// Ref::autorelease(Ref::new("spark"));
/// assert_eq!(world.end_frame().released, 1);
/// ```
#[must_use = "the manager leaves the stack as soon as this is dropped"]
pub struct Attachment {
    _pushed: PushedLink,
    _manager: PoolManager,
}

impl UnwindSafe for Attachment {}
impl RefUnwindSafe for Attachment {}

impl PoolManager {
    /// Pushes this manager on this thread's stack of pools, until the result is dropped. While the manager is on top,
    /// `Ref::autorelease` on this thread gives objects to its open frame.
    pub fn attach(&self) -> Attachment {
        Attachment { _pushed: stack::attach(self.epochs()), _manager: self.clone() }
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Attachment").finish_non_exhaustive()
    }
}

/// Returns whether any pool on this thread's stack of pools has a reference to the object. This is a linear search of
/// every pool's contents.
///
/// For each attached manager, and for the global manager, the search covers the open frame: the counts that were
/// autoreleased into it, and this thread's pool for it. It also covers the counts that were autoreleased with an empty
/// stack before the global manager existed, and that no frame has taken yet.
#[must_use]
#[doc(alias = "isObjectInPools")]
pub fn contains<T: ?Sized>(object: Borrowed<'_, T>) -> bool {
    let address: usize = Borrowed::address(object);
    let in_global = |global: &PoolManager| global.epochs().lock().contains(address);
    stack::contains(address) || GLOBAL.get().is_some_and(in_global) || strays::contains(address)
}
