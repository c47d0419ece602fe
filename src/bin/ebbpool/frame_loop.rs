//! The frame loop, which runs at a fixed rate. Each finished load is *delivered*, which means that its callback runs,
//! in the first frame that has time for it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use ebbpool::assets::Assets;
use ebbpool::{Frame, PoolManager};

/// The limit on loads that are requested but not yet delivered. It bounds the queue for a huge folder.
const MOST_UNDELIVERED: usize = 8192;

pub struct FrameLoop<'a> {
    manager: &'a PoolManager,
    assets: &'a Assets,
    interval: Duration,
    /// Whether each asset is unloaded as soon as its handle is dropped.
    is_streaming: bool,
    next_frame: Instant,
    /// The time of each frame: its work and its barrier.
    pub times: Vec<Duration>,
}

impl<'a> FrameLoop<'a> {
    pub fn new(manager: &'a PoolManager, assets: &'a Assets, fps: u32, is_streaming: bool) -> Self {
        let interval = Duration::from_secs(1) / fps;
        Self {
            manager,
            assets,
            interval,
            is_streaming,
            next_frame: Instant::now(),
            times: Vec::new(),
        }
    }

    /// Waits for the next frame and runs it. Returns how many callbacks it delivered.
    pub fn step(&mut self) -> usize {
        // A late frame moves the schedule, so that no burst of frames follows it.
        let now = Instant::now();
        let due: Instant = self.next_frame.max(now);
        thread::sleep(due - now);
        self.next_frame = due + self.interval;

        let _span = tracing::info_span!("frame", number = self.times.len()).entered();
        let started = Instant::now();
        let frame: Frame = self.manager.enter();
        let delivered: usize = self.assets.update(&frame);
        if self.is_streaming {
            self.assets.remove_unused();
        }
        frame.end();
        self.times.push(started.elapsed());
        delivered
    }

    /// Calls `request` on another thread for each of `0..count`. Each call must start a load and register exactly one
    /// callback for it.
    ///
    /// Meanwhile it runs frames until all the callbacks have run. After each frame it passes the
    /// number that have run to `should_continue`, and stops early if that returns false.
    pub fn load_all(
        &mut self,
        count: usize,
        request: impl Fn(usize) + Sync,
        mut should_continue: impl FnMut(usize) -> bool,
    ) {
        // Relaxed ordering is enough: `unpark` makes each store visible to the feeder.
        let seen = AtomicUsize::new(0);
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let feeder: ScopedJoinHandle<'_, ()> = scope.spawn(|| {
                for index in 0..count {
                    while index >= seen.load(Ordering::Relaxed) + MOST_UNDELIVERED {
                        if is_over.load(Ordering::Relaxed) {
                            return;
                        }
                        thread::park();
                    }
                    request(index);
                }
            });
            while !is_over.load(Ordering::Relaxed) {
                let total: usize = seen.load(Ordering::Relaxed) + self.step();
                seen.store(total, Ordering::Relaxed);
                is_over.store(!should_continue(total) || total == count, Ordering::Relaxed);
                feeder.thread().unpark();
            }
        });
    }
}
