//! Decides whether a drain runs each destructor immediately or through a dead queue, according to the stack depth.

use std::marker::PhantomData;

use super::depth::{DEEP_DRAIN, DRAIN_DEPTH, MAX_DEPTH, QUEUEING, deeper, depth};
use super::queue::{DeadQueue, destroy, run_one_in_order, swapping_queue, with_own_queue};
use crate::raw::header::HeaderPtr;
use crate::raw::thread::Dead;

/// How a drain that is running on this thread destroys dead objects. It holds no counts: the code that releases a
/// pool's counts borrows a `Drain`, and destroys objects as the `Drain` directs.
pub(crate) struct Drain {
    /// Whether the drain calls destructors itself. It is false if the stack is too deep, or if `is_queueing` is set. A
    /// budget alone does not make it false.
    pub(in crate::raw) destroys_directly: bool,
    /// Whether the drain leaves dead objects in an open queue, rather than destroying them before it returns. Only
    /// `Drain::queueing` sets this. It is not the `QUEUEING` flag, which says only that the thread has a queue open.
    is_queueing: bool,
    _this_thread: ThisThread,
}

/// A marker that is neither `Send` nor `Copy`, so that a `Drain` cannot escape the call that lent it.
struct ThisThread(PhantomData<*mut ()>);

impl Drain {
    /// Runs `work` as a drain.
    ///
    /// A destructor may start a drain, for example by dropping a guard, while an outer drain with a budget has a queue
    /// open. The inner drain is part of that destructor, so the budget must not interrupt it. If the stack has room,
    /// any open queue is therefore set aside while `work` runs.
    #[inline]
    pub(crate) fn run(work: impl FnOnce(&Self)) {
        let has_stack_space: bool = (depth() & !QUEUEING) < MAX_DEPTH;
        let run = || {
            deeper(DRAIN_DEPTH, || {
                work(&Self {
                    destroys_directly: has_stack_space,
                    is_queueing: false,
                    _this_thread: ThisThread(PhantomData),
                })
            })
        };

        if has_stack_space && depth() & QUEUEING != 0 {
            // With fibers, the swap may return another fiber's queue. The objects in it must still be destroyed.
            let mut queue: Option<Vec<Dead>> = None;
            swapping_queue(&mut queue, run);
            drop(queue.map(DeadQueue));
        } else {
            run();
        }
    }

    /// Returns a drain that destroys or queues each object as dropping a `Ref` would, so that a budget can stop between
    /// any two objects. It is for a `SharedPool` that was dropped at the depth limit or while a queue was open. A
    /// barrier uses `run` instead, even if it has a budget.
    pub(in crate::raw) fn queueing() -> Self {
        Self { destroys_directly: false, is_queueing: true, _this_thread: ThisThread(PhantomData) }
    }

    /// Destroys an object whose last count the drain has just released.
    ///
    /// Unless the drain is queueing, the object is destroyed before this returns, even at the depth limit, so that the
    /// drain is still running when the destructors autorelease anything. That uses stack beyond the limit, so only the
    /// outermost drain at the limit does it, and adds `DEEP_DRAIN` to the depth meanwhile. A drain nested inside that
    /// drain queues its dead objects, and the outer drain destroys them.
    ///
    /// # Safety
    /// The caller must have released the object's last strong count.
    #[inline]
    pub(in crate::raw) unsafe fn destroy(&self, header: HeaderPtr) {
        // SAFETY: the caller owns the value, and the `destroy` function comes from the table of the value's own
        // type.
        unsafe {
            if self.destroys_directly {
                (header.table().destroy)(header);
            } else if self.is_queueing || depth() & !QUEUEING >= DEEP_DRAIN {
                destroy(Dead::object(header));
            } else {
                deeper(DEEP_DRAIN, || with_own_queue(|| run_one_in_order(Dead::object(header))));
            }
        }
    }
}
