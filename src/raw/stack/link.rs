//! The links of a thread's stack, and those that it keeps idle for the next push.
//!
//! The stack is a doubly linked list, since its members may leave in any order. Every link is on the
//! heap, so forgetting its owner leaks it, and never leaves one dangling.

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
use crate::raw::thread::{self, Belonging};
use crate::raw::tracking;

/// How many idle links a thread keeps: one for each level of nesting that is cheap to reopen.
const MOST_IDLE_LINKS: u32 = 16;

/// Where a link sends what is autoreleased.
pub(super) enum Target {
    OwnPool,
    /// The pool of a guard further down, which is being drained, and so is borrowed.
    Buried(BuriedLink),
    Manager(Arc<Epochs>),
}

/// A guard's link, which outlives this pointer.
pub(super) struct BuriedLink(NonNull<Link>);

impl BuriedLink {
    /// # Safety
    /// The guard must stay borrowed until the result is dropped.
    pub(super) unsafe fn new(guard: &Pushed) -> Self {
        Self(guard.0)
    }

    pub(super) fn pool(&self) -> &Pool {
        // SAFETY: the guard is still borrowed, so it still owns its link.
        &unsafe { self.0.as_ref() }.pool
    }
}

pub(super) struct Link {
    /// While it is idle, the next idle link.
    below: Cell<*const Link>,
    above: Cell<*const Link>,
    pub(super) target: RefCell<Target>,
    pub(super) is_clearing: Cell<bool>,
    pub(super) guards: Rc<Guards>,
    /// It is empty unless the link is a guard's.
    pub(super) pool: Pool,
}

impl Link {
    /// Gives the memory that its pool had kept to the heap, under the heap's limits.
    #[cold]
    fn free(self: Box<Self>) {
        let guards: Rc<Guards> = self.guards.clone();
        drop(self);
        guards.count_drain();
    }
}

/// What one thread's links share. It outlives the thread's locals if a guard does.
pub(super) struct Guards {
    pub(super) made_by: CrateCopy,
    heap: Arc<UnmanagedHeap>,
    /// The link that was popped last. So each level of nesting gets its own page back.
    idle: Cell<*const Link>,
    /// How many more links may be idle.
    room: Cell<u32>,
    upkeep: Cell<Upkeep>,
    /// Whether the heap had any pages on its shelves at the last look.
    has_spares: Cell<bool>,
}

impl Guards {
    fn new(room: u32) -> Rc<Self> {
        Rc::new(Self {
            made_by: CrateCopy::this(),
            heap: Arc::default(),
            idle: Cell::new(ptr::null()),
            room: Cell::new(room),
            upkeep: Cell::default(),
            has_spares: Cell::new(false),
        })
    }

    #[inline]
    fn pop_idle(&self) -> Option<NonNull<Link>> {
        let link: NonNull<Link> = NonNull::new(self.idle.get().cast_mut())?;
        // SAFETY: the list owns its links.
        self.idle.set(unsafe { link.as_ref() }.below.get());
        self.room.set(self.room.get() + 1);
        Some(link)
    }

    /// Counts the drain of a guard that was never used.
    #[inline]
    pub(super) fn count_empty_drain(&self) {
        if self.has_spares.get() {
            self.count_drain();
        }
    }

    /// Counts a guard's drain towards the decay of spare pages.
    #[inline]
    pub(super) fn count_drain(&self) {
        let used_heap: bool = self.heap.heap().take_was_used();
        if used_heap || self.has_spares.get() {
            let mut upkeep: Upkeep = self.upkeep.get();
            if let Some(drains) = upkeep.count(used_heap) {
                let excess: Excess = self.heap.trim(drains);
                self.has_spares.set(excess.limit > 0);
                upkeep.has_surplus = excess.is_decaying;
            }
            self.upkeep.set(upkeep);
        }
    }
}

struct OwnGuards(Rc<Guards>);

impl Default for OwnGuards {
    fn default() -> Self {
        Self(Guards::new(MOST_IDLE_LINKS))
    }
}

impl Belonging for OwnGuards {
    const PLACE: usize = 1;
}

impl Drop for OwnGuards {
    fn drop(&mut self) {
        while let Some(link) = self.0.pop_idle() {
            // SAFETY: it came from `Box::leak`, and has just left the list that owned it.
            drop(unsafe { Box::from_raw(link.as_ptr()) });
        }
        self.0.room.set(0);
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

/// Asks each link, from the top down, until one answers.
///
/// # Safety
/// `ask` must run no user code, which could pop a link.
pub(super) unsafe fn search<R>(mut ask: impl FnMut(&Link) -> Option<R>) -> Option<R> {
    let mut next: *const Link = top();
    // SAFETY: links in the stack are valid, and none leaves meanwhile.
    while let Some(link) = unsafe { next.as_ref() } {
        if let Some(answer) = ask(link) {
            return Some(answer);
        }
        next = link.below.get();
    }
    None
}

fn nearest_manager() -> Option<u64> {
    let manager = |link: &Link| -> Option<u64> {
        if let Target::Manager(epochs) = &*link.target.borrow() { Some(epochs.id()) } else { None }
    };
    // SAFETY: that runs no user code.
    unsafe { search(manager) }
}

/// A link that is on this thread's stack until this is dropped. It is not Send.
pub(crate) struct Pushed(NonNull<Link>);

impl Pushed {
    /// With no `target`, it is a guard's.
    #[inline(always)]
    pub(super) fn new(target: Option<Target>) -> Self {
        let idle = thread::with_belonging(|own: Option<&OwnGuards>| own?.0.pop_idle());
        let this: Self = Self(idle.unwrap_or_else(Self::allocate));
        let (link, top): (&Link, *const Link) = (this.link(), top());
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
        let guards: Option<Rc<Guards>> =
            thread::with_belonging(|own: Option<&OwnGuards>| Some(own?.0.clone()));
        let guards: Rc<Guards> = guards.unwrap_or_else(|| Guards::new(0));
        NonNull::from(Box::leak(Box::new(Link {
            below: Cell::new(ptr::null()),
            above: Cell::new(ptr::null()),
            target: RefCell::new(Target::OwnPool),
            is_clearing: Cell::new(false),
            pool: Pool::new(guards.heap.heap()),
            guards,
        })))
    }

    #[inline]
    pub(super) fn rename(&mut self, name: Option<Cow<'static, str>>) {
        // SAFETY: this owns the link and is borrowed mutably, and the stack lends a link only within a call.
        unsafe { (*self.0.as_ptr()).pool.name = name };
    }

    #[inline(always)]
    pub(super) fn link(&self) -> &Link {
        // SAFETY: this owns it.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Pushed {
    #[inline]
    fn drop(&mut self) {
        // A guard's name goes only now, since its destructors may read it.
        if self.link().pool.name.is_some() {
            self.rename(None);
        }
        let link: &Link = self.link();
        link.guards.made_by.check();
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
        let _target: Target = link.target.replace(Target::OwnPool);
        let guards: &Guards = &link.guards;
        if guards.room.get() > 0 && !link.pool.arena.is_in_use() {
            guards.room.set(guards.room.get() - 1);
            link.below.set(guards.idle.replace(self.0.as_ptr()));
        } else {
            // SAFETY: it came from `Box::leak`, and nothing points to it any more.
            unsafe { Box::from_raw(self.0.as_ptr()) }.free();
        }
    }
}
