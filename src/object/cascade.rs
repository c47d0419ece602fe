//! Destruction in bounded stack space, with panics held back until it is over.
//!
//! Each thread counts the destructors on its stack. Below [`MAX_DEPTH`] a dead object is destroyed
//! on the spot. The one at `MAX_DEPTH` opens a queue, where all that dies beneath it waits, and
//! works through that in a loop. A budgeted drain opens such a queue from the start, so that it can
//! stop between any two destructors.
//!
//! No panic leaves a nested destructor, since a second one in its parent would abort the process.
//! The first is kept, and resumes when the outermost destructor or drain is done.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};

use super::bins::Bins;
use super::header::HeaderPtr;
use super::layout::BlockLayout;
use crate::sync::{self, lasting_local};

/// It must fit a stack of 64 KiB, and a debug build's frames are several times as large.
const MAX_DEPTH: u32 = match (sync::MODELLED, cfg!(debug_assertions)) {
    (true, _) => 3,
    (false, true) => 16,
    (false, false) => 32,
};
/// A drain takes about as much stack as this many destructors.
const DRAIN_DEPTH: u32 = if sync::MODELLED { 1 } else { 4 };
/// A flag in `Depth`, above any depth, so that one comparison tests for both.
const QUEUEING: u32 = 1 << 8;
/// A flag beside `QUEUEING`: the open queue is that of a drain which began at the depth limit.
const IN_DEEP_DRAIN: u32 = 1 << 9;

pub(crate) type Panic = Box<dyn Any + Send>;

lasting_local! {
    /// How many destructors and drains are on this thread's stack, up to `MAX_DEPTH`.
    Depth: u32 = 0
}
lasting_local! {
    /// Where the dead wait. It is valid while `Depth` has the `QUEUEING` flag.
    OpenQueue: *const DoomedQueue = ptr::null()
}
lasting_local! {
    /// The lists of the innermost drain that is running, or null.
    DrainBins: *const Bins = ptr::null()
}
lasting_local! {
    /// The first panic since the outermost destructor or drain began, from `Box::into_raw`.
    FirstPanic: *mut Panic = ptr::null_mut()
}

/// Runs a closure when the scope ends, by any way out.
pub(crate) struct OnExit<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnExit<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// A collection that dies one item at a time.
pub(super) trait Pieces: Send {
    /// Destroys one item, and never panics. False if none was left.
    fn destroy_next(&mut self) -> bool;
}

/// Something that nobody can reach any more, and that is yet to be destroyed.
pub(super) struct Doomed(Remains);

enum Remains {
    Object(HeaderPtr),
    Pieces(Box<dyn Pieces>),
}

impl Doomed {
    /// # Safety
    /// The caller must have released the object's last strong count.
    #[inline]
    pub(super) unsafe fn object(header: HeaderPtr) -> Self {
        Self(Remains::Object(header))
    }

    pub(super) fn pieces(pieces: Box<dyn Pieces>) -> Self {
        Self(Remains::Pieces(pieces))
    }

    /// Runs one destructor, and returns what is left.
    #[inline]
    fn step(self) -> Option<Self> {
        match self.0 {
            // SAFETY: `object` was given the value, and this consumes it.
            Remains::Object(header) => unsafe { (header.table().destroy)(header) },
            Remains::Pieces(mut pieces) => {
                if pieces.destroy_next() {
                    return Some(Self::pieces(pieces));
                }
                catching(|| drop(pieces));
            }
        }
        None
    }
}

/// Something dead that is destroyed, by the usual rules, when this is dropped.
pub(crate) struct Remnant(Option<Doomed>);

impl Drop for Remnant {
    fn drop(&mut self) {
        if let Some(doomed) = self.0.take() {
            destroy(doomed);
        }
    }
}

/// Drops `value`, and gives `keep` whatever dies with it, not yet destroyed.
pub(crate) fn dismantle<T>(value: T, keep: impl FnOnce(Vec<Remnant>)) {
    gathering_panics(|| {
        let queue: DoomedQueue = DoomedQueue::default();
        queue.collecting(|| catching(|| drop(value)));
        keep(queue.0.into_inner().into_iter().map(|doomed| Remnant(Some(doomed))).collect());
    });
}

/// The dead that wait their turn. Children go before their parent's siblings, so a tree needs room
/// for one path only, and it dies in the order that recursion would give.
#[derive(Default)]
pub(crate) struct DoomedQueue(RefCell<Vec<Doomed>>);

impl DoomedQueue {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    pub(crate) fn append(&mut self, other: &mut Self) {
        self.0.get_mut().append(other.0.get_mut());
    }

    /// Frees the room that a wide cascade needed, once it is over.
    pub(crate) fn shrink_if_empty(&mut self, keep: usize) {
        if self.0.get_mut().is_empty() {
            self.0.get_mut().shrink_to(keep);
        }
    }

    /// Destroys the next one. False if none was waiting. Call it under [`gathering_panics`].
    ///
    /// While this queue is [collecting](Self::collecting), that is exactly one destructor.
    #[inline]
    pub(crate) fn destroy_next(&self) -> bool {
        let Some(doomed) = self.0.borrow_mut().pop() else {
            return false;
        };
        if ptr::eq(OpenQueue::get(), self) {
            self.step(doomed)
        } else {
            destroy(doomed)
        }
        true
    }

    #[inline]
    fn step(&self, doomed: Doomed) {
        self.keeping_order(|| {
            if let Some(rest) = doomed.step() {
                self.0.borrow_mut().push(rest);
            }
        });
    }

    /// Runs `work`. Of what it adds, the first to come will be the first to go.
    #[inline]
    pub(crate) fn keeping_order<R>(&self, work: impl FnOnce() -> R) -> R {
        let before: usize = self.len();
        let result: R = work();
        self.0.borrow_mut()[before..].reverse();
        result
    }

    /// Runs `work`, during which whatever dies on this thread is put here instead.
    pub(crate) fn collecting<R>(&self, work: impl FnOnce() -> R) -> R {
        let (depth, outer): (u32, *const Self) = (Depth::get(), OpenQueue::get());
        let _restore = OnExit(|| {
            Depth::set(depth);
            OpenQueue::set(outer);
        });
        OpenQueue::set(self);
        Depth::set(depth | QUEUEING);
        work()
    }
}

/// Whether a destructor or a drain is running on this thread.
#[inline(always)]
pub(super) fn is_running() -> bool {
    Depth::get() != 0
}

/// Whether a destructor may run here without passing the depth limit.
#[inline(always)]
pub(super) fn has_room() -> bool {
    Depth::get() < MAX_DEPTH
}

/// Destroys it now if the stack and the budget allow, and otherwise queues it.
pub(super) fn destroy(doomed: Doomed) {
    match Depth::get() {
        // SAFETY: the flag is set only within `collecting`, which borrows the queue meanwhile.
        QUEUEING.. => unsafe { &*OpenQueue::get() }.0.borrow_mut().push(doomed),
        MAX_DEPTH => with_own_queue(|queue| queue.step(doomed)),
        _ => gathering_panics(|| {
            let mut rest: Option<Doomed> = Some(doomed);
            while let Some(doomed) = rest {
                rest = doomed.step();
            }
        }),
    }
}

/// Runs a drain's `release` at the depth limit, and destroys what dies of it before returning, so
/// that what those destructors autorelease finds the drain still running.
///
/// That takes stack, so it does not nest: a drain within this one leaves its dead to this one.
pub(super) fn finishing_deep(release: impl FnOnce()) {
    if Depth::get() & IN_DEEP_DRAIN != 0 {
        return release();
    }
    with_own_queue(|_| {
        // The depth is restored when the queue closes, which clears this.
        Depth::set(Depth::get() | IN_DEEP_DRAIN);
        release();
    });
}

/// Runs `start` with a new queue open, and then works through that until it is empty.
fn with_own_queue(start: impl FnOnce(&DoomedQueue)) {
    let queue: DoomedQueue = DoomedQueue::default();
    queue.collecting(|| {
        start(&queue);
        while queue.destroy_next() {}
    });
}

/// Runs `work` one level deeper. If this is the outermost level, the first panic that a destructor
/// raised meanwhile then resumes.
#[inline(always)]
pub(crate) fn gathering_panics<R>(work: impl FnOnce() -> R) -> R {
    deeper(1, work)
}

#[inline(always)]
pub(super) fn gathering_drain_panics<R>(work: impl FnOnce() -> R) -> R {
    deeper(DRAIN_DEPTH, work)
}

#[inline(always)]
fn deeper<R>(levels: u32, work: impl FnOnce() -> R) -> R {
    let depth: u32 = Depth::get();
    Depth::set(if depth < MAX_DEPTH { MAX_DEPTH.min(depth + levels) } else { depth });
    let _leave = OnExit(|| {
        Depth::set(depth);
        if depth == 0 && !FirstPanic::get().is_null() {
            resume_first_panic();
        }
    });
    work()
}

/// Runs `work`, and returns its destructors' first panic instead of resuming it.
pub(crate) fn returning_panic(work: impl FnOnce()) -> Option<Panic> {
    let outer: Option<Panic> = take_first_panic();
    let first: Option<Panic> = gathering_panics(|| {
        catching(work);
        take_first_panic()
    });
    if let Some(outer) = outer {
        // It was kept before any unwinding that is under way now, so it is still the first.
        set_first_panic(outer);
    }
    first
}

/// [`gathering_panics`] for a call that the user made, whose panic is theirs even in a destructor.
#[inline]
pub(crate) fn resuming_panics(work: impl FnOnce()) {
    if Depth::get() == 0 {
        gathering_panics(work);
    } else if let Some(payload) = returning_panic(work) {
        panic::resume_unwind(payload);
    }
}

/// Runs `work` as if no budget were queueing the dead, as far as the stack allows. A drain inside a
/// destructor is part of that destructor, and so is not interrupted.
#[inline]
pub(super) fn unqueued<R>(work: impl FnOnce() -> R) -> R {
    let depth: u32 = Depth::get();
    let _restore = OnExit(|| Depth::set(depth));
    if depth & !QUEUEING < MAX_DEPTH {
        Depth::set(depth & !QUEUEING);
    }
    work()
}

/// Runs a destructor, and keeps its panic for [`gathering_panics`].
#[inline(always)]
pub(crate) fn catching(destructor: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(destructor)) {
        keep_panic(payload);
    }
}

/// Keeps the panic, unless an earlier one is kept or is unwinding this thread.
#[cold]
pub(crate) fn keep_panic(payload: Panic) {
    if std::thread::panicking() || !FirstPanic::get().is_null() {
        discard(payload);
    } else {
        set_first_panic(payload);
    }
}

fn set_first_panic(payload: Panic) {
    FirstPanic::set(Box::into_raw(Box::new(payload)));
}

fn take_first_panic() -> Option<Panic> {
    let kept: NonNull<Panic> = NonNull::new(FirstPanic::get())?;
    FirstPanic::set(ptr::null_mut());
    // SAFETY: it came from `Box::into_raw` in `set_first_panic`, and has just been taken out.
    Some(*unsafe { Box::from_raw(kept.as_ptr()) })
}

#[cold]
fn resume_first_panic() {
    match take_first_panic() {
        Some(payload) if std::thread::panicking() => discard(payload),
        Some(payload) => panic::resume_unwind(payload),
        None => {}
    }
}

/// Drops a panic's payload, whose own destructor may panic too.
pub(crate) fn discard(payload: Panic) {
    if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(another);
    }
}

/// Runs `work`, during which the blocks of whatever dies on this thread go to `bins`.
#[inline]
pub(super) fn recycling_into<R>(bins: &Bins, work: impl FnOnce() -> R) -> R {
    let outer: *const Bins = DrainBins::get();
    let _restore = OnExit(|| DrainBins::set(outer));
    DrainBins::set(bins);
    work()
}

/// Gives a dead block to the running drain, or else to the allocator.
///
/// # Safety
/// The caller must own the block, which must be of `layout`.
#[inline(always)]
pub(super) unsafe fn recycle(block: NonNull<u8>, layout: BlockLayout) {
    // SAFETY: the caller's. `recycling_into` borrows the lists for as long as they are set.
    unsafe {
        match DrainBins::get().as_ref() {
            Some(bins) => bins.give(block, layout),
            None => sync::dealloc(block.as_ptr(), layout.whole),
        }
    }
}
