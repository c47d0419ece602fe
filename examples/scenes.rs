//! A headless game that switches between levels of 100,000 nodes, and prints its frame times.
//!
//! Each level is built on another thread, and the level that it replaces is destroyed over several frames, within the
//! manager's drain budget. Run it with `--features leak-detection` to see that nothing leaks.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ebbpool::director::{Context, Director, DirectorHandle, Scene};
use ebbpool::scene::Node;
use ebbpool::{FrameReport, PoolManager, Ref};

const LEVELS: u32 = 4;
const SQUADS: u32 = 1000;
const UNITS_PER_SQUAD: u32 = 99;
const PLAY_TIME: Duration = Duration::from_millis(700);

/// A position relative to the parent's, in millimetres, and a speed.
struct Unit {
    x: AtomicU32,
    speed: u32,
}

struct Level {
    number: u32,
    root: Ref<Node<Unit>>,
    time_left: Duration,
    on_screen: usize,
}

impl Level {
    fn build(number: u32) -> Self {
        let unit = |speed: u32| Node::new(Unit { x: AtomicU32::new(0), speed });
        let root = unit(0);
        for index in 0..SQUADS {
            let squad = unit(index * number % 50);
            for speed in 0..UNITS_PER_SQUAD {
                squad.add_child(&unit(speed)).expect("a new node has no parent");
            }
            root.add_child_with_z(&squad, index as i32 % 3).expect("a new node has no parent");
        }
        Self { number, root, time_left: PLAY_TIME, on_screen: 0 }
    }
}

impl Scene for Level {
    fn update(&mut self, context: &Context<'_>, delta: Duration) {
        self.root.par_visit(|node| {
            let Unit { x, speed } = node.data();
            x.store(
                x.load(Ordering::Relaxed) + speed * delta.as_millis() as u32,
                Ordering::Relaxed,
            );
        });
        let was_playing = !self.time_left.is_zero();
        self.time_left = self.time_left.saturating_sub(delta);
        if was_playing && self.time_left.is_zero() {
            match self.number + 1 {
                next if next > LEVELS => context.pop_scene(),
                next => {
                    let director: DirectorHandle = context.handle();
                    thread::spawn(move || director.replace_scene(Level::build(next)));
                }
            }
        }
    }

    fn draw(&mut self, _: &Context<'_>) {
        self.on_screen = 0;
        self.root.walk(0, |node, parent_x| {
            let x: u32 = parent_x + node.data().x.load(Ordering::Relaxed);
            self.on_screen += usize::from(x < 40_000);
            Some(x)
        });
    }

    fn exit(&mut self, _: &Context<'_>) {
        println!("level {} ends with {} units on screen", self.number, self.on_screen);
    }
}

fn print_times(name: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let [p50, p99, worst] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!("{name}: p50 {p50:.2?}, p99 {p99:.2?}, worst {worst:.2?}");
}

fn main() {
    let manager = PoolManager::builder().drain_budget(Duration::from_micros(500)).build();
    let (log, frames) = mpsc::channel::<(Duration, FrameReport)>();
    let mut director = Director::builder(&manager)
        .on_frame(move |time, report| _ = log.send((time, report.clone())))
        .build();
    director.run_with_scene(Level::build(1));
    director.run();

    let frames: Vec<(Duration, FrameReport)> = frames.try_iter().collect();
    let carried = frames.iter().filter(|(_, report)| report.backlog > 0).count();
    println!("{} frames, of which {carried} carried part of an old level over", frames.len());
    print_times("frames", frames.iter().map(|(time, _)| *time).collect());
    print_times("drains", frames.iter().map(|(_, report)| report.drain_time).collect());

    #[cfg(feature = "leak-detection")]
    {
        let leaks = ebbpool::LeakReport::all();
        assert!(leaks.is_empty(), "{leaks}");
        println!("nothing leaked");
    }
}
