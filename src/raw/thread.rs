//! All of the core's thread-local state. Nothing in it points into a call stack.
//!
//! `ThreadState` is never dropped, so it can be used even while the thread exits. A *lazy local* is a thread-local
//! value that does need to be dropped: it is created on first use, and dropped when the thread exits.
//!
//! Each group of fields in `ThreadState` is written by only one module: `frame_pools` by `epoch::hold`, `lanes` by
//! `shared_pool::lanes`, and `top` by `stack::link`. Those modules dereference the pointers in their fields, so
//! safety depends on this rule.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::header::HeaderPtr;
use super::heap::Unpins;
use super::panic::Panic;
use crate::raw::sync::{self, ThreadId, local};

local! {
    /// This has no destructor, so the destructors of other thread-locals can use it. It owns nothing between calls.
    /// On platforms where thread-locals are OS keys, those destructors may find it reset to its initial value.
    static STATE: ManuallyDrop<ThreadState> = const { ManuallyDrop::new(ThreadState::new()) };
    /// The thread's lazy locals, which are dropped when it exits. Every caller must also work after that point.
    static LAZY_LOCALS: [OnceCell<(TypeId, Box<dyn Any>)>; 4] = const { [const { OnceCell::new() }; 4] };
}

/// A cache of this thread's `Pool` in each of the last few frames, or `SharedPool`s, that it used, keyed by their
/// ids. The most recent is first. Ids are never reused, so a stale entry never matches.
pub(super) struct RecentPools([Cell<(u64, NonNull<()>)>; 4]);

impl RecentPools {
    const fn new() -> Self {
        Self([const { Cell::new((0, NonNull::dangling())) }; 4])
    }

    #[inline(always)]
    pub(super) fn latest(&self, id: u64) -> Option<NonNull<()>> {
        let (latest_id, pool) = self.0[0].get();
        (latest_id == id).then_some(pool)
    }

    #[inline]
    pub(super) fn find(&self, id: u64) -> Option<NonNull<()>> {
        self.0.iter().map(Cell::get).find(|entry| entry.0 == id).map(|(_, pool)| pool)
    }

    /// Moves or inserts the entry at the front. The entries before its old position each move back by one.
    #[inline]
    pub(super) fn promote(&self, id: u64, pool: NonNull<()>) {
        let mut moving: (u64, NonNull<()>) = (id, pool);
        for place in &self.0 {
            moving = place.replace(moving);
            if moving.0 == id {
                break;
            }
        }
    }
}

pub(super) struct ThreadState {
    pub(super) frame_pools: RecentPools,

    pub(super) lanes: RecentPools,
    /// The id for the next `SharedPool` that this thread creates.
    pub(super) next_shared_pool: Cell<u64>,

    /// How deeply destructors and drains are nested on this thread, combined with the flags of [`super::destroy`].
    pub(super) depth: Cell<u32>,
    /// The open queue of dead objects that are waiting to be destroyed, if there is one.
    pub(super) queue: RefCell<Option<Vec<Dead>>>,
    /// How many calls have replaced `queue`, and have yet to put it back.
    pub(super) open_queues: Cell<u32>,
    /// Whether `first_panic` or `unpins` may hold work for the outermost destructor or drain to finish.
    pub(super) has_deferred_work: Cell<bool>,
    pub(super) first_panic: Cell<Option<Panic>>,
    pub(super) unpins: Unpins,

    /// The top `Link` of this thread's stack of pools, or null.
    pub(super) top: Cell<*const ()>,
    /// How many drains of guards, managers or `SharedPool`s are running. `stack::as_drain` counts them.
    pub(super) drains: Cell<u32>,

    id: Cell<Option<ThreadId>>,
    number: Cell<u64>,
    /// The frame that this thread last used, and the manager nearest the top of its stack of pools.
    #[cfg(feature = "leak-detection")]
    pub(super) last_frame_and_manager: Cell<(Option<u64>, Option<u64>)>,
}

/// Something that nobody can reach any more, and that is yet to be destroyed.
pub(super) enum Dead {
    Object(DeadObject),
    IncrementalDrop(Box<dyn IncrementalDrop>),
}

/// Owns the value of an object whose last strong count has been released.
pub(super) struct DeadObject(HeaderPtr);

impl Dead {
    /// # Safety
    /// The caller must have released the object's last strong count.
    #[inline(always)]
    pub(super) unsafe fn object(header: HeaderPtr) -> Self {
        Self::Object(DeadObject(header))
    }
}

impl DeadObject {
    #[inline(always)]
    pub(super) fn destroy(self) {
        // SAFETY: `self` owns the value, and the `destroy` function comes from the table of the value's own type.
        unsafe { (self.0.table().destroy)(self.0) }
    }
}

/// A collection that is destroyed one item at a time, so that a budget can stop between items.
pub(crate) trait IncrementalDrop: Send {
    /// Destroys one item. Returns false if none was left.
    fn destroy_next(&mut self) -> bool;
}

impl ThreadState {
    const fn new() -> Self {
        Self {
            frame_pools: RecentPools::new(),
            lanes: RecentPools::new(),
            next_shared_pool: Cell::new(0),
            depth: Cell::new(0),
            queue: RefCell::new(None),
            open_queues: Cell::new(0),
            has_deferred_work: Cell::new(false),
            first_panic: Cell::new(None),
            unpins: Unpins::new(),
            top: Cell::new(ptr::null()),
            drains: Cell::new(0),
            id: Cell::new(None),
            number: Cell::new(0),
            #[cfg(feature = "leak-detection")]
            last_frame_and_manager: Cell::new((None, None)),
        }
    }
}

/// Runs `work` on this thread's state. `work` must not run any user code.
// Not forced inline in a debug build, where it would enlarge every stack frame of a deeply nested destruction.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn with<R>(work: impl FnOnce(&ThreadState) -> R) -> R {
    // loom destroys every thread-local when a thread exits, even one with no destructor.
    if sync::MODELLED && STATE.try_with(|_| ()).is_err() {
        return work(&ThreadState::new());
    }
    // `LocalKey::with` is not `#[inline]`, and would leave a call on the hot paths of a user's crate.
    match STATE.try_with(|state| work(state)) {
        Ok(result) => result,
        Err(_) => unreachable!("a local with no destructor is always there"),
    }
}

/// This thread's id. It stays the same even while the thread exits, and no other thread ever has it.
#[inline]
pub(crate) fn id() -> ThreadId {
    with(|thread| thread.id.get()).unwrap_or_else(|| {
        let id: ThreadId = sync::find_thread_id();
        with(|thread| thread.id.set(Some(id)));
        id
    })
}

/// A number that no other thread ever has, to sort threads by. Unlike the id, it may change while
/// the thread exits.
#[inline]
pub(crate) fn number() -> u64 {
    with(|thread| {
        if thread.number.get() == 0 {
            thread.number.set(sync::unique_id());
        }
        thread.number.get()
    })
}

/// A thread-local value that is created on first use, and dropped when the thread exits.
pub(super) trait LazyLocal: Default + 'static {
    /// The type's index in `LAZY_LOCALS`. Each implementing type must use a different index.
    const INDEX: usize;
}

/// Lends this thread's `L`, or `None` if the thread is exiting and has dropped it.
#[inline(always)]
pub(super) fn with_lazy_local<L: LazyLocal, R>(work: impl FnOnce(Option<&L>) -> R) -> R {
    let find = |places: &[OnceCell<(TypeId, Box<dyn Any>)>; 4]| -> *const L {
        let (kind, value) =
            places[L::INDEX].get_or_init(|| (TypeId::of::<L>(), Box::new(L::default())));
        assert!(*kind == TypeId::of::<L>());
        ptr::from_ref::<dyn Any>(&**value).cast()
    };
    // SAFETY: `find` has checked that the value is an `L`. The reference lasts only for this call, as it would
    // inside `try_with`. Calling `work` from one place lets it be inlined.
    work(LAZY_LOCALS.try_with(find).ok().map(|local| unsafe { &*local }))
}

/// Like `with_lazy_local`, but passes `None` instead of creating the `L` if the thread has never used one.
#[inline]
pub(super) fn with_lazy_local_if_made<L: LazyLocal, R>(work: impl FnOnce(Option<&L>) -> R) -> R {
    if LAZY_LOCALS.try_with(|places| places[L::INDEX].get().is_some()).unwrap_or(false) {
        with_lazy_local(work)
    } else {
        work(None)
    }
}
