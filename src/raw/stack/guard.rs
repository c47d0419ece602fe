//! `AutoreleasePool`: a pool that is on its thread's stack for a scope.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr;

use super::link::{self, BuriedLink, Link, LinkTarget, PushedLink};
use crate::raw::destroy::{self, Drain};
use crate::raw::heap::{KeepLimits, LARGEST_SHARED_CHUNK};
use crate::raw::pool::{Pool, Walk};

/// The memory that a drained guard's pool keeps for the next guard. It is small, because nothing reclaims it from
/// an idle thread. The pool's lists keep room for 16 MiB of pages, which is about the most that the heap keeps.
const FOR_NEXT_GUARD: KeepLimits =
    KeepLimits { pages: 1, scratch_bytes: LARGEST_SHARED_CHUNK, list_len: 512 };

/// A [`Pool`] that lasts for a scope. Creating this guard pushes it on the current thread's stack of pools, and
/// dropping it drains the pool and removes it from the stack.
///
/// Guards may be dropped in any order. A guard that is leaked, as by `mem::forget`, is never drained. If a
/// destructor panics, the remaining objects are still released, and then the first panic resumes.
///
/// ```
/// use ebbpool::AutoreleasePool;
///
/// let mut pool = AutoreleasePool::named("pathfinding");
/// for unit in 0..1000 {
///     let path = pool.create([unit; 16]); // the same memory each time round
///     assert_eq!(path[0], unit);
///     pool.clear();
/// }
/// ```
#[must_use = "the pool drains as soon as this is dropped"]
pub struct AutoreleasePool(PushedLink);

impl UnwindSafe for AutoreleasePool {}
impl RefUnwindSafe for AutoreleasePool {}

impl AutoreleasePool {
    /// Pushes an empty pool on this thread's stack.
    #[inline]
    pub fn new() -> Self {
        Self::open(None)
    }

    /// Pushes an empty pool on this thread's stack, with a name that [`Pool::dump`] and
    /// [`stack::entries`](crate::stack::entries) show.
    #[inline]
    pub fn named(name: impl Into<Cow<'static, str>>) -> Self {
        Self::open(Some(name.into()))
    }

    /// Lends a new pool to `work`, and drains it afterwards.
    ///
    /// ```
    /// let total = ebbpool::AutoreleasePool::scope(|pool| *pool.create(2) + *pool.create(3));
    /// assert_eq!(total, 5);
    /// ```
    #[inline]
    pub fn scope<R>(work: impl FnOnce(&Pool) -> R) -> R {
        work(&Self::new())
    }

    #[inline(always)]
    fn open(name: Option<Cow<'static, str>>) -> Self {
        let mut guard = Self(PushedLink::new(None));
        if name.is_some() {
            guard.0.rename(name);
        }
        guard
    }

    /// Releases every count in the pool, including any that destructors autorelease meanwhile, and reclaims the
    /// pool's scratch memory. The pool stays on the stack.
    #[inline]
    pub fn clear(&mut self) {
        if self.arena.is_in_use() || self.scratch.has_chunk() {
            self.drain();
        } else {
            self.0.link().cache.count_empty_drain();
        }
    }

    fn drain(&mut self) {
        let link: &Link = self.0.link();
        let pool: &Pool = self;
        link.cache.made_by.check();

        // SAFETY: the guard is borrowed mutably, so nothing borrows the pool, and no `Key` refers to a guard's pool.
        // This closure is called only if the pool holds nothing but unshared plain objects, or once every walk has run
        // to its end and the pool is empty. Either way, nothing that remains needs a release or a destructor.
        let recycle = || unsafe {
            pool.recycle(FOR_NEXT_GUARD);
            link.cache.count_drain();
        };
        if pool.arena.unshared_plain_objects(usize::MAX).is_some() {
            return recycle();
        }

        let release_all = |drain: &Drain| {
            // Destructors may autorelease into this pool, so each round releases what the previous round added.
            while !pool.is_empty() {
                // SAFETY: as for `recycle` above, and the pool is recycled only after the walk has ended.
                unsafe {
                    let mut walk: Walk = pool.begin_walk();
                    walk.release(drain, usize::MAX);
                    pool.end_walk(walk);
                }
            }
            destroy::flush_unpins();
            recycle();
        };

        // The pool must be on top of the stack while it drains, to receive what the destructors autorelease.
        let on_top = |drain: &Drain| {
            if ptr::eq(link::top(), link) {
                return release_all(drain);
            }
            // SAFETY: this call borrows the guard, and `stand_in` drops the `BuriedLink` before the call ends.
            let stand_in =
                PushedLink::new(Some(LinkTarget::Buried(unsafe { BuriedLink::new(&self.0) })));
            stand_in.link().clearing(|| release_all(drain));
        };
        destroy::resuming_panic(|| Drain::run(|drain| link.clearing(|| on_top(drain))));
    }
}

impl Default for AutoreleasePool {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for AutoreleasePool {
    type Target = Pool;

    #[inline(always)]
    fn deref(&self) -> &Pool {
        &self.0.link().pool
    }
}

impl Drop for AutoreleasePool {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}

impl fmt::Debug for AutoreleasePool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("AutoreleasePool").field(&**self).finish()
    }
}
