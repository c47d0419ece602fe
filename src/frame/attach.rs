//! Managers on a thread's stack, and `Ref::autorelease`, which uses its top.

#![deny(unsafe_code)]

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::manager::{GLOBAL, PoolManager};
use super::shared;
use crate::object::{Borrowed, Entry, Ref};
use crate::pool::stack::{self, Afterwards, Pushed, Sink, StackEntry};

impl<T: ?Sized> Ref<T> {
    /// Hands this count to the top of this thread's stack: a guard, an attached manager or a running
    /// drain. With an empty stack it goes to the [global manager](PoolManager::global).
    ///
    /// What reaches a manager belongs to its open frame, even if this thread then sleeps or exits.
    ///
    /// Code that shares its thread, such as an async task or a rayon job under a private manager,
    /// cannot know what is on top. It should name its pool, with
    /// [`Pool::autorelease`](crate::Pool::autorelease), which also lends the object back.
    ///
    /// ```
    /// use ebbpool::{AutoreleasePool, Ref};
    ///
    /// let pool = AutoreleasePool::new();
    /// Ref::autorelease(Ref::new("spark"));
    /// assert_eq!(pool.len(), 1);
    /// ```
    pub fn autorelease(this: Self) {
        let taken: Result<Afterwards, Entry> = stack::offer(Entry::new(this));
        shared::finish(taken.unwrap_or_else(|entry| PoolManager::global().shared().accept(entry)));
    }
}

struct Attached(PoolManager);

impl Sink for Attached {
    fn accept(&self, entry: Entry) -> Afterwards {
        self.0.shared().accept(entry)
    }

    fn contains(&self, address: usize) -> bool {
        self.0.shared().contains(address)
    }

    fn describe(&self) -> StackEntry {
        self.0.shared().describe()
    }

    fn manager_id(&self) -> Option<u64> {
        self.0.shared().manager_id()
    }
}

/// Keeps a manager on this thread's stack, so that [`Ref::autorelease`] goes to its open frame.
///
/// It holds no frame, so it never delays a barrier.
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
    _pushed: Pushed<Attached>,
}

impl UnwindSafe for Attachment {}
impl RefUnwindSafe for Attachment {}

impl PoolManager {
    /// Pushes this manager on this thread's stack.
    pub fn attach(&self) -> Attachment {
        Attachment { _pushed: Pushed::new(Attached(self.clone())) }
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Attachment").finish_non_exhaustive()
    }
}

/// Whether any pool on this thread's stack has a count of the object. It looks at every entry.
///
/// For an attached manager, and for the global one beneath them all, it looks in the open frame: at
/// what was autoreleased, and in this thread's pool.
#[must_use]
#[doc(alias = "isObjectInPools")]
pub fn contains<T: ?Sized>(object: Borrowed<'_, T>) -> bool {
    let address: usize = Borrowed::object(object).address();
    stack::contains(address) || GLOBAL.get().is_some_and(|global| global.shared().contains(address))
}
