//! Destruction in bounded stack space, with panics held back until it is over.
//!
//! Each thread counts the destructors on its stack. Below [`MAX_DEPTH`] a dead object is destroyed
//! on the spot. The one at `MAX_DEPTH` opens a queue, where all that dies beneath it waits, and
//! works through that in a loop. A budgeted drain opens such a queue from the start, so that it can
//! stop between any two destructors.
//!
//! No panic leaves a nested destructor, since a second one in its parent would abort the process.
//! The first is kept, and resumes when the outermost destructor or drain is done.
//!
//! Fibers may suspend these calls and finish them in any order. So depths are added and subtracted,
//! never saved and restored, and whichever call closes the last queue destroys what others left.

use std::marker::PhantomData;
use std::mem;

use super::header::{HeaderPtr, ObjectLayout};
use super::heap::poison;
use super::panic::{OnExit, Panic, catch};
use super::thread::{self, Dead, Pieces, ThreadState};
use crate::sync;

/// It must fit a stack of 64 KiB, and a debug build's frames are several times as large.
const MAX_DEPTH: u32 = match (sync::MODELLED, cfg!(debug_assertions)) {
    (true, _) => 3,
    (false, true) => 16,
    (false, false) => 32,
};
/// A drain takes about as much stack as this many destructors.
const DRAIN_DEPTH: u32 = if sync::MODELLED { 1 } else { 4 };
/// What a drain that began at the limit adds to the depth, so that drains within it can tell.
const DEEP_DRAIN: u32 = 1 << 20;
/// Set in the depth while a queue is open, so that one comparison tests for both.
const QUEUEING: u32 = 1 << 31;

#[inline(always)]
fn depth() -> u32 {
    thread::with(|thread| thread.depth.get())
}

/// Whether a destructor or a drain is running on this thread.
#[inline(always)]
pub(super) fn is_running() -> bool {
    depth() != 0
}

/// Whether what dies here may be destroyed on the spot.
#[inline(always)]
pub(super) fn has_room() -> bool {
    depth() < MAX_DEPTH
}

/// Runs `work` one level deeper. If this is the outermost level, the first panic that was
/// [kept](catching) meanwhile then resumes.
#[inline(always)]
pub(crate) fn nested<R>(work: impl FnOnce() -> R) -> R {
    deeper(1, work)
}

#[inline(always)]
fn deeper<R>(levels: u32, work: impl FnOnce() -> R) -> R {
    thread::with(|thread| thread.depth.set(thread.depth.get() + levels));
    let _leave = OnExit(|| {
        let leave = |thread: &ThreadState| -> bool {
            thread.depth.set(thread.depth.get().saturating_sub(levels));
            thread.has_loose_ends.get() && thread.depth.get() == 0
        };
        if thread::with(leave) {
            tie_loose_ends();
        }
    });
    work()
}

#[cold]
fn tie_loose_ends() {
    flush_unpins();
    thread::with(|thread| thread.has_loose_ends.set(false));
    if let Some(panic) = thread::with(|thread| thread.first_panic.take()) {
        panic.resume();
    }
}

/// Runs a destructor, and keeps its panic. Call it within [`nested`].
#[inline(always)]
pub(crate) fn catching(destructor: impl FnOnce()) {
    if let Err(panic) = catch(destructor) {
        keep_panic(panic);
    }
}

/// Keeps the panic, unless an earlier one is kept or is unwinding this thread.
#[cold]
pub(crate) fn keep_panic(panic: Panic) {
    if !std::thread::panicking() {
        let later: Option<Panic> =
            replace_first_panic(Some(panic)).and_then(|earlier| replace_first_panic(Some(earlier)));
        drop(later);
    }
}

fn replace_first_panic(panic: Option<Panic>) -> Option<Panic> {
    thread::with(|thread| {
        thread.has_loose_ends.set(true);
        thread.first_panic.replace(panic)
    })
}

/// Runs `work`, and returns its first panic, or its destructors', instead of resuming it.
pub(crate) fn returning_panic(work: impl FnOnce()) -> Option<Panic> {
    nested(|| {
        let outer: Option<Panic> = replace_first_panic(None);
        catching(work);
        replace_first_panic(outer)
    })
}

/// [`nested`] for a call that the user made, whose panic is theirs even in a destructor.
#[inline]
pub(crate) fn resuming_panic(work: impl FnOnce()) {
    if !is_running() {
        nested(work);
    } else if let Some(panic) = returning_panic(work) {
        panic.resume();
    }
}

/// Destroys it now if the stack and the budget allow, and otherwise queues it.
///
/// # Safety
/// The caller must have released the object's last strong count.
pub(super) unsafe fn object(header: HeaderPtr) {
    destroy(Dead::Object(header));
}

/// As [`object`], for a collection.
pub(crate) fn pieces(pieces: Box<dyn Pieces>) {
    destroy(Dead::Pieces(pieces));
}

fn destroy(dead: Dead) {
    if has_room() {
        return nested(|| {
            let mut rest: Option<Dead> = Some(dead);
            while let Some(dead) = rest {
                rest = step(dead);
            }
        });
    }
    if let Some(dead) = enqueue(dead) {
        nested(|| with_own_queue(|| step_in_order(dead)));
    }
}

/// Gives it back if no queue is open.
fn enqueue(dead: Dead) -> Option<Dead> {
    thread::with(|thread| match &mut *thread.queue.borrow_mut() {
        Some(queue) => {
            queue.push(dead);
            None
        }
        None => Some(dead),
    })
}

/// Runs one destructor, and returns what is left.
#[inline]
fn step(dead: Dead) -> Option<Dead> {
    match dead {
        // SAFETY: a `Dead` owns the value, and this consumes it.
        Dead::Object(header) => unsafe { (header.table().destroy)(header) },
        Dead::Pieces(mut pieces) => {
            if pieces.destroy_next() {
                return Some(Dead::Pieces(pieces));
            }
            catching(|| drop(pieces));
        }
    }
    None
}

#[inline]
fn step_in_order(dead: Dead) {
    keeping_order(|| {
        if let Some(rest) = step(dead).and_then(enqueue) {
            destroy(rest);
        }
    });
}

/// How many wait in the open queue.
#[inline]
pub(crate) fn queued() -> usize {
    thread::with(|thread| thread.queue.borrow().as_ref().map_or(0, Vec::len))
}

/// Runs the next destructor of the open queue. False if none was waiting.
#[inline]
pub(crate) fn destroy_next_queued() -> bool {
    thread::with(|thread| thread.queue.borrow_mut().as_mut()?.pop()).map(step_in_order).is_some()
}

/// Runs `work`. Of what it adds to the open queue, the first to come will be the first to go.
#[inline]
pub(crate) fn keeping_order<R>(work: impl FnOnce() -> R) -> R {
    let before: usize = queued();
    let result: R = work();
    thread::with(|thread| {
        thread.queue.borrow_mut().as_mut()?.get_mut(before..).map(<[_]>::reverse)
    });
    result
}

/// Runs `work` with `queue` as the thread's, or with none, and then takes back what is in it.
fn swapping_queue<R>(queue: &mut Option<Vec<Dead>>, work: impl FnOnce() -> R) -> R {
    let swap = |queue: &mut Option<Vec<Dead>>, change: i32| -> u32 {
        thread::with(|thread| {
            let flag: u32 = if queue.is_some() { QUEUEING } else { 0 };
            thread.depth.set(thread.depth.get() & !QUEUEING | flag);
            mem::swap(queue, &mut thread.queue.borrow_mut());
            thread.open_queues.set(thread.open_queues.get().saturating_add_signed(change));
            thread.open_queues.get()
        })
    };
    swap(queue, 1);
    let _close = OnExit(|| {
        if swap(queue, -1) == 0 && depth() & QUEUEING != 0 {
            let mut left_by_a_fiber: Option<Vec<Dead>> = None;
            swap(&mut left_by_a_fiber, 0);
            drop(left_by_a_fiber.map(DeadQueue));
        }
    });
    work()
}

/// Runs `start` with a new queue open, and then works through that until it is empty.
fn with_own_queue(start: impl FnOnce()) {
    DeadQueue::default().collecting(|| {
        start();
        while destroy_next_queued() {}
    });
}

/// The dead that wait their turn, with the next at the end. Children go before their parent's
/// siblings, so a tree needs room for one path only, and it dies in the order that recursion gives.
///
/// Iterating destroys them one by one, by the usual rules, and so does dropping it.
#[derive(Default)]
pub(crate) struct DeadQueue(Vec<Dead>);

impl DeadQueue {
    /// Runs `work` with this as the open queue, so that whatever dies on this thread is put here.
    pub(crate) fn collecting<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let mut queue: Option<Vec<Dead>> = Some(mem::take(&mut self.0));
        let result: Result<R, Panic> = catch(|| swapping_queue(&mut queue, work));
        self.0 = queue.unwrap_or_default();
        result.unwrap_or_else(Panic::rethrow)
    }

    pub(crate) fn append(&mut self, other: &mut Self) {
        if self.0.is_empty() && self.0.capacity() < other.0.capacity() {
            mem::swap(self, other);
        }
        self.0.append(&mut other.0);
    }

    pub(crate) fn shrink_to(&mut self, capacity: usize) {
        self.0.shrink_to(capacity);
    }
}

impl Iterator for DeadQueue {
    type Item = ();

    fn next(&mut self) -> Option<()> {
        self.0.pop().map(destroy)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl ExactSizeIterator for DeadQueue {}

impl Drop for DeadQueue {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_empty() {
            nested(|| self.for_each(drop));
        }
    }
}

/// A drain that is running on this thread.
pub(crate) struct Drain {
    /// False if the stack is too deep to run destructors here.
    pub(super) has_room: bool,
    this_thread: PhantomData<*mut ()>,
}

impl Drain {
    /// A drain inside a destructor is part of that destructor, so no budget's queue interrupts it.
    #[inline]
    pub(crate) fn run(work: impl FnOnce(&Self)) {
        let has_room: bool = depth() & !QUEUEING < MAX_DEPTH;
        let run = || deeper(DRAIN_DEPTH, || work(&Self { has_room, this_thread: PhantomData }));
        if has_room && depth() & QUEUEING != 0 {
            // A fiber may hand back another's queue, whose dead must not be lost.
            let mut queue: Option<Vec<Dead>> = None;
            swapping_queue(&mut queue, run);
            drop(queue.map(DeadQueue));
        } else {
            run();
        }
    }

    /// Destroys an object whose last count the drain has just released.
    ///
    /// At the depth limit it is still gone on return, so that what its destructors autorelease finds
    /// the drain running. That takes stack, so a drain within that one leaves its dead to that one.
    ///
    /// # Safety
    /// The caller must have released the object's last strong count.
    #[inline]
    pub(super) unsafe fn destroy(&self, header: HeaderPtr) {
        if self.has_room {
            // SAFETY: the caller owns the value, and the function is that of its own type.
            unsafe { (header.table().destroy)(header) }
        } else if depth() & !QUEUEING >= DEEP_DRAIN {
            destroy(Dead::Object(header));
        } else {
            deeper(DEEP_DRAIN, || with_own_queue(|| step_in_order(Dead::Object(header))));
        }
    }
}

/// Gives up a weak count, and frees the object's memory if that was its last count.
///
/// # Safety
/// The caller must own that count, and `layout` must give this object's.
#[inline(always)]
pub(super) unsafe fn release_weak(header: HeaderPtr, layout: impl FnOnce() -> ObjectLayout) {
    // SAFETY: the count keeps the header until it is released, and the last one owns the memory.
    unsafe {
        if !header.counts().release_weak() {
            return;
        }
        if header.table().is_in_page {
            unpin(header, layout())
        } else {
            layout().deallocate(header)
        }
    }
}

/// Within a destructor or a drain, neighbours are likely to follow, so the write is put off.
///
/// # Safety
/// The object must be in a page, of this layout, and have no count left. Its pool pinned it before
/// letting go of its count, or never had one.
#[inline(always)]
unsafe fn unpin(header: HeaderPtr, layout: ObjectLayout) {
    poison::forbid(header.start().wrapping_sub(layout.prefix), layout.unpadded_size());
    // SAFETY: it was pinned, and only its last count gets here.
    thread::with(|thread| unsafe {
        if !thread.unpins.try_add(header, layout) {
            thread.unpins.add(header, layout);
            if thread.depth.get() == 0 { flush_unpins() } else { thread.has_loose_ends.set(true) }
        }
    });
}

/// Writes the unpins that were put off, so that their pages can be seen to be empty.
#[inline(never)]
pub(crate) fn flush_unpins() {
    thread::with(|thread| thread.unpins.flush());
}
