//! Where the worst frame's time goes while 50,000 small files load.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use ebbpool::PoolManager;
use ebbpool::assets::{Assets, Folder, Handle, Image};

use crate::harness::{emit, quantile, rounds};

const INTERVAL: Duration = Duration::from_micros(16_667);

/// What the calling thread has used so far.
struct Usage {
    clock: Instant,
    processor_ms: f64,
    preemptions: i64,
}

impl Usage {
    fn now() -> Self {
        // SAFETY: both structs are plain data, and each call writes only the one that it is given.
        let (usage, time) = unsafe {
            let (mut usage, mut time): (libc::rusage, libc::timespec) = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
            (usage, time)
        };
        let processor_ms = time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6;
        Self { clock: Instant::now(), processor_ms, preemptions: usage.ru_nivcsw }
    }
}

/// The worst frame's milliseconds: of the frames in which the thread kept its core, of all frames, and of processor
/// time.
fn worst_frames(folder: &Path, count: usize) -> [f64; 3] {
    let manager = PoolManager::new();
    let assets = Assets::builder(&manager).source(Folder::new(folder)).threads(2).build().unwrap();
    let request = |name: usize| assets.load::<Image>(format!("{name}.png")).on_loaded(|_| ());
    thread::scope(|scope| {
        let requester = scope.spawn(|| -> Vec<Handle<Image>> { (0..count).map(request).collect() });
        let (mut delivered, mut worst): (usize, [f64; 3]) = (0, [0.0; 3]);
        while delivered < count {
            thread::sleep(INTERVAL);
            let (before, frame) = (Usage::now(), manager.enter());
            delivered += assets.update(&frame);
            frame.end();
            let after = Usage::now();

            let all: f64 = (after.clock - before.clock).as_secs_f64() * 1e3;
            let kept_core: f64 = if after.preemptions == before.preemptions { all } else { 0.0 };
            let times: [f64; 3] = [kept_core, all, after.processor_ms - before.processor_ms];
            worst = [0, 1, 2].map(|index| worst[index].max(times[index]));
        }
        drop(requester.join());
        worst
    })
}

/// `folder` has the files `0.png` and so on. The callbacks do nothing, so all of a frame's work is the service's.
pub fn own_share(folder: &Path, count: usize) {
    let runs: Vec<[f64; 3]> = (0..rounds(7)).map(|_| worst_frames(folder, count)).collect();
    let median = |index: usize| quantile(&Vec::from_iter(runs.iter().map(|run| run[index])), 0.5);
    let figures: [(&str, f64); 3] = [
        ("ebbpool", median(0)),
        ("with the frames that the system preempted", median(1)),
        ("processor time alone", median(2)),
    ];
    emit("50,000 small files, the service's worst frame", "ms", figures, Vec::new());
}
