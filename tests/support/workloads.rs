//! Programs in which some strings outlive their frame, with various sizes and lifetimes.
//! The memory tests and the memory benchmark both run them.

use std::collections::BinaryHeap;
use std::sync::Arc;

use ebbpool::{AutoreleasePool, Pool, PoolManager, Ref};
use fastrand::Rng;

/// No workload has more survivors than this at one time.
const MOST_SURVIVORS: usize = 200_000;

pub struct Workload {
    pub name: &'static str,
    pub frames: usize,
    /// How many strings each frame makes.
    pub strings: usize,
    /// One string in this many outlives its frame.
    pub kept_one_in: usize,
    /// The length of a string, given whether it will be kept.
    pub length: fn(&mut Rng, bool) -> usize,
    /// For how many frames a kept string lives.
    pub lifetime: fn(&mut Rng) -> f64,
}

/// From 4 to 256 bytes, evenly on a logarithmic scale.
fn short(random: &mut Rng, _: bool) -> usize {
    (4.0 * 64_f64.powf(random.f64())) as usize
}

/// Mostly under 256 bytes, with a long tail.
fn up_to_4_kib(random: &mut Rng, _: bool) -> usize {
    4 + (1024_f64.powf(random.f64().powi(2)) * 3.99) as usize
}

/// The lifetime of an entry in a cache of 50,000, in which each frame replaces 10 at random.
fn in_a_cache(random: &mut Rng) -> f64 {
    -5000.0 * (1.0 - random.f64()).ln()
}

fn log_normal(random: &mut Rng) -> f64 {
    // The sum of twelve uniform draws, less six, is close to a standard normal one.
    let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    (4.0 + 2.5 * normal).exp()
}

const CACHE: Workload = Workload {
    name: "A cache of short strings",
    frames: 100_000,
    strings: 300,
    kept_one_in: 30,
    length: short,
    lifetime: in_a_cache,
};

pub const WORKLOADS: [Workload; 8] = [
    CACHE,
    Workload { name: "A cache of strings of up to 4 KiB", length: up_to_4_kib, ..CACHE },
    Workload { name: "A log of the last 20,000 lines", lifetime: |_| 2000.0, ..CACHE },
    Workload { name: "Log-normal lifetimes", length: up_to_4_kib, lifetime: log_normal, ..CACHE },
    Workload {
        name: "Power-law lifetimes",
        length: up_to_4_kib,
        lifetime: |random| 10.0 / (1.0 - random.f64()).powi(2),
        ..CACHE
    },
    Workload {
        name: "48-byte survivors between 1,500-byte temporaries",
        frames: 500,
        strings: 200,
        kept_one_in: 2,
        length: |_, is_kept| if is_kept { 40 } else { 1492 },
        lifetime: |_| f64::INFINITY,
    },
    Workload {
        name: "The same, with a drain after each pair",
        frames: 50_000,
        strings: 2,
        kept_one_in: 2,
        length: |_, is_kept| if is_kept { 40 } else { 1492 },
        lifetime: |_| f64::INFINITY,
    },
    Workload {
        name: "One in 16 kept for 8 frames",
        frames: 300,
        strings: 10_000,
        kept_one_in: 16,
        length: |random, _| random.usize(4..=160),
        lifetime: |_| 8.0,
    },
];

/// Where a workload makes its strings.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Frames,
    Guards,
    #[allow(dead_code, reason = "only the benchmark compares with `Arc`")]
    Arcs,
}

/// A kept string, ordered so that the next to die is on top of a `BinaryHeap`.
type Survivor = (std::cmp::Reverse<usize>, Option<Ref<str>>, Option<Arc<str>>);

impl Workload {
    /// What each string that is alive at the end costs: the bytes then in use, spare ones included, beyond
    /// those that the same frames need when they keep nothing.
    pub fn bytes_per_survivor(&self, place: Place, bytes_in_use: fn() -> isize) -> isize {
        let keeping_nothing = Self { frames: 20, kept_one_in: usize::MAX, ..*self };
        let (for_frames_alone, _) = keeping_nothing.run(place, bytes_in_use);
        let (bytes, survivors) = self.run(place, bytes_in_use);
        (bytes - for_frames_alone) / survivors as isize
    }

    /// Runs on a new thread. Returns the bytes in use at the end, and the number of strings then alive.
    fn run(&self, place: Place, bytes_in_use: fn() -> isize) -> (isize, usize) {
        let run = || {
            let text = "x".repeat(4096);
            let mut survivors = BinaryHeap::<Survivor>::with_capacity(MOST_SURVIVORS);
            let mut random = Rng::with_seed(19);
            let before = bytes_in_use();

            let manager = PoolManager::new();
            for frame in 0..self.frames {
                while survivors.peek().is_some_and(|(death, ..)| death.0 <= frame) {
                    survivors.pop();
                }
                let mut fill = |pool: Option<&Pool>| {
                    self.fill(pool, &text, frame, &mut random, &mut survivors)
                };
                match place {
                    Place::Frames => {
                        let frame = manager.enter();
                        fill(Some(frame.pool()));
                        frame.end();
                    }
                    Place::Guards => fill(Some(&AutoreleasePool::new())),
                    Place::Arcs => fill(None),
                }
            }
            (bytes_in_use() - before, survivors.len())
        };
        std::thread::scope(|scope| scope.spawn(run).join().unwrap())
    }

    fn fill(
        &self,
        pool: Option<&Pool>,
        text: &str,
        frame: usize,
        random: &mut Rng,
        survivors: &mut BinaryHeap<Survivor>,
    ) {
        for number in 1..=self.strings {
            let is_kept = number % self.kept_one_in == 0;
            let text: &str = &text[..(self.length)(random, is_kept)];
            let pooled = pool.map(|pool| pool.create_str(text));
            if is_kept {
                let death = frame.saturating_add((self.lifetime)(random) as usize);
                let by_ref = pooled.map(|pooled| pooled.retain());
                let by_arc = if pool.is_none() { Some(Arc::from(text)) } else { None };
                survivors.push((std::cmp::Reverse(death), by_ref, by_arc));
            }
        }
    }
}
