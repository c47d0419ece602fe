//! The reports that a barrier returns, and a manager's running totals.

use std::fmt;
use std::panic::Location;
use std::thread::Thread;
use std::time::Duration;

use crate::raw::{BatchSource, HoldSite, Tally};

/// What one call to a barrier did.
///
/// ```
/// let manager = ebbpool::PoolManager::new();
/// let frame = manager.enter();
/// frame.create([0_u8; 48]);
/// let report = frame.end();
/// assert_eq!((report.frame, report.closed, report.released), (0, true, 1));
/// assert_eq!(report.released_bytes, 64); // with the header
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FrameReport {
    /// The last frame that this call closed. If it closed none, this is the frame on which `Frame::end` was called, or
    /// else the open frame.
    pub frame: u64,
    /// Whether this call closed a frame. It is false if `Frame::end` found its frame already closed, or if the call was
    /// made during a drain on the same thread. Such a call drains no pool.
    pub closed: bool,
    /// If this call was a `Frame::end` that found its frame already closed by another [`Frame::end`](crate::Frame::end)
    /// call, the source location of that other call. It may be `None` if the frame was no longer held by then.
    pub closed_at: Option<&'static Location<'static>>,
    /// The number of pooled, autoreleased and retired references that this call released. An object that has other
    /// references is counted, but not destroyed.
    pub released: usize,
    /// The size of the released objects in bytes, including their headers, and excluding memory that their values own
    /// elsewhere.
    pub released_bytes: usize,
    /// The number of this thread's [`ThreadBound`](crate::ThreadBound) values that other threads had dropped, and that
    /// this call destroyed.
    pub collected_thread_bound: usize,
    /// The number of releases and destructions that are ready but not done, because a budget postponed them or another
    /// thread is draining. Pools that wait for a held frame are not included. A partly destroyed
    /// [`Piecemeal`](crate::Piecemeal) counts as one. So does each `ThreadBound` of this thread that the budget
    /// postponed.
    pub backlog: usize,
    /// The number of counts that were retired in closed frames, and that a hold still keeps from being released.
    pub held_back: usize,
    /// The holds that have outlasted the `barrier_timeout`, oldest frame first. At most 100 are listed.
    pub stragglers: Vec<Straggler>,
    /// The time spent waiting, for holds and for another drain.
    pub wait_time: Duration,
    /// The time spent draining.
    pub drain_time: Duration,
    /// What was released, pool by pool. A frame's autoreleased references are listed as if they were one pool, and so
    /// are its retired references.
    pub pools: Vec<PoolReport>,
    /// Whether this call was allowed more time than the drain budget, because garbage had been arriving faster than
    /// barriers cleared it.
    pub stretched: bool,
    /// The size of the empty pages and the unused scratch memory that the manager keeps for reuse, as of its last
    /// drain.
    pub spare_bytes: usize,
    /// The largest number of counts that any one barrier of this manager has found waiting to be released.
    pub high_water: usize,
}

impl FrameReport {
    #[inline]
    pub(super) fn add_pool(&mut self, frame: u64, source: BatchSource<'_>, released: Tally) {
        if released.objects > 0 {
            self.released += released.objects;
            self.released_bytes = self.released_bytes.saturating_add(released.bytes);
            PoolReport::new(frame, source, released).add_to(&mut self.pools);
        }
    }

    pub(super) fn add_pools(&mut self, pools: Vec<PoolReport>) {
        for pool in &pools {
            self.released += pool.released;
            self.released_bytes = self.released_bytes.saturating_add(pool.released_bytes);
        }
        if self.pools.is_empty() {
            self.pools = pools;
        } else {
            for pool in pools {
                pool.add_to(&mut self.pools);
            }
        }
    }
}

/// What a barrier released from one pool.
///
/// ```
/// use ebbpool::{PoolManager, PoolSource, Ref};
///
/// let manager = PoolManager::new();
/// manager.retire(Ref::new(1));
/// let report = manager.end_frame();
/// assert!(matches!(report.pools[0].source, PoolSource::Retired));
/// assert_eq!(report.pools[0].released, 1);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolReport {
    /// The frame that the pool belongs to.
    pub frame: u64,
    /// How the counts came into the frame.
    pub source: PoolSource,
    /// The number of counts released.
    pub released: usize,
    /// The size of the released objects, in bytes.
    pub released_bytes: usize,
}

impl PoolReport {
    pub(super) fn new(
        frame: u64,
        source: BatchSource<'_>,
        Tally { objects, bytes }: Tally,
    ) -> Self {
        let source: PoolSource = match source {
            BatchSource::Pool(thread) => PoolSource::Thread { thread: thread.clone() },
            BatchSource::Autoreleased => PoolSource::Autoreleased,
            BatchSource::Retired => PoolSource::Retired,
        };
        Self { frame, source, released: objects, released_bytes: bytes }
    }

    /// Appends this report to `reports`. One frame's autoreleased lists are merged into a single report, whichever
    /// threads filled them, and so are its retired lists.
    #[inline]
    pub(super) fn add_to(self, reports: &mut Vec<Self>) {
        let is_same = |other: &&mut Self| {
            matches!(
                (&self.source, &other.source),
                (PoolSource::Autoreleased, PoolSource::Autoreleased)
                    | (PoolSource::Retired, PoolSource::Retired)
            )
        };
        let mut of_frame = reports.iter_mut().rev().take_while(|other| other.frame == self.frame);
        let is_list: bool = !matches!(self.source, PoolSource::Thread { .. });
        if is_list && let Some(same) = of_frame.find(is_same) {
            same.released += self.released;
            same.released_bytes = same.released_bytes.saturating_add(self.released_bytes);
        } else {
            reports.push(self);
        }
    }
}

/// How counts came into a frame.
///
/// ```
/// use ebbpool::{PoolManager, PoolSource};
///
/// let frame = PoolManager::new().enter();
/// frame.create(1);
/// for pool in frame.end().pools {
///     if let PoolSource::Thread { thread, .. } = pool.source {
///         assert_eq!(thread.id(), std::thread::current().id());
///     }
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum PoolSource {
    /// Through one thread's [`Frame::pool`](crate::Frame::pool).
    #[non_exhaustive]
    Thread {
        /// The thread, which may have exited since.
        thread: Thread,
    },
    /// Through [`Ref::autorelease`](crate::Ref::autorelease), on any thread.
    Autoreleased,
    /// Through [`PoolManager::retire`](crate::PoolManager::retire), or anything else that retires, such as a slot, a
    /// `Deferred` or a `RealtimeHandle`.
    Retired,
}

/// A [`Frame`](crate::Frame) that has been kept too long: it still exists one
/// [`barrier_timeout`](crate::PoolManagerBuilder::barrier_timeout) after its frame fell due.
///
/// By default, a frame falls due as soon as it closes: see `PoolManagerBuilder::max_held_frames`. Barriers no longer
/// wait for a straggler, and it stays valid. But until it is dropped, its frame's pools are not drained, and nothing
/// retired in that frame or later is released.
///
/// ```
/// use std::time::Duration;
///
/// let manager = ebbpool::PoolManager::builder().barrier_timeout(Duration::ZERO).build();
/// let (_held, line) = (manager.enter(), line!());
/// assert_eq!(manager.end_frame().stragglers[0].location.line(), line);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Straggler {
    /// The frame's number.
    pub frame: u64,
    /// The source location of the `enter` or `clone` call that made this hold.
    pub location: &'static Location<'static>,
    /// The thread that made the hold. It may have sent the `Frame` to another thread since.
    pub thread: Thread,
}

impl Straggler {
    pub(super) fn at(HoldSite { frame, location, thread }: HoldSite) -> Self {
        Self { frame, location, thread }
    }
}

impl fmt::Display for Straggler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "frame {} is held from {} on ", self.frame, self.location)?;
        match self.thread.name() {
            Some(name) => write!(formatter, "thread {name:?}"),
            None => write!(formatter, "{:?}", self.thread.id()),
        }
    }
}

/// A manager's running totals and current state.
///
/// ```
/// let manager = ebbpool::PoolManager::new();
/// for _ in 0..3 {
///     let frame = manager.enter();
///     frame.create(1);
///     frame.end();
/// }
/// let totals = manager.totals();
/// assert_eq!((totals.frames, totals.released, totals.high_water), (3, 3, 1));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The number of frames closed so far, which is also the open frame's number.
    pub frames: u64,
    /// The sum of [`FrameReport::released`].
    pub released: u64,
    /// The sum of [`FrameReport::released_bytes`].
    pub released_bytes: u64,
    /// The sum of [`FrameReport::wait_time`].
    pub wait_time: Duration,
    /// The sum of [`FrameReport::drain_time`].
    pub drain_time: Duration,
    /// See [`FrameReport::backlog`].
    pub backlog: usize,
    /// See [`FrameReport::held_back`].
    pub held_back: usize,
    /// See [`FrameReport::spare_bytes`].
    pub spare_bytes: usize,
    /// See [`FrameReport::high_water`].
    pub high_water: usize,
    /// The number of pages in pools that have yet to drain. A page is a piece of memory in which a pool creates
    /// objects. It is 32 KiB, or 4 KiB if it was a pool's first.
    pub pages_in_use: usize,
    /// The pages that no pool is filling, but that still contain objects which outlived their pool. A page may stay
    /// in this figure for a few barriers after its last such object is destroyed.
    pub pages_pinned: usize,
    /// The empty pages that are kept for reuse.
    pub pages_spare: usize,
}

impl Totals {
    pub(super) fn add(&mut self, report: &FrameReport) {
        self.released += report.released as u64;
        self.released_bytes = self.released_bytes.saturating_add(report.released_bytes as u64);
        self.wait_time += report.wait_time;
        self.drain_time += report.drain_time;
    }
}
