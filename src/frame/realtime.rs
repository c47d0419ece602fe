//! `RealtimeHandle`, which retires counts from a thread that may neither wait nor call the allocator. It wraps the
//! producer's end of a ring buffer, which each barrier empties.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::manager::PoolManager;
use crate::raw::{Producer, Ref};

/// A handle through which a real-time thread, such as an audio callback, can give up a `Ref` and leave a barrier to
/// release it.
///
/// Dropping a [`Ref`] may run a destructor and call the allocator. [`try_retire`](Self::try_retire) does neither, and
/// takes no lock: it puts the count in a ring buffer. Every barrier, including [`flush`](PoolManager::flush), empties
/// the buffer when it closes a frame, even if the handle has been dropped since.
///
/// Create and drop the handle on an ordinary thread, since both may call the allocator. The handle does not keep its
/// manager alive. Once the manager has shut down, nothing empties the buffer, and the counts in it are released when
/// the handle is dropped.
///
/// ```
/// use ebbpool::{PoolManager, Ref};
///
/// let manager = PoolManager::new();
/// let (mut mixer, clip) = (manager.realtime(1), Ref::new([0.0_f32; 64]));
/// std::thread::spawn(move || {
///     assert!(mixer.try_retire(clip.clone()).is_ok());
///     assert!(mixer.try_retire(clip).is_err()); // full until the next barrier
/// })
/// .join()
/// .unwrap();
/// assert_eq!(manager.end_frame().released, 1);
/// ```
pub struct RealtimeHandle(Producer);

impl UnwindSafe for RealtimeHandle {}
impl RefUnwindSafe for RealtimeHandle {}

impl PoolManager {
    /// Creates a handle that can retire exactly `capacity` objects between one barrier and the next.
    #[must_use]
    pub fn realtime(&self, capacity: usize) -> RealtimeHandle {
        RealtimeHandle(self.epochs().realtime(capacity))
    }
}

impl RealtimeHandle {
    /// [Retires](PoolManager::retire) this count. It never waits, allocates or runs a destructor,
    /// even on a thread's first call.
    ///
    /// # Errors
    /// Gives the `Ref` back if the handle's buffer is full. Keep it, and try again after a barrier.
    #[inline]
    pub fn try_retire<T: ?Sized>(&mut self, object: Ref<T>) -> Result<(), Ref<T>> {
        self.0.try_push(object)
    }

    /// Returns how many objects this handle can retire between one barrier and the next.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl fmt::Debug for RealtimeHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RealtimeHandle")
            .field("capacity", &self.capacity())
            .finish_non_exhaustive()
    }
}
