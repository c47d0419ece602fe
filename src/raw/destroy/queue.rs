//! Destroying the dead on the spot, or from a queue when the stack is deep or a budget may run out.

use std::mem;

use super::depth::{QUEUEING, catching, depth, has_room, nested};
use crate::raw::header::HeaderPtr;
use crate::raw::panic::{OnExit, Panic, catch};
use crate::raw::thread::{self, Dead, Pieces};

/// Destroys it now if the stack and the budget allow, and otherwise queues it.
///
/// # Safety
/// The caller must have released the object's last strong count.
#[inline]
pub(in crate::raw) unsafe fn object(header: HeaderPtr) {
    // SAFETY: the caller owns the value, and the function is that of the value's own type.
    unsafe {
        if has_room() {
            nested(|| (header.table().destroy)(header));
        } else {
            queue_up(Dead::object(header));
        }
    }
}

/// Gives up a strong count of an object whose type is not known.
///
/// # Safety
/// The caller must own that count.
#[inline]
pub(in crate::raw) unsafe fn release(header: HeaderPtr) {
    // SAFETY: the count keeps the header until it is released, and the last one owns the value.
    unsafe {
        if header.counts().release() {
            object(header);
        }
    }
}

/// As [`object`], for a collection.
pub(crate) fn pieces(pieces: Box<dyn Pieces>) {
    destroy(Dead::Pieces(pieces));
}

pub(super) fn destroy(dead: Dead) {
    if has_room() {
        return nested(|| {
            let mut rest: Option<Dead> = Some(dead);
            while let Some(dead) = rest {
                rest = step(dead);
            }
        });
    }
    queue_up(dead);
}

/// Adds it to the open queue. If no queue is open, this opens one and works through it.
#[inline(never)]
fn queue_up(dead: Dead) {
    if let Some(dead) = enqueue(dead) {
        nested(|| with_own_queue(|| step_in_order(dead)));
    }
}

/// Gives it back if no queue is open.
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

/// Runs one destructor, and returns what is left.
#[inline]
fn step(dead: Dead) -> Option<Dead> {
    match dead {
        Dead::Object(object) => object.destroy(),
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
pub(super) fn step_in_order(dead: Dead) {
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
pub(super) fn swapping_queue<R>(queue: &mut Option<Vec<Dead>>, work: impl FnOnce() -> R) -> R {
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
pub(super) fn with_own_queue(start: impl FnOnce()) {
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
