//! `AutoreleasePool`: a pool that is on its thread's stack for a scope.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::{self, NonNull};
use std::{fmt, mem};

use super::depot::Depot;
use super::peak::WINDOW;
use super::pool::Pool;
use super::stack::{Afterwards, Link, Sink, StackEntry};
use crate::object::cascade::{self, OnExit};
use crate::object::{Drainer, Entries, Entry};
use crate::sync::{self, Arc, Mutex, MutexGuard, dropped_local, lasting_local};

/// How many idle pools a thread keeps: one for each level of nesting that is cheap to reopen.
const MOST_IDLE: u32 = 16;
/// A drain of so many entries can afford to review its spare blocks at once.
const LARGE_DRAIN: usize = 256;

lasting_local! {
    /// The idle pool that was closed last. So each level of nesting gets its own pool back, with
    /// the blocks that it needs.
    Idle: *mut Scope = ptr::null_mut()
}
lasting_local! {
    /// Whether `SWEEPER` is set to free the idle pools, and has yet to.
    MayIdle: bool = false
}
dropped_local! {
    static SWEEPER: Sweeper = const { Sweeper };
}

struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        MayIdle::set(false);
        while let Some(scope) = pop_idle() {
            // SAFETY: it has just left the list that owned it.
            unsafe { Scope::free(scope) };
        }
    }
}

#[inline]
fn pop_idle() -> Option<NonNull<Scope>> {
    let scope: NonNull<Scope> = NonNull::new(Idle::get())?;
    // SAFETY: the list owns its scopes.
    Idle::set(unsafe { scope.as_ref() }.next_idle.get());
    Some(scope)
}

/// What a guard points to. It outlives the guard, in the thread's idle list.
struct Scope {
    link: Link,
    next_idle: Cell<*mut Scope>,
    /// How many idle scopes there are from this one on.
    idle_len: Cell<u32>,
    /// Drains since the last review, and the most entries that one had.
    drains: Cell<u32>,
    most_entries: Cell<usize>,
    review_after: Cell<u32>,
    /// Whether it has drained since an outer scope last aged it.
    was_used: Cell<bool>,
    pool: Pool,
}

impl Scope {
    #[cold]
    fn allocate() -> NonNull<Self> {
        // loom destroys `Idle` before the sweeper could read it.
        MayIdle::set(!sync::MODELLED && SWEEPER.try_with(|_| ()).is_ok());
        NonNull::from(Box::leak(Box::new(Self {
            link: Link::new(),
            next_idle: Cell::new(ptr::null_mut()),
            idle_len: Cell::new(0),
            drains: Cell::new(0),
            most_entries: Cell::new(0),
            review_after: Cell::new(WINDOW),
            was_used: Cell::new(false),
            pool: Pool::new(Arc::new(Mutex::new(Depot::learning()))),
        })))
    }

    /// Drains, and counts the drain towards the decay of spare blocks. Nothing may borrow the pool.
    #[inline]
    fn clear(&self) {
        self.was_used.set(true);
        self.drains.set(self.drains.get() + 1);
        if !self.pool.is_empty() {
            self.release_all();
        }
        if self.drains.get() >= self.review_after.get() {
            self.review();
        }
    }

    fn release_all(&self) {
        let len: usize = self.pool.len();
        self.most_entries.set(self.most_entries.get().max(len));
        if len >= LARGE_DRAIN {
            self.review_after.set(1);
        }
        let drain = |drainer: &Drainer<'_>| {
            // Destructors may autorelease into this pool, so the entries move out first.
            let mut batch: Entries = Entries::default();
            while !self.pool.is_empty() {
                self.pool.entries(|entries| mem::swap(entries, &mut batch));
                drainer.release(&mut batch, usize::MAX);
            }
            self.pool.entries(|entries| {
                if batch.capacity() > entries.capacity() {
                    mem::swap(entries, &mut batch);
                }
            });
        };
        let on_top = |drainer: &Drainer<'_>| self.link.draining(&self.pool, || drain(drainer));
        cascade::resuming_panics(|| Drainer::run(&self.pool.blocks, on_top));
    }

    #[cold]
    fn review(&self) {
        let drains: u32 = self.drains.replace(0);
        self.age(drains);
        // A pool for deeper nesting may never be opened again, so it decays along with this one.
        let mut next: *mut Self = Idle::get();
        // SAFETY: the list owns its scopes, and ageing runs no user code that could change it.
        while let Some(idle) = unsafe { next.as_ref() } {
            if !idle.was_used.replace(false) && idle.age(drains) {
                self.review_after.set(1);
            }
            next = idle.next_idle.get();
        }
    }

    /// Returns whether there were spare blocks to free.
    fn age(&self, drains: u32) -> bool {
        self.pool.review_room(self.most_entries.replace(0), drains);
        let mut depot: MutexGuard<'_, Depot> = self.pool.depot.lock();
        depot.take_back(&self.pool.blocks);
        let has_excess: bool = depot.review(drains);
        if has_excess {
            depot.shed(usize::MAX);
        }
        self.review_after.set(if has_excess { 1 } else { WINDOW });
        has_excess
    }

    /// Pops the scope, and keeps it for the next guard or frees it.
    ///
    /// # Safety
    /// The caller must own the scope, which must be in this thread's stack, empty and not borrowed.
    #[inline]
    unsafe fn close(scope: NonNull<Self>) {
        // SAFETY: the caller's. Once it is unlinked, nothing else points to it.
        unsafe {
            scope.as_ref().link.unlink();
            (*scope.as_ptr()).pool.name = None;
            let idle_len: u32 = Idle::get().as_ref().map_or(0, |idle| idle.idle_len.get());
            if idle_len < MOST_IDLE && MayIdle::get() {
                scope.as_ref().idle_len.set(idle_len + 1);
                scope.as_ref().next_idle.set(Idle::get());
                Idle::set(scope.as_ptr());
            } else {
                Self::free(scope);
            }
        }
    }

    /// # Safety
    /// The caller must own the scope, and nothing else may point to it.
    #[cold]
    unsafe fn free(scope: NonNull<Self>) {
        // SAFETY: the caller's, and it came from `Box::leak`.
        drop(unsafe { Box::from_raw(scope.as_ptr()) });
    }
}

impl Sink for Pool {
    #[inline]
    fn accept(&self, entry: Entry) -> Afterwards {
        self.entries(|entries| entries.push(entry));
        None
    }

    fn contains(&self, address: usize) -> bool {
        self.contains_address(address)
    }

    fn describe(&self) -> StackEntry {
        let name: Option<String> = self.name().map(String::from);
        StackEntry { name, is_manager: false, len: self.len(), is_clearing: false }
    }

    fn manager_id(&self) -> Option<u64> {
        None
    }
}

/// A [`Pool`] for a scope: it goes on top of this thread's stack, and dropping it drains and pops it.
///
/// Guards may be dropped in any order. One that is forgotten is never drained. If a destructor
/// panics, the rest is still released, and then the first panic resumes.
///
/// ```
/// use ebbpool::AutoreleasePool;
///
/// let mut pool = AutoreleasePool::named("pathfinding");
/// for unit in 0..1000 {
///     let path = pool.create([unit; 16]); // the same block each time round
///     assert_eq!(path[0], unit);
///     pool.clear();
/// }
/// ```
#[must_use = "the pool drains as soon as this is dropped"]
pub struct AutoreleasePool(NonNull<Scope>);

impl UnwindSafe for AutoreleasePool {}
impl RefUnwindSafe for AutoreleasePool {}

impl AutoreleasePool {
    /// Pushes an empty pool on this thread's stack.
    #[inline]
    pub fn new() -> Self {
        Self::open(None)
    }

    /// The same, with a name for [`Pool::dump`] and [`stack::entries`](crate::stack::entries).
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
        let scope: NonNull<Scope> = pop_idle().unwrap_or_else(Scope::allocate);
        // SAFETY: the scope is owned and in no stack. It stays on the heap, shared, until `close`.
        unsafe {
            if name.is_some() {
                (*scope.as_ptr()).pool.name = name;
            }
            scope.as_ref().link.push(&scope.as_ref().pool);
        }
        Self(scope)
    }

    #[inline(always)]
    fn state(&self) -> &Scope {
        // SAFETY: the guard owns its scope.
        unsafe { self.0.as_ref() }
    }

    /// Releases everything, and what its destructors autorelease too. The pool stays on the stack.
    #[inline]
    pub fn clear(&mut self) {
        self.state().clear();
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
        &self.state().pool
    }
}

impl Drop for AutoreleasePool {
    #[inline]
    fn drop(&mut self) {
        let scope: NonNull<Scope> = self.0;
        // SAFETY: the guard is not Send, and is going. A drain empties the pool even if it panics.
        let _close = OnExit(|| unsafe { Scope::close(scope) });
        self.clear();
    }
}

impl fmt::Debug for AutoreleasePool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("AutoreleasePool").field(&**self).finish()
    }
}
