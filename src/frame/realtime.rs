//! Retiring from a thread that may neither wait nor call the allocator.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::manager::PoolManager;
use crate::raw::{Producer, Ref};

/// Lets a real-time thread, such as an audio callback, let go of objects.
///
/// Dropping a [`Ref`] may run a destructor and call the allocator. [`try_retire`](Self::try_retire)
/// does neither, and takes no lock: it puts the count in a ring, which each barrier and
/// [`flush`](PoolManager::flush) empties as it closes its frame, even after this handle has gone.
///
/// Make it and drop it on an ordinary thread, since those may allocate and free. It does not keep its
/// manager alive. Once that is gone nothing empties the ring, and its counts go with the handle.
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
    /// A handle that can retire exactly `capacity` objects between one barrier and the next.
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
    /// Gives the count back if the ring is full. Keep it, and try again after a barrier.
    #[inline]
    pub fn try_retire<T: ?Sized>(&mut self, object: Ref<T>) -> Result<(), Ref<T>> {
        self.0.try_push(object)
    }

    /// How many objects it takes between barriers.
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
