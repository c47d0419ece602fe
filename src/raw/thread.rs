//! All that the core keeps for a thread. Nothing in it points into a stack.
//!
//! Each group of fields is one module's, which alone writes it: `frame_pools` is `epoch::hold`'s, `lanes` is
//! `shared_pool::lanes`'s, and `top` is `stack::link`'s. They follow those pointers, so safety rests on that.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::header::HeaderPtr;
use super::heap::Unpins;
use super::panic::Panic;
use crate::raw::sync::{self, ThreadId, local};

local! {
    /// It has no destructor, so the destructors of other locals can use it, and it owns nothing
    /// between calls. Where locals are OS keys, it may read as new in those destructors.
    static STATE: ManuallyDrop<ThreadState> = const { ManuallyDrop::new(ThreadState::new()) };
    /// What must be freed when the thread exits. Every call can do without it after that.
    static BELONGINGS: [OnceCell<(TypeId, Box<dyn Any>)>; 4] = const { [const { OnceCell::new() }; 4] };
}

/// This thread's `Pool` in each of the last few frames, or `SharedPool`s, that it used, with their ids. The
/// latest is first. Ids are never reused, so a stale entry never matches.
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

    /// Puts the entry first. The others move down, as far as the place that it had.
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
    /// The id for the next `SharedPool` that it makes.
    pub(super) next_shared_pool: Cell<u64>,

    /// How deep the destructors and drains on its stack are, with the flags of [`super::destroy`].
    pub(super) depth: Cell<u32>,
    /// Where the dead wait, while a queue is open.
    pub(super) queue: RefCell<Option<Vec<Dead>>>,
    /// How many calls have replaced `queue`, and have yet to put it back.
    pub(super) open_queues: Cell<u32>,
    /// Whether the next two may have anything for the outermost destructor or drain to finish.
    pub(super) has_loose_ends: Cell<bool>,
    pub(super) first_panic: Cell<Option<Panic>>,
    pub(super) unpins: Unpins,

    /// The top `Link` of its stack of pools, or null.
    pub(super) top: Cell<*const ()>,
    /// How many drains, of guards or managers, are running.
    pub(super) drains: Cell<u32>,

    id: Cell<Option<ThreadId>>,
    number: Cell<u64>,
    /// The frame that it last used, and the manager nearest the top of its stack.
    #[cfg(feature = "leak-detection")]
    pub(super) last_frame_and_manager: Cell<(Option<u64>, Option<u64>)>,
}

/// Something that nobody can reach any more, and that is yet to be destroyed.
pub(super) enum Dead {
    Object(DeadObject),
    Pieces(Box<dyn Pieces>),
}

/// It owns the value of an object whose last strong count has been released.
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
        // SAFETY: it owns the value, and the function is that of the value's own type.
        unsafe { (self.0.table().destroy)(self.0) }
    }
}

/// A collection that dies one item at a time.
pub(crate) trait Pieces: Send {
    /// Destroys one item. False if none was left.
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
            has_loose_ends: Cell::new(false),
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

/// Lends this thread's state, to code that runs none of the user's.
// Inlined in a debug build, it would swell each frame of a deep destruction.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn with<R>(work: impl FnOnce(&ThreadState) -> R) -> R {
    // loom destroys every local at a thread's exit.
    if sync::MODELLED && STATE.try_with(|_| ()).is_err() {
        return work(&ThreadState::new());
    }
    // `with` is not `#[inline]`, and would leave a call on the hot paths of a user's crate.
    match STATE.try_with(|state| work(state)) {
        Ok(result) => result,
        Err(_) => unreachable!("a local with no destructor is always there"),
    }
}

/// This thread's id, which lasts to its very end and which no other thread ever has.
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

/// Something that a thread makes at its first use, and drops when it exits.
pub(super) trait Belonging: Default + 'static {
    /// Each has its own.
    const PLACE: usize;
}

/// Lends this thread's `B`, or `None` if the thread is exiting and has dropped it.
#[inline(always)]
pub(super) fn with_belonging<B: Belonging, R>(work: impl FnOnce(Option<&B>) -> R) -> R {
    let find = |places: &[OnceCell<(TypeId, Box<dyn Any>)>; 4]| -> *const B {
        let (kind, value) =
            places[B::PLACE].get_or_init(|| (TypeId::of::<B>(), Box::new(B::default())));
        assert!(*kind == TypeId::of::<B>());
        ptr::from_ref::<dyn Any>(&**value).cast()
    };
    // SAFETY: it is a `B`. The reference lasts only for this call, as it would inside `try_with`. Calling `work`
    // from one place lets it be inlined.
    work(BELONGINGS.try_with(find).ok().map(|belonging| unsafe { &*belonging }))
}

/// The same, but also `None` if the thread has never used one.
#[inline]
pub(super) fn with_belonging_if_made<B: Belonging, R>(work: impl FnOnce(Option<&B>) -> R) -> R {
    if BELONGINGS.try_with(|places| places[B::PLACE].get().is_some()).unwrap_or(false) {
        with_belonging(work)
    } else {
        work(None)
    }
}
