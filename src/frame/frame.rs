//! `Frame`: a hold on one frame, and the way to the calling thread's pool for it.

use std::fmt;
use std::panic::Location;
use std::ptr::{self, NonNull};

use super::barrier::{self, Kind};
use super::manager::PoolManager;
use super::report::{FrameReport, Straggler};
use super::shared::{Shared, State};
use crate::object::tracking::{self, Origin};
use crate::object::{BlockLayout, Borrowed, Ref};
use crate::pool::{OwnedPool, Pool};
use crate::sync::{MutexGuard, lasting_local};

/// A frame's id, and this thread's pool for it. Ids are never reused, so a stale pair never matches.
type Remembered = (u64, *const Pool);

const NOTHING: Remembered = (0, ptr::null());

lasting_local!(Last: Remembered = NOTHING);
lasting_local! {
    /// The pairs before the last, so that a thread can work in a few frames at once with no lock.
    Earlier: [Remembered; 3] = [NOTHING; 3]
}

/// A hold on one frame. While any exists, nothing in that frame's pools is released, nor anything
/// that is retired from that frame on.
///
/// Share it by reference with scoped threads and rayon. Clone it for a thread that is not scoped:
/// the barrier waits until each clone is dropped. Keep one until a GPU fence to keep the frame's
/// objects for the GPU.
///
/// **Never put a `Frame` inside anything pooled, retired, deferred or in a slot.** It would wait
/// for itself, and stop all retirement. Send a draw list and its frame by channel instead.
///
/// ```
/// let manager = ebbpool::PoolManager::new();
/// let frame = manager.enter();
/// let worker = std::thread::spawn({
///     let frame = frame.clone();
///     move || assert_eq!(*frame.create(2), 2)
/// });
/// frame.create(1);
/// assert_eq!(frame.end().released, 2); // after waiting for the worker's hold
/// worker.join().unwrap();
/// ```
#[must_use = "dropping a frame lets go of it; `end` also runs the barrier"]
pub struct Frame {
    pub(super) id: u64,
    pub(super) stamp: u64,
    hold: Hold,
    manager: PoolManager,
}

pub(super) struct Hold {
    pub(super) number: u64,
    /// `None` once it has been let go, which only the frame's `end` or drop does.
    ticket: Option<usize>,
}

impl Hold {
    pub(super) fn let_go(&mut self, shared: &Shared, state: &mut State) {
        if self.ticket.take().is_some_and(|ticket| state.ledger.let_go(self.number, ticket)) {
            shared.wake(state);
        }
    }
}

impl Frame {
    /// A hold on the frame of `original`, or else on the open one.
    #[track_caller]
    pub(super) fn hold(manager: &PoolManager, original: Option<&Self>) -> Self {
        let (location, thread) = (Location::caller(), std::thread::current());
        let shared: &Shared = manager.shared();
        let mut state: MutexGuard<'_, State> = shared.lock();
        let (id, number): (u64, u64) = match original {
            Some(original) => (original.id, original.number()),
            None => (state.ledger.open.id, state.ledger.open.number),
        };
        let ticket: usize = state.ledger.hold(Straggler { frame: number, location, thread });
        drop(state);
        tracking::note_frame(number);
        Self {
            id,
            stamp: shared.lane.stamp(number),
            hold: Hold { number, ticket: Some(ticket) },
            manager: manager.clone(),
        }
    }

    /// Its number. Each manager counts its frames from 0.
    #[inline]
    #[must_use]
    pub fn number(&self) -> u64 {
        self.hold.number
    }

    /// The manager that it belongs to.
    #[must_use]
    pub fn manager(&self) -> &PoolManager {
        &self.manager
    }

    /// The calling thread's pool for this frame. It belongs to the frame, and outlives the thread.
    #[inline(always)]
    #[must_use]
    pub fn pool(&self) -> &Pool {
        self.last_pool().unwrap_or_else(|| self.find_pool())
    }

    #[inline(always)]
    fn last_pool(&self) -> Option<&Pool> {
        let (id, pool): Remembered = Last::get();
        // SAFETY: `find_pool` stored this frame's pool for this thread along with the id.
        (id == self.id).then(|| unsafe { &*pool })
    }

    #[cold]
    #[inline(never)]
    fn find_pool(&self) -> &Pool {
        let mut earlier: [Remembered; 3] = Earlier::get();
        let place: Option<usize> = earlier.iter().position(|&(id, _)| id == self.id);
        let pool: *const Pool = place.map_or_else(|| self.borrow_pool(), |place| earlier[place].1);
        earlier[..=place.unwrap_or(2)].rotate_right(1);
        earlier[0] = Last::get();
        Earlier::set(earlier);
        Last::set((self.id, pool));
        tracking::note_frame(self.number());
        // SAFETY: the ledger lends a frame's pool to one thread id, and takes it back only when the
        // frame has no hold. The result borrows this hold, and cannot leave this thread.
        unsafe { &*pool }
    }

    fn borrow_pool(&self) -> *const Pool {
        let shared: &Shared = self.manager.shared();
        let prepare = |idle: Option<OwnedPool>| -> OwnedPool {
            let mut pool: OwnedPool =
                idle.unwrap_or_else(|| OwnedPool::new(shared.depot.clone(), shared.gauge.clone()));
            pool.set_origin(Origin::in_frame(shared.id, self.number()));
            pool
        };
        let padded = shared.lock().ledger.pool(self.number(), prepare).as_ptr();
        // SAFETY: as in `find_pool`.
        let pool: &Pool = unsafe { padded.as_ref() };
        pool
    }

    /// [`Pool::create`], in the calling thread's pool.
    #[inline(always)]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create<T: Send + Sync + 'static>(&self, value: T) -> Borrowed<'_, T> {
        // One cold call for both misses, so that the value can be built straight into its block.
        let at_hand = self.last_pool().and_then(|pool| Some((pool, pool.block_at_hand::<T>()?)));
        let (pool, block): (&Pool, NonNull<u8>) = match at_hand {
            Some(found) => found,
            None => self.prepare(const { &BlockLayout::of::<T>() }),
        };
        // SAFETY: the block has just come from this pool, for a `T`.
        unsafe { pool.create_in(block, value) }
    }

    #[cold]
    #[inline(never)]
    fn prepare(&self, layout: &BlockLayout) -> (&Pool, NonNull<u8>) {
        let pool: &Pool = self.pool();
        (pool, pool.prepare(layout))
    }

    /// [`Pool::try_create`], in the calling thread's pool.
    ///
    /// # Errors
    /// Whatever `init` returns.
    #[inline]
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn try_create<T: Send + Sync + 'static, E>(
        &self,
        init: impl FnOnce() -> Result<T, E>,
    ) -> Result<Borrowed<'_, T>, E> {
        self.pool().try_create(init)
    }

    /// [`Pool::create_slice`], in the calling thread's pool.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_slice<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Borrowed<'_, [T]> {
        self.pool().create_slice(items)
    }

    /// [`Pool::create_str`], in the calling thread's pool.
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_str(&self, text: &str) -> Borrowed<'_, str> {
        self.pool().create_str(text)
    }

    /// [`Pool::create_fmt`], in the calling thread's pool.
    ///
    /// ```
    /// let frame = ebbpool::PoolManager::new().enter();
    /// let unit = frame.create_str("fps");
    /// let rates = frame.create_slice([30, *frame.try_create(|| "60".parse())?]);
    /// assert_eq!(&*frame.create_fmt(format_args!("{rates:?} {unit}")), "[30, 60] fps");
    /// assert_eq!(frame.end().released, 4);
    /// # Ok::<(), std::num::ParseIntError>(())
    /// ```
    #[cfg_attr(feature = "leak-detection", track_caller)]
    pub fn create_fmt(&self, text: fmt::Arguments<'_>) -> Borrowed<'_, str> {
        self.pool().create_fmt(text)
    }

    /// [`Pool::autorelease`], in the calling thread's pool.
    #[inline]
    pub fn autorelease<T: ?Sized>(&self, object: Ref<T>) -> Borrowed<'_, T> {
        self.pool().autorelease(object)
    }

    /// Lets go, and runs [the barrier](PoolManager::end_frame) if this frame is still open.
    ///
    /// So when several threads end one frame, one of them runs its barrier, and the others drain
    /// nothing. Each destroys the [`ThreadBound`](crate::ThreadBound) values sent home to it.
    ///
    /// # Panics
    /// If a destructor panics, the rest is released first, and then that panic resumes.
    pub fn end(mut self) -> FrameReport {
        barrier::run(self.manager.shared(), Kind::EndFrame, Some(&mut self.hold))
    }
}

impl Clone for Frame {
    /// Another hold on the same frame.
    #[track_caller]
    fn clone(&self) -> Self {
        Self::hold(&self.manager, Some(self))
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        if self.hold.ticket.is_some() {
            let shared: &Shared = self.manager.shared();
            self.hold.let_go(shared, &mut shared.lock());
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Frame").field("number", &self.number()).finish_non_exhaustive()
    }
}
