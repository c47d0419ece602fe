//! How a drain runs its destructors, at any depth.

use std::marker::PhantomData;

use super::depth::{DEEP_DRAIN, DRAIN_DEPTH, MAX_DEPTH, QUEUEING, deeper, depth};
use super::queue::{DeadQueue, destroy, step_in_order, swapping_queue, with_own_queue};
use crate::raw::header::HeaderPtr;
use crate::raw::thread::Dead;

/// A drain that is running on this thread.
pub(crate) struct Drain {
    /// False if the stack is too deep to run destructors here.
    pub(in crate::raw) has_room: bool,
    /// Whether it leaves the dead to an open queue, rather than destroying them before it returns.
    is_queueing: bool,
    _this_thread: ThisThread,
}

/// It is neither `Send` nor `Copy`, so a `Drain` cannot leave the call that lent it.
struct ThisThread(PhantomData<*mut ()>);

impl Drain {
    /// A drain inside a destructor is part of that destructor, so no budget's queue interrupts it.
    #[inline]
    pub(crate) fn run(work: impl FnOnce(&Self)) {
        let has_room: bool = depth() & !QUEUEING < MAX_DEPTH;
        let run = || {
            deeper(DRAIN_DEPTH, || {
                work(&Self { has_room, is_queueing: false, _this_thread: ThisThread(PhantomData) })
            })
        };
        if has_room && depth() & QUEUEING != 0 {
            // A fiber may hand back another's queue, whose dead must not be lost.
            let mut queue: Option<Vec<Dead>> = None;
            swapping_queue(&mut queue, run);
            drop(queue.map(DeadQueue));
        } else {
            run();
        }
    }

    /// A drain that treats each object as a dropped `Ref` does, so that a budget can stop between any two.
    pub(in crate::raw) fn queueing() -> Self {
        Self { has_room: false, is_queueing: true, _this_thread: ThisThread(PhantomData) }
    }

    /// Destroys an object whose last count the drain has just released.
    ///
    /// At the depth limit it is still gone on return, so that what its destructors autorelease finds
    /// the drain running. That takes stack, so a drain within that one leaves its dead to that one.
    ///
    /// # Safety
    /// The caller must have released the object's last strong count.
    #[inline]
    pub(in crate::raw) unsafe fn destroy(&self, header: HeaderPtr) {
        // SAFETY: the caller owns the value, and the function is that of its own type.
        unsafe {
            if self.has_room {
                (header.table().destroy)(header);
            } else if self.is_queueing || depth() & !QUEUEING >= DEEP_DRAIN {
                destroy(Dead::object(header));
            } else {
                deeper(DEEP_DRAIN, || with_own_queue(|| step_in_order(Dead::object(header))));
            }
        }
    }
}
