//! Destroys dead objects immediately, or through a queue when the stack is deep or a budget may run out.
//!
//! A thread has at most one *open* queue, in `ThreadState::queue`. The queue is a `Vec` that is popped from the end.
//! The entries that one destructor adds are reversed afterwards, so that they are destroyed in the order they died.
//!
//! For example, if the queue is `[b, a]`, then `a` is destroyed first. If its destructor drops `x` and then `y`, the
//! queue becomes `[b, y, x]`. So the order is `a`, `x`, `y`, `b`, as it would be with recursion.

use std::mem;

use super::depth::{QUEUEING, can_destroy_now, catching, depth, nested};
use crate::raw::header::HeaderPtr;
use crate::raw::panic::{OnExit, Panic, catch};
use crate::raw::thread::{self, Dead, IncrementalDrop};

/// Destroys the object now if the depth is below the limit and no queue is open. Otherwise the object goes through a
/// queue.
///
/// # Safety
/// The caller must have released the object's last strong count.
#[inline]
pub(in crate::raw) unsafe fn now_or_later(header: HeaderPtr) {
    // SAFETY: the caller owns the value, and the `destroy` function comes from the table of the value's own type.
    unsafe {
        if can_destroy_now() {
            nested(|| (header.table().destroy)(header));
        } else {
            enqueue_or_run(Dead::object(header));
        }
    }
}

/// Gives up a strong count of an object whose type is not known.
///
/// # Safety
/// The caller must own that count.
#[inline]
pub(in crate::raw) unsafe fn release(header: HeaderPtr) {
    // SAFETY: the count keeps the header alive until it is released, and whoever releases the last count owns the
    // value.
    unsafe {
        if header.counts().release() {
            now_or_later(header);
        }
    }
}

/// Like [`now_or_later`], but for a collection that is destroyed one item at a time.
pub(crate) fn incrementally(collection: Box<dyn IncrementalDrop>) {
    destroy(Dead::IncrementalDrop(collection));
}

/// Destroys all of `dead`, which is an object or a collection, now if the depth is below the limit and no queue is
/// open. Otherwise `dead` goes through a queue.
pub(super) fn destroy(dead: Dead) {
    if can_destroy_now() {
        return nested(|| {
            let mut rest: Option<Dead> = Some(dead);
            while let Some(dead) = rest {
                rest = run_one_destructor(dead);
            }
        });
    }
    enqueue_or_run(dead);
}

/// Adds `dead` to the open queue. If no queue is open, this opens one and runs it until it is empty.
#[inline(never)]
fn enqueue_or_run(dead: Dead) {
    if let Some(dead) = enqueue(dead) {
        nested(|| with_own_queue(|| run_one_in_order(dead)));
    }
}

/// Pushes `dead` onto the open queue, or returns it if no queue is open.
#[inline(always)]
fn enqueue(dead: Dead) -> Option<Dead> {
    thread::with(|thread| match &mut *thread.queue.borrow_mut() {
        Some(queue) => {
            queue.push(dead);
            None
        }
        None => Some(dead),
    })
}

/// Runs one destructor. Returns the rest of `dead` if it is a collection that may have more items.
#[inline]
fn run_one_destructor(dead: Dead) -> Option<Dead> {
    match dead {
        Dead::Object(object) => object.destroy(),
        Dead::IncrementalDrop(mut collection) => {
            if collection.destroy_next() {
                return Some(Dead::IncrementalDrop(collection));
            }
            catching(|| drop(collection));
        }
    }
    None
}

/// Runs one destructor of `dead`. Whatever that destructor queues is destroyed before the rest of `dead`.
#[inline]
pub(super) fn run_one_in_order(dead: Dead) {
    keeping_order(|| {
        if let Some(rest) = run_one_destructor(dead).and_then(enqueue) {
            destroy(rest);
        }
    });
}

/// The number of entries in the open queue, or 0 if no queue is open.
#[inline]
pub(crate) fn queued() -> usize {
    thread::with(|thread| thread.queue.borrow().as_ref().map_or(0, Vec::len))
}

/// Runs the next destructor in the open queue. Returns false if there was none.
#[inline]
pub(crate) fn destroy_next_queued() -> bool {
    let next: Option<Dead> = thread::with(|thread| thread.queue.borrow_mut().as_mut()?.pop());
    let Some(dead) = next else { return false };
    run_one_in_order(dead);
    true
}

/// Runs `work`, and then reverses the entries that it added to the open queue, so that the first added is the first
/// to be destroyed.
#[inline]
pub(crate) fn keeping_order<R>(work: impl FnOnce() -> R) -> R {
    let before: usize = queued();
    let result: R = work();
    thread::with(|thread| {
        if let Some(queue) = &mut *thread.queue.borrow_mut()
            && let Some(added) = queue.get_mut(before..)
        {
            added.reverse();
        }
    });
    result
}

/// Runs `work` with `queue` as the thread's open queue, or with no open queue if it is `None`. Afterwards, swaps
/// the previous queue back in, which leaves any remaining entries in `queue`.
pub(super) fn swapping_queue<R>(queue: &mut Option<Vec<Dead>>, work: impl FnOnce() -> R) -> R {
    // Swaps `queue` with the thread's, adds `change` to the number of `swapping_queue` calls that are running, and
    // returns that number.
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
        // If a queue is still open when the last call ends, fibers have finished their calls out of order. Nothing else
        // will close that queue, so close it and destroy its entries.
        if swap(queue, -1) == 0 && depth() & QUEUEING != 0 {
            let mut left_by_a_fiber: Option<Vec<Dead>> = None;
            swap(&mut left_by_a_fiber, 0);
            drop(left_by_a_fiber.map(DeadQueue));
        }
    });
    work()
}

/// Runs `start` with a new queue open, and then destroys that queue's entries until it is empty.
pub(super) fn with_own_queue(start: impl FnOnce()) {
    DeadQueue::default().collecting(|| {
        start();
        while destroy_next_queued() {}
    });
}

/// Dead objects that are waiting to be destroyed, with the next one at the end. An object's children are destroyed
/// before its siblings. So a tree is destroyed in the same order as it would be by recursion, and the queue holds only
/// the waiting children of the nodes on one path.
///
/// Iterating over the queue, or dropping it, passes each entry to `destroy`, which destroys or requeues it.
#[derive(Default)]
pub(crate) struct DeadQueue(pub(super) Vec<Dead>);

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
