//! 64 threads use three managers at random, with panicking destructors, stragglers and exits. Each
//! object must die once, and memory must stay flat. `EBBPOOL_SOAK_SECONDS` sets how long it runs.

#[path = "../support/counting.rs"]
mod counting;
mod mortal;
mod work;

use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use counting::BYTES;
use mortal::{BORN, DIED, HOMEBODIES, PANICS, UPDATES, WORLDS, survive};

const THREADS: usize = 64;
/// A shorter run has too few samples to show a trend.
const LEAST_FOR_TREND: Duration = Duration::from_secs(60);
/// What the managers and rayon's workers may keep once all is quiet.
const MOST_KEPT_BYTES: isize = 2 << 20;

/// Replaces each thread as it exits. Returns samples of the bytes allocated, and how many ran.
fn keep_threads_running(length: Duration) -> (Vec<isize>, u64) {
    let start = Instant::now();
    let mut started: u64 = 0;
    let mut threads: Vec<JoinHandle<()>> = Vec::new();
    let mut samples: Vec<isize> = Vec::with_capacity(length.as_secs() as usize * 20 + 1);
    while start.elapsed() < length {
        for done in threads.extract_if(.., |thread| thread.is_finished()) {
            done.join().unwrap();
        }
        threads.resize_with(THREADS, || {
            started += 1;
            thread::spawn(move || work::live(started))
        });
        thread::sleep(Duration::from_millis(50));
        samples.push(BYTES.load(Relaxed));
    }
    for thread in threads {
        thread.join().unwrap();
    }
    (samples, started)
}

/// Empties the managers, and lets their spare pages decay.
fn settle() {
    for _ in 0..300 {
        for world in WORLDS.iter() {
            world.empty();
        }
        for world in WORLDS.iter() {
            survive(|| _ = world.manager.flush());
        }
    }
}

fn median(samples: &[isize]) -> isize {
    *samples.to_vec().select_nth_unstable(samples.len() / 2).1
}

#[test]
fn each_object_dies_once_and_memory_stays_flat() {
    let seconds: u64 = std::env::var("EBBPOOL_SOAK_SECONDS").map_or(2, |n| n.parse().unwrap());
    let length = Duration::from_secs(seconds);
    settle();
    let before = BYTES.load(Relaxed);
    let (samples, threads) = keep_threads_running(length);
    let quarters: Vec<isize> = samples.chunks(samples.len().div_ceil(4)).map(median).collect();
    let peak = samples.into_iter().max().unwrap();
    settle();
    let kept = BYTES.load(Relaxed) - before;

    let born = BORN.read();
    let panics = PANICS.load(Relaxed);
    println!("{} objects on {threads} threads, and {panics} panics", born.0);
    println!("bytes: {quarters:?} by quarter, {peak} at the peak, {kept} kept at the end");
    assert!(panics > 0, "no destructor panicked");
    assert_eq!(DIED.read(), born, "an object leaked or died twice");
    let updated: u64 = WORLDS.iter().map(|world| *world.updates.load_ref()).sum();
    assert_eq!(updated, UPDATES.load(Relaxed), "an update was lost");
    assert_eq!(HOMEBODIES.load(Relaxed), ebbpool::leaked_thread_bound());
    // The leak registry keeps records of the dead.
    assert!(kept < MOST_KEPT_BYTES || cfg!(feature = "leak-detection"), "memory did not come back");
    if length >= LEAST_FOR_TREND {
        assert!(quarters[3] < quarters[1] + quarters[1] / 4, "memory grew");
    }
}
