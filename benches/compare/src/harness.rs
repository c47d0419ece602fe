//! Runs contenders in interleaved rounds, and prints their medians.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::results::Row;

/// With `--once`, each contender runs one time, to show that it works.
pub static ONCE: LazyLock<bool> =
    LazyLock::new(|| std::env::args().any(|argument| argument == "--once"));

const ROUNDS: usize = 21;
/// Each contender's turn in a round lasts about this long.
const TURN: Duration = Duration::from_millis(15);

/// A name, and a function that does the work once and says how long the part that counts took.
pub struct Contender<'a>(&'static str, Box<dyn FnMut() -> Duration + 'a>);

impl<'a> Contender<'a> {
    pub fn new<R>(name: &'static str, mut work: impl FnMut() -> R + 'a) -> Self {
        Self::self_timed(name, move || time(&mut work))
    }

    pub fn self_timed(name: &'static str, work: impl FnMut() -> Duration + 'a) -> Self {
        Self(name, Box::new(work))
    }

    pub fn named(self, name: &'static str) -> Self {
        Self(name, self.1)
    }

    /// The mean seconds of one turn, after one run that brings its memory back into the cache.
    fn turn(&mut self) -> f64 {
        let warm_up: Duration = self.1();
        if *ONCE {
            return warm_up.as_secs_f64();
        }
        let (start, mut total, mut runs): (Instant, Duration, u32) =
            (Instant::now(), Duration::ZERO, 0);
        while runs == 0 || start.elapsed() < TURN {
            total += self.1();
            runs += 1;
        }
        total.as_secs_f64() / f64::from(runs)
    }
}

pub fn time<R>(work: impl FnOnce() -> R) -> Duration {
    let start = Instant::now();
    std::hint::black_box(work());
    start.elapsed()
}

pub fn rounds(usual: usize) -> usize {
    if *ONCE { 1 } else { usual }
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// Each run does `units` of work.
pub fn race<const N: usize>(case: &str, units: u64, contenders: [Contender<'_>; N]) {
    race_in(case, ("ns", 1e9 / units as f64), contenders);
}

/// `scale` turns a run's seconds into `unit`. The order of the contenders rotates with the rounds.
pub fn race_in<const N: usize>(
    case: &str,
    (unit, scale): (&str, f64),
    mut contenders: [Contender<'_>; N],
) {
    let mut samples: [Vec<f64>; N] = [const { Vec::new() }; N];
    for round in 0..rounds(ROUNDS) {
        for index in (0..N).map(|place| (place + round) % N) {
            samples[index].push(contenders[index].turn() * scale);
        }
    }
    let medians = contenders
        .iter()
        .zip(&samples)
        .map(|(contender, samples)| (contender.0, quantile(samples, 0.5)));
    emit(case, unit, medians, Vec::new());
}

pub fn emit(
    case: &str,
    unit: &str,
    figures: impl IntoIterator<Item = (&'static str, f64)>,
    series: Vec<Vec<f64>>,
) {
    let row = Row {
        allocator: if cfg!(feature = "mimalloc") { "mimalloc" } else { "system" }.into(),
        case: case.into(),
        unit: unit.into(),
        figures: figures.into_iter().map(|(name, figure)| (name.into(), figure)).collect(),
        series,
    };
    println!("{}", serde_json::to_string(&row).expect("a row is plain data"));
}
