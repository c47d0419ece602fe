//! The links of a thread's stack of pools, and the idle links that the thread keeps for reuse.
//!
//! The stack is a doubly linked list, since its links may be removed in any order. Every link is boxed, so
//! forgetting the `PushedLink` that owns a link leaks the link, and never leaves a dangling pointer in the list.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::sync::Arc;

use crate::raw::epoch::Epochs;
use crate::raw::heap::Upkeep;
use crate::raw::heap::unmanaged::{Excess, UnmanagedHeap};
use crate::raw::one_copy::CrateCopy;
use crate::raw::pool::Pool;
use crate::raw::thread::{self, LazyLocal};
use crate::raw::tracking;

/// How many idle links a thread keeps: one for each level of nesting that is cheap to reopen.
const MOST_IDLE_LINKS: u32 = 16;

/// Where a link sends the counts that are autoreleased while it is on top.
pub(super) enum LinkTarget {
    OwnPool,
    /// The pool of a *buried* guard: one that is being drained while other links are above it. A stand-in link with
    /// this target is pushed on top, so that what the destructors autorelease goes to the draining pool. The guard
    /// is borrowed for the whole drain.
    Buried(BuriedLink),
    Manager(Arc<Epochs>),
}

/// A pointer to a buried guard's link. The link outlives this pointer.
pub(super) struct BuriedLink(NonNull<Link>);

impl BuriedLink {
    /// # Safety
    /// The guard must stay borrowed until the result is dropped.
    pub(super) unsafe fn new(guard: &PushedLink) -> Self {
        Self(guard.0)
    }

    pub(super) fn pool(&self) -> &Pool {
        // SAFETY: the guard is still borrowed, so it still owns its link.
        &unsafe { self.0.as_ref() }.pool
    }
}

pub(super) struct Link {
    /// The link below this one in the stack or, while this link is idle, the next idle link.
    below: Cell<*const Link>,
    above: Cell<*const Link>,
    pub(super) target: RefCell<LinkTarget>,
    pub(super) is_clearing: Cell<bool>,
    pub(super) cache: Rc<LinkCache>,
    /// The guard's pool. It stays empty if the link does not belong to a guard.
    pub(super) pool: Pool,
}

impl Link {
    /// Frees the link, and returns the memory that its pool had kept to the heap, subject to the heap's limits.
    #[cold]
    fn free(self: Box<Self>) {
        let cache: Rc<LinkCache> = self.cache.clone();
        drop(self);
        cache.count_drain();
    }
}

/// One thread's idle links, and the heap that the pools of all its links share. It outlives the thread's thread-locals
/// if a guard does.
pub(super) struct LinkCache {
    pub(super) made_by: CrateCopy,
    heap: Arc<UnmanagedHeap>,
    /// The head of the list of idle links, which is the link that was popped last. Reusing links in that order
    /// gives each level of nesting its own page back.
    idle: Cell<*const Link>,
    /// How many more links the idle list may take.
    vacancies: Cell<u32>,
    upkeep: Cell<Upkeep>,
    /// Whether the last trim allowed the heap to keep any spare pages or chunks.
    has_spares: Cell<bool>,
}

impl LinkCache {
    fn new(vacancies: u32) -> Rc<Self> {
        Rc::new(Self {
            made_by: CrateCopy::this(),
            heap: Arc::default(),
            idle: Cell::new(ptr::null()),
            vacancies: Cell::new(vacancies),
            upkeep: Cell::default(),
            has_spares: Cell::new(false),
        })
    }

    #[inline]
    fn pop_idle(&self) -> Option<NonNull<Link>> {
        let link: NonNull<Link> = NonNull::new(self.idle.get().cast_mut())?;
        // SAFETY: the list owns its links.
        self.idle.set(unsafe { link.as_ref() }.below.get());
        self.vacancies.set(self.vacancies.get() + 1);
        Some(link)
    }

    /// Counts the drain of a guard that was never used.
    #[inline]
    pub(super) fn count_empty_drain(&self) {
        if self.has_spares.get() {
            self.count_drain();
        }
    }

    /// Counts a guard's drain. The heap frees unneeded spare pages gradually, as drains are counted.
    #[inline]
    pub(super) fn count_drain(&self) {
        let used_heap: bool = self.heap.heap().take_was_used();
        if used_heap || self.has_spares.get() {
            let mut upkeep: Upkeep = self.upkeep.get();
            if let Some(drains) = upkeep.count(used_heap) {
                let excess: Excess = self.heap.trim(drains);
                self.has_spares.set(excess.limit > 0);
                upkeep.has_surplus = excess.has_surplus;
            }
            self.upkeep.set(upkeep);
        }
    }
}

/// The thread's own handle to its `LinkCache`. When the thread exits, this frees the idle links, and stops the cache
/// from taking more.
struct LinkCacheOwner(Rc<LinkCache>);

impl Default for LinkCacheOwner {
    fn default() -> Self {
        Self(LinkCache::new(MOST_IDLE_LINKS))
    }
}

impl LazyLocal for LinkCacheOwner {
    const INDEX: usize = 1;
}

impl Drop for LinkCacheOwner {
    fn drop(&mut self) {
        while let Some(link) = self.0.pop_idle() {
            // SAFETY: the link came from `Box::leak`, and has just left the idle list, which owned it.
            drop(unsafe { Box::from_raw(link.as_ptr()) });
        }
        self.0.vacancies.set(0);
    }
}

#[inline(always)]
pub(super) fn top() -> *const Link {
    thread::with(|thread| thread.top.get()).cast()
}

#[inline(always)]
fn set_top(link: *const Link) {
    thread::with(|thread| thread.top.set(link.cast()));
}

/// Calls `ask` on each link from the top down, and returns the first `Some` result.
///
/// # Safety
/// `ask` must run no user code, which could pop a link.
pub(super) unsafe fn search<R>(mut ask: impl FnMut(&Link) -> Option<R>) -> Option<R> {
    let mut next: *const Link = top();
    // SAFETY: links in the stack are valid, and none is removed during the search.
    while let Some(link) = unsafe { next.as_ref() } {
        if let Some(answer) = ask(link) {
            return Some(answer);
        }
        next = link.below.get();
    }
    None
}

/// The id of the manager that is nearest the top of the stack.
fn nearest_manager() -> Option<u64> {
    let manager = |link: &Link| -> Option<u64> {
        if let LinkTarget::Manager(epochs) = &*link.target.borrow() {
            Some(epochs.id())
        } else {
            None
        }
    };
    // SAFETY: `manager` runs no user code.
    unsafe { search(manager) }
}

/// Owns a link, and keeps it on this thread's stack until dropped. It is not `Send`.
pub(crate) struct PushedLink(NonNull<Link>);

impl PushedLink {
    /// Pushes a link. If `target` is `None`, the link is a guard's, and autoreleases go to its own pool.
    #[inline(always)]
    pub(super) fn new(target: Option<LinkTarget>) -> Self {
        let idle = thread::with_lazy_local(|owner: Option<&LinkCacheOwner>| owner?.0.pop_idle());
        let this = Self(idle.unwrap_or_else(Self::allocate));
        let link: &Link = this.link();
        let top: *const Link = top();
        if let Some(target) = target {
            link.target.replace(target);
        }

        link.below.set(top);
        link.above.set(ptr::null());
        // SAFETY: a link in the stack is valid.
        if let Some(top) = unsafe { top.as_ref() } {
            top.above.set(this.0.as_ptr());
        }
        set_top(this.0.as_ptr());
        tracking::note_manager(nearest_manager);
        this
    }

    #[cold]
    fn allocate() -> NonNull<Link> {
        let cache: Option<Rc<LinkCache>> =
            thread::with_lazy_local(|owner: Option<&LinkCacheOwner>| Some(owner?.0.clone()));
        let cache: Rc<LinkCache> = cache.unwrap_or_else(|| LinkCache::new(0));
        NonNull::from(Box::leak(Box::new(Link {
            below: Cell::new(ptr::null()),
            above: Cell::new(ptr::null()),
            target: RefCell::new(LinkTarget::OwnPool),
            is_clearing: Cell::new(false),
            pool: Pool::new(cache.heap.heap()),
            cache,
        })))
    }

    #[inline]
    pub(super) fn rename(&mut self, name: Option<Cow<'static, str>>) {
        // SAFETY: `self` owns the link and is borrowed mutably. The stack lends a link only for the length of a
        // call.
        unsafe { (*self.0.as_ptr()).pool.name = name };
    }

    #[inline(always)]
    pub(super) fn link(&self) -> &Link {
        // SAFETY: `self` owns the link.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for PushedLink {
    #[inline]
    fn drop(&mut self) {
        // The name is cleared only now, because destructors may read it during the guard's drain.
        if self.link().pool.name.is_some() {
            self.rename(None);
        }

        let link: &Link = self.link();
        link.cache.made_by.check();
        let (below, above): (*const Link, *const Link) = (link.below.get(), link.above.get());
        // SAFETY: the neighbours of a link in the stack are valid.
        unsafe {
            if let Some(below) = below.as_ref() {
                below.above.set(above);
            }
            match above.as_ref() {
                Some(above) => above.below.set(below),
                None => set_top(below),
            }
        }
        tracking::note_manager(nearest_manager);

        // The old target is dropped last, once the link is idle or freed.
        let _target: LinkTarget = link.target.replace(LinkTarget::OwnPool);
        let cache: &LinkCache = &link.cache;
        if cache.vacancies.get() > 0 && !link.pool.arena.is_in_use() {
            cache.vacancies.set(cache.vacancies.get() - 1);
            link.below.set(cache.idle.replace(self.0.as_ptr()));
        } else {
            // SAFETY: the link came from `Box::leak`, and nothing points to it any more.
            unsafe { Box::from_raw(self.0.as_ptr()) }.free();
        }
    }
}
